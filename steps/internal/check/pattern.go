package check

import (
	"slices"
	"strings"

	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/release"
)

// Patterns finds what keeps newcomers from being laid out as the nodes are, and the local proxies that would miss a change.
func (c Change) Patterns(f *cluster.Facts, t cluster.Turnover) (fs Findings) {
	for _, m := range c.Joining {
		switch {
		case m.Facts == nil || !f.NeedsNode(m) || f.Standalone:
		case !m.IsPlane() && f.ProxyIsLocal() && f.Pattern(m).LocalProxy == nil && m.LocalProxy == nil:
			fs.add(noLocalProxy, m.Name, "kube-proxy looks for the API on its own node, and no worker that kwiz can read has an nginx or haproxy to copy")
		case m.IsPlane() && f.Client != nil && f.Client.Authority == nil && m.Files[f.ClientPair(m).Certificate] == nil:
			fs.add(noEtcdCA, m.Name, "it has no %s, and the key of the CA %s is on no member or control plane", f.ClientPair(m).Certificate, f.Client.CA)
		}
	}
	for _, name := range f.ProxiedNodes {
		m := f.Machines[name]
		if _, exists := f.Node(name); exists && len(t.Joining)+len(t.Leaving) > 0 && !slices.Contains(c.Leaving, m) && (m == nil || m.Problem != nil) {
			fs.merge(leftBehind, name, "kwiz cannot log in to give its local proxy the new list of API servers")
		}
	}
	return fs
}

// Addons finds those that a kubeadm on the way to target cannot be kept away from.
func Addons(f *cluster.Facts, target release.Version) (fs Findings) {
	first := target
	if next := f.Kubeadm.Version.NextMinor(); next.Minor < target.Minor {
		first = next
	}
	if len(f.Addons.Skipped) > 0 && !release.Of(first).SkipsAddons {
		names := strings.ReplaceAll(strings.Join(f.Addons.Skipped, " and "), "addon/", "")
		fs.add(ownAddons, f.Config.Name, "before v1.32, kubeadm cannot be kept from overwriting the cluster's own %s", names)
	}
	return fs
}
