package replay

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/lipgloss"
	"github.com/charmbracelet/x/ansi"
	"github.com/muesli/termenv"

	"kwiz/engine/journal"
	"kwiz/tui/internal/look"
	"kwiz/tui/internal/screen"
)

const (
	castWidth, castHeight = 100, 30

	maxFrames = 3000            // a longer run gets fewer a second
	lastLook  = 3 * time.Second // at the report, before a player loops
)

// Cast writes the screens of a journal that came from journal.Load as asciicast v2,
// with idle time skipped, and a marker at each stage and failure.
func Cast(w io.Writer, j *journal.Journal) error {
	renderer := lipgloss.NewRenderer(io.Discard)
	renderer.SetColorProfile(termenv.ANSI256)
	shell := &screen.Shell{Theme: look.Colour(renderer)}
	d := newPlayback(shell, j)
	shell.Show(d)
	shell.Update(tea.WindowSizeMsg{Width: castWidth, Height: castHeight})

	file := bufio.NewWriter(w) // it keeps the first error for Flush
	lines, run := json.NewEncoder(file), &d.viewer.Run
	emit := func(at time.Duration, code, data string) { _ = lines.Encode([]any{seconds(at), code, data}) }
	_ = lines.Encode(map[string]any{
		"version": 2, "width": castWidth, "height": castHeight, "env": map[string]string{"TERM": "xterm-256color"},
		"timestamp": run.Began.Unix(), "duration": seconds(d.end.at + lastLook),
		"title": look.Dotted("kwiz", run.Header.Cluster, run.Plan.Title),
	})
	emit(0, "o", ansi.HideCursor+ansi.EraseEntireScreen)

	var drawn [castHeight]string
	markers, pace := d.markers(), max(look.SpinnerPace, d.end.at/maxFrames)
	for at := time.Duration(0); at == 0 || !d.ended(); at += pace {
		d.seekToTime(at)
		for ; len(markers) > 0 && markers[0].at <= d.at; markers = markers[1:] {
			emit(d.at, "m", d.label(markers[0]))
		}
		var changes strings.Builder
		for i, row := range shell.Draw(time.Time{}) {
			if row != drawn[i] {
				changes.WriteString(ansi.CursorPosition(1, i+1) + row)
				drawn[i] = row
			}
		}
		if changes.Len() > 0 {
			emit(d.at, "o", changes.String())
		}
	}
	emit(d.end.at+lastLook, "o", ansi.CursorPosition(1, castHeight)+ansi.EraseEntireLine+ansi.ShowCursor)
	return file.Flush()
}

func (t *timeline) markers() []place {
	return slices.SortedFunc(slices.Values(slices.Concat(t.stages, t.failures)), inOrder)
}

func (d *playback) label(marker place) string {
	e := d.event(marker.seq)
	if e.Failure != nil {
		return look.Dotted(e.Host, e.Failure.Title+" failed")
	}
	if step := d.viewer.Run.Step(e.Step); step != nil {
		return step.Parent.Parent.Title
	}
	return ""
}

func seconds(d time.Duration) json.Number { return json.Number(fmt.Sprintf("%.3f", d.Seconds())) }
