package practice

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"kwiz/engine"
	"kwiz/engine/event"
)

func barePod(name string) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name}}
}

func TestDrainHonoursTheBudget(t *testing.T) {
	r := newRig(t, Options{Workers: 4})
	r.do(on("drain", "w1", "w2"))
	r.has(allSix+" w4", allControlPlanes, "w1 w2")
	if s := r.api.Snapshot(); s.WebPods["w1"]+s.WebPods["w2"] > 0 || s.FewestReady != 15 {
		t.Errorf("web is on %v, and was down to %d of 16", s.WebPods, s.FewestReady)
	}
	r.do(on("uncordon", "--selector=kubernetes.io/hostname in (w2, w3)"))
	r.has(allSix+" w4", allControlPlanes, "w1")
}

func TestLossesAreReportedBeforeTheCordon(t *testing.T) {
	r := newRig(t, Options{Workers: 3})
	pod := barePod("scratch")
	pod.Spec.Volumes = []corev1.Volume{{VolumeSource: corev1.VolumeSource{EmptyDir: new(corev1.EmptyDirVolumeSource)}}}
	r.api.AddPod(pod, "w1")

	request := with(on("drain", "w1"), "--ignore-daemonsets=false")
	r.refuses(request, "bare-pods:w1", "emptydir-data:w1", "daemonset-pods:w1")
	request = with(request, "--force", "--ignore-daemonsets")
	r.refuses(request, "emptydir-data:w1")
	r.has(allSix, allControlPlanes, "")

	// As in the wizard: allowed after the plan was made.
	plan := r.plan(request)
	request.Allow = []string{"emptydir-data"}
	r.ends(r.start(plan, request, engine.Unattended), event.Done)
}

func TestAPodThatCameAfterTheReviewIsNotLost(t *testing.T) {
	r := newRig(t, Options{Workers: 3})
	plan := r.plan(on("drain", "w1"))
	r.api.AddPod(barePod("late"), "w1")
	if end := r.ends(r.start(plan, on("drain", "w1"), engine.Unattended), event.Refused); !strings.Contains(end.Failure.Cause, "default/late") {
		t.Errorf("the failure is %+v", end.Failure)
	}
	r.has(allSix, allControlPlanes, "")
}

func TestADrainThatDoesNotFinishPutsSchedulabilityBack(t *testing.T) {
	r := newRig(t, Options{Workers: 3})
	held := barePod("held")
	held.Finalizers = []string{"example.com/backup"}
	r.api.AddPod(held, "w1")
	r.api.UpdateNode("w2", func(n *corev1.Node) { n.Spec.Unschedulable = true })

	request := with(on("drain", "w1", "w2"), "--force", "--timeout=1h")
	run := r.start(r.plan(request), request, engine.Unattended)
	r.await(run, func(e event.Event) bool {
		return e.Item != nil && strings.Contains(e.Item.Detail, "example.com/backup")
	})
	run.Stop("ops")
	r.ends(run, event.Interrupted)
	r.has(allSix, allControlPlanes, "w2")
}

func TestAnUnreachableHostBlocksOnlyWorkOnItself(t *testing.T) {
	r := newRig(t, Options{Workers: 3})
	r.locked(func() { r.machine("w2").off, r.machine("cp1").off = true, true })
	r.refuses(on("node remove", "w2"), "unreachable:w2")
	r.do(on("node remove", "w1"))
	r.do(on("drain", "w2")) // which takes only the API
	r.has("cp1 cp2 cp3 w2 w3", allControlPlanes, "w2")
}

func TestARunMovesOnWhenItsAPIServerGoes(t *testing.T) {
	r := newRig(t, Options{Workers: 3})
	plan := r.plan(on("drain", "w1"))
	r.machine("cp1").stopAPIServer()
	r.machine("cp2").stopAPIServer()
	r.ends(r.start(plan, on("drain", "w1"), engine.Unattended), event.Done)
	r.has(allSix, allControlPlanes, "w1")
}
