package finding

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
	MissingMember = kind("missing-member", Warns,
		"Run kwiz node add with the host's name, or take the role etcd from it in the configuration.")
	OtherEtcd = kind("other-etcd", Blocks, "kwiz does not change that etcd. Before a host leaves, "+
		"remove its member there with etcdctl, and its URL from the API servers and from kubeadm-config.")
	V2Data = kind("etcd-v2-data", Final,
		"Move the keys to the v3 API, and delete them from the v2 store. etcd 3.6 does not start on them.")
	InventoryVersion = kind("inventory-version", Warns,
		"Set it by hand before kubespray runs again, or kubespray will install the old version.")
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
