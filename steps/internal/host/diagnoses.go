package host

import "regexp"

type diagnosis struct {
	sign   *regexp.Regexp
	fix    string // HOST stands for the host's name. It is empty for a line that a later sign would take wrongly
	effect *regexp.Regexp
}

// known is a sign in the error that ended a command.
func known(sign, fix string) diagnosis { return diagnosis{sign: regexp.MustCompile(sign), fix: fix} }

// before also accepts the sign on an earlier line, if the command has ended with this effect of it.
func (d diagnosis) before(effect string) diagnosis {
	d.effect = regexp.MustCompile(effect)
	return d
}

// What commands end with that say why on an earlier line.
const (
	installFailed = `^E: |^Error: |GPG check FAILED|cannot download from`
	writeFailed   = installFailed + `|\[ERROR ImagePull\]|failed to pull|Exiting with failure status`
	kubeletFailed = `(?i)kubelet is not (healthy|running)|waiting for the kubelet|kubelet-wait-bootstrap|` +
		`phase kubelet-start.*(timed out|deadline exceeded)`
	noConnection = `dial tcp|no route to host|no such host|i/o timeout|TLS handshake timeout|` +
		`while (waiting for connection|awaiting headers)`
)

const (
	signatureFix = "Give HOST the repository's current signing key, after you have checked its fingerprint."
	joinFix      = "The next try makes new ones. If those fail too, see the API server's authentication settings."
)

