package upgrade

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/phase/supply"
	"kwiz/steps/internal/release"
)

// sandboxFlag is the one that kubeadm takes out of its own file by itself.
const sandboxFlag = "pod-infra-container-image"

func checkKubelet(fs *finding.List, f *cluster.Facts, u *Facts, m *cluster.Machine, node kube.Node, target release.Version) {
	for _, flag := range u.Preflight.Inspections[m.Name].KubeletFlags {
		cleaned := flag.Name == sandboxFlag && path.Base(flag.From) == "kubeadm-flags.env"
		minor := release.Since(func(k release.Kubernetes) bool { return slices.Contains(k.RemovedKubeletFlags, flag.Name) })
		if node.Kubelet.Minor < minor && minor <= target.Minor && !cleaned {
			fs.Merge(finding.KubeletFlag, m.Name, "%s has --%s, with which the kubelet of v1.%d will not start", flag.From, flag.Name, minor)
		}
	}
	if u.Preflight.Inspections[m.Name].CgroupV1 && release.Of(target).NeedsCgroupV2 && (!u.Preflight.AllowsCgroupV1 || !ignores(f, "SystemVerification")) {
		fs.Merge(finding.CgroupV1, m.Name, "it has cgroup v1, which kubeadm and the kubelet refuse from v1.%d",
			release.Since(func(k release.Kubernetes) bool { return k.NeedsCgroupV2 }))
	}
}

func checkRuntime(fs *finding.List, node kube.Node, target release.Version) {
	var has release.Version
	name, version, _ := strings.Cut(node.Runtime, "://")
	if _, err := fmt.Sscanf(strings.TrimPrefix(version, "v"), "%d.%d", &has.Major, &has.Minor); err != nil {
		return
	}
	row := release.Of(target)
	switch least, tested := row.MinContainerd, row.TestedContainerd; {
	case name == "containerd" && has.Compare(least) < 0:
		fs.Merge(finding.RuntimeTooOld, node.Name, "it has containerd %s, and the kubelet needs %d.%d from v1.%d", version,
			least.Major, least.Minor, release.Since(func(k release.Kubernetes) bool { return k.MinContainerd == least }))
	case name == "containerd" && has.Compare(tested) < 0:
		fs.Merge(finding.RuntimeBehind, node.Name, "it has containerd %s, and v1.%d is tested with nothing before %d.%d", version,
			release.Since(func(k release.Kubernetes) bool { return k.TestedContainerd == tested }), tested.Major, tested.Minor)
	case name == "cri-o" && has.Major == 1 && has.Minor < target.Minor:
		fs.Merge(finding.RuntimeBehind, node.Name, "it has CRI-O %s, which is made for the Kubernetes of the same minor", version)
	}
}

// programBytes is room for the three programs, beside those that they replace.
const programBytes = 256 << 20

func checkSpace(fs *finding.List, f *cluster.Facts, u *Facts, m *cluster.Machine, target release.Version) {
	need := func(folder string, free, needed int64, what string) {
		if free > 0 && free < needed {
			fs.Add(finding.LowDisk, m.Name, "%s has %d MiB free, and needs %d for %s", folder, free>>20, needed>>20, what)
		}
	}
	hops, in := int64(max(1, target.Minor-f.Kubeadm.Version.Minor)), u.Preflight.Inspections[m.Name]
	if m.Lacks(target) != nil {
		need(path.Dir(m.Path(host.Kubeadm)), in.FreeForPrograms, programBytes, "the programs")
	}
	if m.FreeBytes >= supply.MinFreeBytes { // less has a finding already
		need("/var", m.FreeBytes, hops*supply.MinFreeBytes, "the programs and images of every minor")
	}
	if m.APIServer().Version() != target {
		need("/etc/kubernetes/tmp", in.FreeForBackups, hops*in.EtcdSize, "kubeadm's copies of etcd's data")
	}
}
