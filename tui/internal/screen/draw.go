package screen

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"kwiz/engine/event"
	"kwiz/tui/internal/describe"
	"kwiz/tui/internal/look"
)

const minWidth, minHeight = 60, 20

// View draws the window. When the process draws many screens, it may return the last frame instead.
func (s *Shell) View() string {
	draw := func() string {
		frame := strings.Join(s.Draw(time.Now()), "\n")
		if s.ASCII {
			return look.ASCII(frame)
		}
		return frame
	}
	if s.Crowd == nil {
		return draw()
	}
	return s.throttle.view(s.Crowd(), draw)
}

// Draw draws the window at a moment, to exactly its size.
func (s *Shell) Draw(now time.Time) []string {
	width, height := s.size()
	f := Frame{Page: describe.Page{Theme: s.Theme, Width: width}, Height: height - 2, Now: now}
	if s.tooSmall() {
		text := fmt.Sprintf("The window is too small: %d×%d. kwiz needs %d×%d.", width, height, minWidth, minHeight)
		return look.Block(f.Say(text), width, height)
	}
	keys := s.keys()
	f.Early = s.gate.draw(keys)
	view := s.screen.Draw(f)
	body := look.Block(view.Body, width, f.Height)
	if s.help != nil {
		body = s.help.draw(f, body, keys)
	}
	return slices.Concat([]string{s.header(f, view)}, body, []string{s.footer(f, view, keys)})
}

func (s *Shell) tooSmall() bool {
	width, height := s.size()
	return width < minWidth || height < minHeight
}

func (s *Shell) header(f Frame, view View) string {
	right := view.Corner + " "
	if s.Practice {
		right += f.Practice()
	}
	dot, left := f.Dim.Render(" · "), " "
	if roomy := 100; f.Width >= roomy {
		left += f.Accent.Bold(true).Render("kwiz") + dot
	}
	left += f.Accent.Bold(true).Render(look.Shorten(event.Plain(s.Cluster), f.Width/5))
	if s.Endpoint != "" {
		left += " " + look.Shorten(event.Plain(s.Endpoint), f.Width/3)
	}
	return look.Spread(left+dot+f.Strong.Render(event.Plain(view.Title)), right, f.Width)
}

func (s *Shell) footer(f Frame, view View, keys Keys) string {
	// A refusal is shown only for as long as it holds.
	refused, _ := keys.find(s.refused)
	if notice := cmp.Or(s.notice, refused.Refusal); notice != "" {
		return look.Fit(" "+f.Warn.Bold(true).Render("! "+event.Plain(notice)), f.Width)
	}
	var hints []string
	for _, key := range keys.Table {
		if key.Commits && f.Early {
			continue
		}
		if label := keys.Label(key); key.Hint != "" && key.Refusal == "" && label != "" {
			hints = append(hints, f.Hint(label, key.Hint))
		}
	}
	// The last hint is the help, which tells of all those that are dropped.
	for len(hints) > 1 && look.Width(view.Vitals+strings.Join(hints, "  "))+4 > f.Width {
		hints = slices.Delete(hints, len(hints)-2, len(hints)-1)
	}
	return look.Spread(" "+view.Vitals, strings.Join(hints, "  ")+" ", f.Width)
}

// Hint is a key and what it does.
func (f Frame) Hint(key, does string) string {
	return f.Accent.Bold(true).Render(key) + " " + f.Dim.Render(does)
}

// throttle keeps many screens in one process from taking the CPU time that its run needs.
// Each waits between frames for so long that all together draw a fifth of the time.
type throttle struct {
	frame string
	due   time.Time // of the next frame
	eager time.Time // until then every change is drawn
}

const (
	drawingShare = 5
	longestWait  = 2 * time.Second
	boostTime    = time.Second // after a key press, every change is drawn for this long
)

func (t *throttle) boost() { t.eager = time.Now().Add(boostTime) }

// view draws a new frame if one is due, given the number of screens. Otherwise it returns the last.
func (t *throttle) view(screens int, draw func() string) string {
	if now := time.Now(); now.Before(t.eager) || !now.Before(t.due) {
		t.frame = draw()
		t.due = now.Add(min(time.Since(now)*time.Duration(screens*drawingShare), longestWait))
	}
	return t.frame
}
