package finding

// A host that is to join, or to get binaries.
var (
	NameTaken   = kind("name-taken", Final, "Choose another name, or remove the old node first.")
	OtherRole   = kind("other-role", Final, "To change a node's role, remove it and add it again.")
	AlreadyNode = kind("already-node", Final,
		"Correct the address; or, if the host is a clone, give it its own /etc/machine-id.")
	SameUUID = kind("same-uuid", Blocks,
		"Give the virtual machine a UUID of its own. Allow this on hardware that has the same in every unit.")
	Leftovers = kind("leftovers", Blocks,
		"Make sure that this is the right host. If allowed, kwiz resets it, and keeps etcd's data and the CAs' keys.")
	PortTaken    = kind("port-taken", Blocks, "Stop that program, or give it another port.")
	MissingFiles = kind("missing-files", Blocks, "Put the host's own there first.")
	PeersDiffer  = kind("peers-differ", Blocks,
		"Give all control planes the same flags. If allowed, the new one gets none of those lines.")
	NotInherited = kind("not-inherited", Warns,
		"If the node needs that, set it under kubelet in the configuration, or in the directory of kubeadm.patches.")
	NoSystemd  = kind("no-systemd", Final, "Use a host that boots with systemd.")
	NoRuntime  = kind("no-runtime", Final, "Install the runtime on the host, and start it.")
	SwapOn     = kind("swap-on", Warns, "To keep it, set failSwapOn: false under kubelet in the configuration.")
	PluginDirs = kind("cni-plugin-dirs", Blocks,
		"Install containerd 2.1 or later on the host. If allowed, its containerd looks only in the first.")
	MissingModule = kind("missing-module", Blocks,
		"Install the kernel's modules, or remove the rule in /etc/modprobe.d. After a kernel update, reboot the host.")
	SELinuxDiffers = kind("selinux-differs", Blocks,
		"Run setenforce 0 on the host, and set SELINUX=permissive in /etc/selinux/config.")
	FirewallDiffers = kind("firewall-differs", Blocks,
		"Turn the host's firewall off. "+
			"Or open it to the nodes, the pods and the CNI plugin's ports, and then allow this finding.")
	LessProtected = kind("less-protected", Warns, "Set the host up as its peers are, unless this is intended.")
	NodeAddress   = kind("node-address", Blocks,
		"Connect the host to the cluster's network, or name its addresses there in nodeIPs.")
	NoPodCIDR = kind("no-pod-cidr", Blocks,
		"Remove a node, or widen the controller manager's --cluster-cidr. "+
			"Allow this if the CNI plugin has its own IPAM.")
	LoopbackResolver = kind("loopback-resolver", Blocks,
		"Set resolvConf under kubelet in the configuration, to a file with the upstream name servers.")
	NoRoute = kind("no-route", Blocks,
		"Open the firewalls, and have the host resolve the endpoint's name. "+
			"Or name an address that the cluster can reach in the host's nodeIPs.")
	KubeletSettings = kind("kubelet-settings", Final,
		"Take kubelet out of the configuration, and use kubeadm.patches until the cluster is at 1.30.")
	ProxyGap = kind("proxy-gap", Warns,
		"Add the nodes' range to no_proxy in the API server's manifest, and in the environment that kubeadm runs in.")
	ClockSkew = kind("clock-skew", Blocks,
		"Synchronize the host's clock: fresh certificates look invalid to one that is behind.")
	LowDisk      = kind("low-disk", Blocks, "Free some space there.")
	NoDownloader = kind("no-downloader", Final, "Install curl or wget on the host.")
	MirrorFailed = kind("mirror-failed", Final,
		"Check that the version exists, and that the host or this machine can reach mirrors.kubernetes.")
	WrongChecksum   = kind("wrong-checksum", Final, "Repair the mirror, or name another in mirrors.kubernetes.")
	PackagedInstall = kind("packaged-install", Blocks, "Check that the version exists, and that the host can reach "+
		"its package repository. If allowed, kwiz installs plain binaries, over any package's files.")
	PackageSignature = kind("package-signature", Final, "Check the host's clock and the repository's URL. If the "+
		"repository has another signing key now, check its fingerprint with the publisher, and install it on the host.")
	PackageKeyExpired = kind("package-key-expired", Warns,
		"Renew it also on the other hosts, and wherever your configuration management keeps it.")
	ReadOnly = kind("read-only", Final, "Mount that directory writable, or move the binaries to one that is.")
)
