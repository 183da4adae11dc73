package finding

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
	EndpointAway = kind("endpoint-away", Blocks,
		"Choose a quiet time, and allow this. A load balancer or a floating address as the endpoint avoids it.")
	EndpointDown = kind("endpoint-down", Blocks,
		"Repair the load balancer, the floating address or the DNS name, or the nodes' way to it.")
	EndpointInUse = kind("endpoint-in-use", Blocks,
		"Give each the new endpoint and restart its pods, or allow this if it can do without the old one.")
	EndpointStuck = kind("endpoint-stuck", Blocks, "Set up a host that stays to take the address, "+
		"or move the endpoint with --endpoint. If allowed, kwiz waits for the address to move.")
	Balancer     = kind("balancer", Warns, "Change it yourself, or name a command for that in hooks.balancer.")
	NoLocalProxy = kind("no-local-proxy", Blocks, "Make a worker that has one reachable, "+
		"or put the proxy's manifest and settings on the host. If allowed, it joins without.")
	NoEndpoint = kind("no-endpoint", Final,
		"Set controlPlaneEndpoint in kubeadm-config, and put that name in the API server's certificate.")
	StaleMember = kind("stale-member", Blocks, "Allow this, and kwiz removes the member first.")
	NotDead     = kind("not-dead", Final,
		"Power it off, or leave out --dead. If another machine has its address now, take it out of the configuration.")
)

// The data on a host that leaves.
var (
	MountedVolume = kind("mounted-volume", Warns, "Mount it elsewhere if the host needs it afterwards.")
	BusyMount     = kind("busy-mount", Blocks,
		"Stop what uses it. If allowed, kwiz unmounts it lazily: the data stays, and so does the process.")
	LocalVolume = kind("local-volume", Warns,
		"Copy the data if you need it. Delete the claim and the PersistentVolume, so that its pod can run elsewhere.")
	VolumeDeleted = kind("volume-deleted", Blocks, "Copy the data elsewhere first, and then allow this.")
)
