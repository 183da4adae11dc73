package finding

// Reaching the cluster.
var (
	Unreachable = kind("unreachable", Final,
		"Check the host's address, and that the host is up and answers SSH. If a node is permanently down, "+
			"run `kwiz node remove <host> --dead`.")
	LoginFailed = kind("login-failed", Final,
		"Set ssh.user and ssh.key in the configuration, or add the key to your SSH agent.")
	NoSudo         = kind("no-sudo", Final, "Log in as root, or as a user who may run any command with sudo.")
	UnknownHostKey = kind("unknown-host-key", Final,
		"Compare the fingerprint with the key on the host, then pass --accept-new-host-keys.")
	ChangedHostKey = kind("changed-host-key", Final,
		"If the host was reinstalled, remove the old key: `ssh-keygen -R ADDRESS`.")
	PeerUnreachable = kind("peer-unreachable", Warns,
		"Check that the host is up and answers SSH.")
	NoAPI = kind("no-api", Final,
		"Check that the configuration lists a host with the role control-plane, "+
			"that the API server and etcd on that host are up, and that its sshd allows TCP forwarding.")
	NoEtcd = kind("no-etcd", Final,
		"Start enough etcd members for quorum. If their data is lost, run `kwiz recover`.")
	Forbidden = kind("forbidden", Blocks,
		"Grant the permission, "+
			"or use super-admin.conf to bind the group kubeadm:cluster-admins to the ClusterRole cluster-admin.")
	NotConfigured = kind("not-configured", Final, "Add the host under hosts in the configuration.")
	WrongHost     = kind("wrong-host", Final, "Correct the host's address in the configuration.")
)

// What a plan could not read or try.
var (
	MissingConfigMap = kind("missing-configmap", Final,
		"Restore the ConfigMap from a backup, "+
			"or run `kubeadm init phase upload-config all` with the cluster's configuration file.")
	NotRehearsed = kind("not-rehearsed", Warns, "")
)

// Other runs.
var (
	Locked = kind("locked", Final,
		"Wait for the other run, or watch it with `kwiz attach`. If that run has died, run `kwiz resume`, "+
			"or wait 30 seconds for its lock to expire.")
	Resumed = kind("resumed", Warns,
		"To only undo the temporary changes of the earlier run, run `kwiz resume --abort`.")
)

// Health.
var (
	NodeNotReady = kind("node-not-ready", Blocks,
		"Find the cause with `kubectl describe node <host>` and `kwiz node logs <host>`.")
	APIUnhealthy = kind("api-unhealthy", Blocks,
		"Read the API server's log: `kwiz node logs <host> kube-apiserver`.")
	EtcdUnhealthy = kind("etcd-unhealthy", Blocks,
		"Read etcd's log with `kwiz node logs <host> etcd`, and start the member again.")
	EtcdAlarm = kind("etcd-alarm", Blocks,
		"For NOSPACE, run `kwiz etcd defrag`. For CORRUPT, replace the member's data or restore a snapshot, "+
			"then run `etcdctl alarm disarm`.")
	PeerCertificate = kind("peer-certificate", Blocks,
		"Reissue the peer certificate with that address, or correct the route or nodeIPs. "+
			"If kubeadm made the certificate, move the file away and run `kubeadm init phase certs etcd-peer`.")
	CertExpired  = kind("cert-expired", Blocks, "Run `kwiz certs renew`. Replace an expired CA by hand.")
	CertExpiring = kind("cert-expiring", Warns,
		"Run `kwiz certs renew`, or upgrade the cluster, which also renews certificates. "+
			"Replace an expiring CA by hand.")
	KubeletSkew = kind("kubelet-skew", Warns,
		"Run `kwiz upgrade VERSION` with the newest version in the cluster, "+
			"or install the control planes' version on the node.")
	NotJoined = kind("not-joined", Warns,
		"Run `kwiz node add <host>`, or remove the host from the configuration.")
	Unfinished = kind("unfinished", Warns, "Run `kwiz resume`, or run the same command again.")
)

// Certificates.
var (
	ExternalCA = kind("external-ca", Blocks,
		"Ask your CA to reissue these certificates, or put the CA's key next to its certificate on one host. "+
			"If you override this finding, kwiz signs only the other certificates.")
	CAExpired = kind("ca-expired", Blocks,
		"Replace the CA by hand, on every node and in every kubeconfig. If you override this finding, "+
			"kwiz signs only the certificates of other CAs.")
	CAExpiring = kind("ca-expiring", Warns,
		"Replace the CA by hand before that date: a renewal cannot extend a certificate past its CA.")
	CertUnreadable = kind("cert-unreadable", Blocks,
		"Restore the file from a backup, or create it again with kubeadm. If you override this finding, "+
			"kwiz does not change the file.")
	CertUnused = kind("cert-unused", Warns, "Run `kwiz certs renew`, which restarts these components.")
)

// Creating a cluster.
var (
	ClusterExists = kind("cluster-exists", Final,
		"To join hosts to the cluster, run `kwiz node add NAME`. To delete the cluster, "+
			"run `kubeadm reset` on its control planes.")
	CreatedOtherwise = kind("created-otherwise", Final,
		"Remove the option that differs: it applies only to a new cluster.")
	BadSubnet = kind("bad-subnet", Final,
		"Set --pod-subnet to another CIDR, set --service-subnet to another CIDR, "+
			"or list the host's addresses in nodeIPs.")
	BadEndpoint = kind("bad-endpoint", Final,
		"Set --endpoint to a load balancer, or to a name or address of the first control plane in the configuration.")
	SingleEndpoint = kind("single-endpoint", Warns,
		"To survive the loss of that host, set --endpoint to a load balancer, or to a DNS name that you can move.")
	NoNetwork = kind("no-network", Warns,
		"Set --network to the manifest of a CNI plugin, or apply a manifest afterwards.")
	OldKeys = kind("old-certificates", Blocks,
		"To get new keys, move that directory away. If you override this finding, "+
			"kwiz reuses the CA and the service-account key.")
	OldKeysUnfit = kind("old-certificates-unfit", Blocks,
		"Put a valid CA and its keys in that directory. If you override this finding, kwiz creates new keys, "+
			"and the cluster trusts no old certificate.")
)
