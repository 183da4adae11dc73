// Package screen is the window that every screen lives in: it owns the size, the
// header, the footer and the help, and hands keys out by the screen's table.
//
// Screens are called from one goroutine only. Slow work goes through Shell.Go.
package screen

import (
	"cmp"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"kwiz/tui/internal/describe"
	"kwiz/tui/internal/look"
)

// Screen is what fills the window.
type Screen interface {
	Draw(Frame) View
	Keys() Keys
}

// Frame is the room between header and footer, at one moment.
type Frame struct {
	describe.Page
	Height int
	Now    time.Time
	Early  bool // the keys that commit would be ignored, so their question is not to be shown yet
}

// Inside is the page within a box of that width.
func (f Frame) Inside(width int) describe.Page {
	return describe.Page{Theme: f.Theme, Width: width - look.BoxColumns}
}

// View is a screen, drawn.
type View struct {
	Title  string // unstyled
	Corner string // at the right of the header
	Body   []string
	Vitals string // at the left of the footer
}

// Shell is the Bubble Tea model.
type Shell struct {
	Theme    *look.Theme
	Cluster  string
	Practice bool
	News     func()     // if set, is called whenever background work has come back
	Crowd    func() int // if set, counts the screens that the process draws

	screen        Screen
	width, height int
	throttle      throttle
	gate          gate
	notice        string
	refused       string // the last key, if it was refused
	helping       bool
	quitting      bool
	pending       []tea.Cmd
}

type (
	tick struct{}
	then func()
)

// Show puts a screen in the window.
func (s *Shell) Show(screen Screen) {
	s.screen, s.notice, s.refused, s.helping = screen, "", "", false
	s.gate.open = false
}

// Showing reports whether the screen is the one in the window.
func (s *Shell) Showing(screen Screen) bool { return s.screen == screen }

// Notify says something in the footer, until the next key.
func (s *Shell) Notify(text string) { s.notice = text }

// Go does work in the background, and then calls the function that it returns on the screens' goroutine.
func (s *Shell) Go(work func() (done func())) {
	s.pending = append(s.pending, func() tea.Msg { return then(work()) })
}

// Quit closes the window. Keys that are already on their way are dropped.
func (s *Shell) Quit() { s.quitting, s.pending = true, append(s.pending, tea.Quit) }

// Init starts the clock, and the work of the first screen.
func (s *Shell) Init() tea.Cmd {
	_, cmd := s.Update(tick{})
	return cmd
}

// Update takes in a message.
func (s *Shell) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	if s.gate.lastAt.IsZero() {
		s.gate.stroke("enter") // which started kwiz, and may still be down
	}
	switch msg := msg.(type) {
	case tick:
		s.pending = append(s.pending, tea.Tick(look.SpinnerPace, func(time.Time) tea.Msg { return tick{} }))
	case then:
		msg()
		if s.News != nil {
			s.News()
		}
	case tea.WindowSizeMsg:
		s.width, s.height = msg.Width, msg.Height
		s.throttle.boost()
	case tea.KeyMsg:
		s.throttle.boost()
		for _, key := range apart(msg) {
			s.press(key)
		}
	}
	pending := s.pending
	s.pending = nil
	return s, tea.Batch(pending...)
}

// apart splits keys that were typed so fast that they came as one.
func apart(msg tea.KeyMsg) (keys []tea.KeyMsg) {
	if msg.Type == tea.KeyEscape && msg.Alt {
		return []tea.KeyMsg{{Type: tea.KeyEscape}, {Type: tea.KeyEscape}}
	}
	if msg.Type != tea.KeyRunes || msg.Paste || msg.Alt {
		return []tea.KeyMsg{msg}
	}
	for _, r := range msg.Runes {
		keys = append(keys, tea.KeyMsg{Type: tea.KeyRunes, Runes: []rune{r}})
	}
	return keys
}

func (s *Shell) press(msg tea.KeyMsg) {
	name := msg.String()
	repeat := s.gate.stroke(name)
	if pending := s.gate.pending; pending != nil && *pending == name {
		s.gate.pending = nil
	} else if pending != nil {
		s.carryOut() // keys act in their order
	}
	keys, helping := s.keys(), s.helping
	s.notice, s.refused, s.helping = "", "", false
	switch {
	case s.quitting:
		return
	case name == "ctrl+c": // always gets through
	case helping, s.tooSmall() && name != "q": // nothing is agreed to unseen
		return
	}
	early := keys.commit() && !s.gate.open
	key, found := keys.find(name)
	switch {
	case !found || msg.Paste:
		if keys.Type != nil && !early {
			keys.Type(msg)
		}
	case key.Refusal != "" && (!key.Commits || !early):
		s.refused = name
	case key.Commits && (early || repeat):
		s.ignore(name)
	case key.Commits:
		s.commit(name)
	case key.Move != nil:
		_, height := s.size()
		key.Move(distance(name, height/2))
	default:
		key.Do()
	}
}

func (s *Shell) keys() Keys {
	keys := s.screen.Keys()
	keys.Table = append(keys.Table, On("?", "f1").Do("help", "show this help", func() { s.helping = true }))
	return keys
}

// size is the window's size, or 80×24 if the terminal reports none.
func (s *Shell) size() (width, height int) { return cmp.Or(s.width, 80), cmp.Or(s.height, 24) }
