package cluster

import (
	"cmp"
	"slices"

	"kwiz/steps/internal/etcdconf"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/lists"
)

// ControlPlaneChanges is the control planes that come and go.
type ControlPlaneChanges struct {
	Joining, Leaving []*Machine
	SetsEndpoint     bool // the operator has named the endpoint, so no control plane keeps its own
}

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
		inFiles := etcdconf.Renaming{peer.NameInInventory(): m.NameInInventory()}
		file.Adopt(rename.Words, inFiles.Path)
		if f.ByKubespray() && !slices.ContainsFunc(lists.Without(f.APIServers(), m), f.namesOtherEndpoint) {
			file.Set(rename.Words(file.Get(cluster, "controlPlaneEndpoint")), cluster, "controlPlaneEndpoint")
		}
	}
	file.SetVersion(c.Version.String())
	file.SetList(c.Etcd.Endpoints, cluster, "etcd", "external", "endpoints")
	file.SetList(f.SANsAfter(file.List(cluster, "apiServer", "certSANs"), t), cluster, "apiServer", "certSANs")
	// kubespray has each file name its own host as the endpoint, which is kept.
	if t.SetsEndpoint || !f.namesItself(m, file) {
		file.Set(c.Endpoint, cluster, "controlPlaneEndpoint")
	}
	return file.Text()
}

func (f *Facts) namesItself(m *Machine, file *kubeadm.File) bool {
	named := etcdconf.Hosts("https://" + file.Get(kubeadm.ClusterKind, "controlPlaneEndpoint"))
	return len(named) > 0 && slices.Contains(f.Aliases(m), named[0])
}

func (f *Facts) namesOtherEndpoint(m *Machine) bool {
	return !f.namesItself(m, kubeadm.ParseFile(m.Files[host.KubeadmFile]))
}

// ByKubespray reports whether the control planes are laid out as kubespray does.
func (f *Facts) ByKubespray() bool { return f.kubesprayFile() != nil }

func (f *Facts) kubesprayFile() []byte {
	for _, m := range f.APIServers() {
		if m.PKILink != "" && m.Files[host.KubeadmFile] != nil {
			return m.Files[host.KubeadmFile]
		}
	}
	return nil
}

// adoptKubeadmSettings takes the patches and the ignored preflight errors from kubespray's file, unless the
// configuration has its own. kubespray may have had them from its command line, and a kwiz.yaml need not repeat them.
func (f *Facts) adoptKubeadmSettings() {
	text := f.kubesprayFile()
	if text == nil {
		return
	}
	patches, ignored := kubeadm.ParseFile(text).Settings()
	cfg := *f.Config
	cfg.Kubeadm.Patches = cmp.Or(cfg.Kubeadm.Patches, patches)
	if len(cfg.Kubeadm.IgnorePreflightErrors) == 0 {
		cfg.Kubeadm.IgnorePreflightErrors = ignored
	}
	f.Config = &cfg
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
