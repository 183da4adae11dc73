package viewer_test

import (
	"testing"
	"time"

	"kwiz/engine/event"
	"kwiz/tui/internal/progress"
	"kwiz/tui/internal/tuitest"
)

func TestPodsKeepTheirForecastDuringTheDrain(t *testing.T) {
	story := tuitest.Draining()
	story.Events[0].Plan.Forecast = tuitest.Forecast
	story.Add(event.Event{Type: event.Progress, Step: "kubelets/w1/drain", Item: &event.Item{Name: "shop/db-0", State: "terminating"}})
	watch(t, story, func(b *bench) {
		b.Resize(120, 24)
		b.Golden("run-drain-forecast")
	})
}

const (
	drainStep = "kubelets/w1/drain"
	stuckPod  = "monitoring/prometheus-kube-prometheus-stack-prometheus-0"
	stuckWhy  = "pods still on the node: 1; " + stuckPod + " is waiting: PodDisruptionBudget monitoring/prometheus has 1 of 2 pods healthy, and must keep 1; " +
		"monitoring/prometheus-kube-prometheus-stack-prometheus-1 is Pending: 0/6 nodes are available: 1 node(s) were unschedulable, " +
		"2 Insufficient memory, 3 node(s) had untolerated taint {node-role.kubernetes.io/control-plane: } END"
)

func stuck() *tuitest.Story {
	return tuitest.Draining().
		Add(event.Event{Type: event.Progress, Step: drainStep, Item: &event.Item{Name: stuckPod, State: "waiting"}}).
		Add(event.Event{Type: event.Offer, Step: drainStep, Text: stuckPod, Choices: []event.Choice{event.SkipPod, event.DeletePod}}).
		Wait(drainStep, "the pods to leave w1", stuckWhy).After(30)
}

func TestAStuckDrainShowsItsWholeReasonAndWaysOn(t *testing.T) {
	watch(t, stuck(), func(b *bench) {
		b.Shows("END", "○ "+stuckPod, "stack-prometheus-1", "s skip this pod", "x delete this pod")
		b.Golden("run-stuck")
		b.Press("x")
		b.Golden("run-delete-pod")
		b.Press("n", "s", "y")
		b.called("skip-pod " + stuckPod)
	})
	watch(t, stuck().Fail(drainStep, "Drain", event.Retry, event.Abort), func(b *bench) {
		b.Shows("r  more time", "s  skip this pod", "x  delete this pod")
		b.Press("x", "y")
		b.called("delete-pod " + stuckPod)
	})
	watch(t, stuck(), func(b *bench) {
		b.user.ViewOnly = true
		b.Press("x", "y")
		b.called()
	})
}

func TestADownloadShowsItsBytes(t *testing.T) {
	file := &event.Item{Name: "kubelet", State: event.Downloading, Bytes: 30e6, Total: 60e6}
	watch(t, tuitest.Downloading().Add(event.Event{Type: event.Progress, Step: "fetch/cp1/download", Item: file}), func(b *bench) {
		b.Shows("cp1 downloading kubelet  ━━━━━━━┄┄┄┄┄┄┄┄  30 MB of 60 MB")
	})
}

func TestAPauseAndAPromptAreNotBookedAsWork(t *testing.T) {
	const upgrade, await = "planes/cp2/upgrade", "planes/cp2/await"
	elapsed := func(idle float64) (run, stage, waited time.Duration) {
		story := tuitest.Upgrading().Add(event.Event{Type: event.RunPause}).After(2).End(upgrade, event.Done).
			After(idle).Add(event.Event{Type: event.RunGo}).Start(await).After(1).Fail(await, "Await", event.Retry).After(idle)
		story.Add(event.Event{Type: event.Answer, Step: await, Prompt: int64(len(story.Events)), Choice: event.Retry}).
			Start(await).After(1).End(await, event.Done).Finish(event.Done)
		var r progress.Run
		for _, e := range story.Events {
			r.Apply(e)
		}
		return r.Elapsed(story.Now), r.Step(await).Parent.Parent.Elapsed(story.Now), r.Idle(story.Now)
	}
	run, stage, _ := elapsed(0)
	if r, s, waited := elapsed(300); r != run || s != stage || waited != 10*time.Minute || stage != 57*time.Second {
		t.Errorf("the run took %v and its stage %v, besides %v; without waiting, %v and %v", r, s, waited, run, stage)
	}
}
