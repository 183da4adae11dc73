package finding

// The tests that a node passes after a join, an upgrade or a reboot.
var (
	VerifyFailed = kind("verify-failed", Blocks, "Repair the node, and test it with kwiz node verify. "+
		"To accept it as it is, pass --allow verify-failed.")
	ClusterFails = kind("cluster-fails", Warns, "Look at the cluster's CNI plugin, kube-proxy and CoreDNS.")
	NotVerified  = kind("not-verified", Warns,
		"Run kwiz node verify once other nodes are Ready, and kwiz can reach them.")
)
