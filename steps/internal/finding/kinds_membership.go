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
