package create

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"strconv"

	"kwiz/steps/config"
	"kwiz/steps/internal/blueprint"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/ops/node"
	"kwiz/steps/op"
)

// Facts is how far the creation has come. Its Change is that of a kwiz node add in which every node joins.
type Facts struct {
	*Bootstrap
	Change *node.Change

	NetworkApplied   bool // the CNI plugin's objects are there
	KubeconfigSaved  bool // the file of --kubeconfig is this cluster's already
	KubeconfigExists bool // another file is in its place
}

func gather(ctx context.Context, e *op.Env, o Options) (*Facts, error) {
	spec, _ := o.spec(e.Config) // it has been validated
	if err := o.readInto(&spec); err != nil {
		return nil, err
	}
	saved, err := readLocal(o.Kubeconfig, maxKubeconfig)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, op.Usagef("--kubeconfig: %q: %w", o.Kubeconfig, err)
	}
	c := &Facts{KubeconfigExists: err == nil}

	s := e.ReadWithNew(ctx, e.Config.Hosts)
	readBootstrapFiles(ctx, s)
	n := NewBootstrap(s.Facts, spec)
	c.Bootstrap, c.Change = n, node.NewChange(s.Facts, e.Allow, n.Nodes()...)
	if fs := CheckStart(s.Facts, n); fs != nil {
		return nil, op.Refusal(fs)
	}
	if !n.Initialized {
		if err := planCluster(ctx, s, n); err != nil {
			return nil, op.UsageError{Err: err}
		}
		c.Change.JoinFacts.Binaries.Ask(ctx, s, n.Nodes(), n.Version, e.DryRun)
		return c, c.Change.JoinFacts.ReadSetups(ctx, s, n.Nodes())
	}
	if err := c.Change.Read(ctx, e); err != nil {
		return nil, err
	}
	c.NetworkApplied, _ = s.API.HasAll(ctx, n.Network) // if that cannot be told, they are applied again
	if old, err := kube.ParseKubeconfig(saved); err == nil && len(old.CA()) > 0 && !old.OtherCluster(s.Facts.Admin) {
		c.KubeconfigSaved, c.KubeconfigExists = true, false
	}
	return c, nil
}

// readBootstrapFiles adds kwiz's mark, and any keys from before kubeadm, to the control planes' files.
func readBootstrapFiles(ctx context.Context, s *cluster.Survey) {
	read := func(ctx context.Context, m *cluster.Machine) (host.Files, error) {
		return s.Host(m).Read(ctx, append(blueprint.OldKeyPaths(), blueprint.MarkFile)...)
	}
	controlPlanes := lists.Filter(s.Facts.Surveyed(), cluster.HasControlPlaneRole)
	for name, files := range cluster.ReadOrMarkUnreadable(ctx, s, controlPlanes, read) {
		maps.Copy(s.Facts.Machines[name].Files, files)
	}
}

// Bootstrap is what the new cluster is to be, and each host's part in it.
type Bootstrap struct {
	blueprint.Spec // its defaults are filled in unless the cluster is Initialized

	First       *cluster.Machine   // where kubeadm init runs
	Machines    []*cluster.Machine // all, in the configuration's order
	Members     []*cluster.Machine // of an external etcd
	Initialized bool               // kubeadm init has finished

	// These matter only until the cluster is Initialized.
	OldKeys           blueprint.OldKeys
	OldKeysOn         *cluster.Machine
	HasNetwork        bool     // a CNI plugin is set up on the first control plane
	EndpointAddresses []string // as the first control plane resolves the endpoint
}

