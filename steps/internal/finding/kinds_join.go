package finding

// A host that is to join, or to get binaries.
var (
	NameTaken = kind("name-taken", Final, "Choose another name, or remove the old node first.")
	OtherRole = kind("other-role", Final,
		"To change the node's role, run `kwiz node remove <host>`, then add the host again.")
	AlreadyNode = kind("already-node", Final,
		"Correct the address. If the host is a clone, give it its own /etc/machine-id.")
	SameUUID = kind("same-uuid", Blocks,
		"Give the virtual machine its own UUID. On hardware where all machines share a UUID, override this finding.")
	Leftovers = kind("leftovers", Blocks,
		"Check that this is the right host. If you override this finding, kwiz resets the host, "+
			"and keeps etcd's data and the CA keys.")
	PortTaken = kind("port-taken", Blocks,
		"Stop the process that uses the port, or move the process to another port.")
	MissingFiles = kind("missing-files", Blocks, "Put the host's own copies of these files on the host first.")
	PeersDiffer  = kind("peers-differ", Blocks,
		"Give all API servers the same flags. If you override this finding, "+
			"kwiz gives the new control plane none of the lines that differ.")
	NotInherited = kind("not-inherited", Warns,
		"If the node needs the setting, add it under kubelet in the configuration, "+
			"or to the kubeadm.patches directory.")
	NoSystemd = kind("no-systemd", Final, "Use a host that boots with systemd.")
	NoRuntime = kind("no-runtime", Final, "Install and start the container runtime on the host.")
	SwapOn    = kind("swap-on", Warns,
		"To keep swap on, set failSwapOn: false under kubelet in the configuration.")
	PluginDirs = kind("cni-plugin-dirs", Blocks,
		"Install containerd 2.1 or later on the host. If you override this finding, "+
			"kwiz configures only the first directory.")
	MissingModule = kind("missing-module", Blocks,
		"Install the kernel modules, or remove the rule in /etc/modprobe.d that blocks them. "+
			"After a kernel update, reboot the host.")
	SELinuxDiffers = kind("selinux-differs", Blocks,
		"Run `setenforce 0` on the host, and set SELINUX=permissive in /etc/selinux/config.")
	FirewallDiffers = kind("firewall-differs", Blocks,
		"Turn the host's firewall off. Or open it to the nodes, the pods and the CNI plugin's ports, "+
			"and then override this finding.")
	LessProtected = kind("less-protected", Warns,
		"Set the host up like the other nodes, unless the difference is intended.")
	NodeAddress = kind("node-address", Blocks,
		"Connect the host to the cluster's network, or list the host's addresses on that network in nodeIPs.")
	NoPodCIDR = kind("no-pod-cidr", Blocks,
		"Remove a node, or widen the controller manager's `--cluster-cidr`. If the CNI plugin has its own IPAM, "+
			"override this finding.")
	LoopbackResolver = kind("loopback-resolver", Blocks,
		"Set resolvConf under kubelet in the configuration, to a file with the upstream name servers.")
	NoRoute = kind("no-route", Blocks,
		"Open the firewalls, and make the endpoint's name resolve on the host. "+
			"Or list an address that the cluster can reach in the host's nodeIPs.")
	KubeletSettings = kind("kubelet-settings", Final,
		"Remove kubelet from the configuration, and use kubeadm.patches until the cluster is at 1.30.")
	ProxyGap = kind("proxy-gap", Warns,
		"Add the nodes' subnet to no_proxy in the API server's manifest, and in the environment that kubeadm runs in.")
	ClockSkew = kind("clock-skew", Blocks,
		"Synchronize the host's clock: a host whose clock is behind rejects new certificates.")
	LowDisk      = kind("low-disk", Blocks, "Free some disk space on the host.")
	NoDownloader = kind("no-downloader", Final, "Install curl or wget on the host.")
	MirrorFailed = kind("mirror-failed", Final,
		"Check that the version exists, and that the host or this machine can reach mirrors.kubernetes.")
	WrongChecksum = kind("wrong-checksum", Final,
		"Repair the mirror, or set mirrors.kubernetes to another mirror.")
	PackagedInstall = kind("packaged-install", Blocks,
		"Check that the version exists, and that the host can reach its package repository. "+
			"If you override this finding, kwiz installs plain binaries, which overwrite the packages' files.")
	PackageSignature = kind("package-signature", Final,
		"Check the host's clock and the repository's URL. If the repository has a new signing key, "+
			"check the key's fingerprint with the publisher, and install the key on the host.")
	PackageKeyExpired = kind("package-key-expired", Warns,
		"Also renew the key on the other hosts, and in your configuration management.")
	ReadOnly = kind("read-only", Final,
		"Mount the directory writable, or move the binaries to a writable directory.")
)
