// Package finding has every kind of finding, and the list that checks collect them in.
package finding

// Kind is a kind of finding. Its ID is stable: scripts name it in --allow.
type Kind struct {
	ID     string
	Weight Weight
	Fix    string
}

// Weight says how a kind of finding bears on a run.
type Weight string

// The weights, as the manual spells them.
const (
	Warns  Weight = "warns"
	Blocks Weight = "blocks" // unless allowed
	Final  Weight = "final"  // blocks, and cannot be allowed
)

// Kinds lists every kind, in the manual's order.
var Kinds []Kind

func kind(id string, weight Weight, fix string) Kind {
	Kinds = append(Kinds, Kind{id, weight, fix})
	return Kinds[len(Kinds)-1]
}

// Reaching the cluster.
var (
	Unreachable = kind("unreachable", Final,
		"Check the host's address, and that it is up and answers SSH. To remove one that is off for good, pass --dead.")
	LoginFailed    = kind("login-failed", Final, "Set ssh.user and ssh.key, or add the key to your SSH agent.")
	NoSudo         = kind("no-sudo", Final, "Log in as root, or as a user who may run any command with sudo.")
	UnknownHostKey = kind("unknown-host-key", Final,
		"Compare the fingerprint with the host's own, then pass --accept-new-host-keys.")
	ChangedHostKey = kind("changed-host-key", Final,
		"If the host was reinstalled, remove its old key with ssh-keygen -R.")
	PeerUnreachable = kind("peer-unreachable", Warns,
		"This operation does not need it, but see that it answers SSH again.")
	NoAPI = kind("no-api", Final, "Check that a control plane is listed under hosts with that role, "+
		"that its API server and etcd are up, and that its sshd allows forwarding.")
	NoEtcd        = kind("no-etcd", Final, "Bring enough members back; if their data is lost, see kwiz etcd restore.")
	NotConfigured = kind("not-configured", Final, "Add the node under hosts in the configuration.")
	WrongHost     = kind("wrong-host", Final, "Correct the host's address in the configuration.")
)

// Other runs.
var (
	Locked = kind("locked", Final, "Wait for it, or join it with kwiz attach. If it has died, "+
		"kwiz resume continues it; its lock lapses within 30 seconds.")
	Resumed = kind("resumed", Warns,
		"This run continues it, and puts back what it left. kwiz resume --abort only puts back.")
)

// Health.
var (
	NodeNotReady = kind("node-not-ready", Blocks,
		"See why with kubectl describe node, and journalctl -u kubelet on the host.")
	APIUnhealthy  = kind("api-unhealthy", Blocks, "Read the API server's log under /var/log/pods on the host.")
	EtcdUnhealthy = kind("etcd-unhealthy", Blocks,
		"Bring the member back. On its host, see journalctl -u etcd, or for a static pod /var/log/pods.")
	EtcdAlarm = kind("etcd-alarm", Blocks, "For NOSPACE, run kwiz etcd defrag. For CORRUPT, "+
		"give that member new data or restore a snapshot, then run etcdctl alarm disarm.")
	PeerCertificate = kind("peer-certificate", Blocks, "Have the peer certificate signed for that address, "+
		"or correct the route or nodeIPs. For kubeadm's, move it away and run kubeadm init phase certs etcd-peer.")
	CertExpired  = kind("cert-expired", Blocks, "Run kwiz certs renew. A CA must be replaced by hand.")
	CertExpiring = kind("cert-expiring", Warns,
		"Run kwiz certs renew; an upgrade renews it too. A CA must be replaced by hand.")
	KubeletSkew = kind("kubelet-skew", Warns,
		"Run kwiz upgrade to the newest version in the cluster, or install the control planes' version on the node.")
	NotJoined  = kind("not-joined", Warns, "Add it with kwiz node add, or take it out of the configuration.")
	Unfinished = kind("unfinished", Warns, "Continue with kwiz resume, or run the same command again.")
)

