package viewer_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"kwiz/engine/event"
	"kwiz/engine/live"
	"kwiz/tui/internal/tuitest"
	"kwiz/tui/internal/viewer"
)

// bench is a viewer of a story, and the controls that it is given.
type bench struct {
	*tuitest.Window
	t      *testing.T
	story  *tuitest.Story
	viewer *viewer.Viewer
	user   live.User
	calls  []string
}

func (b *bench) Answer(prompt int64, choice event.Choice) error {
	return b.call(fmt.Sprint(choice, " ", b.story.Events[prompt-1].Host))
}

func (b *bench) Take(_, item string, choice event.Choice) error {
	return b.call(fmt.Sprint(choice, " ", item))
}
func (b *bench) User() live.User { return b.user }
func (b *bench) Pause() error    { return b.call("pause") }
func (b *bench) Go() error       { return b.call("go") }
func (b *bench) Stop() error     { return b.call("stop") }
func (b *bench) Kill() error     { return b.call("kill") }
func (b *bench) TakeOver() error { return b.call("take over") }
func (b *bench) HandOver() error { return b.call("hand over") }

func (b *bench) call(what string) error {
	b.calls = append(b.calls, what)
	return nil
}

// catchUp shows what has been added to the story.
func (b *bench) catchUp() {
	time.Sleep(time.Until(b.story.Now))
	b.viewer.Apply(b.story.Events[b.viewer.Run.Cursor:]...)
	if b.Resize(80, 24); b.Waiting() {
		b.Settle()
	}
}

func (b *bench) called(want ...string) {
	b.t.Helper()
	if !slices.Equal(b.calls, want) {
		b.t.Fatalf("the viewer called %q, want %q", b.calls, want)
	}
}

func watch(t *testing.T, story *tuitest.Story, test func(*bench)) {
	synctest.Test(t, func(t *testing.T) {
		b := &bench{Window: tuitest.NewWindow(t), t: t, story: story, user: live.User{Name: "ops@jump"}}
		b.Cluster = "prod"
		b.viewer = &viewer.Viewer{Shell: b.Shell, Controls: b, Carries: true, Report: func() { b.calls = append(b.calls, "report") }}
		b.Show(b.viewer)
		b.catchUp()
		test(b)
	})
}

func twoFailures() *tuitest.Story {
	return tuitest.Downloading().
		Fail("fetch/cp2/download", "Download v1.34.3", event.Retry, event.Abort).
		Fail("fetch/w1/download", "Download v1.34.3", event.Retry, event.Skip, event.Abort)
}

func longLog(lines int) *tuitest.Story {
	s := tuitest.Upgrading()
	for i := range lines {
		s.Log("planes/cp2/upgrade", fmt.Sprintf("line %d.", i))
	}
	return s
}

func TestGolden(t *testing.T) {
	for name, tc := range map[string]struct {
		story *tuitest.Story
		keys  []string
	}{
		"lanes":   {story: tuitest.Downloading()},
		"waiting": {story: tuitest.Upgrading()},
		"drain":   {story: tuitest.Draining()},
		"prompt":  {story: twoFailures()},
		"paused":  {story: tuitest.Upgrading().End("planes/cp2/upgrade", event.Done).Add(event.Event{Type: event.RunPause})},
		"help":    {tuitest.Upgrading(), []string{"?"}},
		"leave":   {tuitest.Upgrading(), []string{"q"}},
		"search":  {longLog(50), []string{"/", "RENEW", "enter"}},
	} {
		t.Run(name, func(t *testing.T) {
			watch(t, tc.story, func(b *bench) {
				b.Press(tc.keys...)
				b.Golden("run-" + name)
			})
		})
	}
}

func TestLanesRunSideBySideWhereThereIsRoom(t *testing.T) {
	watch(t, tuitest.Downloading(), func(b *bench) {
		b.Resize(200, 20)
		b.Golden("run-lanes-wide")
	})
}

func TestEveryMomentFitsItsWindow(t *testing.T) {
	story := tuitest.Draining().Log("kubelets/w1/drain", strings.Repeat("界", 300), strings.Repeat("x", 4000))
	story.Fail("kubelets/w1/drain", "Drain", event.Retry, event.Abort)
	story.Events[len(story.Events)-1].Failure.Cause = strings.Repeat("a long cause ", 200)
	events := story.Finish(event.Failed).Events
	story.Events = events[:1]
	watch(t, story, func(b *bench) {
		for _, e := range events[1:] {
			b.viewer.Apply(e)
			b.Sound()
		}
	})
}

func TestKeysAnswerThePromptInFront(t *testing.T) {
	watch(t, twoFailures(), func(b *bench) {
		b.Press("s")
		b.Shows("it is not safe to skip this step")
		b.Press("r", "right", "s")
		b.called("retry cp2", "skip w1")
		b.Press("l")
		b.Shows("fetching kubeadm for w1", "fix: Free some space")
		b.Lacks("Steps")
	})
}

