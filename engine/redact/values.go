package redact

import (
	"encoding/base64"
	"encoding/json"
	"net/url"
	"slices"
	"strings"

	"kwiz/engine/event"
)

const (
	shortestValue = 4  // a shorter secret would match too many lines; it is found only by its shape
	shortestPart  = 8  // one line of a secret counts as a secret from this length on
	shortestKey   = 12 // one segment of a secret URL counts as a secret from this length on
)

// Hide removes a secret from every later text: as it is, quoted, URL-encoded or in base64.
func (r *Redactor) Hide(secret string) {
	secret = strings.TrimSpace(secret)
	if len(secret) < shortestValue {
		return
	}
	inJSON, _ := json.Marshal(secret) // any string can be encoded
	spellings := []string{
		secret, event.Plain(secret), string(inJSON[1 : len(inJSON)-1]),
		strings.ReplaceAll(secret, "'", `'\''`), strings.ReplaceAll(secret, "'", `'"'"'`),
		url.QueryEscape(secret), url.PathEscape(secret), url.User(secret).String(),
		base64.RawStdEncoding.EncodeToString([]byte(secret)),
		base64.RawStdEncoding.EncodeToString([]byte(secret + "\n")),
	}
	for line := range strings.Lines(secret) {
		if line = strings.TrimSpace(line); len(line) >= shortestPart && !strings.HasPrefix(line, "-----") {
			spellings = append(spellings, line)
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, value := range spellings {
		if len(value) >= shortestValue && !slices.Contains(r.values, value) {
			r.values = append(r.values, value)
		}
	}
}

// HideURL is Hide for a URL that is a secret as a whole, as a webhook's is.
func (r *Redactor) HideURL(address string) {
	r.Hide(address)
	r.Learn(address)
	u, err := url.Parse(address)
	if err != nil {
		return
	}
	if len(u.RequestURI()) >= shortestPart {
		r.Hide(u.RequestURI())
	}
	separates := func(c rune) bool { return strings.ContainsRune("/?&=", c) }
	for part := range strings.FieldsFuncSeq(u.RequestURI(), separates) {
		if len(part) >= shortestKey {
			r.Hide(part)
		}
	}
}

// Learn hides the secrets that text shows by their shape, so that they are also found where they stand alone.
func (r *Redactor) Learn(text string) {
	for _, line := range strings.Split(text, "\n") {
		r.mu.RLock()
		spans := r.findShapes(line)
		r.mu.RUnlock()
		for _, s := range spans {
			if !s.bare && !inMarker(line, s) { // a bare one is found anywhere by its shape
				r.hideCredential(line, s)
			}
		}
	}
}

// hideCredential also hides what a password after USER: becomes in a request.
func (r *Redactor) hideCredential(line string, s span) {
	written := line[s.start:s.end]
	r.Hide(written)
	secret := unescape(written)
	r.Hide(secret)
	login := secret + ":"
	if byteAt(line, s.start-1) == ':' {
		inUser := func(c byte) bool { return c != '/' && c != '=' && !isSpace(c) && !isQuote(c) }
		login = unescape(line[skipBack(line, s.start, inUser):s.start]) + secret
	}
	r.Hide(base64.RawStdEncoding.EncodeToString([]byte(login)))
}

func unescape(text string) string {
	if plain, err := url.PathUnescape(text); err == nil {
		return plain
	}
	return text
}

// LearnEnvironment hides the secrets among variables, each given as NAME=VALUE.
func (r *Redactor) LearnEnvironment(variables []string) {
	for _, variable := range variables {
		name, value, _ := strings.Cut(variable, "=")
		if kind := kindOf(name); kind != public && !isHarmless(kind, value) {
			r.Hide(value)
		}
		if strings.HasSuffix(strings.ToLower(name), "_proxy") {
			r.LearnProxy(value)
		} else {
			r.Learn(value)
		}
	}
}

// LearnProxy hides the password in a proxy's URL, which may lack its scheme.
func (r *Redactor) LearnProxy(address string) {
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	r.Learn(address)
}

func (r *Redactor) findValues(spans []span, line string) []span {
	for _, value := range r.values {
		for from := 0; ; {
			at := strings.Index(line[from:], value)
			if at < 0 {
				break
			}
			s := span{start: from + at, end: from + at + len(value), bare: true}
			if !mayBeWord(value) || standsAlone(line, s) {
				spans = append(spans, s)
			}
			from = s.end
		}
	}
	return spans
}

// mayBeWord reports whether a secret, such as root or kubernetes, may occur in a name or a path by chance.
func mayBeWord(secret string) bool {
	return len(secret) < shortestPart || len(secret) < shortestKey && all(secret, isLower)
}

func standsAlone(line string, s span) bool {
	_, word := around(line, s, func(c byte) bool { return isNameByte(c) || c == '/' })
	return len(word) <= s.end-s.start
}
