package replay_test

import (
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/lipgloss"
	"github.com/charmbracelet/x/ansi"
	"pgregory.net/rapid"

	"kwiz/engine/event"
	"kwiz/engine/journal"
	"kwiz/tui/internal/look"
	"kwiz/tui/internal/replay"
	"kwiz/tui/internal/screen"
	"kwiz/tui/internal/tuitest"
	"kwiz/tui/internal/viewer"
)

const drain = "kubelets/w1/drain"

// retried has a prompt that stays open for an hour.
func retried() *tuitest.Story {
	s := tuitest.Draining().Fail(drain, "Drain", event.Retry, event.Abort)
	s.After(3600).Add(event.Event{Type: event.Answer, Step: drain, Prompt: int64(len(s.Events)), Choice: event.Retry, By: "ann"})
	s.Start(drain, tuitest.Hostile).After(1).End(drain, event.Done)
	for _, step := range []string{"kubelets/w1/restart", "kubelets/w1/uncordon"} {
		s.Start(step).After(1).End(step, event.Done)
	}
	return s.Finish(event.Done)
}

func load(t testing.TB, events []event.Event) *journal.Journal {
	t.Helper()
	var text strings.Builder
	for _, e := range events {
		_ = json.NewEncoder(&text).Encode(e)
	}
	path := filepath.Join(t.TempDir(), "run.jsonl")
	if err := os.WriteFile(path, []byte(text.String()), 0o600); err != nil {
		t.Fatal(err)
	}
	j, err := journal.Load(path)
	if err != nil {
		t.Fatal(err)
	}
	return j
}

// watch opens a player, paused at its start.
func watch(t *testing.T, j *journal.Journal, test func(*testing.T, *tuitest.Window)) {
	synctest.Test(t, func(t *testing.T) {
		w := tuitest.NewWindow(t)
		replay.Play(w.Shell, j)
		w.Press("p")
		test(t, w)
	})
}

// play plays for a while, drawing as often as the shell would, and pauses.
func play(w *tuitest.Window, seconds int) {
	w.View()
	w.Update(typed("p"))
	for range time.Duration(seconds) * time.Second / look.SpinnerPace {
		time.Sleep(look.SpinnerPace)
		w.View()
	}
	if strings.Contains(w.Text(), "space pause") {
		w.Update(typed("p"))
	}
}

func TestGolden(t *testing.T) {
	for name, keys := range map[string][]string{"playing": {"5", "+", " "}, "failure": {"e"}, "search": {"/", "RENEW", "enter"}, "help": {"?"}} {
		watch(t, load(t, retried().Events), func(_ *testing.T, w *tuitest.Window) {
			w.Press(keys...)
			w.Golden("replay-" + name)
		})
	}
}

func TestItIsTheLiveScreen(t *testing.T) {
	story := tuitest.Draining().Fail(drain, "Drain", event.Retry, event.Abort)
	watch(t, load(t, retried().Events), func(t *testing.T, w *tuitest.Window) {
		w.Resize(80, 25) // for the transport
		w.Press("e", "esc")
		live := &screen.Shell{Theme: w.Theme, Cluster: "prod"}
		v := &viewer.Viewer{Shell: live}
		v.Apply(story.Events...)
		live.Show(keyless{v})
		got, want := w.Draw(time.Now()), live.Draw(story.Now)
		if got, want := got[0]+strings.Join(got[2:24], "\n"), want[0]+strings.Join(want[1:23], "\n"); got != want {
			t.Errorf("replayed:\n%s\nlive:\n%s", ansi.Strip(got), ansi.Strip(want))
		}
	})
}

type keyless struct{ *viewer.Viewer }

func (keyless) Keys() screen.Keys { return screen.Keys{} }

func TestPauseAndSpeed(t *testing.T) {
	story := tuitest.Begin(tuitest.Upgrade()).Start("fetch/w1/download")
	for range 100 {
		story.After(1).Log("fetch/w1/download", "more")
	}
	watch(t, load(t, story.Events), func(_ *testing.T, w *tuitest.Window) {
		play(w, 3)
		time.Sleep(time.Hour)
		w.Shows("‖ 1×", "00:00:03 UTC")
		w.Press("+", "+")
		play(w, 3)
		w.Shows("‖ 4×", "00:00:15 UTC")
		w.Press("------")
		play(w, 4)
		w.Shows("‖ 0.25×", "00:00:16 UTC")
		w.Press("right", "right", "left")
		w.Shows("00:00:21 UTC")
		w.Press("e")
		w.Shows("no step has failed")
		w.Press("9")
		w.Shows("00:01:30 UTC")
	})
}

