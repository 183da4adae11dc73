package join

import (
	"context"
	"maps"
	"slices"

	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/prepare"
)

// networkModules are loaded on demand by kube-proxy or a CNI provider. Where a peer has one loaded, it is in use.
var networkModules = []string{"nf_conntrack", "ip_vs", "vxlan", "geneve", "ipip", "wireguard", "openvswitch"}

// readTraits reads those of the hosts whose setup could be read.
func (j *Facts) readTraits(ctx context.Context, s *cluster.Survey, hosts []*cluster.Machine) {
	modules := slices.Concat(prepare.Template{}.Modules(), networkModules)
	read := func(ctx context.Context, m *cluster.Machine) (*host.Traits, error) {
		return s.Host(m).Traits(ctx, modules)
	}
	var problems map[string]error
	hosts = lists.Filter(hosts, func(m *cluster.Machine) bool { return j.Setups[m.Name] != nil })
	j.Traits, problems = cluster.ReadEach(ctx, s, hosts, read)
	maps.Copy(j.SetupProblems, problems)
}

// checkTraits finds where a joining host differs from its peers in what kwiz does not change.
func checkTraits(fs *finding.List, j *Facts, m *cluster.Machine) {
	own := j.Traits[m.Name]
	if own == nil {
		return
	}
	isLive := func(name string) bool { return j.Setups[m.Name].Modules[name].Live }
	if missing := lists.Without(lists.Reject(j.hostTemplate(m).Modules(), isLive), own.Available...); len(missing) > 0 {
		fs.Merge(finding.MissingModule, m.Name,
			"the host's kernel cannot load %s, which a node needs", finding.Some(missing))
	}
	peers := j.peers()
	if len(peers) == 0 || j.Traits[peers[0].Name] == nil {
		return
	}
	peer, theirs := peers[0].Name, j.Traits[peers[0].Name]
	inUse := lists.Filter(theirs.Loaded, func(name string) bool { return slices.Contains(networkModules, name) })
	if missing := lists.Without(inUse, own.Available...); len(missing) > 0 {
		fs.Merge(finding.MissingModule, m.Name,
			"the host's kernel cannot load %s, which %s uses for the pod network", finding.Some(missing), peer)
	}
	if own.LoopbackResolver && !theirs.LoopbackResolver && !j.hasOwnResolver(m) {
		fs.Merge(finding.LoopbackResolver, m.Name,
			"the host's resolv.conf has a name server on loopback, "+
				"so CoreDNS on this node would forward to itself and crash")
	}
	switch {
	case own.SELinux && !theirs.SELinux:
		fs.Merge(finding.SELinuxDiffers, m.Name, "SELinux is enforcing on the host, but not on %s", peer)
	case theirs.SELinux && !own.SELinux:
		fs.Merge(finding.LessProtected, m.Name, "SELinux is enforcing on %s, but not on the host", peer)
	}
	switch {
	case own.Firewall == theirs.Firewall:
	case own.Firewall == "":
		fs.Merge(finding.LessProtected, m.Name, "the host has no firewall, but %s uses %s", peer, theirs.Firewall)
	case theirs.Firewall == "":
		fs.Merge(finding.FirewallDiffers, m.Name,
			"%s refuses incoming connections by default, and %s has no firewall", own.Firewall, peer)
	default:
		fs.Merge(finding.FirewallDiffers, m.Name,
			"%s refuses incoming connections by default, and %s uses %s instead", own.Firewall, peer, theirs.Firewall)
	}
}

// hasOwnResolver reports whether the machine's kubelet is to give pods another file than the host's resolv.conf.
func (j *Facts) hasOwnResolver(m *cluster.Machine) bool {
	file := j.kubeletSetting(m, "resolv-conf", "resolvConf")
	return file != "" && file != "/etc/resolv.conf"
}
