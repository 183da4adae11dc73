// Package redact removes secrets from what kwiz records and prints.
//
// A secret is found by its value, where kwiz has been told of it, or else by its
// shape. An identifier is never changed, even if it looks like a secret or equals one.
package redact

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"kwiz/engine/event"
)

// Redactor is safe for concurrent use. Its zero value knows only the shapes.
type Redactor struct {
	mu     sync.RWMutex
	values []string
	names  map[string]bool
}

// span is where a text has a secret.
type span struct {
	start, end int
	bare       bool // nothing beside it says that it is a secret, so it may be a name
}

// Keep names identifiers, which then stay whole in every text.
func (r *Redactor) Keep(names ...string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.names == nil {
		r.names = map[string]bool{}
	}
	for _, name := range names {
		for word := range strings.FieldsSeq(name) {
			r.names[strings.TrimRight(word, punctuation)] = true
		}
	}
}

// Text returns text with event.Redacted for each secret, and otherwise as it is. It is safe to repeat.
func (r *Redactor) Text(text string) string {
	if !strings.Contains(text, "\n") {
		return r.line(text)
	}
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = r.line(line)
	}
	return strings.Join(withoutKeys(lines), "\n")
}

func (r *Redactor) line(line string) string {
	r.mu.RLock()
	defer r.mu.RUnlock()
	spans := r.findValues(r.findShapes(line), line)
	spans = slices.DeleteFunc(spans, func(s span) bool { return r.inName(line, s) || inMarker(line, s) })
	if len(spans) == 0 {
		return line
	}
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	var out strings.Builder
	done := 0
	for i, s := range spans {
		if i == 0 || s.start > done {
			out.WriteString(line[done:s.start] + event.Redacted)
		}
		done = max(done, s.end)
	}
	return out.String() + line[done:]
}

// punctuation may follow a word in a sentence.
const punctuation = ".,:;)"

// inName reports whether s is all or part of an identifier.
func (r *Redactor) inName(line string, s span) bool {
	// A path or a selector may hold any character but these.
	start, word := around(line, s, func(c byte) bool { return !isSpace(c) && !isQuote(c) && c != '(' })
	if r.names[word] && (s.bare || start < s.start) {
		return true
	}
	_, name := around(line, s, isNameByte)
	return s.bare && r.names[name]
}

// inMarker reports whether s touches no more than what an earlier redaction left.
func inMarker(line string, s span) bool {
	from := max(0, s.end-len(event.Redacted))
	to := min(len(line), s.start+len(event.Redacted))
	return from < to && strings.Contains(line[from:to], event.Redacted)
}

// around widens s to a word of such bytes, and returns where that starts.
func around(line string, s span, belongs func(byte) bool) (start int, word string) {
	start = skipBack(line, s.start, belongs)
	return start, strings.TrimRight(line[start:skip(line, s.end, belongs)], punctuation)
}

// skip returns the index after the run of such bytes that starts at i.
func skip(text string, i int, belongs func(byte) bool) int {
	for i < len(text) && belongs(text[i]) {
		i++
	}
	return i
}

// skipBack returns the start of the run of such bytes that ends before i.
func skipBack(text string, i int, belongs func(byte) bool) int {
	for i > 0 && belongs(text[i-1]) {
		i--
	}
	return i
}

// byteAt is zero outside the text.
func byteAt(text string, i int) byte {
	if i < 0 || i >= len(text) {
		return 0
	}
	return text[i]
}

func all(text string, belongs func(byte) bool) bool { return skip(text, 0, belongs) == len(text) }

func isSpace(c byte) bool    { return c == ' ' || c == '\t' || c == '\r' }
func isQuote(c byte) bool    { return c == '"' || c == '\'' }
func isDigit(c byte) bool    { return '0' <= c && c <= '9' }
func isLower(c byte) bool    { return 'a' <= c && c <= 'z' }
func isUpper(c byte) bool    { return 'A' <= c && c <= 'Z' }
func isLetter(c byte) bool   { return isLower(c) || isUpper(c) }
func isAlnum(c byte) bool    { return isLetter(c) || isDigit(c) }
func isNameByte(c byte) bool { return isAlnum(c) || c == '-' || c == '_' || c == '.' }
func isBase64(c byte) bool   { return isAlnum(c) || c == '+' || c == '/' }
