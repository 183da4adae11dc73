package steps

import (
	"cmp"
	"slices"

	"github.com/agnivade/levenshtein"

	"kwiz/steps/config"
	"kwiz/steps/internal/cluster"
)

// etcdHosts are those that may run a member, besides the control planes.
func etcdHosts(cfg *config.Config) []config.Host {
	return only(cfg.Hosts, func(h config.Host) bool { return h.Is(config.Etcd) })
}

func hostNames(cfg *config.Config) (names []string) {
	for _, h := range cfg.Hosts {
		names = append(names, h.Name)
	}
	return names
}

func nodeNames(f *cluster.Facts) (names []string) {
	for _, node := range f.Nodes {
		names = append(names, node.Name)
	}
	return names
}

func machinesNamed(f *cluster.Facts, names []string) []*cluster.Machine {
	var machines []*cluster.Machine
	for _, name := range names {
		if m := f.Machines[name]; m != nil {
			machines = append(machines, m)
		}
	}
	return machines
}

func hostsNamed(cfg *config.Config, names []string) []config.Host {
	return only(cfg.Hosts, func(h config.Host) bool { return slices.Contains(names, h.Name) })
}

// unknownNode is the error for a name that means nothing, with the nearest that does.
func unknownNode(name string, known []string) error {
	if len(known) == 0 {
		return usagef("there is no node %q", name)
	}
	distance := func(other string) int { return levenshtein.ComputeDistance(name, other) }
	if nearest := slices.MinFunc(known, func(a, b string) int { return cmp.Compare(distance(a), distance(b)) }); distance(nearest) <= 1+len(name)/5 {
		return usagef("there is no node %q; did you mean %s?", name, nearest)
	}
	return usagef("there is no node %q; kwiz status lists them", name)
}

// requireNodes finds a name that is no node of the cluster.
func requireNodes(f *cluster.Facts, names []string) error {
	for _, name := range names {
		if _, exists := f.Node(name); !exists {
			return unknownNode(name, nodeNames(f))
		}
	}
	return nil
}
