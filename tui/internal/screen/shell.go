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

// Still is a Screen that at times has nothing that moves faster than a clock's seconds, and so needs few frames.
type Still interface{ Still() bool }

// Leaver is a Screen that has work to end when another takes its place.
type Leaver interface{ Leave() }

// Frame is the room between header and footer, at one moment.
type Frame struct {
	describe.Page
	Height int
	Now    time.Time
	Early  bool // the keys that commit would be ignored, so their question is not to be shown yet
}

// Inside is the page within a box of that width.
func (f Frame) Inside(width int) describe.Page {
	page := f.Page
	page.Width = width - look.BoxColumns
	return page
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
	Endpoint string // or another address that tells this cluster from one of the same name
	Practice bool
	News     func()     // if set, is called whenever background work has come back
	Crowd    func() int // if set, counts the screens that the process draws

	ASCII      bool        // the terminal has no UTF-8
	CanSuspend bool        // Ctrl-Z may stop the process
	Running    func() bool // if set, reports whether that would freeze a run

	screen        Screen
	width, height int
	throttle      throttle
	gate          gate
	notice        string
	refused       string      // the last key, if it was refused
	help          *helpDialog // nil unless it is open
	touched       bool
	warned        bool  // of suspending, by the last key
	clock         *tick // the one that is awaited; nil until Init
	quitting      bool
	pending       []tea.Cmd
}

type (
	tick    struct{ pace time.Duration }
	then    func()
	quietly func()
)

// Show puts a screen in the window.
func (s *Shell) Show(screen Screen) {
	if old, leaves := s.screen.(Leaver); leaves && s.screen != screen {
		old.Leave()
	}
	s.screen, s.notice, s.refused, s.help = screen, "", "", nil
	s.gate.open = false
}

// Showing reports whether the screen is the one in the window.
func (s *Shell) Showing(screen Screen) bool { return s.screen == screen }

// Touched reports whether a key has been pressed yet.
func (s *Shell) Touched() bool { return s.touched }

// Notify says something in the footer, until the next key.
func (s *Shell) Notify(text string) { s.notice = text }

// Go does work in the background, and then calls the function that it returns on the screens' goroutine.
func (s *Shell) Go(work func() (done func())) {
	s.pending = append(s.pending, func() tea.Msg { return then(work()) })
}

// GoQuietly is Go for what comes whether or not anybody is there. It is no News, so an idle session still ends.
func (s *Shell) GoQuietly(work func() (done func())) {
	s.pending = append(s.pending, func() tea.Msg { return quietly(work()) })
}

// Quit closes the window. Keys that are already on their way are dropped.
func (s *Shell) Quit() { s.quitting, s.pending = true, append(s.pending, tea.Quit) }

// Init starts the clock, and the work of the first screen.
func (s *Shell) Init() tea.Cmd {
	s.clock = new(tick)
	_, cmd := s.Update(s.clock)
	return cmd
}

// Update takes in a message.
func (s *Shell) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	if s.gate.lastAt.IsZero() {
		s.gate.stroke("enter") // which started kwiz, and may still be down
	}
	switch msg := msg.(type) {
	case quietly:
		msg()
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
	s.windClock(msg)
	pending := s.pending
	s.pending = nil
	return s, tea.Batch(pending...)
}

// windClock asks for the next frame: after the awaited tick, and when the screen needs one sooner.
func (s *Shell) windClock(msg tea.Msg) {
	pace := look.SpinnerPace
	if screen, can := s.screen.(Still); can && screen.Still() {
		pace = time.Second
	}
	if ticked, _ := msg.(*tick); s.clock != nil && (ticked == s.clock || pace < s.clock.pace) {
		next := &tick{pace}
		s.clock, s.pending = next, append(s.pending, tea.Tick(pace, func(time.Time) tea.Msg { return next }))
	}
}

func (s *Shell) suspend(warned bool) {
	switch {
	case !s.CanSuspend:
		s.notice = "kwiz cannot be suspended here: no shell could bring it back"
	case s.Running != nil && s.Running() && !warned:
		s.notice, s.warned = "Suspending freezes the run, and its lock expires. Press ctrl+z again to do so.", true
	default:
		s.pending = append(s.pending, tea.Suspend)
	}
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
	keys, help, warned := s.keys(), s.help, s.warned
	s.notice, s.refused, s.help, s.warned, s.touched = "", "", nil, false, true
	switch {
	case s.quitting:
		return
	case name == "ctrl+c": // always gets through
	case name == "ctrl+z":
		s.suspend(warned)
		return
	case help != nil && help.scroll(name):
		s.help = help
		return
	case help != nil, s.tooSmall() && name != "q": // nothing is agreed to unseen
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
	keys.Table = append(keys.Table, On("?", "f1").Do("help", "", func() { s.help = new(helpDialog) }))
	return keys
}

// size is the window's size, or 80×24 if the terminal reports none.
func (s *Shell) size() (width, height int) { return cmp.Or(s.width, 80), cmp.Or(s.height, 24) }
