package tuitest

import (
	"io"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/lipgloss"
	"github.com/charmbracelet/x/ansi"
	"github.com/muesli/termenv"

	"kwiz/engine/event"
	"kwiz/tui/internal/look"
	"kwiz/tui/internal/screen"
)

// Hostile is text that would clear the screen, set its title and reorder what follows.
const Hostile = "evil\x1b[2J\x1b]0;title\x07\r\n\u202e\u009b"

// Window stands in for a Bubble Tea program. It works in a synctest bubble only.
type Window struct {
	*screen.Shell
	Closed bool // the shell has quit

	t        *testing.T
	messages chan tea.Msg
}

// NewWindow is in colour, so that layout is tested with escapes in it, and 80×24.
func NewWindow(t *testing.T) *Window {
	renderer := lipgloss.NewRenderer(io.Discard)
	renderer.SetColorProfile(termenv.ANSI256)
	t.Cleanup(func() { time.Sleep(time.Minute) }) // a bubble's clock stops with its test, and would strand sleepers
	return &Window{Shell: &screen.Shell{Theme: look.Colour(renderer)}, t: t, messages: make(chan tea.Msg, 100)}
}

// Resize gives the window a size.
func (w *Window) Resize(width, height int) { w.send(tea.WindowSizeMsg{Width: width, Height: height}) }

// Press presses keys by their names, and settles after each. A word that names
// no key is typed, all at once.
func (w *Window) Press(keys ...string) {
	for _, name := range keys {
		w.send(keyNamed(name))
		w.Settle()
	}
}

// Tap presses a key and lets some time pass, whatever the window shows.
func (w *Window) Tap(name string, then time.Duration) {
	w.send(keyNamed(name))
	w.Pass(then)
}

// Hold keeps a key down: it repeats after a delay, so many times, with a gap after each.
func (w *Window) Hold(name string, delay, gap time.Duration, repeats int) {
	w.Tap(name, delay)
	for range repeats {
		w.Tap(name, gap)
	}
}

// Pass lets time pass, with the frames that the program's clock would draw.
func (w *Window) Pass(d time.Duration) {
	for over := time.After(d); ; {
		select {
		case msg := <-w.messages:
			w.send(msg)
		case <-time.After(look.SpinnerPace):
			w.send(nil)
		case <-over:
			w.send(nil)
			return
		}
	}
}

func keyNamed(name string) tea.KeyMsg {
	msg := tea.KeyMsg{Type: tea.KeyRunes, Runes: []rune(name)}
	for key := tea.KeyF20; key <= tea.KeyBackspace; key++ {
		if key != tea.KeyRunes && key.String() == name {
			msg.Type = key
			if key != tea.KeySpace {
				msg.Runes = nil
			}
		}
	}
	return msg
}

// Paste pastes text.
func (w *Window) Paste(text string) {
	w.send(tea.KeyMsg{Type: tea.KeyRunes, Runes: []rune(text), Paste: true})
	w.Settle()
}

// Settle lets background work go on until it has nothing more to say, and any question is shown.
func (w *Window) Settle() {
	for w.send(nil); ; {
		synctest.Wait()
		if len(w.messages) == 0 {
			time.Sleep(look.SpinnerPace)
			synctest.Wait()
		}
		switch {
		case len(w.messages) > 0:
			w.send(<-w.messages)
		case w.Waiting():
			w.send(nil)
		default:
			return
		}
	}
}

func (w *Window) send(msg tea.Msg) {
	var commands tea.BatchMsg
	switch msg := msg.(type) {
	case tea.QuitMsg:
		w.Closed = true
	case tea.BatchMsg:
		commands = msg
	default:
		if _, command := w.Update(msg); command != nil {
			commands = append(commands, command)
		}
	}
	for _, command := range commands {
		go func() { w.messages <- command() }()
	}
	w.View() // as the program does after every message
}

// Text is the window without its colours.
func (w *Window) Text() string { return ansi.Strip(w.View()) }

// Shows fails the test unless each text is in the window.
func (w *Window) Shows(texts ...string) {
	w.t.Helper()
	for _, text := range texts {
		if !strings.Contains(w.Text(), text) {
			w.t.Fatalf("%q is not in the window:\n%s", text, w.Text())
		}
	}
}

// Lacks fails the test if the text is in the window.
func (w *Window) Lacks(text string) {
	w.t.Helper()
	if strings.Contains(w.Text(), text) {
		w.t.Fatalf("%q is in the window:\n%s", text, w.Text())
	}
}

// Golden compares the window with its golden file, and checks it with Sound.
func (w *Window) Golden(name string) {
	w.t.Helper()
	Golden(w.t, name, w.Text())
	w.Sound()
}

var styling = regexp.MustCompile("\x1b\\[[0-9;]*m")

// Sound checks at many sizes that the frame fills the window exactly, with no
// box cut open and no control character but those of styles. It ends at 80×24.
func (w *Window) Sound() {
	w.t.Helper()
	for _, size := range [][2]int{
		{1, 1},
		{59, 30},
		{60, 20},
		{61, 21},
		{79, 23},
		{100, 37},
		{139, 20},
		{140, 25},
		{200, 50},
		{64, 70},
		{80, 24},
	} {
		width, height := size[0], size[1]
		w.Resize(width, height)
		frame := styling.ReplaceAllString(w.View(), "")
		rows := strings.Split(frame, "\n")
		fits := len(rows) == height
		for _, row := range rows {
			fits = fits && look.Width(row) == width
			if event.Plain(row) != row {
				w.t.Fatalf("a control character at %d×%d: %q", width, height, row)
			}
		}
		last := rows[max(0, height-2)]
		if !fits || width >= 60 && !strings.HasSuffix(last, "╯") && !strings.HasSuffix(last, "┛") {
			w.t.Fatalf("the frame does not fit %d×%d:\n%s", width, height, frame)
		}
	}
}