// Certificates.
var (
	ExternalCA = kind("external-ca", Blocks, "Have the CA issue these anew, "+
		"or put its key beside its certificate on one host. If allowed, kwiz signs only the others.")
	CAExpired = kind("ca-expired", Blocks, "Replace the CA by hand, on every node and in every kubeconfig. "+
		"If allowed, kwiz signs only what other CAs have issued.")
	CAExpiring     = kind("ca-expiring", Warns, "Replace the CA by hand before then: no renewal reaches past its end.")
	CertUnreadable = kind("cert-unreadable", Blocks,
		"Put the file back from a backup, or make it anew with kubeadm. If allowed, kwiz leaves it as it is.")
	CertUnused = kind("cert-unused", Warns, "Run kwiz certs renew, which restarts them.")
)

// Membership.
var (
	Quorum = kind("quorum", Final, "Bring the unhealthy members back, "+
		"or remove the dead ones first with --dead. Without a quorum, see kwiz etcd restore.")
	EvenVoters  = kind("even-voters", Warns, "Go on to an odd number of members.")
	Fragile     = kind("fragile", Warns, "Three healthy voters survive one failure, and five survive two.")
	ShortOutage = kind("short-outage", Warns,
		"Choose a quiet time. Workloads keep running. Three control planes and three members avoid this.")
	LastControlPlane = kind("last-control-plane", Final, "Add another control plane first.")
	LastCAKey        = kind("last-ca-key", Final,
		"Make the host's keys readable, and a host that stays reachable over SSH.")
	EndpointMoves = kind("endpoint-moves", Warns,
		"Change any kubeconfig elsewhere yourself. To move it to a balancer or a name instead, pass --endpoint.")
	EndpointAway = kind("endpoint-away", Warns,
		"Choose a quiet time. A balancer in front of the API servers avoids this.")
	Balancer     = kind("balancer", Warns, "Change it yourself, or name a command for that in hooks.balancer.")
	NoLocalProxy = kind("no-local-proxy", Blocks, "Make a worker that has one reachable, "+
		"or put the proxy's manifest and settings on the host. If allowed, it joins without.")
	NoEndpoint = kind("no-endpoint", Final,
		"Set controlPlaneEndpoint in kubeadm-config, and put that name in the API server's certificate.")
	StaleMember = kind("stale-member", Blocks, "Allow this, and kwiz removes the member first.")
	NotDead     = kind("not-dead", Final,
		"Power it off, or leave out --dead. If another machine has its address now, take it out of the configuration.")
)

// etcd itself.
var (
	StackedEtcd = kind("stacked-etcd", Final, "Add it as a control plane, which brings a member with it.")
	EtcdClient  = kind("etcd-client", Blocks,
		"List only members that stay in that ConfigMap, and restart the pods that read it.")
	EtcdLayout = kind("etcd-layout", Final,
		"kwiz needs etcd started by a unit or as a static pod, and set up by flags or variables.")
	EtcdVersion = kind("etcd-version", Final,
		"Go one minor at a time, from the latest patch of each, and take out the settings that the next has dropped.")
	EtcdAdvised = kind("etcd-patch-advised", Warns, "Run kwiz etcd upgrade to that patch first.")
	EtcdMinor   = kind("etcd-minor", Warns,
		"After that, no member of the old minor can join. Only the snapshot leads back.")
	EtcdPinned = kind("etcd-pinned", Warns,
		"If you had set etcd.local.imageTag yourself, remove it once kubeadm's default etcd is as new. "+
			"Otherwise kwiz upgrade removes it then.")
	StrayEtcd = kind("stray-etcd", Warns, "kwiz stops it, and keeps its data.")
	NoEtcdCA  = kind("no-etcd-ca", Blocks, "Put the certificate and its key on the host, "+
		"or the CA's key beside the CA. If allowed, kwiz waits for the certificate.")
	NoPuppet    = kind("no-puppet", Final, "Install Puppet's agent on the host.")
	PuppetOwned = kind("puppet-owned", Blocks,
		"To add or remove, give the configuration a puppet section. Allow this if you change the manifests yourself.")
	PuppetDisabled = kind("puppet-disabled", Blocks,
		"Ask whoever disabled it, then run puppet agent --enable. If allowed, kwiz does not run Puppet there.")
	PuppetNoop = kind("puppet-noop", Blocks,
		"Turn noop off, or add --no-noop to puppet.command. If allowed, kwiz does not run Puppet there.")
	PuppetCached = kind("puppet-cached", Blocks, "Turn use_cached_catalog off, "+
		"or add --no-use_cached_catalog to puppet.command. If allowed, kwiz does not run Puppet there.")
	PuppetPinned = kind("puppet-pinned", Blocks, "Take the version out of the manifests, as with ensure => installed, "+
		"and run Puppet. Or disable the agents, set the new version in the manifests, and allow this.")
	BadHiera = kind("hiera", Final, "Correct puppet.hiera and puppet.keys in the configuration, or the file.")
)

