package host

import "regexp"

type diagnosis struct {
	sign *regexp.Regexp
	fix  string // HOST stands for the host's name
}

func known(sign, fix string) diagnosis { return diagnosis{regexp.MustCompile(sign), fix} }

const signatureFix = "Give HOST the repository's current signing key, after you have checked its fingerprint."

// diagnoses are tried in order against a failed command's output, so a cause goes before its effects.
var diagnoses = []diagnosis{
	// The host, and its way to the outside.
	known(`(?i)no space left on device`, "Free some disk space on HOST."),
	known(`(?i)read-only file system|disk quota exceeded`, "Make that file system on HOST writable."),
	known(`proxyconnect`,
		"HOST sends this to its HTTP proxy. Add the destination to no_proxy there, or repair the proxy."),
	known(`wrong checksum`,
		"The mirror's file is damaged or was tampered with. Repair the mirror, or name another in mirrors.kubernetes."),
	known(`cannot download from`, "Check that the version exists and that HOST can reach mirrors.kubernetes."),

	// Packages.
	known(managerBusy.String(), "Wait for the other package manager on HOST to finish."),
	known(refusedSignature.String(), signatureFix),
	known(signatureEffect.String(), signatureFix),
	known(`^[EW]: Failed to fetch|does not have a Release file|Failed to download metadata`,
		"Check that the version exists and that HOST can reach its package repositories."),
	known(`for '[^']+' was not found|No match for argument`,
		"HOST's package source lacks this version: each minor has a repository of its own."),
	known(`Held packages were changed`,
		"Another package that this one needs is held on HOST; apt-mark showhold lists them."),
	known(puppetBusy.String(), "Wait for that run to end."),
	known(unsigned.String(), "Sign HOST's request on the Puppet server: puppetserver ca list shows it."),
	known(`administratively disabled`, "Ask whoever disabled Puppet on HOST; then run puppet agent --enable."),

	// The runtime and the kubelet.
	known(`unknown service runtime\.v1`,
		"Take cri out of disabled_plugins in /etc/containerd/config.toml on HOST, and restart containerd."),
	known(`(?i)container runtime is not running|failed to create new CRI runtime service|`+
		`could not connect to the container runtime`,
		"Start the container runtime on HOST: systemctl start containerd."),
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
	known(`x509: certificate is valid for`,
		"Add that name with kwiz certs add-san, or correct the address: nodeIPs sets a node's."),

	// etcd.
	known(`database space exceeded|NOSPACE`, "etcd has reached its quota. Run kwiz etcd defrag."),
	known(`cluster ID mismatch|permanently removed from the cluster`,
		"etcd on HOST has started from old data. Move its data directory aside."),
	known(`can only promote a learner`,
		"The new member does not catch up. Check port 2380 between HOST and the members, both ways."),
	known(`etcdserver: (no leader|unhealthy cluster)|phase check-etcd`,
		"kwiz status shows which member is down. Bring it back, or remove it with kwiz node remove --dead."),

	// kubeadm.
	known(`could not find a JWS signature|token id "\w+" is invalid|kubeadm-config.*Unauthorized|`+
		`Secret "kubeadm-certs" was not found|error decoding secret data`,
		"The join's credentials were deleted or have lapsed. The next try makes new ones."),
	known(`already exists in the cluster`, "Remove the old node of this name first, or choose another."),
	known(`stable controlPlaneEndpoint address`,
		"Set controlPlaneEndpoint in kubeadm-config, and add that name with kwiz certs add-san."),
	known(`can upgrade only 1 minor version|\[ERROR KubeletVersion\]`,
		"kwiz status shows the versions. Another kubeadm or kubelet on HOST may come first in root's PATH."),
	known(`\[ERROR CoreDNS(UnsupportedPlugins|Migration)\]`,
		"Save the ConfigMap kube-system/coredns, list the check in kubeadm.ignorePreflightErrors, and check "+
			"DNS afterwards."),
	known(`\[ERROR (File|Dir)Available-`,
		"An earlier install has left this on HOST. Move it away, or run kubeadm reset there."),
	known(`\[ERROR Port-\d+\]`, "Stop the program that holds the port; ss -ltnp on HOST names it."),
	known(`\[ERROR CreateJob\]`, "kubeadm could not run a pod. See why with kubectl -n kube-system get events."),
	known(`\[ERROR \S+\]`, "Correct this on HOST, or list the check in kubeadm.ignorePreflightErrors."),
	known(`(?i)kubelet is not healthy|kubelet is not running|static Pod hash for component`,
		"See why the kubelet does not do its work: journalctl -u kubelet on HOST."),
	known(`no matches for kind`, "The cluster no longer serves that API. Move the manifest to a newer version of it."),
	known(`couldn't validate the identity of the API Server|unable to fetch the kubeadm-config ConfigMap`,
		"HOST cannot reach the API at the cluster's endpoint. Check that an API server answers there, and "+
			"the way to it."),
}
