package node

import (
	"context"
	"maps"
	"net/url"
	"slices"

	"golang.org/x/sync/errgroup"

	"kwiz/steps/config"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/phase/endpoint"
	"kwiz/steps/internal/phase/evict"
	"kwiz/steps/internal/phase/join"
	"kwiz/steps/internal/phase/kubespray"
	"kwiz/steps/internal/phase/member"
	"kwiz/steps/op"
)

// Change is hosts that join a cluster and hosts that leave it, with all that was read for them.
type Change struct {
	Cluster          *cluster.Facts
	Joining, Leaving []*cluster.Machine
	Departure        Departure
	Allow            []string
	DryRun           bool
	inherited        kube.LabelsAndTaints // from the node that the joining host replaces

	JoinFacts *join.Facts
	Members   *member.Facts
	Kubespray kubespray.Facts
	Drain     *evict.Facts    // of the leaving nodes, unless they are dead
	Endpoint  *endpoint.Facts // nil unless a control plane joins, or a node leaves
	Volumes   Volumes

	// The maps are by host.
	CAKeys        cluster.CAKeys
	CAKeyProblems map[string]error
	EtcdClients   map[string][]kube.Setting // the ConfigMaps, besides kubeadm's, that name a leaving member
	SignsOfLife   map[string]string         // what a dry run has seen of the hosts that are said to be dead
	heartbeats    map[string]heartbeat
}

// NewChange is a Change in which the machines join. Nothing has been read for it yet.
func NewChange(f *cluster.Facts, allow []string, joining ...*cluster.Machine) *Change {
	return &Change{
		Cluster: f, Joining: joining, Allow: allow,
		JoinFacts: &join.Facts{Cluster: f}, Members: &member.Facts{Cluster: f}, Drain: new(evict.Facts),
	}
}

// gather reads the cluster for the hosts that join, and for the named ones that leave. If there are both,
// the joining host replaces the leaving one.
func gather(ctx context.Context, e *op.Env, joining []config.Host, leaving []string, d Departure) (*Change, error) {
	f := e.ReadWithNew(ctx, joining, e.Config.Named(leaving...)...).Facts
	for _, name := range leaving {
		if f.Machines[name] == nil && f.ReadError() == nil && !findUnlisted(ctx, e, name) {
			return nil, op.UnknownNode(name, append(cluster.NodeNames(f.Nodes), f.Config.Names()...))
		}
	}
	c := NewChange(f, e.Allow)
	c.Joining = lists.Map(joining, func(h config.Host) *cluster.Machine { return f.Machines[h.Name] })
	c.Leaving, c.Departure, c.DryRun = f.Named(leaving...), d, e.DryRun
	if len(c.Joining) > 0 && len(c.Leaving) > 0 {
		c.inherit()
	}
	return c, c.Read(ctx, e)
}

// findUnlisted adds to the survey a node or a member that the configuration lacks. It returns false for a mistyped
// name, and true for a node that is gone already, whose removal has nothing to do.
func findUnlisted(ctx context.Context, e *op.Env, name string) bool {
	f, m := e.Survey.Facts, &cluster.Machine{Host: config.Host{Name: name}, Problem: cluster.ErrUnlisted}
	_, isNode := f.Node(name)
	if _, isMember := f.Member(m); isNode || isMember {
		f.Machines[name] = m
		return true
	}
	if removed := e.Removed(name); removed || f.EtcdOnly {
		return removed
	}
	remembered, _ := e.Survey.API.Remembers(ctx, name) // somebody else may have removed it
	return remembered
}

// inherit gives the new host the roles, labels and taints of the old one, as the cluster has them.
func (c *Change) inherit() {
	f, old, fresh := c.Cluster, c.Leaving[0], c.Joining[0]
	node, isNode := f.Node(old.Name)
	roles := slices.Clone(old.Roles)
	if isNode {
		roles = append(roles, cluster.RolesOf(node)...)
	}
	if _, isMember := f.Member(old); isMember && f.External() {
		roles = append(roles, config.Etcd)
	}
	fresh.Roles, c.inherited = slices.Compact(slices.Sorted(slices.Values(roles))), node.LabelsAndTaints()
	c.JoinFacts.Replaced = old
	if _, listed := f.Config.Host(fresh.Name); !listed {
		fresh.Labels = maps.Clone(old.Labels)
	}
}

