package finding

// The tests that a node passes after a join, an upgrade or a reboot.
var (
	VerifyFailed = kind("verify-failed", Blocks,
		"Repair the node, then run `kwiz node verify <host>`. To accept the node as it is, override this finding.")
	ClusterFails = kind("cluster-fails", Warns, "Check the cluster's CNI plugin, kube-proxy and CoreDNS.")
	NotVerified  = kind("not-verified", Warns,
		"Run `kwiz node verify <host>` once other nodes are Ready, and kwiz can reach them.")
)
