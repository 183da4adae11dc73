package finding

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
	NoEtcd    = kind("no-etcd", Final, "Bring enough members back; if their data is lost, see kwiz etcd restore.")
	Forbidden = kind("forbidden", Blocks,
		"Grant it, or bind the group kubeadm:cluster-admins to the ClusterRole cluster-admin with super-admin.conf.")
	NotConfigured = kind("not-configured", Final, "Add the node under hosts in the configuration.")
	WrongHost     = kind("wrong-host", Final, "Correct the host's address in the configuration.")
)

// What a plan could not read or try.
var (
	MissingConfigMap = kind("missing-configmap", Final,
		"Restore it from a backup, or run kubeadm init phase upload-config all with the cluster's configuration file.")
	NotRehearsed = kind("not-rehearsed", Warns, "The run tries it before its first change to the cluster.")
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
