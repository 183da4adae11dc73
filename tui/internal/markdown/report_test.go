package markdown_test

import (
	"slices"
	"strings"
	"testing"

	"kwiz/engine/event"
	"kwiz/tui/internal/markdown"
	"kwiz/tui/internal/tuitest"
)

const drain = "kubelets/w1/drain"

func report(s *tuitest.Story) string {
	return strings.Join(markdown.Report(slices.Values(s.Events)), "\n")
}

func TestGolden(t *testing.T) {
	s := tuitest.Draining().Fail(drain, "Drain", event.Retry).After(30).
		Add(event.Event{Type: event.Driver, Text: "ann", By: "ann"}).
		Add(event.Event{Type: event.Answer, Step: drain, Choice: event.Retry, By: "ann"}).
		Start(drain).After(1).Add(event.Event{Type: event.RunStop, By: "ann"}).End(drain, event.Interrupted).
		Add(event.Event{Type: event.CleanupEnd, Cleanup: &event.Cleanup{Title: "Uncordon w1"}, Result: event.Done}).Finish(event.Interrupted)
	s.Events[0].Header.Args = []string{"upgrade", "v1.34.3"}
	tuitest.Golden(t, "export-markdown", report(s))
}

func TestThePreviewIsKept(t *testing.T) {
	tuitest.Golden(t, "export-preview", report(tuitest.Begin(event.Plan{Title: "node replace e1 e4", Preview: tuitest.Replacement}).Finish(event.Done)))
}

func TestARunWithoutAnEnd(t *testing.T) {
	got := report(tuitest.Draining())
	for _, want := range []string{"**Result:** unfinished · 8 of 11 steps", "| Drain | interrupted | 00:00:56 | 2.0s |", "## To continue"} {
		if !strings.Contains(got, want) {
			t.Errorf("%q is not in:\n%s", want, got)
		}
	}
}

func TestTextStaysText(t *testing.T) {
	const hostile, escaped = "a|b <img src=x> ![c](d) *e* `f` \\", "a\\|b \\<img src=x\\> !\\[c\\](d) \\*e\\* \\`f\\` \\\\"
	s := tuitest.Begin(tuitest.Upgrade(event.Finding{Message: hostile})).Fail(drain, hostile)
	s.Events[0].Plan.Title, s.Events[0].Header.Ticket = hostile, hostile
	failure := s.Events[len(s.Events)-1].Failure
	failure.Cause, failure.Output = hostile, []string{"`````", "# out"}

	got := report(s.Finish(event.Failed))
	if strings.Count(got, escaped) != 5 || strings.Count(got, "img") != 5 || !strings.Contains(got, "\n``````\n`````\n# out\n``````\n") {
		t.Errorf("got:\n%s", got)
	}
}