// NewBootstrap gives the hosts their parts. The facts must be of all hosts, with a control plane among them.
func NewBootstrap(f *cluster.Facts, spec blueprint.Spec) *Bootstrap {
	n := &Bootstrap{Spec: spec}
	for _, h := range f.Config.Hosts {
		m := f.Machines[h.Name]
		n.Machines = append(n.Machines, m)
		if m.Is(config.Etcd) && hasExternalEtcd(f.Config) {
			n.Members = append(n.Members, m)
		}
		if m.Is(config.ControlPlane) && (n.First == nil || marked(m) && !marked(n.First)) {
			n.First = m
		}
		if m.WasRead() && n.OldKeys.Carried == nil {
			old := blueprint.FindOldKeys(m.Files, f.Time)
			if old.Dir != "" && (n.OldKeysOn == nil || old.Problem == nil) {
				n.OldKeys, n.OldKeysOn = old, m
			}
		}
	}
	n.Initialized = marked(n.First) && slices.Contains(f.APIServers(), n.First)
	return n
}

// marked reports whether kwiz create has run kubeadm init on the machine.
func marked(m *cluster.Machine) bool { return m.WasRead() && m.Files[blueprint.MarkFile] != nil }

// Nodes lists the machines that are to be nodes, starting with the first control plane.
func (n *Bootstrap) Nodes() []*cluster.Machine {
	return slices.Insert(lists.Filter(lists.Without(n.Machines, n.First), (*cluster.Machine).HasNodeRole), 0, n.First)
}

// apiPort is the API servers' port: the endpoint's, if that is on the first control plane and no balancer has it.
func (n *Bootstrap) apiPort() int {
	m, port := n.First, n.Endpoint.Port
	own := m.RunsAPIServer() && m.APIServer().Port() == strconv.Itoa(port)
	if slices.Contains(n.EndpointAddresses, nodeIP(m)) && (own || !slices.Contains(m.Ports, port)) {
		return port
	}
	return blueprint.APIPort
}

func asMember(m *cluster.Machine) blueprint.Member {
	return blueprint.Member{Name: cmp.Or(m.EtcdName, m.Name), Address: nodeIP(m)}
}

// etcdSettings lists the lines of an external member's environment file.
func (n *Bootstrap) etcdSettings(m *cluster.Machine) []string {
	return asMember(m).Settings(lists.Map(n.Members, asMember))
}

const etcdTrace = blueprint.EtcdData + "/member"

// ownEtcdStarted reports whether the host has a member that kwiz create has set up and started, and not yet finished.
func ownEtcdStarted(f *host.Facts) bool {
	return f.Jobs[host.JoinEtcd] != "" && slices.Contains(f.Traces, etcdTrace) && blueprint.IsBootstrapMember(f.Etcd())
}

// leftovers lists what an earlier install has left on a machine, according to these facts of it:
// a node's files, and etcd's unit or data where they are in the way. kwiz's own unfinished work does not count.
func (n *Bootstrap) leftovers(m *cluster.Machine, f *host.Facts) (ofNode, ofEtcd []string) {
	ownInit := m == n.First && marked(m) && f.Jobs[host.Join] != ""
	if !ownInit {
		ofNode = lists.Without(f.Traces, etcdTrace)
	}
	hasData := slices.Contains(f.Traces, etcdTrace)
	ownEtcd := f.Jobs[host.JoinEtcd] != "" && !hasData || ownEtcdStarted(f)
	if ownEtcd && slices.Contains(n.Members, m) || ownInit && n.Members == nil {
		return ofNode, nil
	}
	if hasData {
		ofEtcd = []string{etcdTrace}
	}
	if f.EtcdUnit.Unit != "" && n.runsEtcd(m) {
		ofEtcd = append(ofEtcd, f.EtcdUnit.Unit)
	}
	return ofNode, ofEtcd
}

// hasLeftovers goes by the facts of the survey.
func (n *Bootstrap) hasLeftovers(m *cluster.Machine) bool {
	return len(slices.Concat(n.leftovers(m, m.Facts))) > 0
}

// runsEtcd reports whether the machine is to have a member, stacked or external.
func (n *Bootstrap) runsEtcd(m *cluster.Machine) bool {
	return slices.Contains(n.Members, m) || n.Members == nil && m.Is(config.ControlPlane)
}
