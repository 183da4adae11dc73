package check

import (
	"maps"
	"path"
	"slices"

	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/release"
)

// manifests finds what is in a control plane's manifests and not in those that kubeadm would write.
func (fs *Findings) manifests(f *cluster.Facts, m *cluster.Machine, target release.Version) {
	running := m.APIServer().Version()
	if !m.APIServer().Exists() || running == target && f.Kubeadm.Version == target || m.Upgrading() {
		return
	}
	if why := m.Inspection.Unrendered; why != "" {
		fs.merge(unchecked, m.Name, "cannot check for edits to its manifests: kubeadm: %s", why)
	}
	for _, component := range slices.Sorted(maps.Keys(m.Inspection.Manifests)) {
		file, manifest := m.Manifest(component)
		stock := m.Inspection.Manifests[component]
		diff := kubeadm.Drift(component, manifest, stock)
		if manifest == nil || diff == nil {
			continue
		}
		// The kubeadm of another minor writes other flags and probes.
		sure := m.Programs[host.Kubeadm].Version.Minor == running.Minor && m.StaticPod(component).Version() == kubeadm.ParseStaticPod(component, stock).Version()
		var one Findings
		if sure {
			one.add(manifestEdited, m.Name, "kubeadm would erase edits to %s", file)
		} else {
			one.add(manifestUnsure, m.Name, "%s would change, be it for edits or for the version of kubeadm", file)
		}
		fs.mergeDiff(one[0], diff)
	}
}

// strays finds second manifests for kubeadm's static pods, such as an editor's backup.
func (fs *Findings) strays(m *cluster.Machine) {
	for _, file := range slices.Sorted(maps.Keys(m.Files)) {
		for _, component := range []string{kubeadm.Etcd, kubeadm.APIServer, kubeadm.ControllerManager, kubeadm.Scheduler} {
			own, manifest := m.Manifest(component)
			if manifest != nil && file != own && path.Dir(file) == host.Manifests && kubeadm.ParseStaticPod(component, m.Files[file]).Exists() {
				fs.add(strayManifest, m.Name, "%s describes %s too", file, component)
			}
		}
	}
}
