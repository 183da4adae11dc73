package finding

// etcd itself.
var (
	StackedEtcd = kind("stacked-etcd", Final, "Add the host as a control plane, which includes an etcd member.")
	EtcdClient  = kind("etcd-client", Blocks,
		"List only the remaining etcd members in the ConfigMap, and restart the pods that read it.")
	EtcdLayout = kind("etcd-layout", Final,
		"Run etcd directly from a systemd unit or as a static pod, "+
			"and configure it with flags or environment variables.")
	EtcdVersion = kind("etcd-version", Final,
		"Upgrade one minor version at a time, from the latest patch release of each, "+
			"and remove the settings that the next version has dropped.")
	EtcdAdvised = kind("etcd-patch-advised", Warns,
		"Upgrade to the recommended patch release first: `kwiz etcd upgrade VERSION`.")
	EtcdMinor  = kind("etcd-minor", Warns, "")
	EtcdPinned = kind("etcd-pinned", Warns,
		"If you had set etcd.local.imageTag yourself, remove it once kubeadm's default etcd is as new.")
	MissingMember = kind("missing-member", Warns,
		"Run `kwiz node add <host>`, or remove the role etcd from the host in the configuration.")
	OtherEtcd = kind("other-etcd", Blocks,
		"Manage the second etcd cluster by hand. Before you remove a host, "+
			"remove its member with `etcdctl member remove`, and its URL from the API servers and kubeadm-config.")
	V2Data = kind("etcd-v2-data", Final,
		"Migrate the keys to the v3 API, and delete them from the v2 store: etcd 3.6 does not start with v2 keys.")
	InventoryVersion = kind("inventory-version", Warns,
		"Set the variable by hand before kubespray runs again, or kubespray will install the old version.")
	StrayEtcd = kind("stray-etcd", Warns, "")
	NoEtcdCA  = kind("no-etcd-ca", Blocks,
		"Put the certificate and its key on the host, or the CA's key next to the CA's certificate. "+
			"If you override this finding, kwiz waits for the certificate.")
	NoPuppet    = kind("no-puppet", Final, "Install the Puppet agent on the host.")
	PuppetOwned = kind("puppet-owned", Blocks,
		"To add or remove members, add a puppet section to the configuration. "+
			"If you change the Puppet manifests yourself, override this finding.")
	PuppetDisabled = kind("puppet-disabled", Blocks,
		"Ask the person who disabled the agent, then run `puppet agent --enable` on the host. "+
			"If you override this finding, kwiz does not run Puppet on the host.")
	PuppetNoop = kind("puppet-noop", Blocks,
		"Turn noop off, or add `--no-noop` to puppet.command. If you override this finding, "+
			"kwiz does not run Puppet on the host.")
	PuppetCached = kind("puppet-cached", Blocks,
		"Turn use_cached_catalog off, or add `--no-use_cached_catalog` to puppet.command. "+
			"If you override this finding, kwiz does not run Puppet on the host.")
	PuppetPinned = kind("puppet-pinned", Blocks,
		"Remove the version from the Puppet manifests (ensure => installed), and run Puppet. "+
			"Or disable the agents, set the new version in the manifests, and override this finding.")
	BadHiera = kind("hiera", Final,
		"Correct the Hiera file, or puppet.hiera and puppet.keys in the configuration.")
)

// Snapshots.
var (
	FileExists = kind("file-exists", Blocks,
		"Choose another file name. If you override this finding, kwiz replaces the file.")
	BadSnapshot = kind("bad-snapshot", Final,
		"Use another snapshot, such as an automatic one from the state directory.")
	ForeignSnapshot = kind("foreign-snapshot", Blocks,
		"Use a snapshot of this cluster. "+
			"Override this finding only if the cluster's CA or all its etcd members were replaced after the snapshot.")
	WrongIdentity = kind("wrong-identity", Final,
		"Set --identity to the file of a private key that the backup was encrypted to.")
	KeyMismatch = kind("key-mismatch", Blocks,
		"Use another backup. Before the next one, put the right key on the host.")
	IncompleteBackup = kind("incomplete-backup", Warns, "")
	OldBackup        = kind("old-backup", Warns,
		"Run `kwiz backup create`, and check the timer: `systemctl status kwiz-backup.service`.")
	SnapshotVersion = kind("snapshot-version", Blocks,
		"Use a snapshot of the control planes' minor version. "+
			"An API server reads the data of the minor version before its own: for that, override this finding.")
	MissingEncryptionKey = kind("missing-encryption-key", Blocks,
		"Add the key to the EncryptionConfiguration on every control plane, or use another snapshot. "+
			"A backup has the file of its time.")
	WritesLost     = kind("writes-lost", Warns, "")
	NodesReturn    = kind("nodes-return", Warns, "")
	NodesForgotten = kind("nodes-forgotten", Warns, "")
)

// Recovery.
var (
	NothingLeft = kind("nothing-left", Final,
		"Set --from to a backup, such as an automatic snapshot from the state directory.")
	NothingLost = kind("nothing-lost", Warns,
		"To replace a lost host, run `kwiz node replace`. To go back to a snapshot, run `kwiz etcd restore`.")
	DamagedData = kind("damaged-data", Warns, "")
	Diverged    = kind("diverged", Final,
		"On each host that has the wrong data, stop etcd, "+
			"and move the directory named member out of its data directory.")
	CannotSign = kind("cannot-sign", Final,
		"Add `--from` with a backup that has the CA's key, or the host's old certificates. Or put certificates "+
			"and their keys on the host. Or take the host out of the configuration, and add it after the recovery.")
)
