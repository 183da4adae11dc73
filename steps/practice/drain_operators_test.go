package practice

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/steps/op"
)

func ownedPod(name, apiVersion, kind string) *corev1.Pod {
	pod := barePod(name)
	pod.Labels = map[string]string{"app": name}
	pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: apiVersion, Kind: kind, Name: name, UID: types.UID(name), Controller: new(true)}}
	return pod
}

// runGuarded runs the pod on w1, behind a PodDisruptionBudget that allows nothing.
func (r *rig) runGuarded(pod *corev1.Pod) {
	r.api.AddPod(pod, "w1")
	r.api.Put(&policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Name: pod.Name + "-primary"},
		Spec:       policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{MatchLabels: pod.Labels}},
		Status:     policyv1.PodDisruptionBudgetStatus{ExpectedPods: 1, CurrentHealthy: 1, DesiredHealthy: 1},
	})
}

func (r *rig) runJob(name, node string, retries int32) {
	r.api.Put(&batchv1.Job{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: batchv1.JobSpec{BackoffLimit: &retries}})
	r.api.AddPod(ownedPod(name, "batch/v1", "Job"), node)
}

func (r *rig) hasPod(name string) bool { return r.api.UpdatePod(name, func(*corev1.Pod) {}) }

// finishJob lets the Job's pod succeed some time after the run has begun to wait for it.
func (r *rig) finishJob(run *engine.Run, name string, after time.Duration) {
	r.await(run, func(e event.Event) bool {
		return e.Item != nil && strings.Contains(e.Item.Detail, "Job is still running")
	})
	time.Sleep(after)
	stopped := true
	r.api.UpdatePod(name, func(p *corev1.Pod) { stopped, p.Status.Phase = p.DeletionTimestamp != nil, corev1.PodSucceeded })
	if stopped {
		r.Errorf("%s was not left to finish", name)
	}
}

func (r *rig) drainFails(request op.Request, cause, fix string) {
	r.Helper()
	if f := r.run(request, event.Failed).Failure; !strings.Contains(f.Cause, cause) || !strings.Contains(f.Fix, fix) {
		r.Errorf("the cause is %q and the fix %q, want %q and %q in them", f.Cause, f.Fix, cause, fix)
	}
}

func whateverDrains() []op.Request {
	return []op.Request{on("drain", "w1"), on("node remove", "w1"), on("node reboot", "w1"), upgrade("v1.34.3")}
}

func TestAnOperatorReleasesItsPodAfterTheCordon(t *testing.T) {
	for _, request := range whateverDrains() {
		virtually(t, Options{Workers: 2}, func(r *rig) {
			r.runGuarded(ownedPod("db", "db.example/v1", "Cluster"))
			run := r.start(r.plan(request), request, engine.Unattended)
			r.await(run, func(e event.Event) bool { return e.Item != nil && e.Item.Detail == "PDB db-primary" })
			r.api.UpdatePod("db", func(p *corev1.Pod) { p.Labels = nil })
			if r.ends(run, event.Done); r.hasPod("db") {
				r.Errorf("%s has left db where it was", request.Args())
			}
		})
	}
}

func TestAnOperatorThatDoesNotActIsNamedAndTheCordonUndone(t *testing.T) {
	virtually(t, Options{Workers: 2}, func(r *rig) {
		r.runGuarded(ownedPod("db", "db.example/v1", "Cluster"))
		r.drainFails(draining("--timeout=8s"), "the controller of Cluster db has not released the pod", "controller's log")
		r.has("cp1 cp2 cp3 w1 w2", allControlPlanes, "")
	})
}