// Snapshots.
var (
	FileExists  = kind("file-exists", Blocks, "Choose another name. If allowed, the file is replaced.")
	BadSnapshot = kind("bad-snapshot", Final,
		"Take another, such as one of the automatic ones in the state folder.")
	ForeignSnapshot = kind("foreign-snapshot", Blocks,
		"Take one of this cluster's. Allow this only if its CA or all its members have been replaced since.")
	WritesLost  = kind("writes-lost", Warns, "The present data is kept beside each member's data folder.")
	NodesReturn = kind("nodes-return", Warns,
		"Take a later snapshot. Or, after the restore, run kwiz node remove --dead for each.")
	NodesForgotten = kind("nodes-forgotten", Warns,
		"Take a later snapshot. Or, after the restore, remove each and add it again.")
)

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
	NoSystemd    = kind("no-systemd", Final, "Use a host that boots with systemd.")
	NoRuntime    = kind("no-runtime", Final, "Install the runtime on the host, and start it.")
	SwapOn       = kind("swap-on", Warns, "To keep it, set failSwapOn: false under kubelet in the configuration.")
	PluginDirs   = kind("cni-plugin-dirs", Blocks,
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
	NoRoute = kind("no-route", Blocks,
		"Open the firewalls, or name an address that the cluster can reach in the host's nodeIPs.")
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

// Draining.
var (
	BarePods      = kind("bare-pods", Blocks, "Give them a controller, or pass --force to lose them.")
	EmptyDirData  = kind("emptydir-data", Blocks, "Save the data, then pass --delete-emptydir-data.")
	DaemonSetPods = kind("daemonset-pods", Blocks, "Leave out --ignore-daemonsets=false: such pods stay on the node.")
	PDBNever      = kind("budget-never", Blocks, "Scale the workload up, or loosen the budget.")
	PDBOverlap    = kind("budget-overlap", Blocks, "Change the budgets so that only one selects each pod.")
	PDBStuck      = kind("budget-stuck", Blocks, "Repair the pods or make room for them, or loosen the budget; "+
		"unhealthyPodEvictionPolicy: AlwaysAllow lets unready pods go.")
	EvictionDenied = kind("eviction-denied", Blocks, "Do what the webhook or policy asks, or exempt the pod from it.")
	EvictionWaits  = kind("eviction-waits", Warns, "The drain waits for this until its deadline; --timeout sets that.")
	PinnedPods     = kind("pinned-pods", Blocks,
		"Move the data or loosen the pod's placement. If allowed, it runs nowhere else.")
	NoRoom = kind("no-room", Blocks,
		"Add or uncordon a node that suits the pod, or loosen what it asks for. If allowed, it stays Pending.")
	PodsReturn      = kind("pods-return", Warns, "Expect them to be down for as long as their node is.")
	CordonTolerated = kind("cordon-tolerated", Warns,
		"Narrow the pod's tolerations, so that they leave out node.kubernetes.io/unschedulable.")
	NowhereToGo = kind("nowhere-to-go", Warns, "Add or uncordon another node, or expect the pods to stay Pending.")
)

// Upgrading.
var (
	VersionSkew = kind("version-skew", Final,
		"Name a release of each minor on the way with --via, and take along the nodes that are furthest behind.")
	UnsupportedVersion = kind("unsupported-version", Blocks,
		"Use a newer kwiz. If allowed, kwiz treats the version like the newest that it knows.")
	ControlPlanesFirst = kind("control-planes-first", Warns, "They are upgraded first, kubelets and all.")
	Downgrade          = kind("downgrade", Final, "Name a version at or above the cluster's: there is no going back.")
	OwnAddons          = kind("own-addons", Blocks,
		"Save their objects in kube-system, allow this, and apply them again after the upgrade.")
	RunUnfinished = kind("run-unfinished", Blocks,
		"Continue that reboot with kwiz resume, or accept the node as it is with kwiz uncordon.")
	LeftBehind = kind("left-behind", Blocks, "Repair it first. If allowed, the run goes on without it.")
)

// What an upgrade would break.
var (
	ManifestEdited = kind("manifest-edited", Blocks,
		"Put the edits in kubeadm-config, or in the folder of kubeadm.patches. If allowed, they are lost.")
	ManifestUnsure = kind("manifest-unsure", Warns,
		"Put any edits of your own in kubeadm-config, or in the folder of kubeadm.patches.")
	StrayManifest = kind("stray-manifest", Blocks,
		"Move the copy out of that folder: the kubelet reads every file there, and may keep running the old pod.")
	PodsRefused = kind("pods-refused", Blocks,
		"Lift that for the upgrade, or list CreateJob in kubeadm.ignorePreflightErrors.")
	CustomCorefile = kind("custom-corefile", Final, "Save that ConfigMap, "+
		"list CoreDNSUnsupportedPlugins in kubeadm.ignorePreflightErrors, and check DNS afterwards.")
	KubeletFlag = kind("kubelet-flag", Blocks,
		"Take the flag out; after a change to a unit, run systemctl daemon-reload.")
	SettingRefused = kind("setting-refused", Blocks,
		"Take the setting out, or replace it as the release notes say. If allowed, whatever fails is rolled back.")
	ImagePull = kind("image-pull", Final,
		"Put the image in the registry or on the control planes, and check imageRepository in kubeadm-config.")
	RemovedAPI = kind("removed-api", Blocks,
		"Move its clients to a newer version of the API; the audit log names them. Allow this once they have moved.")
	CgroupV1 = kind("cgroup-v1", Blocks, "Boot the host with cgroup v2. Or list SystemVerification in "+
		"kubeadm.ignorePreflightErrors, and set failCgroupV1: false in the ConfigMap kubelet-config, "+
		"or in the kubelet's own file if it has one.")
	EtcdFloor     = kind("etcd-floor", Warns, "Run kwiz etcd upgrade to that version first.")
	RuntimeTooOld = kind("runtime-too-old", Blocks, "Upgrade the container runtime first.")
	RuntimeBehind = kind("runtime-behind", Warns, "Upgrade the container runtime, before or soon after.")
	KeysDiffer    = kind("keys-differ", Blocks,
		"Copy the right file to every control plane, and restart its static pods.")
	NetworkPlugin = kind("network-plugin", Warns,
		"See that its version supports the new Kubernetes, and upgrade it by its own manual.")
	Unchecked = kind("unchecked", Warns, "Look for yourself, or remove the cause and try again.")
)

// Creating a cluster.
var (
	ClusterExists = kind("cluster-exists", Final,
		"To join hosts to it, use kwiz node add. To be rid of it, run kubeadm reset on its control planes.")
	CreatedOtherwise = kind("created-otherwise", Final, "Leave that flag out: it shapes only a new cluster.")
	BadSubnet        = kind("bad-subnet", Final,
		"Choose other ranges with --pod-subnet and --service-subnet, or name the host's addresses in nodeIPs.")
	BadEndpoint = kind("bad-endpoint", Final,
		"Give --endpoint a balancer, or a name or address of the first control plane in the configuration.")
	SingleEndpoint = kind("single-endpoint", Warns,
		"To outlast the loss of that host, give --endpoint a balancer, or a name that you can move.")
	NoNetwork = kind("no-network", Warns, "Name its manifest with --network, or apply one afterwards.")
	OldKeys   = kind("old-certificates", Blocks, "If allowed, "+
		"the new cluster takes over the CA and the service-account key. For new ones, move that folder away.")
	OldKeysUnfit = kind("old-certificates-unfit", Blocks,
		"Put the CA and the keys there. If allowed, the cluster gets new ones, and trusts no old certificate.")
)