func TestAFailureIsNotHiddenByAFullLog(t *testing.T) {
	watch(t, tuitest.Downloading(), func(b *bench) {
		b.Press("l")
		b.story.Fail("fetch/w1/download", "Download v1.34.3", event.Retry, event.Abort)
		b.catchUp()
		b.Shows("Failed: w1 · Download v1.34.3")
	})
}

func TestKeysWithNothingToActOnSayWhy(t *testing.T) {
	watch(t, tuitest.Upgrading(), func(b *bench) {
		b.Press("a")
		b.Shows("no step has failed")
		b.Press("n")
		b.Shows("nothing has been searched for")
		b.called()
	})
}

func TestTextIsNeverTakenForCommands(t *testing.T) {
	watch(t, twoFailures(), func(b *bench) {
		b.Paste("a")
		b.Press("/", "rap q", "esc", "?", "a")
		b.Resize(40, 10)
		b.Press("a")
		b.Shows("too small")
		b.called()
	})
}

func TestPauseAndGoOn(t *testing.T) {
	watch(t, tuitest.Upgrading(), func(b *bench) {
		b.Press("p")
		b.story.Add(event.Event{Type: event.RunPause})
		b.catchUp()
		b.Shows("Pausing after these steps")
		b.Press("p")
		b.called("pause", "go")
	})
}

func TestCtrlCStopsThenKillsThenLeaves(t *testing.T) {
	watch(t, tuitest.Upgrading(), func(b *bench) {
		b.Press("ctrl+c")
		b.called("stop")
		b.Shows("Stopping at a safe point")
		b.Press("ctrl+c")
		b.called("stop", "kill")
		if b.Closed {
			t.Fatal("left before the run's end")
		}
		b.story.Finish(event.Interrupted)
		b.catchUp()
		if b.Settle(); !b.Closed {
			t.Fatal("stayed after the run's end")
		}
	})
}

func TestQAsksFirst(t *testing.T) {
	watch(t, tuitest.Upgrading(), func(b *bench) {
		b.Press("q", "enter", "q", "n")
		b.called()
		b.Press("q", "y")
		b.called("stop")
	})
}

func TestTheReportWaitsForASearchToBeTyped(t *testing.T) {
	watch(t, tuitest.Upgrading(), func(b *bench) {
		b.Press("/")
		b.story.Finish(event.Interrupted)
		b.catchUp()
		b.called()
		b.Press("esc", "enter")
		b.called("report")
	})
}

func TestLogHoldsStillWhileItIsRead(t *testing.T) {
	watch(t, longLog(100_000), func(b *bench) {
		b.Shows("line 99999.")
		b.Press("tab", "pgup")
		b.Lacks("line 99999.")
		b.story.Log("planes/cp2/upgrade", "news")
		b.catchUp()
		b.Shows("line 99987.")
		b.Lacks("line 99988.")
		b.Press("home")
		b.Shows("fetching kubeadm for cp2")
		b.Press("end")
		b.story.Log("planes/cp2/upgrade", "more news")
		b.catchUp()
		b.Shows("more news")
	})
}

func TestSearchGoesBackAndAround(t *testing.T) {
	watch(t, longLog(200), func(b *bench) {
		b.Press("/", "50.", "enter")
		b.Shows("line 150.")
		b.Press("n")
		b.Shows("line 50.")
		b.Press("n")
		b.Shows("line 150.")
		b.Press("/", "(absent", "enter")
		b.Shows("no line matches")
		b.Press("esc")
		b.Shows("line 199.")
	})
}

func TestChoosingAStepShowsItsLog(t *testing.T) {
	watch(t, tuitest.Upgrading(), func(b *bench) {
		b.Press("home", "down", "down", "down")
		b.Shows("w1 · Download v1.34.3", "fetching kubeadm for w1")
		b.Press("f")
		b.Shows("cp2 · Upgrade the control plane")
	})
}

func TestTabReachesLanesThatDoNotFit(t *testing.T) {
	stage := event.Stage{ID: "fetch", Title: "Download"}
	for i := range 1000 {
		host := fmt.Sprint("w", i)
		stage.Lanes = append(stage.Lanes, event.Lane{Host: host, Steps: []event.Step{{Path: "fetch/" + host + "/get", Title: "Get"}}})
	}
	story := tuitest.Begin(event.Plan{Stages: []event.Stage{stage}})
	for _, lane := range stage.Lanes {
		story.Start(lane.Steps[0].Path, "hello from "+lane.Host+".")
	}
	watch(t, story, func(b *bench) {
		b.Shows("hello from w0.", "997 more hosts")
		b.Press("shift+tab")
		b.Shows("hello from w999.")
		b.Sound()
	})
}
