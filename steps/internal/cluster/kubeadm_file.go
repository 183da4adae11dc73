package cluster

import (
	"slices"

	"kwiz/steps/internal/etcdconf"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/lists"
)

// Turnover is the control planes that come and go.
type Turnover struct{ Joining, Leaving []*Machine }

// KubeadmFile is what a control plane with these facts should have as its file, with the cluster configured as c.
// One that joins gets a copy of its pattern's.
func (f *Facts) KubeadmFile(m *Machine, facts *host.Facts, c kubeadm.ClusterConfig, t Turnover) []byte {
	const cluster = kubeadm.ClusterKind
	file := kubeadm.ParseFile(facts.Files[host.KubeadmFile])
	if like := f.Peer(m); facts.Files[host.KubeadmFile] == nil && slices.Contains(t.Joining, m) {
		file = kubeadm.ParseFile(like.Files[host.KubeadmFile])
		if file.Get(cluster, "kind") == "" {
			return nil
		}
		r := etcdconf.Between(etcdconf.Identity{Name: like.Name, Addresses: f.Aliases(like)}, etcdconf.Identity{Name: m.Name, Addresses: f.Aliases(m)})
		file.Adopt(r.Words, r.Path)
	}
	file.Set(c.Version.String(), cluster, "kubernetesVersion")
	file.SetList(c.Etcd.Endpoints, cluster, "etcd", "external", "endpoints")
	file.SetList(f.SANsAfter(file.List(cluster, "apiServer", "certSANs"), t), cluster, "apiServer", "certSANs")
	// kubespray has each file name its own host.
	if named := etcdconf.Hosts("https://" + file.Get(cluster, "controlPlaneEndpoint")); len(named) == 0 || !slices.Contains(f.Aliases(m), named[0]) {
		file.Set(c.Endpoint, cluster, "controlPlaneEndpoint")
	}
	return file.Text()
}

// SANsAfter keeps a list of the API servers' names current, if it is one that has the address of every control plane.
func (f *Facts) SANsAfter(list []string, t Turnover) []string {
	staying := slices.DeleteFunc(f.APIServers(), func(m *Machine) bool { return slices.Contains(t.Joining, m) || slices.Contains(t.Leaving, m) })
	listed := func(m *Machine) bool { return slices.Contains(list, f.Aliases(m)[0]) }
	if slices.ContainsFunc(staying, func(m *Machine) bool { return !listed(m) }) || !slices.ContainsFunc(slices.Concat(staying, t.Leaving), listed) {
		return list
	}
	list = slices.Clone(list)
	for _, m := range t.Leaving {
		list = slices.DeleteFunc(list, func(name string) bool { return slices.Contains(f.Aliases(m), name) && !slices.Contains(Loopback, name) })
	}
	for _, m := range t.Joining {
		list = append(list, f.Aliases(m)...)
	}
	return lists.Distinct(list)
}
