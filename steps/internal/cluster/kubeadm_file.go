package cluster

import (
	"slices"

	"kwiz/steps/internal/etcdconf"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/lists"
)

// ControlPlaneChanges is the control planes that come and go.
type ControlPlaneChanges struct{ Joining, Leaving []*Machine }

// KubeadmFile is what a control plane's copy of kubeadm's configuration should be, with the cluster configured as c.
// kubespray keeps such copies. A joining control plane gets that of a peer, with its own names.
func (f *Facts) KubeadmFile(m *Machine, files host.Files, c kubeadm.ClusterConfig, t ControlPlaneChanges) []byte {
	const cluster = kubeadm.ClusterKind
	file := kubeadm.ParseFile(files[host.KubeadmFile])
	if peer := f.Peer(m); files[host.KubeadmFile] == nil && slices.Contains(t.Joining, m) {
		file = kubeadm.ParseFile(peer.Files[host.KubeadmFile])
		if file.Get(cluster, "kind") == "" {
			return nil
		}
		from := etcdconf.Identity{Name: peer.Name, Addresses: f.Aliases(peer)}
		rename := etcdconf.Between(from, etcdconf.Identity{Name: m.Name, Addresses: f.Aliases(m)})
		file.Adopt(rename.Words, rename.Path)
	}
	file.Set(c.Version.String(), cluster, "kubernetesVersion")
	file.SetList(c.Etcd.Endpoints, cluster, "etcd", "external", "endpoints")
	file.SetList(f.SANsAfter(file.List(cluster, "apiServer", "certSANs"), t), cluster, "apiServer", "certSANs")
	// kubespray has each file name its own host as the endpoint, which is kept.
	named := etcdconf.Hosts("https://" + file.Get(cluster, "controlPlaneEndpoint"))
	if len(named) == 0 || !slices.Contains(f.Aliases(m), named[0]) {
		file.Set(c.Endpoint, cluster, "controlPlaneEndpoint")
	}
	return file.Text()
}

// SANsAfter adds the joining control planes to certSANs and removes the leaving ones,
// if certSANs lists the address of every control plane, as kubespray's does.
func (f *Facts) SANsAfter(sans []string, t ControlPlaneChanges) []string {
	staying := lists.Without(f.APIServers(), slices.Concat(t.Joining, t.Leaving)...)
	listed := func(m *Machine) bool { return slices.Contains(sans, f.Aliases(m)[0]) }
	if len(lists.Reject(staying, listed)) > 0 || !slices.ContainsFunc(slices.Concat(staying, t.Leaving), listed) {
		return sans
	}
	for _, m := range t.Leaving {
		sans = lists.Without(sans, lists.Without(f.Aliases(m), Loopback...)...)
	}
	for _, m := range t.Joining {
		sans = slices.Concat(sans, f.Aliases(m))
	}
	return lists.Distinct(sans)
}
