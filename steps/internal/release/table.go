package release

import "slices"

// Kubernetes is what kwiz knows of one minor.
type Kubernetes struct {
	Minor      int
	KubeadmAPI string  // the version of kubeadm's configuration
	Pause      string  // the tag of kubeadm's sandbox image
	Etcd       Version // of the minor that kubeadm pairs with it, and late enough to be upgraded from
	MinEtcd    Version // the oldest external etcd that its latest kubeadm supports; only kubeadm init refuses one

	UpgradePhases    bool // kubeadm upgrade apply can run or skip single phases, such as an add-on's
	KubeletConfigDir bool // the kubelet reads --config-dir
	NeedsCgroupV2    bool // kubeadm and the kubelet refuse cgroup v1 by default

	MinContainerd    Version // the kubelet does not work with an older one
	TestedContainerd Version // the oldest that upstream tests it with
}

// kubernetes has a row for each minor. A row says only what differs from the one before.
// What a minor's own binaries can be asked, such as the flags that they take, is not here.
var kubernetes = rows(Oldest.Minor,
	func(k *Kubernetes) { k.KubeadmAPI, k.Pause, k.Etcd = "v1beta3", "3.9", Version{3, 5, 36} },     // 1.29
	func(k *Kubernetes) { k.KubeletConfigDir = true },                                               // 1.30
	func(k *Kubernetes) { k.KubeadmAPI, k.Pause, k.MinEtcd = "v1beta4", "3.10", Version{3, 5, 24} }, // 1.31
	func(k *Kubernetes) { k.UpgradePhases = true },                                                  // 1.32
	func(*Kubernetes) {}, // 1.33
	func(k *Kubernetes) { k.Pause, k.Etcd = "3.10.1", Version{3, 6, 17} },                // 1.34
	func(k *Kubernetes) { k.NeedsCgroupV2, k.TestedContainerd = true, Version{1, 7, 0} }, // 1.35
	func(k *Kubernetes) { k.Pause = "3.10.2" },                                           // 1.36
	func(k *Kubernetes) { k.Etcd = Version{3, 7, 4} },                                    // 1.37
	func(k *Kubernetes) { k.MinContainerd = Version{2, 0, 0} },                           // 1.38, as announced
)

func rows(first int, changes ...func(*Kubernetes)) (table []Kubernetes) {
	var row Kubernetes
	for i, change := range changes {
		row.Minor = first + i
		change(&row)
		table = append(table, row)
	}
	return table
}

// The first releases of the oldest and the newest minor that kwiz supports.
var (
	Oldest = Version{1, 29, 0}
	Newest = Version{1, 37, 0}
)

// IsSupported reports whether v is not of a later minor than Newest.
func IsSupported(v Version) bool { return v.Compare(Newest.NextMinor()) < 0 }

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
	MinPeer     Version // what every member must run before one of this minor may join
	AdvisedPeer Version // what etcd's upgrade guide asks for beyond that
	MinRestore  Version // the first release whose tools can bump a snapshot's revision
}

// EtcdMinors has a row for each. Below 3.5.26, a member that was once removed can come back in 3.6.
var EtcdMinors = map[int]Etcd{
	4: {MinRestore: Version{3, 4, 27}},
	5: {MinRestore: Version{3, 5, 10}},
	6: {MinPeer: Version{3, 5, 26}, AdvisedPeer: Version{3, 5, 32}},
	7: {MinPeer: Version{3, 6, 11}},
}