// dropMachineLabels keeps the new host from inheriting what a driver has found out about the old one. A CSI driver
// does not register on a node that has another value for one of its topology keys.
func (c *Change) dropMachineLabels(ctx context.Context, s *cluster.Survey) error {
	if len(c.inherited.Labels) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, s.Timeouts.Step)
	defer cancel()
	old := c.Leaving[0]
	topology, err := s.API.TopologyKeys(ctx, old.Name)
	maps.DeleteFunc(c.inherited.Labels, func(key, value string) bool {
		return slices.Contains(topology, key) || c.Cluster.Identity(old).Is(value)
	})
	return err
}

// Read reads what the change depends on beyond the survey, and no more.
func (c *Change) Read(ctx context.Context, e *op.Env) error {
	s, f := e.Survey, c.Cluster
	if f.ReadError() != nil {
		return op.Refusal(c.checkReach())
	}
	members, t := c.changingMembers(), c.controlPlanes()
	external := f.External() && len(members) > 0
	if external {
		c.Members.Read(ctx, s, members)
	}
	if external || len(t.Leaving) > 0 {
		if f.External() {
			s.ReadEtcdHosts(ctx)
		}
		c.CAKeys, c.CAKeyProblems = s.ReadCAKeys(ctx)
	}
	err := c.readJoining(ctx, e)
	if err != nil || f.EtcdOnly {
		return e.NoAPI(err)
	}
	if len(t.Leaving) > 0 || len(t.Joining) > 0 && join.Proxied(f) {
		s.ReadHosts(ctx, f.Config.Hosts) // any may name the endpoint, or list the control planes in its no_proxy
	}
	if len(t.Joining)+len(c.leavingNodes()) > 0 {
		if c.Endpoint, err = endpoint.Read(ctx, s); err != nil {
			return e.NoAPI(err)
		}
		c.Endpoint.ReadHolders(ctx, s, c.leavingNodes())
	}
	var reading errgroup.Group
	reading.Go(func() error { return c.readEtcdClients(ctx, s) })
	reading.Go(func() error { return c.readVolumes(ctx, s) })
	if mv, needed := c.endpointMove(); needed {
		c.Endpoint.ReadUsers(ctx, s, mv)
	}
	if err := reading.Wait(); err != nil {
		return e.NoAPI(err)
	}
	if c.Departure.Dead {
		return e.NoAPI(c.readHeartbeats(ctx, e))
	}
	mode := evict.Removed
	if len(c.Joining) > 0 {
		mode = evict.Replaced
	}
	c.Drain, err = evict.Gather(ctx, e, c.existingNodes(c.Leaving), mode, c.Departure.Drain)
	return err
}

// readJoining is called again in the run, for hosts that the run has provisioned. Its error is the API's.
func (c *Change) readJoining(ctx context.Context, e *op.Env) error {
	if members := c.newExternalMembers(); len(members) > 0 {
		c.Members.ReadFor(ctx, e.Survey, members, c.CAKeys)
	}
	c.Kubespray.Read(ctx, e.Survey, c.Joining)
	if err := c.dropMachineLabels(ctx, e.Survey); err != nil {
		return err
	}
	return c.JoinFacts.Read(ctx, e.Survey, c.Joining, c.controlPlanes().Leaving, e.DryRun)
}

