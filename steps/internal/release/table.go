package release

import "slices"

// Kubernetes is what kwiz knows of one minor.
type Kubernetes struct {
	Minor      int
	KubeadmAPI string  // the version of kubeadm's configuration
	Pause      string  // the tag of kubeadm's sandbox image
	Etcd       Version // of the minor that kubeadm pairs with it, and late enough to be upgraded from
	MinEtcd    Version // the oldest external etcd that its latest kubeadm supports; only kubeadm init refuses one

	SkipsAddons      bool // kubeadm upgrade can leave CoreDNS and kube-proxy alone
	KubeletConfigDir bool // the kubelet reads --config-dir
	NeedsCgroupV2    bool // kubeadm and the kubelet refuse cgroup v1 by default

	MinContainerd    Version // the kubelet does not work with an older one
	TestedContainerd Version // the oldest that upstream tests it with

	RemovedKubeletFlags []string // the first minor whose kubelet does not start with them is this one
}

// kubernetes has a row for each minor. A row says only what differs from the one before.
var kubernetes = rows(29,
	func(k *Kubernetes) { // 1.29
		k.KubeadmAPI, k.Pause, k.Etcd = "v1beta3", "3.9", Version{3, 5, 36}
	},
	func(k *Kubernetes) { // 1.30
		k.KubeletConfigDir = true
		k.RemovedKubeletFlags = []string{"azure-container-registry-config"}
	},
	func(k *Kubernetes) { // 1.31
		k.KubeadmAPI, k.Pause, k.MinEtcd = "v1beta4", "3.10", Version{3, 5, 24}
		k.RemovedKubeletFlags = []string{"keep-terminated-pod-volumes", "iptables-masquerade-bit", "iptables-drop-bit"}
	},
	func(k *Kubernetes) { k.SkipsAddons = true }, // 1.32
	func(*Kubernetes) {},                         // 1.33
	func(k *Kubernetes) { // 1.34
		k.Pause, k.Etcd = "3.10.1", Version{3, 6, 17}
		k.RemovedKubeletFlags = []string{"cloud-config", "register-schedulable"}
	},
	func(k *Kubernetes) { // 1.35
		k.NeedsCgroupV2, k.TestedContainerd = true, Version{1, 7, 0}
		k.RemovedKubeletFlags = []string{"pod-infra-container-image"}
	},
	func(*Kubernetes) {}, // 1.36
	func(*Kubernetes) {}, // 1.37
	func(k *Kubernetes) { k.MinContainerd = Version{2, 0, 0} }, // 1.38
)

func rows(first int, changes ...func(*Kubernetes)) (table []Kubernetes) {
	var row Kubernetes
	for i, change := range changes {
		row.Minor, row.RemovedKubeletFlags = first+i, nil
		change(&row)
		table = append(table, row)
	}
	return table
}

// The first releases of the first and the last row.
var (
	Oldest = Version{1, kubernetes[0].Minor, 0}
	Newest = Version{1, kubernetes[len(kubernetes)-1].Minor, 0}
)

// Of is the row for a version of Kubernetes. Outside the table, it is the nearest row.
func Of(v Version) Kubernetes {
	return kubernetes[min(max(v.Minor-Oldest.Minor, 0), len(kubernetes)-1)]
}

// Since is the first minor whose row matches, or 0 if none does.
func Since(matches func(Kubernetes) bool) int {
	if i := slices.IndexFunc(kubernetes, matches); i >= 0 {
		return kubernetes[i].Minor
	}
	return 0
}

// Etcd is what kwiz knows of one minor of etcd 3.
type Etcd struct {
	MinPeer     Version  // what every member must run before one of this minor may join
	AdvisedPeer Version  // what etcd's upgrade guide asks for beyond that
	MinRestore  Version  // the first release whose tools can bump a snapshot's revision
	Removed     []string // prefixes of the settings that it no longer starts with
}

// EtcdMinors has a row for each. Below 3.5.26, a member that was once removed can come back in 3.6.
var EtcdMinors = map[int]Etcd{
	4: {MinRestore: Version{3, 4, 27}},
	5: {MinRestore: Version{3, 5, 10}, Removed: []string{"debug"}},
	6: {
		MinPeer: Version{3, 5, 26}, AdvisedPeer: Version{3, 5, 32},
		Removed: []string{"enable-v2", "experimental-enable-v2v3", "proxy"},
	},
	7: {MinPeer: Version{3, 6, 11}, Removed: []string{"experimental-"}},
}
