package redact

import (
	"regexp"
	"strconv"
	"strings"

	"kwiz/engine/event"
)

// shortestUserToken is longer than the names that people log in with.
const shortestUserToken = 20

var (
	// hostAndPort begins a URL that has no login, but an @ in its path.
	hostAndPort = regexp.MustCompile(`^(?:\[[^\]]*\]|localhost|[\w-]+\.[\w.-]+):\d+[/?]`)
	// bareProxy is USER:PASSWORD@HOST:PORT, as proxies are often written.
	bareProxy = regexp.MustCompile(`(?:^|[\s="'])[\w.-]+:([^\s"/][^\s"]*)@([\w.-]+):\d+\b`)
)

// findLogins finds the credentials in URLs. It does not parse them: a password that
// breaks a URL's rules, with a bare / or @, is the one that an error message quotes.
func findLogins(spans []span, line string) []span {
	if !strings.Contains(line, "@") {
		return spans
	}
	for _, groups := range bareProxy.FindAllStringSubmatchIndex(line, -1) {
		if !isDigest(line[groups[4]:]) && !isHarmless(password, line[groups[2]:groups[3]]) {
			spans = append(spans, span{start: groups[2], end: groups[3]})
		}
	}
	for start := 0; ; {
		at := strings.Index(line[start:], "://")
		if at < 0 {
			return spans
		}
		isSSH := strings.HasSuffix(line[:start+at], "ssh")
		start += at + len("://")
		rest, _, _ := strings.Cut(line[start:], "://")
		rest = rest[:skip(rest, 0, func(c byte) bool { return !isSpace(c) && c != '"' })]
		login := rest[:max(0, lastAt(rest))]
		user, secret, hasPassword := strings.Cut(login, ":")
		if login == "" || strings.ContainsAny(user, "/?") || hostAndPort.MatchString(login) {
			continue
		}
		userIsToken := secret == "" && !isSSH || len(user) >= shortestUserToken && !strings.Contains(user, "@")
		if userIsToken && !isHarmless(password, user) {
			spans = append(spans, span{start: start, end: start + len(user)})
		}
		if hasPassword && !isHarmless(password, secret) {
			spans = append(spans, span{start: start + len(user) + 1, end: start + len(login)})
		}
	}
}

// lastAt finds the @ that ends a login. The one before an image's digest does not.
func lastAt(text string) int {
	at := strings.LastIndexByte(text, '@')
	if at >= 0 && isDigest(text[at+1:]) {
		return strings.LastIndexByte(text[:at], '@')
	}
	return at
}

func isDigest(text string) bool {
	return strings.HasPrefix(text, "sha256:") || strings.HasPrefix(text, "sha512:")
}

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
