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

const signatureFix = "Check the fingerprint of the repository's current signing key, then install that key on HOST."

// diagnoses are tried in order, so a cause goes before its effects. A fix needs a sign that has no other meaning.
var diagnoses = []diagnosis{
	// The host, and its way to the outside.
	known(`(?i)(inotify|watch).*no space left on device`, "Raise fs.inotify.max_user_watches on HOST."),
	known(`(?i)session key.*disk quota exceeded`, "Raise kernel.keys.maxkeys on HOST."),
	known(`(?i)no space left on device|disk quota exceeded`, "Free some disk space on HOST.").before(writeFailed),
	known(`(?i)read-only file system`, "Make the file system on HOST writable.").before(writeFailed),
	known(`proxyconnect`,
		"Add the destination to no_proxy on HOST, or repair the HTTP proxy that HOST uses.").
		before(`failed to pull`),
	known(`wrong checksum`,
		"Repair the mirror, whose file is damaged or was tampered with, or set mirrors.kubernetes to another mirror.").
		before(`SHA-256 verified|cannot download from`), // binaries are fetched side by side
	known(`cannot download from`, "Check that the version exists and that HOST can reach the mirror.").
		before(`SHA-256 verified`),

	// Packages.
	known(managerBusy.String(), "Wait for the other package manager on HOST to finish.").before(installFailed),
	known(refusedSignature.String(), signatureFix).before(installFailed),
	known(signatureEffect.String(), signatureFix).before(installFailed),
	known(`^[EW]: Failed to fetch|does not have a Release file|Failed to download metadata`,
		"Check that the version exists and that HOST can reach its package repositories.").before(installFailed),
	known(`for '[^']+' was not found|No match for argument`,
		"Give HOST a package repository that has this version: "+
			"each minor version has its own repository.").before(installFailed),
	known(`Held packages were changed`,
		"Release the held package that this install depends on: `apt-mark showhold` on HOST lists the held packages."),
	known(puppetBusy.String(), "Wait for the other Puppet run on HOST to finish."),
	known(unsigned.String(),
		"Sign the certificate request of HOST on the Puppet server: `puppetserver ca list` shows the request."),
	known(`administratively disabled`,
		"Ask the person who disabled Puppet on HOST, then run `puppet agent --enable` on HOST."),

	// The runtime and the kubelet.
	known(`unknown service runtime\.v1`,
		"Remove cri from disabled_plugins in /etc/containerd/config.toml on HOST, and restart containerd.").
		before(kubeletFailed + `|\[ERROR (CRI|ImagePull)\]`),
	known(`(?i)container runtime is not running|failed to create new CRI runtime service|`+
		`could not connect to the container runtime`,
		"Start the container runtime on HOST. To see why the runtime is down, run `kwiz node logs HOST runtime`.").
		before(kubeletFailed + `|\[ERROR ImagePull\]`),
	known(`expected cgroupsPath to be of format`,
		"Make the runtime on HOST use the kubelet's cgroup driver: set SystemdCgroup in /etc/containerd/config.toml."),
	known(`swap on is not supported`, "Turn swap off on HOST, also in /etc/fstab, or set failSwapOn: false."),
	known(`failed to parse kubelet flag`,
		"Remove the flag from /var/lib/kubelet/kubeadm-flags.env, "+
			"or from the file where `systemctl cat kubelet` on HOST shows it."),
	known(`\[ERROR ImagePull\]|failed to pull (and unpack )?image`,
		"Check that HOST can reach the registry, or import the image on HOST."),

	// Certificates.
	known(`not yet valid: current time \S+ is before`, "Synchronize the clock on HOST, which is behind."),
	known(`not yet valid: current time \S+ is after`,
		"Renew the expired certificate: `kwiz certs renew`. If `kwiz certs status` shows no expired certificate, "+
			"synchronize the clock on HOST, which is ahead."),
	known(`certificate has expired or is not yet valid`,
		"Compare the clock on HOST with the clocks of the control planes, and check the expiry dates: "+
			"`kwiz certs status`."),
	known(`does not match any of DNSNames`,
		"Reissue the etcd member's peer certificate with the address that the member connects from, "+
			"or correct the route."),
	known(`(:2379|:2380|ExternalEtcd).*x509: certificate is valid for`,
		"Reissue the etcd member's certificate with this address as a SAN, "+
			"or use an address that the certificate has."),
	known(`x509: certificate is valid for`,
		"Add the SAN with `kwiz certs add-san NAME`, or correct the address: nodeIPs sets the address of a node."),

	// etcd.
	known(`database space exceeded|NOSPACE`, "Run `kwiz etcd defrag`: etcd has reached its space quota."),
	known(`cluster ID mismatch|permanently removed from the cluster`,
		"Move etcd's data directory on HOST aside: etcd has started from old data."),
	known(`can only promote a learner`,
		"Check that the new etcd member runs and reaches the other members: `kwiz node logs HOST etcd`."),
	known(`etcdserver: (no leader|unhealthy cluster)`,
		"Run `kwiz status` to see which etcd member is down. Start that member again, or remove it: "+
			"`kwiz node remove NAME --dead`."),
	known(`phase check-etcd.*(not healthy|deadline exceeded|`+noConnection+`)`,
		"Run `kwiz status` to see which etcd member is down. If none is down, "+
			"check that HOST can reach port 2379 of the members."),

	// kubeadm.
	known(`could not find a JWS signature|token id "\w+" is invalid|`+
		`Secret "kubeadm-certs" was not found|error decoding secret data`,
		"Retry, which creates new join credentials: the old ones were deleted or have expired."),
	known(`phase (preflight|kubelet-start): .*(Unauthorized|asked for the client to provide credentials)`,
		"Retry, which creates new credentials. "+
			"If the API server rejects those too, check its authentication settings."),
	known(`configmaps "(kubeadm-config|kubelet-config)" not found`,
		"Restore the ConfigMap in kube-system: "+
			"`kubeadm init phase upload-config` writes it from a configuration file."),
	known(`is forbidden: User "[^"]+" cannot`,
		"Restore kubeadm's RBAC role or binding for the user that the error names."),
	known(`already exists in the cluster`, "Remove the old node with this name first, or choose another name."),
	known(`stable controlPlaneEndpoint address`,
		"Set controlPlaneEndpoint in kubeadm-config, and add that name as a SAN: `kwiz certs add-san NAME`."),
	known(`can upgrade only 1 minor version|\[ERROR KubeletVersion\]`,
		"Check the versions with `kwiz status`, "+
			"and that no other kubeadm or kubelet comes first in root's PATH on HOST."),
	known(`\[ERROR CoreDNS(UnsupportedPlugins|Migration)\]`,
		"Save the ConfigMap kube-system/coredns, add the check to kubeadm.ignorePreflightErrors, "+
			"and test DNS afterwards."),
	known(`\[ERROR (File|Dir)Available-`,
		"Move away the file or directory that an earlier install has left on HOST."),
	known(`\[ERROR Port-\d+\]`, "Stop the process that uses the port: `ss -ltnp` on HOST shows the process."),
	known(`\[ERROR CreateJob\]`, "Find out why kubeadm could not run a pod: `kubectl -n kube-system get events`."),
	known(`\[ERROR (ControlPlaneNodesReady|APIServerHealth|ExternalEtcd\w*)\]`, ""), // the cluster's, not the host's
	known(`\[ERROR \S+\]`, "Correct the problem on HOST, or add the check to kubeadm.ignorePreflightErrors."),
	known(`kube-(apiserver|controller-manager|scheduler) check failed`,
		"Read the log of the unhealthy component, such as `kwiz node logs HOST kube-apiserver`."),
	known(`static Pod hash for component`,
		"Find out why the kubelet has not started the new pod: `kwiz node logs HOST`."),
	known(`(?i)kubelet is not (healthy|running)|waiting for the kubelet to start`,
		"Read the kubelet's log: `kwiz node logs HOST`.").before(kubeletFailed),
	known(`no matches for kind`,
		"Install the CRD for this kind, or update the manifest to an API version that the cluster serves."),
	known(`(couldn't validate the identity of the API Server|unable to fetch the kubeadm-config ConfigMap).*`+
		`(`+noConnection+`)`,
		"Check that an API server answers at the cluster's endpoint, and that HOST can reach the endpoint."),
}
