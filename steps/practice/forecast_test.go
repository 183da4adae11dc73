package practice

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/steps/op"
)

func draining(flags ...string) op.Request { return with(on("drain", "w1"), flags...) }

func (r *rig) fates(request op.Request) string {
	var fates []string
	for _, o := range r.plan(request).Outline(nil).Forecast {
		fates = append(fates, o.Node+" "+string(o.Outcome))
	}
	return strings.Join(fates, ", ")
}

// reports carries out a request, and returns what it said of its pods.
func (r *rig) reports(request op.Request) (items []event.Item) {
	run := r.start(r.plan(request), request, engine.Unattended)
	r.ends(run, event.Done)
	events, _ := run.Journal().Read(r.Context(), 0)
	for _, e := range events {
		if e.Item != nil {
			items = append(items, *e.Item)
		}
	}
	return items
}

func TestWhateverDrainsHasAForecastThatEvictsNothing(t *testing.T) {
	virtually(t, Options{Workers: 2}, func(r *rig) {
		const w1 = "w1 moves, w1 waits, w1 waits, w1 waits"
		for _, c := range []struct {
			request op.Request
			want    string
		}{
			{on("drain", "w1"), w1},
			{on("node remove", "w1"), w1},
			{upgrade("v1.34.3"), w1 + ", " + strings.ReplaceAll(w1, "w1", "w2")},
			{on("uncordon", "w1"), ""},
		} {
			if got := r.fates(c.request); got != c.want {
				r.Errorf("%s foresees %q, want %q", c.request.Args(), got, c.want)
			}
		}
		if s := r.api.Snapshot(); s.FewestReady != 8 {
			r.Errorf("planning took web down to %d", s.FewestReady)
		}
	})
}

func TestAStuckDrainNamesTheBudgetAndTheSchedulersReason(t *testing.T) {
	virtually(t, Options{Workers: 2}, func(r *rig) {
		r.api.UpdateNode("w2", func(n *corev1.Node) { n.Spec.Unschedulable = true })
		if got, want := r.fates(on("drain", "w1")), "w1 returns, w1 blocked, w1 blocked, w1 blocked"; got != want {
			r.Errorf("the forecast is %q, want %q", got, want)
		}
		r.run(on("drain", "w1"), event.Refused)
		cause := r.run(draining("--timeout=3s", "--allow=budget-stuck"), event.Failed).Failure.Cause
		for _, words := range []string{"pods still on the node: 3; default/web-", "PodDisruptionBudget default/web has 7 of 8", "is Pending: 0/5 nodes are available"} {
			if !strings.Contains(cause, words) {
				r.Errorf("%q lacks %q", cause, words)
			}
		}
		r.has("cp1 cp2 cp3 w1 w2", allControlPlanes, "w2")
	})
}

func TestADeniedPodIsDeletedOnlyWhenAsked(t *testing.T) {
	virtually(t, Options{Workers: 2}, func(r *rig) {
		r.api.AddPod(barePod("db"), "w1")
		r.api.Deny("db", http.StatusForbidden, "a backup is running")
		o := []string{"--force", "--timeout=5s"}
		r.refuses(draining(o...), "eviction-denied:default/db")
		if cause := r.run(allowing(draining(o...), "eviction-denied"), event.Failed).Failure.Cause; !strings.Contains(cause, "a backup is running") {
			r.Errorf("the cause is %q", cause)
		}

		r.api.Deny("db", http.StatusTooManyRequests, "later")
		if cause := r.run(draining(o...), event.Failed).Failure.Cause; !strings.Contains(cause, "pods still on the node: 1; default/db is waiting: admission webhook") {
			r.Errorf("the cause is %q", cause)
		}

		if _, err := r.kwiz.Plan(r.Context(), with(draining(o...), "--delete-after=5s")); err == nil {
			r.Error("a fallback at the deadline was accepted")
		}
		r.do(with(draining(o...), "--delete-after=2s"))
	})
}

func TestCriticalPodsLeaveLast(t *testing.T) {
	virtually(t, Options{Workers: 2}, func(r *rig) {
		dns := barePod("dns")
		dns.Spec.Priority = new(int32(2_000_000_000))
		r.api.AddPod(dns, "w1")
		items := r.reports(draining("--force"))
		evicted := slices.Index(items, event.Item{Name: "default/dns", State: "terminating"})
		if evicted < 0 || slices.ContainsFunc(items[evicted:], func(i event.Item) bool { return i.Name != "default/dns" }) {
			r.Errorf("the pods went like this: %+v", items)
		}
	})
}

func TestADrainWaitsForTheVolumesOfThePodsThatLeft(t *testing.T) {
	virtually(t, Options{Workers: 2}, func(r *rig) {
		for _, name := range []string{"leaves", "stays"} {
			pod := barePod(name)
			pod.Labels = map[string]string{"it": name}
			pod.Spec.Volumes = []corev1.Volume{{VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: name}}}}
			r.api.AddPod(pod, "w1")
			r.api.Attach(name, "w1")
		}
		r.do(draining("--force", "--pod-selector=it=leaves"))
		if volumes := r.api.Snapshot().Volumes; len(volumes) != 1 || volumes["stays"] != "w1" {
			r.Errorf("attached are %v", volumes)
		}
	})
}

func TestADrainOutlastsItsAPIServers(t *testing.T) {
	virtually(t, Options{Workers: 2}, func(r *rig) {
		run := r.start(r.plan(on("drain", "w1")), on("drain", "w1"), engine.Unattended)
		r.await(run, func(e event.Event) bool { return e.Item != nil && e.Item.Done })
		for _, name := range controlPlanes {
			r.machine(name).stopAPIServer()
		}
		r.await(run, func(e event.Event) bool { return e.Wait != nil && strings.Contains(e.Wait.Seen, "connection refused") })
		r.machine("cp3").startAPIServer()
		r.ends(run, event.Done)
		if s := r.api.Snapshot(); s.WebPods["w1"] > 0 || s.FewestReady != 7 {
			r.Errorf("web is on %v, and was down to %d of 8", s.WebPods, s.FewestReady)
		}
	})
}