// diagnoses are tried in order, so a cause goes before its effects. A fix needs a sign that has no other meaning.
var diagnoses = []diagnosis{
	// The host, and its way to the outside.
	known(`(?i)(inotify|watch).*no space left on device`, "Raise fs.inotify.max_user_watches on HOST."),
	known(`(?i)session key.*disk quota exceeded`, "Raise kernel.keys.maxkeys on HOST."),
	known(`(?i)no space left on device|disk quota exceeded`, "Free some disk space on HOST.").before(writeFailed),
	known(`(?i)read-only file system`, "Make that file system on HOST writable.").before(writeFailed),
	known(`proxyconnect`,
		"HOST sends this to its HTTP proxy. Add the destination to no_proxy there, or repair the proxy.").
		before(`failed to pull`),
	known(`wrong checksum`,
		"The mirror's file is damaged or was tampered with. Repair the mirror, or name another in mirrors.kubernetes.").
		before(`SHA-256 verified|cannot download from`), // binaries are fetched side by side
	known(`cannot download from`, "Check that the version exists and that HOST can reach that mirror.").
		before(`SHA-256 verified`),

	// Packages.
	known(managerBusy.String(), "Wait for the other package manager on HOST to finish.").before(installFailed),
	known(refusedSignature.String(), signatureFix).before(installFailed),
	known(signatureEffect.String(), signatureFix).before(installFailed),
	known(`^[EW]: Failed to fetch|does not have a Release file|Failed to download metadata`,
		"Check that the version exists and that HOST can reach its package repositories.").before(installFailed),
	known(`for '[^']+' was not found|No match for argument`,
		"HOST's package source lacks this version: each minor has a repository of its own.").before(installFailed),
	known(`Held packages were changed`,
		"Another package that this one needs is held on HOST; apt-mark showhold lists them."),
	known(puppetBusy.String(), "Wait for that run to end."),
	known(unsigned.String(), "Sign HOST's request on the Puppet server: puppetserver ca list shows it."),
	known(`administratively disabled`, "Ask whoever disabled Puppet on HOST; then run puppet agent --enable."),

	// The runtime and the kubelet.
	known(`unknown service runtime\.v1`,
		"Take cri out of disabled_plugins in /etc/containerd/config.toml on HOST, and restart containerd.").
		before(kubeletFailed + `|\[ERROR (CRI|ImagePull)\]`),
	known(`(?i)container runtime is not running|failed to create new CRI runtime service|`+
		`could not connect to the container runtime`,
		"Start the container runtime on HOST; systemctl status containerd, or crio, says why it is down.").
		before(kubeletFailed + `|\[ERROR ImagePull\]`),
	known(`expected cgroupsPath to be of format`,
		"Give the runtime on HOST the kubelet's cgroup driver: SystemdCgroup in /etc/containerd/config.toml."),
	known(`swap on is not supported`, "Turn swap off on HOST, also in /etc/fstab, or set failSwapOn: false."),
	known(`failed to parse kubelet flag`,
		"Take that flag out of /var/lib/kubelet/kubeadm-flags.env, "+
			"or wherever systemctl cat kubelet shows it on HOST."),
	known(`\[ERROR ImagePull\]|failed to pull (and unpack )?image`,
		"Make the image available to HOST: check its route to the registry, or import the image there."),

	// Certificates.
	known(`not yet valid: current time \S+ is before`, "HOST's clock is behind. Synchronize it."),
	known(`not yet valid: current time \S+ is after`,
		"A certificate has expired: run kwiz certs renew. If kwiz certs status shows none, HOST's clock is ahead."),
	known(`certificate has expired or is not yet valid`,
		"Compare HOST's clock with the control planes', and look at the expiry dates in kwiz status."),
	known(`does not match any of DNSNames`,
		"A member connects from an address that its peer certificate lacks. Sign that again, or correct the route."),
	known(`(:2379|:2380|ExternalEtcd).*x509: certificate is valid for`,
		"Have that member's certificate signed again with this address, or use one that it has."),
	known(`x509: certificate is valid for`,
		"Add that name with kwiz certs add-san, or correct the address: nodeIPs sets a node's."),

	// etcd.
	known(`database space exceeded|NOSPACE`, "etcd has reached its quota. Run kwiz etcd defrag."),
	known(`cluster ID mismatch|permanently removed from the cluster`,
		"etcd on HOST has started from old data. Move its data directory aside."),
	known(`can only promote a learner`,
		"The new member has not caught up. etcd's log on HOST says whether it runs, and reaches the members."),
	known(`etcdserver: (no leader|unhealthy cluster)`,
		"kwiz status shows which member is down. Bring it back, or remove it with kwiz node remove --dead."),
	known(`phase check-etcd.*(not healthy|deadline exceeded|`+noConnection+`)`,
		"kwiz status shows which member is down. If none is, check the way from HOST to their port 2379."),

	// kubeadm.
	known(`could not find a JWS signature|token id "\w+" is invalid|`+
		`Secret "kubeadm-certs" was not found|error decoding secret data`,
		"The join's credentials were deleted or have lapsed. The next try makes new ones."),
	known(`phase (preflight|kubelet-start): .*(Unauthorized|asked for the client to provide credentials)`,
		"The API server answers, and does not accept the join's credentials. "+joinFix),
	known(`configmaps "(kubeadm-config|kubelet-config)" not found`,
		"Restore that ConfigMap in kube-system: kubeadm init phase upload-config writes it from a configuration file."),
	known(`is forbidden: User "[^"]+" cannot`,
		"The API server answers, and RBAC does not allow this. Restore kubeadm's role or binding for that user."),
	known(`already exists in the cluster`, "Remove the old node of this name first, or choose another."),
	known(`stable controlPlaneEndpoint address`,
		"Set controlPlaneEndpoint in kubeadm-config, and add that name with kwiz certs add-san."),
	known(`can upgrade only 1 minor version|\[ERROR KubeletVersion\]`,
		"kwiz status shows the versions. Another kubeadm or kubelet on HOST may come first in root's PATH."),
	known(`\[ERROR CoreDNS(UnsupportedPlugins|Migration)\]`,
		"Save the ConfigMap kube-system/coredns, list the check in kubeadm.ignorePreflightErrors, and check "+
			"DNS afterwards."),
	known(`\[ERROR (File|Dir)Available-`,
		"An earlier install has left this on HOST. Move it away."),
	known(`\[ERROR Port-\d+\]`, "Stop the program that holds the port; ss -ltnp on HOST names it."),
	known(`\[ERROR CreateJob\]`, "kubeadm could not run a pod. See why with kubectl -n kube-system get events."),
	known(`\[ERROR (ControlPlaneNodesReady|APIServerHealth|ExternalEtcd\w*)\]`, ""), // the cluster's, not the host's
	known(`\[ERROR \S+\]`, "Correct this on HOST, or list the check in kubeadm.ignorePreflightErrors."),
	known(`kube-(apiserver|controller-manager|scheduler) check failed`,
		"That component has not become healthy on HOST. See its log there, under /var/log/pods."),
	known(`static Pod hash for component`,
		"See why the kubelet has not started the new pod: journalctl -u kubelet on HOST."),
	known(`(?i)kubelet is not (healthy|running)|waiting for the kubelet to start`,
		"See why the kubelet does not do its work: journalctl -u kubelet on HOST.").before(kubeletFailed),
	known(`no matches for kind`,
		"The cluster does not serve that API. Install its CRD, or move the manifest to a newer version."),
	known(`(couldn't validate the identity of the API Server|unable to fetch the kubeadm-config ConfigMap).*`+
		`(`+noConnection+`)`,
		"HOST cannot reach the API at the cluster's endpoint. Check that an API server answers there, and "+
			"the way to it."),
}
