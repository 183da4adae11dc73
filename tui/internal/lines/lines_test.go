package lines_test

import (
	"io"
	"strings"
	"testing"
	"time"

	"github.com/charmbracelet/lipgloss"

	"kwiz/engine/event"
	"kwiz/tui/internal/lines"
	"kwiz/tui/internal/look"
	"kwiz/tui/internal/tuitest"
)

func tell(s *tuitest.Story) (*lines.Formatter, string) {
	formatter := lines.NewFormatter(look.Colour(lipgloss.NewRenderer(io.Discard)), "/state/runs/20000101-000000-abcd.jsonl")
	var rows []string
	for _, e := range s.Events {
		rows = append(rows, formatter.Format(e)...)
	}
	return formatter, strings.Join(rows, "\n")
}

func TestGolden(t *testing.T) {
	const drain, restart, uncordon = "kubelets/w1/drain", "kubelets/w1/restart", "kubelets/w1/uncordon"
	cleanup := func(result event.Result, text string) event.Event {
		return event.Event{Type: event.CleanupEnd, Cleanup: &event.Cleanup{Title: "Uncordon w1"}, Result: result, Text: text}
	}
	practice := tuitest.Begin(tuitest.Upgrade()).Finish(event.Planned)
	practice.Events[0].Header.Practice = true

	for name, story := range map[string]*tuitest.Story{
		"done": tuitest.Draining().End(drain, event.Done).Start(restart).After(2).End(restart, event.Done).
			Start(uncordon).End(uncordon, event.Done).Add(event.Event{Type: "from.the.future"}).Finish(event.Done),
		"failed": tuitest.Downloading().Fail("fetch/cp2/download", "Download v1.34.3").Fail("fetch/w1/download", "Download v1.34.3").
			End("fetch/cp1/download", event.Done).Add(cleanup(event.Done, "")).Finish(event.Failed),
		"interrupted": tuitest.Downloading().Add(event.Event{Type: event.RunStop, By: "ops@jump"}).End("fetch/cp1/download", event.Interrupted).
			End("fetch/cp2/download", event.Done).End("fetch/w1/download", event.Done).Add(cleanup(event.Failed, "no API server answers")).Finish(event.Interrupted),
		"refused":     tuitest.Begin(event.Plan{Title: "remove cp1", Findings: tuitest.Findings}).Finish(event.Refused),
		"already":     tuitest.Begin(event.Plan{Title: "uncordon w1"}).Finish(event.Already),
		"unconfirmed": tuitest.Begin(tuitest.Upgrade()).Finish(event.Unconfirmed),
		"preview":     tuitest.Begin(event.Plan{Title: "node replace e1 e4", Preview: tuitest.Replacement}).Finish(event.Planned),
		"dry-run":     practice,
	} {
		t.Run(name, func(t *testing.T) {
			_, text := tell(story)
			tuitest.Golden(t, "plain-"+name, text)
		})
	}
}

func TestOverlappingStagesHaveOneHeadingEach(t *testing.T) {
	_, text := tell(tuitest.Begin(tuitest.Upgrade()).Start("fetch/cp1/download").Start("kubelets/w1/drain").Start("fetch/cp2/download"))
	if got := strings.Count(text, "\n["); got != 2 {
		t.Errorf("%d headings:\n%s", got, text)
	}
}

func TestHeartbeat(t *testing.T) {
	story := tuitest.Downloading().End("fetch/cp1/download", event.Done).
		Wait("fetch/w1/download", "the mirror", "no answer").Wait("fetch/w1/download", "the mirror", "503")
	formatter, text := tell(story)
	if strings.Contains(text, "503") {
		t.Errorf("a wait that changes fast floods the output:\n%s", text)
	}
	for _, beat := range []struct {
		after float64
		want  string
	}{
		{7, ""},
		{4, "00:00:10 cp2 … still running: Download v1.34.3 (10s)\n00:00:12 w1  … still waiting for the mirror (10s of 5m); last seen: 503"},
		{1, ""},
	} {
		if got := strings.Join(formatter.Heartbeat(story.After(beat.after).Now), "\n"); got != beat.want {
			t.Errorf("at %v got %q, want %q", story.Now, got, beat.want)
		}
	}
}

// Whenever a live run looks at its clock, it prints what its replay will.
func TestHeartbeatsDependOnTheEventsAlone(t *testing.T) {
	story := tuitest.Draining().After(25).Fail("kubelets/w1/drain", "Drain", event.Abort).After(60).
		Add(event.Event{Type: event.Answer, Step: "kubelets/w1/drain", Choice: event.Abort}).After(30).
		Wait("", "an API server", "").After(12).Finish(event.Failed)
	_, replayed := tell(story)
	if drain, cleanup := strings.Count(replayed, "still running: Drain"), strings.Count(replayed, "still waiting for an API"); drain != 2 || cleanup != 1 {
		t.Errorf("%d heartbeats of the drain and %d of the cleanup, want 2 and 1:\n%s", drain, cleanup, replayed)
	}
	for _, pace := range []time.Duration{300 * time.Millisecond, time.Second, 17 * time.Second} {
		formatter, _ := tell(new(tuitest.Story))
		var live []string
		now := tuitest.Epoch
		for _, e := range story.Events {
			for ; !now.After(e.Time); now = now.Add(pace) {
				live = append(live, formatter.Heartbeat(now)...)
			}
			live = append(live, formatter.Format(e)...)
		}
		if got := strings.Join(live, "\n"); got != replayed {
			t.Errorf("looking every %v:\n%s\nreplayed:\n%s", pace, got, replayed)
		}
	}
}

func TestAGapOfYearsTakesFewLines(t *testing.T) {
	_, text := tell(tuitest.Draining().After(3e9).Finish(event.Interrupted))
	if lines := strings.Count(text, "\n"); lines > 2000 {
		t.Errorf("%d lines", lines)
	}
}
