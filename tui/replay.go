package tui

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"io"
	"time"

	"kwiz/engine/event"
	"kwiz/engine/journal"
	"kwiz/tui/internal/lines"
	"kwiz/tui/internal/markdown"
	"kwiz/tui/internal/progress"
	"kwiz/tui/internal/replay"
	"kwiz/tui/internal/screen"
)

// Replay plays a journal from journal.Load in the screens of a live run, until the
// operator leaves or ctx ends, and then prints a short report.
func (t Terminal) Replay(ctx context.Context, j *journal.Journal) error {
	shell := &screen.Shell{Theme: t.screenTheme()}
	player := replay.Play(shell, j)
	lost := t.show(ctx, shell)
	_ = t.print(player.Close(t.page())) // the terminal may be gone
	return lost
}

// ReplayJSON prints the events in a journal's file, with all that this version does not know.
func (t Terminal) ReplayJSON(path string) error {
	out := bufio.NewWriter(t.Out)
	for line, err := range journal.Lines(path) {
		if err == nil {
			_, err = out.WriteString(escapeControls(line) + "\n")
		}
		if err != nil {
			_ = out.Flush()
			return err
		}
	}
	return out.Flush()
}

// Markdown prints a report of a journal from journal.Load, for a ticket.
func (t Terminal) Markdown(j *journal.Journal) error { return t.printData(markdown.Report(j.After(0))) }

// Asciicast prints what Replay would show, as an asciicast v2 file.
func (t Terminal) Asciicast(j *journal.Journal) error { return replay.Cast(t.Out, j) }

// Follow prints a run as plain lines, from its first event to its report. Equal
// events print equal lines, live or long after. It returns early only if ctx
// ends or Out fails; the run goes on regardless.
func (t Terminal) Follow(ctx context.Context, j *journal.Journal) error {
	formatter := lines.NewFormatter(t.page().Theme, j.Path())
	for cursor := int64(0); ; {
		asked := time.Now()
		beat, cancel := context.WithTimeout(ctx, time.Second)
		events, err := j.Read(beat, cursor)
		cancel()

		var rows []string
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil && ctx.Err() != nil:
			return ctx.Err()
		case err != nil:
			// Not time.Now(): an event that is dated just before may still be on its way.
			rows = formatter.Heartbeat(asked)
		}
		for _, e := range events {
			rows, cursor = append(rows, formatter.Format(e)...), e.Seq
		}
		if err := t.print(rows); err != nil {
			return err
		}
	}
}

// FollowJSON prints a run's events, one a line, as its journal has them.
func (t Terminal) FollowJSON(ctx context.Context, j *journal.Journal) error {
	out := json.NewEncoder(t.Out)
	return progress.Drain(ctx, j, 0, func(e event.Event) error { return out.Encode(e) })
}