func TestAWebhookGetsTheRequestThatThePDBRefuses(t *testing.T) {
	virtually(t, Options{Workers: 2}, func(r *rig) {
		r.runGuarded(ownedPod("vm", "apps/v1", "ReplicaSet"))
		r.refuses(draining(), "budget-never:default/vm")

		rule := admissionv1.RuleWithOperations{Rule: admissionv1.Rule{Resources: []string{"pods/eviction"}}}
		r.api.Put(&admissionv1.ValidatingWebhookConfiguration{
			ObjectMeta: metav1.ObjectMeta{Name: "mover"},
			Webhooks:   []admissionv1.ValidatingWebhook{{Name: "mover.example", Rules: []admissionv1.RuleWithOperations{rule}}},
		})
		var requests atomic.Int32
		r.api.OnEviction(func(req *http.Request, pod string) {
			if pod == "vm" && !req.URL.Query().Has("dryRun") && requests.Add(1) == 2 {
				r.api.UpdatePod("vm", func(p *corev1.Pod) { p.Status.Phase = corev1.PodSucceeded })
			}
		})
		if r.do(draining()); r.hasPod("vm") {
			r.Error("vm is still there")
		}
	})
}

func TestASlowWebhookIsWaitedForSideBySide(t *testing.T) {
	virtually(t, Options{Workers: 2}, func(r *rig) {
		const slow = 29 * time.Second
		for _, name := range strings.Fields("a b c") {
			pod := ownedPod(name, "apps/v1", "ReplicaSet")
			pod.Spec.Priority = new(int32(name[0]))
			r.api.AddPod(pod, "w1")
		}
		r.api.OnEviction(func(req *http.Request, _ string) {
			select {
			case <-time.After(slow):
			case <-req.Context().Done():
				panic(http.ErrAbortHandler)
			}
		})
		r.do(draining("--pod-selector=app!=web", "--timeout=40s"))
	})
}

func TestAJobWithoutRetriesBlocksOrIsLeftToFinish(t *testing.T) {
	for _, request := range whateverDrains() {
		virtually(t, Options{Workers: 2}, func(r *rig) {
			r.runJob("backup", "w1", 0)
			r.refuses(request, "job-fails:default/backup")
			request = with(request, "--wait-for-jobs")
			run := r.start(r.plan(request), request, engine.Unattended)
			r.finishJob(run, "backup", 3*time.Second)
			r.ends(run, event.Done)
		})
	}
}

func TestAJobIsFailedOnlyWithConsent(t *testing.T) {
	virtually(t, Options{Workers: 2}, func(r *rig) {
		r.runJob("backup", "w1", 0)
		r.drainFails(draining("--wait-for-jobs", "--timeout=3s"), "default/backup is waiting: Job is still running", "--timeout")
		if s := r.api.Snapshot(); s.WebPods["w1"] != 4 || s.Nodes["w1"].Spec.Unschedulable {
			r.Errorf("web is on %v, and w1 is %+v", s.WebPods, s.Nodes["w1"].Spec)
		}
		if r.do(allowing(draining(), "job-fails")); r.hasPod("backup") {
			r.Error("backup is still there")
		}
	})
}

func TestAJobThatStartsDuringARollIsLeftToFinish(t *testing.T) {
	virtually(t, Options{Workers: 2}, func(r *rig) {
		request := on("node reboot", "w1", "w2")
		run := r.start(r.plan(request), request, engine.Unattended)
		r.await(run, func(e event.Event) bool { return e.Item != nil && e.Item.State == "gone" })
		r.runJob("backup", "w2", 0)
		r.finishJob(run, "backup", 3*time.Second)
		r.ends(run, event.Done)
	})
}

func TestOnlyTheDefaultDeadlineGrowsWithAGracePeriod(t *testing.T) {
	virtually(t, Options{Workers: 2}, func(r *rig) {
		pod := ownedPod("slow", "apps/v1", "ReplicaSet")
		pod.Spec.TerminationGracePeriodSeconds = new(int64(11 * 60))
		r.api.AddPod(pod, "w1")
		r.drainFails(draining("--timeout=3s"), "the grace period of 11m0s is not over", "--grace-period")
		r.do(draining())
	})
}
