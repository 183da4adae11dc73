package finding

// Membership.
var (
	Quorum = kind("quorum", Final,
		"Start the unhealthy etcd members again, or first remove each dead member: `kwiz node remove NAME --dead`. "+
			"If quorum is lost permanently, run `kwiz recover`.")
	EvenVoters = kind("even-voters", Warns, "Add or remove a member afterwards, to get an odd number.")
	Fragile    = kind("fragile", Warns,
		"Run three healthy etcd members to tolerate one failure, or five to tolerate two.")
	ShortOutage = kind("short-outage", Warns,
		"Choose a quiet time; workloads keep running. To avoid such outages, "+
			"run three control planes and three etcd members.")
	LastControlPlane = kind("last-control-plane", Final, "Add another control plane first.")
	LastCAKey        = kind("last-ca-key", Final,
		"Make the host's keys readable, and make a remaining host reachable over SSH.")
	EndpointMoves = kind("endpoint-moves", Warns,
		"Update the kubeconfigs outside the cluster afterwards. To choose the new address yourself, "+
			"set --endpoint to a load balancer or a DNS name.")
	EndpointAway = kind("endpoint-away", Blocks,
		"Choose a quiet time, and override this finding. To avoid the outage, "+
			"use a load balancer or a virtual IP as the endpoint.")
	EndpointDown = kind("endpoint-down", Blocks,
		"Repair the load balancer, the virtual IP or the DNS name, or the nodes' route to the endpoint.")
	EndpointInUse = kind("endpoint-in-use", Blocks,
		"Give the object the new endpoint, and restart its pods. If the object does not need the old endpoint, "+
			"override this finding.")
	EndpointStuck = kind("endpoint-stuck", Blocks,
		"Set up a remaining host to take over the virtual IP, or set --endpoint to another address. "+
			"If you override this finding, kwiz waits for the virtual IP to move.")
	Balancer = kind("balancer", Warns,
		"Update the load balancer yourself, or set hooks.balancer to a command that does.")
	NoLocalProxy = kind("no-local-proxy", Blocks,
		"Make a worker with a local proxy reachable, or put the proxy's manifest and configuration on the host. "+
			"If you override this finding, kwiz joins the host without a local proxy.")
	NoEndpoint = kind("no-endpoint", Final,
		"Give the cluster an endpoint first: `kwiz endpoint set HOST`.")
	StaleMember = kind("stale-member", Blocks,
		"Check that the member is not in use. If you override this finding, kwiz removes the member first.")
	NotDead = kind("not-dead", Final,
		"Power the host off, or leave out --dead. If another machine now has the host's address, "+
			"remove the host from the configuration.")
)

// The data on a host that leaves.
var (
	MountedVolume = kind("mounted-volume", Warns,
		"If the host needs a volume afterwards, mount it in another directory.")
	BusyMount = kind("busy-mount", Blocks,
		"Stop the process that uses the volume. If you override this finding, kwiz unmounts the volume lazily, "+
			"and keeps the data and the process.")
	LocalVolume = kind("local-volume", Warns,
		"Copy the data if you need it. Delete the PersistentVolumeClaim and the PersistentVolume, "+
			"so that the pod can run on another node.")
	VolumeDeleted = kind("volume-deleted", Blocks,
		"Copy the data to another host first, and then override this finding.")
)
