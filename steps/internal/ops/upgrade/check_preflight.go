package upgrade

import (
	"maps"
	"slices"
	"strings"

	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/release"
)

// checkPreflight finds what the way to target would break, however many minors it crosses.
func checkPreflight(fs *finding.List, f *cluster.Facts, u *Facts, target release.Version, nodes []kube.Node) {
	if u.Preflight.Inspections == nil { // no node can take part
		return
	}
	var networks []string
	for _, node := range nodes {
		m := f.Machines[node.Name]
		if m == nil || m.Facts == nil || u.Preflight.Inspections[m.Name] == nil {
			continue
		}
		checkManifests(fs, f, u, m, target)
		checkStrayManifests(fs, m)
		checkSpace(fs, f, u, m, target)
		if node.Kubelet.Minor < target.Minor {
			checkKubelet(fs, f, u, m, node, target)
			checkRuntime(fs, node, target)
			networks = append(networks, u.Preflight.Inspections[m.Name].Networks...)
		}
	}
	checkKeys(fs, u.Preflight.Keys)
	for _, name := range slices.Sorted(maps.Keys(u.Preflight.Unread)) {
		fs.Merge(finding.Unchecked, name, "cannot check %s", u.Preflight.Unread[name])
	}
	if f.Kubeadm.Version != target {
		checkApply(fs, f, u, target)
	}
	if f.Kubeadm.Version.Minor >= target.Minor {
		return
	}
	for _, api := range u.Preflight.DeprecatedAPIs {
		if api.Removed.Compare(target) <= 0 && api.Removed.Compare(f.Kubeadm.Version) > 0 {
			fs.Add(finding.RemovedAPI, api.Name, "it was used since an API server last started, and v1.%d no longer serves it", api.Removed.Minor)
		}
	}
	checkEtcdVersion(fs, f, target)
	plugin := "the network plug-in"
	if slices.Sort(networks); networks != nil {
		plugin += " (" + finding.Some(slices.Compact(networks)) + ")"
	}
	fs.Add(finding.NetworkPlugin, f.Config.Name, "kwiz does not upgrade %s", plugin)
}

// checkApply finds what kubeadm upgrade apply would stumble over.
func checkApply(fs *finding.List, f *cluster.Facts, u *Facts, target release.Version) {
	if why := u.Preflight.PodsRefused; why != "" && !ignores(f, "CreateJob") {
		fs.Add(finding.PodsRefused, "kube-system", "kubeadm tests the cluster with a pod there, which would be refused: %s", why)
	}
	if plugins := kubeadm.Unmigrated(u.Preflight.Corefile); plugins != nil && !slices.Contains(u.Addons.Skipped, kubeadm.CoreDNS) {
		var found finding.List
		found.Add(finding.CustomCorefile, "kube-system/coredns", "kubeadm does not know how to migrate %s", finding.Some(plugins))
		// A patch seldom brings a new CoreDNS, and without one kubeadm has nothing to migrate.
		if target.Minor == f.Kubeadm.Version.Minor || ignores(f, "CoreDNSUnsupportedPlugins") {
			fs.Advise(found)
		} else {
			*fs = append(*fs, found...)
		}
	}
}

// ignores reports whether kubeadm is told to pass over one of its own checks.
func ignores(f *cluster.Facts, check string) bool {
	return slices.ContainsFunc(f.Config.Kubeadm.IgnorePreflightErrors, func(name string) bool {
		return strings.EqualFold(name, check) || strings.EqualFold(name, "all")
	})
}

func checkEtcdVersion(fs *finding.List, f *cluster.Facts, target release.Version) {
	row, oldest := release.Of(target), f.Etcd.Oldest()
	switch {
	case oldest.IsZero():
	case f.External() || f.Kubeadm.EtcdTag != "":
		if oldest.Compare(row.MinEtcd) < 0 {
			fs.Add(finding.EtcdFloor, "etcd", "a member runs %s, and %s wants at least %s", oldest, target, row.MinEtcd)
		}
	case oldest.Minor < row.Etcd.Minor && f.Etcd.CanRun(row.Etcd) != nil:
		fs.Add(finding.EtcdFloor, "etcd",
			"kubeadm moves etcd to 3.%d, where removed members can reappear after %s; it is safe from %s",
			row.Etcd.Minor, oldest, release.EtcdMinors[row.Etcd.Minor].AdvisedPeer)
	}
}
