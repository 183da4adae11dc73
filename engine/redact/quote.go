package redact

import (
	"regexp"
	"strconv"
	"strings"

	"kwiz/engine/event"
)

var (
	anyLogin = regexp.MustCompile(`(?s)\S*:.*@`)
	anyPath  = regexp.MustCompile(`(?s)(:/+[^/?#\s]+[/?#]).+`)
)

// Quote makes a malformed input fit for an error message: short, harmless to a terminal,
// and without secrets. As it may be a misplaced webhook or proxy, a URL keeps only its host.
func Quote(input string) string {
	const most = 80
	text := input
	if scheme, rest, isURL := strings.Cut(text, "://"); isURL && strings.Contains(rest, "@") {
		text = scheme + "://" + event.Redacted + rest[strings.LastIndexByte(rest, '@'):]
	} else if !isURL {
		text = anyLogin.ReplaceAllString(text, event.Redacted+"@")
	}
	text = new(Redactor).Text(anyPath.ReplaceAllString(text, "${1}"+event.Redacted))
	if runes := []rune(text); len(runes) > most {
		text = string(runes[:most]) + "…"
	}
	return strconv.Quote(text)
}
