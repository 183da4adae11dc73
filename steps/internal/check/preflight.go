package check

import (
	"maps"
	"slices"
	"strings"

	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/release"
)

// preflight finds what the way to target would break, however many minors it crosses.
func (fs *Findings) preflight(f *cluster.Facts, target release.Version, nodes []kube.Node) {
	if f.Preflight == nil {
		return
	}
	var networks []string
	for _, node := range nodes {
		m := f.Machines[node.Name]
		if m == nil || m.Facts == nil || m.Inspection == nil {
			continue
		}
		fs.manifests(f, m, target)
		fs.strays(m)
		fs.space(f, m, target)
		if node.Kubelet.Minor < target.Minor {
			fs.kubelet(f, m, node, target)
			fs.runtime(node, target)
			networks = append(networks, m.Inspection.Networks...)
		}
	}
	fs.keys(f.Preflight.Keys)
	for _, name := range slices.Sorted(maps.Keys(f.Preflight.Unread)) {
		fs.merge(unchecked, name, "cannot check %s", f.Preflight.Unread[name])
	}
	if f.Kubeadm.Version != target {
		fs.apply(f, target)
	}
	if f.Kubeadm.Version.Minor >= target.Minor {
		return
	}
	for _, api := range f.Preflight.DeprecatedAPIs {
		if api.Removed.Compare(target) <= 0 && api.Removed.Compare(f.Kubeadm.Version) > 0 {
			fs.add(removedAPI, api.Name, "it was used since an API server last started, and v1.%d no longer serves it", api.Removed.Minor)
		}
	}
	fs.etcdFloor(f, target)
	plugin := "the network plug-in"
	if slices.Sort(networks); networks != nil {
		plugin += " (" + some(slices.Compact(networks)) + ")"
	}
	fs.add(networkPlugin, f.Config.Name, "kwiz does not upgrade %s", plugin)
}

// apply finds what kubeadm upgrade apply would stumble over.
func (fs *Findings) apply(f *cluster.Facts, target release.Version) {
	if why := f.Preflight.PodsRefused; why != "" && !ignores(f, "CreateJob") {
		fs.add(podsRefused, "kube-system", "kubeadm tests the cluster with a pod there, which would be refused: %s", why)
	}
	if plugins := kubeadm.Unmigrated(f.Preflight.Corefile); plugins != nil && !slices.Contains(f.Addons.Skipped, kubeadm.CoreDNS) {
		var found Findings
		found.add(customCorefile, "kube-system/coredns", "kubeadm does not know how to migrate %s", some(plugins))
		// A patch seldom brings a new CoreDNS, and without one kubeadm has nothing to migrate.
		if target.Minor == f.Kubeadm.Version.Minor || ignores(f, "CoreDNSUnsupportedPlugins") {
			fs.advise(found)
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

var (
	// externalFloor is the oldest etcd that the latest patches of kubeadm support, from v1.31. Only init refuses an older one.
	externalFloor = release.Version{Major: 3, Minor: 5, Patch: 24}
	// etcd36 is the minor that kubeadm gives stacked members, from v1.34.
	etcd36 = release.Version{Major: 3, Minor: 6}
)

func (fs *Findings) etcdFloor(f *cluster.Facts, target release.Version) {
	switch oldest := f.Etcd.Oldest(); {
	case oldest.IsZero() || oldest.Compare(etcd36) >= 0:
	case f.External() || f.Kubeadm.EtcdTag != "":
		if target.Minor >= 31 && oldest.Compare(externalFloor) < 0 {
			fs.add(etcdFloor, "etcd", "a member runs %s, and %s wants at least %s", oldest, target, externalFloor)
		}
	case target.Minor >= 34 && f.Etcd.CanRun(etcd36) != nil:
		fs.add(etcdFloor, "etcd", "kubeadm moves etcd to 3.6, where removed members can reappear after %s; it is safe from %s", oldest, release.EtcdMinors[etcd36.Minor].AdvisedPeer)
	}
}

// keys lets a control plane lack a file, as it does the key of an external CA.
func (fs *Findings) keys(keys map[string]cluster.Keys) {
	first := map[string]string{} // by file, the first host to have it
	for _, name := range slices.Sorted(maps.Keys(keys)) {
		for _, file := range slices.Sorted(maps.Keys(keys[name])) {
			if first[file] == "" {
				first[file] = name
			} else if keys[name][file] != keys[first[file]][file] {
				fs.merge(keysDiffer, name, "%s is not the same as on %s", file, first[file])
			}
		}
	}
}
