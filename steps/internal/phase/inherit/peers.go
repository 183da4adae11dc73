package inherit

import (
	"context"
	"maps"
	"slices"

	"kwiz/steps/config"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/phase/drift"
)

// peer is a node, with how it differs from what kubeadm makes.
type peer struct {
	*cluster.Machine
	flags    map[string]string // its kubelet's
	edits    *drift.Node
	config   []byte                // its kubelet's
	files    map[string]host.Found // see optionalFiles
	hosts    host.HostsEntry
	replaced bool
}

// peerReader reads each node at most once.
type peerReader struct {
	Request
	s          *cluster.Survey
	configMaps drift.ConfigMaps
	read       map[string]*peer
	problems   map[string]error
}

// of returns the first group of nodes of which any can be read, and the problems of all that it has tried.
func (all *peerReader) of(ctx context.Context, m *cluster.Machine) (like []*peer, unread map[string]error) {
	unread = map[string]error{}
	for _, names := range all.candidates(m) {
		all.readMore(ctx, names)
		for _, name := range names {
			if p := all.read[name]; p != nil {
				like = append(like, p)
			} else if all.problems[name] != nil {
				unread[name] = all.problems[name]
			}
		}
		if len(like) > 0 {
			break
		}
	}
	return like, unread
}

// candidates are the node that m replaces, then workers if m is to be one, and then the control planes.
func (all *peerReader) candidates(m *cluster.Machine) (groups [][]string) {
	f := all.s.Facts
	if old := all.Replaced; old != nil && f.Joined(old) {
		groups = append(groups, []string{old.Name})
	}
	if !m.Is(config.ControlPlane) {
		groups = append(groups, sampleWorkers(f, m))
	}
	return append(groups, cluster.Names(lists.Without(lists.Filter(f.APIServers(), f.Joined), m)))
}

// sampleWorkers picks up to three, far apart, from those with the labels that m is to get, or else from all.
// A kubelet of another minor may have flags that this one refuses.
func sampleWorkers(f *cluster.Facts, m *cluster.Machine) []string {
	workers := lists.Filter(f.Nodes, func(n kube.Node) bool {
		_, listed := f.Config.Host(n.Name)
		return listed && !n.ControlPlane && n.Ready() && !n.Unverified && n.Name != m.Name &&
			n.Kubelet.Minor == f.Kubeadm.Version.Minor
	})
	pool := lists.Filter(workers, func(n kube.Node) bool {
		labeled := maps.Clone(n.Labels)
		maps.DeleteFunc(labeled, func(key, _ string) bool { _, wanted := m.Labels[key]; return !wanted })
		return maps.Equal(labeled, m.Labels)
	})
	if len(pool) == 0 {
		pool = workers
	}
	if len(pool) == 0 {
		return nil
	}
	return lists.Distinct([]string{pool[0].Name, pool[len(pool)/2].Name, pool[len(pool)-1].Name})
}

func (all *peerReader) readMore(ctx context.Context, names []string) {
	names = lists.Filter(names, func(name string) bool { return all.read[name] == nil && all.problems[name] == nil })
	machines := all.s.Peek(ctx, all.s.Facts.Config.Named(names...))
	read, problems := cluster.ReadEach(ctx, all.s, lists.Filter(machines, all.s.Facts.Joined), all.readPeer)
	maps.Copy(all.read, read)
	maps.Copy(all.problems, problems)
	for _, m := range machines {
		if m.Problem != nil {
			all.problems[m.Name] = m.Problem
		}
	}
}

func (all *peerReader) readPeer(ctx context.Context, m *cluster.Machine) (*peer, error) {
	h := all.s.Host(m)
	inspection, err := h.Inspect(ctx, m.Facts)
	if err != nil {
		return nil, err
	}
	p := &peer{Machine: m, flags: parseFlags(inspection.KubeletArgs()), config: inspection.Files[host.KubeletConfig]}
	p.replaced = m == all.Replaced
	withManifests := m.RunsAPIServer() && slices.ContainsFunc(all.Joining, cluster.HasControlPlaneRole)
	if p.edits, err = drift.ReadNode(ctx, all.s, m, inspection, all.configMaps, withManifests); err != nil {
		return nil, err
	}
	p.files, err = h.FindFiles(ctx, append(p.optionalFiles(all.s.Facts), host.HostsFile)...)
	p.hosts = host.HostsEntryIn(p.files[host.HostsFile].Content, all.Endpoint)
	delete(p.files, host.HostsFile)
	return p, err
}
