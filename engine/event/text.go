package event

import (
	"strings"
	"unicode"

	"github.com/charmbracelet/x/ansi"
)

// Plain makes text from a user, a host or the cluster safe to show on one line
// of a terminal: it drops escape sequences, control characters and the marks
// that reorder text, and turns line breaks and tabs into spaces.
func Plain(text string) string {
	if !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' }) {
		return text
	}
	return strings.Map(func(r rune) rune {
		switch {
		case r == '\t' || r == '\n':
			return ' '
		case unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r):
			return -1
		}
		return r
	}, ansi.Strip(strings.ToValidUTF8(text, "\uFFFD")))
}

// Redacted stands where a secret was removed. A command that holds it is not the one that was given, and must not run.
const Redacted = "[redacted]"
