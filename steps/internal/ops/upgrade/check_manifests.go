package upgrade

import (
	"maps"
	"path"
	"slices"

	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/release"
)

// checkManifests finds what is in a control plane's manifests and not in those that kubeadm would write.
func checkManifests(fs *finding.List, f *cluster.Facts, u *Facts, m *cluster.Machine, target release.Version) {
	running := m.APIServer().Version()
	if !m.RunsAPIServer() || running == target && f.Kubeadm.Version == target || m.Upgrading() {
		return
	}
	if why := u.Preflight.Inspections[m.Name].Unrendered; why != "" {
		fs.Merge(finding.Unchecked, m.Name, "cannot check for edits to its manifests: kubeadm: %s", why)
	}
	for _, component := range slices.Sorted(maps.Keys(u.Preflight.Inspections[m.Name].Manifests)) {
		file, manifest := m.Manifest(component)
		stock := u.Preflight.Inspections[m.Name].Manifests[component]
		diff := kubeadm.Drift(component, manifest, stock)
		if manifest == nil || diff == nil {
			continue
		}
		// The kubeadm of another minor writes other flags and probes.
		sure := m.Programs[host.Kubeadm].Version.Minor == running.Minor && m.StaticPod(component).Version() == kubeadm.ParseStaticPod(component, stock).Version()
		var one finding.List
		if sure {
			one.Add(finding.ManifestEdited, m.Name, "kubeadm would erase edits to %s", file)
		} else {
			one.Add(finding.ManifestUnsure, m.Name, "%s would change, be it for edits or for the version of kubeadm", file)
		}
		fs.MergeDiff(one[0], diff)
	}
}

// checkStrayManifests finds second manifests for kubeadm's static pods, such as an editor's backup.
func checkStrayManifests(fs *finding.List, m *cluster.Machine) {
	for _, file := range slices.Sorted(maps.Keys(m.Files)) {
		for _, component := range []string{kubeadm.Etcd, kubeadm.APIServer, kubeadm.ControllerManager, kubeadm.Scheduler} {
			own, manifest := m.Manifest(component)
			if manifest != nil && file != own && path.Dir(file) == host.Manifests && kubeadm.ParseStaticPod(component, m.Files[file]).Exists() {
				fs.Add(finding.StrayManifest, m.Name, "%s describes %s too", file, component)
			}
		}
	}
}
