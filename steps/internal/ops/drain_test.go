package ops_test

import (
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/phase/evict"
)

// defaults is a drain without flags.
var defaults evict.Options

var (
	web      = podOnW1("shop", "web", corev1.PodSpec{})
	cart     = podOnW1("shop", "cart", corev1.PodSpec{})
	pinned   = podOnW1("shop", "db", corev1.PodSpec{NodeSelector: map[string]string{corev1.LabelHostname: "w1"}})
	tolerant = podOnW1("shop", "agent", corev1.PodSpec{Tolerations: []corev1.Toleration{{Operator: corev1.TolerationOpExists}}})
	scratch  = func() kube.Pod {
		p := podOnW1("lab", "scratch", corev1.PodSpec{})
		p.Bare, p.EmptyDir = true, true
		return p
	}()
)

func podOnW1(namespace, name string, spec corev1.PodSpec) kube.Pod {
	spec.NodeName = "w1"
	return kube.Pod{Namespace: namespace, Name: name, UID: types.UID(name), Guarded: true, Ready: true, Object: &corev1.Pod{Spec: spec}}
}

// ownedBy is a copy of the pod with a controller, whose UID is its kind.
func ownedBy(p kube.Pod, apiVersion, kind string) kube.Pod {
	p.Object, p.Owner = p.Object.DeepCopy(), types.UID(kind)
	p.Object.OwnerReferences = []metav1.OwnerReference{{APIVersion: apiVersion, Kind: kind, Controller: new(true)}}
	return p
}

func withJob(w *world) {
	pod := ownedBy(web, "batch/v1", "Job")
	pod.EmptyDir = true
	w.runOnW1(pod)
	w.scheduling.Jobs = map[types.UID]*batchv1.Job{"Job": {Spec: batchv1.JobSpec{BackoffLimit: new(int32(0))}}}
}

func withOperatorsPod(w *world) {
	w.runOnW1(ownedBy(pinned, "db.example/v1", "Cluster"))
	w.addPDB("shop", "strict", 0)
}

func withStuckPod(w *world) {
	pod := web
	pod.Object, pod.Ending = web.Object.DeepCopy(), true
	pod.Object.DeletionTimestamp = new(metav1.NewTime(w.Time.Add(-time.Hour)))
	w.runOnW1(pod)
}

// withHeldUpdate has two members, and a template in waiting that no node suits.
func withHeldUpdate(w *world) {
	set := &appsv1.StatefulSet{Status: appsv1.StatefulSetStatus{UpdateRevision: "new"}}
	set.Spec.UpdateStrategy.Type = appsv1.OnDeleteStatefulSetStrategyType
	set.Spec.Template.Spec.NodeSelector = map[string]string{"no": "node"}
	w.scheduling.StatefulSets = map[types.UID]*appsv1.StatefulSet{"StatefulSet": set}
	member := func(name string) kube.Pod {
		return ownedBy(podOnW1("shop", name, corev1.PodSpec{}), "apps/v1", "StatefulSet")
	}
	w.runOnW1(member("db-0"), member("db-1"))
}

// withOnlyReplica has one pod behind a Service, without a probe or a preStop hook.
func withOnlyReplica(w *world) {
	w.runOnW1(ownedBy(web, "apps/v1", "ReplicaSet"))
	w.scheduling.Services = []kube.Service{{Name: "web", Backends: kube.Backends{Namespace: "shop"}}}
}

func withUnfinishedSurge(w *world) {
	pod := web
	pod.Surging = true
	w.runOnW1(pod)
}

func inTurn(w *world) finding.List {
	return w.drainOf(evict.InTurn, defaults, "w1", "w2").Check(w.Facts)
}

func objecting(firm bool) func(*world) {
	return func(w *world) {
		w.runOnW1(web)
		w.scheduling.Objections = map[types.UID]kube.Objection{web.UID: {Message: "no", Firm: firm}}
	}
}

func withFullW2(w *world) { w.runOnW1(web); w.node("w2").Allocatable = nil }

func withScratch(w *world)   { w.runOnW1(web, scratch) }
func withDaemonSet(w *world) { w.pods["w1"] = kube.NodePods{DaemonSets: []string{"kube-system/proxy"}} }
func withStrictPDB(w *world) { w.runOnW1(web, cart); w.addPDB("shop", "strict", 0) }

