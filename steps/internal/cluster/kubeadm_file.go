package cluster

import (
	"slices"

	"kwiz/steps/internal/etcdconf"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kubeadm"
)

// Turnover is the control planes that come and go.
type Turnover struct{ Joining, Leaving []*Machine }

// KubeadmFile is what a control plane with these facts should have as its file, with the cluster configured as c.
// One that joins gets a copy of its pattern's.
func (f *Facts) KubeadmFile(m *Machine, facts *host.Facts, c kubeadm.ClusterConfig, t Turnover) []byte {
	const cluster = kubeadm.ClusterKind
	file := kubeadm.ParseFile(facts.Files[host.KubeadmFile])
	if like := f.Pattern(m); facts.Files[host.KubeadmFile] == nil && slices.Contains(t.Joining, m) {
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
