package wizard

import (
	"strings"

	tea "github.com/charmbracelet/bubbletea"

	"kwiz/engine/remote"
	"kwiz/tui/internal/look"
	"kwiz/tui/internal/screen"
)

// maxSecret bounds what a paste can put in, in characters.
const maxSecret = 1024

// secret asks for a password or a passphrase, and shows nothing of it but that typing has begun.
type secret struct {
	*Wizard
	wanted  *remote.SecretError
	problem string
	typed   []rune
	back    screen.Screen
	again   func()
}

func (s *secret) give() {
	err := s.wanted.Give(string(s.typed))
	s.typed = nil
	if err != nil {
		s.problem = err.Error()
		return
	}
	s.shell.Show(s.back)
	s.again()
}

func (s *secret) edit(key screen.Press) {
	switch key.Type {
	case tea.KeyRunes, tea.KeySpace:
		// What is copied from a file or a password manager often ends in a newline.
		s.typed = append(s.typed, []rune(strings.TrimRight(string(key.Runes), "\r\n"))...)
		s.typed = s.typed[:min(len(s.typed), maxSecret)]
	case tea.KeyBackspace, tea.KeyCtrlH:
		s.typed = s.typed[:max(0, len(s.typed)-1)]
	case tea.KeyCtrlU:
		s.typed = nil
	}
}

func (s *secret) Keys() screen.Keys {
	give := screen.On("enter").Do("continue", "use it until kwiz exits", s.give)
	if len(s.typed) == 0 { // or a held Enter would use up the tries that a host allows
		give.Refusal = "type it first, or press esc to continue without it"
	}
	return screen.Keys{Type: s.edit, Table: []screen.Key{
		give,
		backKey("continue without the hosts that need it", func() { s.shell.Show(s.back) }),
		s.quitKey(),
	}}
}

func (s *secret) Draw(f screen.Frame) screen.View {
	page := f.Inside(f.Width)
	var trouble []string
	if s.problem != "" {
		trouble = page.Trouble(s.problem)
	}
	field := f.Cursor.Render(" ")
	if len(s.typed) > 0 {
		field = f.Dim.Render("(hidden) ") + field
	}
	return screen.View{Title: "Logging in", Body: f.Box("Secret", true).Draw(look.Paragraphs(
		page.Say("Enter "+s.wanted.Name+". kwiz keeps it in memory, and writes it nowhere."),
		[]string{f.Accent.Render("❯ ") + field},
		trouble,
	), f.Width, f.Height)}
}