// readEtcdClients searches the ConfigMaps for the client URLs of the leaving members.
func (c *Change) readEtcdClients(ctx context.Context, s *cluster.Survey) error {
	hostOf := map[string]string{}
	for _, m := range c.oldMembers() {
		own, _ := s.Facts.Member(m)
		for _, link := range own.ClientURLs {
			if u, err := url.Parse(link); err == nil && !cluster.IsLoopback(link) {
				hostOf[u.Host] = m.Name
			}
		}
	}
	if len(hostOf) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, s.Timeouts.Step)
	defer cancel()
	mentions, err := s.API.Mentions(ctx, slices.Collect(maps.Keys(hostOf)))
	isKubeadms := func(setting kube.Setting) bool { return setting.Name == kube.KubeadmConfig.Name }
	c.EtcdClients = map[string][]kube.Setting{}
	for _, address := range slices.Sorted(maps.Keys(mentions)) {
		name := hostOf[address]
		c.EtcdClients[name] = append(c.EtcdClients[name], lists.Reject(mentions[address], isKubeadms)...)
	}
	return err
}

// controlPlanes lists the control planes that join and that leave.
func (c *Change) controlPlanes() cluster.ControlPlaneChanges {
	return cluster.ControlPlaneChanges{
		Joining: lists.Filter(c.Joining, cluster.HasControlPlaneRole),
		Leaving: lists.Filter(c.Leaving, c.Cluster.IsControlPlane),
	}
}

// endpointMove reports whether the endpoint must move, and where to.
func (c *Change) endpointMove() (_ endpoint.Move, needed bool) {
	if len(c.controlPlanes().Leaving) == 0 || c.Cluster.EtcdOnly {
		return endpoint.Move{}, false
	}
	return c.Endpoint.Move(c.Leaving, c.Joining, c.Departure.Endpoint)
}

// leavingNodes lists the leaving machines that are nodes, or were meant to be.
func (c *Change) leavingNodes() []*cluster.Machine {
	return lists.Filter(c.Leaving, func(m *cluster.Machine) bool {
		_, exists := c.Cluster.Node(m.Name)
		return !c.Cluster.EtcdOnly && (exists || m.HasNodeRole())
	})
}

// existingNodes lists the names of the machines that have a Node.
func (c *Change) existingNodes(machines []*cluster.Machine) []string {
	return lists.Filter(cluster.Names(machines), func(name string) bool {
		_, exists := c.Cluster.Node(name)
		return exists
	})
}

// pendingNodes lists the joining hosts that are to be nodes, and have not finished joining.
func (c *Change) pendingNodes() []*cluster.Machine {
	return lists.Filter(c.Joining, c.Cluster.NeedsNode)
}

// remaining lists the surveyed machines that do not leave. The joining ones are among them.
func (c *Change) remaining() []*cluster.Machine {
	return lists.Without(c.Cluster.Surveyed(), c.Leaving...)
}

// newMembers lists the joining machines whose join makes a member of etcd, stacked or external.
func (c *Change) newMembers() []*cluster.Machine {
	f := c.Cluster
	return lists.Filter(c.Joining, func(m *cluster.Machine) bool {
		stacked := !f.External() && m.Is(config.ControlPlane) && !f.Joined(m)
		return m.Problem == nil && (stacked || f.NeedsMember(m))
	})
}

// newExternalMembers lists the joining machines that are to run an external member, even if they cannot be read.
func (c *Change) newExternalMembers() []*cluster.Machine {
	return lists.Filter(c.Joining, c.Cluster.NeedsMember)
}

// oldMembers lists the leaving machines that are members of etcd, or were until an earlier run.
func (c *Change) oldMembers() []*cluster.Machine {
	f := c.Cluster
	return lists.Filter(c.Leaving, func(m *cluster.Machine) bool {
		_, isMember := f.Member(m)
		if f.External() {
			return isMember || m.Is(config.Etcd)
		}
		node, _ := f.Node(m.Name)
		return isMember || f.EtcdProblem != nil && (node.ControlPlane || m.RunsAPIServer())
	})
}

func (c *Change) changingMembers() []*cluster.Machine {
	return slices.Concat(c.newMembers(), c.oldMembers())
}