func TestIdleTimeIsSkippedUnlessAskedFor(t *testing.T) {
	watch(t, load(t, retried().Events), func(_ *testing.T, w *tuitest.Window) {
		w.Press("e", "r")
		w.Shows("this is a recording")
		w.Press("i")
		play(w, 3)
		w.Shows("Failed: w1 · Drain", "with idle time", "00:01:01 UTC")
		w.Press("i")
		play(w, 1)
		w.Shows("Failed: w1 · Drain", "00:30:58 UTC")
		play(w, 1)
		w.Shows("ann chose to retry", "01:00:58 UTC")
		play(w, 3)
		w.Shows("■ end", "✓ Done · upgrade", "Report")
		w.Press("l")
		w.Shows("Steps", "×2")
		w.Press(" ")
		w.Shows("▸ 1×", "0/11")
	})
}

func TestJumps(t *testing.T) {
	watch(t, load(t, retried().Events), func(_ *testing.T, w *tuitest.Window) {
		w.Press("[")
		w.Shows("w1 · Uncordon", "10/11")
		w.Press("]]]]")
		w.Shows("cp1 · Snapshot etcd", "3/11")
		w.Press("]", "]", "[")
		w.Shows("cp1 · Upgrade the control plane", "4/11")
		w.Press("e", "e")
		w.Shows("Failed: w1 · Drain")
		w.Press("enter", "E")
		w.Shows("Failed: w1 · Drain")
	})
}

func TestAFailureWithoutAPromptIsFound(t *testing.T) {
	watch(t, load(t, tuitest.Downloading().Fail("fetch/w1/download", "Download").Finish(event.Failed).Events), func(_ *testing.T, w *tuitest.Window) {
		w.Press("e")
		w.Shows("w1 · Download", "✗ exit status 1")
		w.Lacks("cp1 · Download")
	})
}

func TestSearchSeesTheWholeRun(t *testing.T) {
	watch(t, load(t, retried().Events), func(_ *testing.T, w *tuitest.Window) {
		w.Press("/", "[UPGRADE", "enter")
		w.Shows("[upgrade] SUCCESS", "00:00:03 UTC")
		w.Press("n")
		w.Shows("Renewing apiserver", "00:00:44 UTC")
		w.Press("N", "N")
		w.Shows("Moving new manifest")
		w.Press("/", "q7hzp", "enter")
		w.Shows("Pods", "PDB web")
		w.Press("/", "nowhere", "enter")
		w.Shows("nothing in this run matches")
	})
}

func TestAJournalWithoutAnEnd(t *testing.T) {
	watch(t, load(t, tuitest.Draining().Events), func(_ *testing.T, w *tuitest.Window) {
		w.Press("enter")
		w.Shows("■ Unfinished", "8 of 11 steps", "continue   kwiz upgrade")
		w.Press("left")
		w.Shows("w1 · Drain")
		w.Lacks("Unfinished")
	})
}

func typed(text string) tea.KeyMsg { return tea.KeyMsg{Type: tea.KeyRunes, Runes: []rune(text)} }

// Whatever a file's events and the keys, the player draws a whole window.
func TestAnyOrderOfEventsAndKeys(t *testing.T) {
	events := retried().Events
	keys := []tea.KeyMsg{{Type: tea.KeyLeft}, {Type: tea.KeyRight}, {Type: tea.KeyEnter}, {Type: tea.KeyEscape}, {Type: tea.KeyTab}}
	for _, key := range "p+][eEi05/anNljkG" {
		keys = append(keys, typed(string(key)))
	}
	rapid.Check(t, func(r *rapid.T) {
		j := load(t, append(events[:1:1], rapid.SliceOfN(rapid.SampledFrom(events), 0, 40).Draw(r, "events")...))
		pressed := rapid.SliceOfN(rapid.SampledFrom(keys), 5, 15).Draw(r, "keys")
		shell := &screen.Shell{Theme: look.Monochrome(lipgloss.NewRenderer(io.Discard))}
		replay.Play(shell, j)
		for i, key := range pressed {
			shell.Update(key)
			if rows := shell.Draw(tuitest.Epoch.Add(time.Duration(i) * time.Second)); !strings.HasSuffix(rows[22], "╯") && !strings.HasSuffix(rows[22], "┛") {
				r.Fatalf("the window is broken:\n%s", strings.Join(rows, "\n"))
			}
		}
	})
}
