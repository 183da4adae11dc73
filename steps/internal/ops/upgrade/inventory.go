package upgrade

import (
	"slices"

	"kwiz/engine/event"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/phase/kubespray"
	"kwiz/steps/op"
)

// readInventory finds the kube_version of the hosts that will be at the target. Other workers may keep their own.
func readInventory(f *cluster.Facts, last *Hop) kubespray.Version {
	upgraded := lists.Filter(f.Surveyed(), func(m *cluster.Machine) bool {
		node, _ := f.Node(m.Name)
		return node.ControlPlane || node.Kubelet == last.Target || slices.Contains(last.Kubelets, m)
	})
	return kubespray.ReadVersion(f, kubespray.KubeVersion, last.Target, upgraded)
}

// versionEdits shows the version as it changes in the inventory, and in the copies of kubeadm's configuration.
func (u *Facts) versionEdits(f *cluster.Facts) (edits []event.Edit) {
	if last := u.lastHop(); len(last.Machines) > 0 {
		for _, m := range f.APIServers() {
			diff := kubeadm.ParseFile(m.Files[host.KubeadmFile]).VersionDiff(last.Target.String())
			edits = op.WithEdit(edits, host.KubeadmFile, m.Name, diff)
		}
	}
	return append(edits, u.Inventory.Preview()...)
}