var drainStories = []story{
	{"pods behind a PDB", 1, func(w *world) { w.runOnW1(web); w.addPDB("shop", "one", 1) }, draining(defaults, "w1"), ""},
	{"a bare pod with data", 1, withScratch, draining(defaults, "w1"), "bare-pods w1; emptydir-data w1"},
	{"--force keeps the data", 1, withScratch, draining(evict.Options{Force: true}, "w1"), "emptydir-data w1"},
	{"--delete-emptydir-data keeps the pod", 1, withScratch, draining(evict.Options{DeleteEmptyDirData: true}, "w1"), "bare-pods w1"},
	{"a DaemonSet", 1, withDaemonSet, draining(defaults, "w1"), ""},
	{"a DaemonSet refused", 1, withDaemonSet, draining(evict.Options{RefuseDaemonSets: true}, "w1"), "daemonset-pods w1"},

	{"a PDB that never allows", 1, withStrictPDB, draining(defaults, "w1"), "budget-never shop/cart, shop/web"},
	{"--disable-eviction", 1, withStrictPDB, draining(evict.Options{DisableEviction: true}, "w1"), ""},
	{"another namespace's PDB", 1, func(w *world) { w.runOnW1(web); w.addPDB("lab", "strict", 0) }, draining(defaults, "w1"), ""},
	{"two PDBs", 1, func(w *world) {
		w.runOnW1(web)
		w.addPDB("shop", "one", 1)
		w.addPDB("shop", "two", 2)
	}, draining(defaults, "w1"), "budget-overlap shop/web"},

	{"an operator's pinned pod", 1, withOperatorsPod, draining(defaults, "w1"), "eviction-waits? shop/db; pods-return? shop/db"},
	{"an operator's pinned pod, on a node that goes for good", 1, withOperatorsPod, func(w *world) finding.List {
		return w.drainOf(evict.Removed, defaults, "w1").Check(w.Facts)
	}, "eviction-waits? shop/db; pinned-pods shop/db"},
	{"a Job without retries", 1, withJob, draining(defaults, "w1"), "emptydir-data w1; job-fails shop/web"},
	{"--wait-for-jobs, with too little time", 1, withJob, draining(evict.Options{WaitForJobs: true, Timeout: time.Minute}, "w1"), "eviction-waits? w1"},
	{"a replacement that is forbidden", 1, func(w *world) {
		w.runOnW1(ownedBy(web, "apps/v1", "ReplicaSet"))
		w.scheduling.Replacements = map[types.UID]kube.Objection{"ReplicaSet": {Message: "no", Firm: true}}
	}, inTurn, "not-replaced shop/web"},
	{"an only replica", 1, withOnlyReplica, draining(defaults, "w1"), "only-replica? shop/web; drops-requests? shop/web; drops-requests? shop/web"},
	{"a surge that a run left", 1, withUnfinishedSurge, draining(defaults, "w1"), "surge-unfinished? shop/web"},
	{"a pod that does not go", 1, withStuckPod, draining(defaults, "w1"), "pod-stuck shop/web"},
	{"an update that waits for a deletion", 1, withHeldUpdate, draining(defaults, "w1"), "pinned-pods shop/db-0; new-revision? shop/db-0, shop/db-1; statefulset-waits shop/db-1"},

	{"a dead node with pods", 1, func(w *world) { w.runOnW1(web); w.node("w1").Problem = "dead" }, draining(defaults, "w1"), "node-not-ready w1"},
	{"a dead node without", 1, func(w *world) { withDaemonSet(w); w.node("w1").Problem = "dead" }, draining(defaults, "w1"), ""},
	{"the other is cordoned", 1, func(w *world) { w.runOnW1(web); w.node("w2").Cordoned = true }, draining(defaults, "w1"), "nowhere-to-go? w1"},
	{"all workers at once", 1, func(w *world) { w.runOnW1(web) }, draining(defaults, "w1", "w2"), "nowhere-to-go? w1"},
	{"all workers in turn", 1, func(w *world) { w.runOnW1(web) }, inTurn, ""},

	{"--delete-after", 1, withStrictPDB, draining(evict.Options{DeleteAfter: time.Minute}, "w1"), "eviction-waits? shop/cart, shop/web"},
	{"a webhook denies", 1, objecting(true), draining(defaults, "w1"), "eviction-denied shop/web"},
	{"a webhook puts off", 1, objecting(false), draining(defaults, "w1"), "eviction-waits? shop/web"},
	{"a pod tolerates the cordon", 1, func(w *world) { w.runOnW1(tolerant) }, draining(defaults, "w1"), "cordon-tolerated? shop/agent"},
	{"the other is full", 1, withFullW2, draining(defaults, "w1"), "no-room shop/web"},
	{"the other is full, in turn", 1, withFullW2, inTurn, "pods-return? shop/web"},
	{"the other is full, but a successor joins", 1, withFullW2, func(w *world) finding.List {
		return w.drainOf(evict.Replaced, defaults, "w1").Check(w.Facts)
	}, ""},
	{"a pinned pod", 1, func(w *world) { w.runOnW1(pinned) }, draining(defaults, "w1"), "pinned-pods shop/db"},
	{"a pinned pod, in turn", 1, func(w *world) { w.runOnW1(pinned); w.addPDB("shop", "one", 1) }, inTurn, "pods-return? shop/db"},
	{"a pinned pod uses up its PDB", 1, func(w *world) { w.runOnW1(pinned, web); w.addPDB("shop", "one", 1) }, inTurn, "pods-return? shop/db; budget-stuck shop/web"},
	{"all workers at once, behind a PDB", 1, func(w *world) { w.runOnW1(cart, web); w.addPDB("shop", "one", 1) }, draining(defaults, "w1", "w2"), "nowhere-to-go? w1; budget-stuck shop/web"},
}
