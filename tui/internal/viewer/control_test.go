package viewer_test

import (
	"testing"

	"kwiz/engine/event"
	"kwiz/engine/live"
	"kwiz/tui/internal/tuitest"
)

func (b *bench) giveControl(to string) {
	b.story.Add(event.Event{Type: event.Driver, Text: to})
	b.catchUp()
}

func (b *bench) left() {
	b.t.Helper()
	if !b.Closed {
		b.t.Fatalf("the window is still open:\n%s", b.Text())
	}
}

func TestAViewerCanOnlyLeave(t *testing.T) {
	watch(t, twoFailures(), func(b *bench) {
		b.user = live.User{Name: "vera", ViewOnly: true}
		b.Golden("run-viewer")
		b.giveControl("")
		for _, key := range []string{"r", "a", "p", "t"} {
			b.Press(key)
			b.Shows("a viewer can change nothing")
		}
		b.Press("h", "ctrl+c")
		b.left()
		b.called()
	})
}

func TestControlChangesHands(t *testing.T) {
	watch(t, twoFailures(), func(b *bench) {
		b.Press("h")
		b.giveControl("bob (SHA256:47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU)")
		b.Press("r")
		b.Shows("bob has control of this run")
		b.Press("t")
		b.Golden("run-take-over")
		b.Press("n")
		b.called("hand over")
		b.Press("t", "y")
		b.giveControl("ops@jump")
		b.Shows("You have control")
		b.Press("r")
		b.called("hand over", "take over", "retry cp2")
		b.giveControl(tuitest.Hostile)
		b.Sound()
	})
}

func TestCtrlCAsksAUserWithoutControl(t *testing.T) {
	watch(t, tuitest.Upgrading(), func(b *bench) {
		b.viewer.Carries = false
		b.giveControl("")
		b.Press("ctrl+c")
		b.Golden("run-detach")
		b.Press("d")
		b.left()
		b.called()
	})
}
