package redact

import (
	"regexp"
	"slices"
	"strings"
)

// findAssignments finds the values of secret names: NAME=VALUE, --NAME VALUE, NAME: VALUE and "NAME": "VALUE".
func (r *Redactor) findAssignments(spans []span, line string) []span {
	for i := 0; i < len(line); i++ {
		var value span
		switch c := line[i]; {
		case c == '=' || c == ':':
			value = r.assigned(line, i)
		case c == '-' && !isNameByte(byteAt(line, i-1)):
			value = flagValue(line, i)
		}
		if value.start < value.end {
			spans, i = append(spans, value), value.end-1
		}
	}
	return spans
}

// flagValue reads --NAME VALUE, also with one dash.
func flagValue(line string, start int) span {
	end := skip(line, start, isNameByte)
	if !isSpace(byteAt(line, end)) {
		return span{}
	}
	kind := kindOf(line[start:end])
	value := valueAt(line, skip(line, end, isSpace), "")
	text := line[value.start:value.end]
	if kind == public || isHarmless(kind, text) || strings.HasPrefix(text, "--") || slices.Contains(afterFlag, text) {
		return span{}
	}
	return value
}

// afterFlag are the words that follow a flag's name in a sentence about it.
var afterFlag = []string{"flag", "option", "is", "or", "and", "to", "must", "with", "was", "has", "string"}

// label is a name before = or :, and how it is written.
type label struct {
	name   string
	kind   kind
	start  int
	quoted bool // as in JSON
}

func labelBefore(line string, separator int) label {
	end := skipBack(line, separator, isSpace)
	l := label{quoted: isQuote(byteAt(line, end-1))}
	if l.quoted {
		end = skipBack(line, end-1, func(c byte) bool { return c == '\\' })
	}
	l.start = skipBack(line, end, isNameByte)
	l.name = line[l.start:end]
	l.kind = kindOf(l.name)
	if l.kind == public && inQuery(line, l) && slices.Contains(queryKeys, strings.ToLower(l.name)) {
		l.kind = credential
	}
	return l
}

// queryKeys are secret only in a URL.
var queryKeys = []string{"key", "sig", "signature", "x-amz-signature", "x-goog-signature", "code", "jwt", "pwd"}

func inQuery(line string, l label) bool {
	return byteAt(line, l.start-1) == '?' || byteAt(line, l.start-1) == '&'
}

// inSentence reports whether a name follows a word in lower case.
func inSentence(line string, l label) bool {
	return byteAt(line, l.start-1) == ' ' && isLower(byteAt(line, l.start-2))
}

// assigned reads the value after an = or a :, if the name before it is that of a secret.
func (r *Redactor) assigned(line string, separator int) span {
	l := labelBefore(line, separator)
	if l.kind == public {
		return span{}
	}
	start := separator + 1
	if line[separator] == ':' || isSpace(byteAt(line, separator-1)) || l.quoted {
		start = skip(line, start, func(c byte) bool { return isSpace(c) || c == '>' }) // Puppet writes =>
	}

	var value span
	switch opening := byteAt(line, l.start-1); {
	case l.kind == header && (!all(l.name, isLower) || !inSentence(line, l)):
		value = headerValue(line, start, l)
	case l.quoted:
		value = valueAt(line, skip(line, start, func(c byte) bool { return c == '[' && !isMarker(line, start) }), ",}]")
	case line[separator] == ':':
		value = r.fieldValue(line, separator, start, l)
	case inQuery(line, l):
		value = valueAt(line, start, "&")
	case opening == '"' && !isQuote(byteAt(line, start)) && strings.HasSuffix(line[:l.start], `Environment="`):
		value = quoted(line, start, `"`)
	default:
		value = valueAt(line, start, "")
	}
	text := line[value.start:value.end]
	if isHarmless(l.kind, text) || strings.EqualFold(l.name, "secret") && secretName.MatchString(text) {
		return span{}
	}
	return value
}

var (
	// secretName is how Kubernetes' logs name a Secret.
	secretName = regexp.MustCompile(`^[a-z][a-z0-9-]*/[a-z][a-z0-9.-]*$`)
	plainWord  = regexp.MustCompile(`^(?:[A-Za-z][a-z']*|[A-Z]{1,5}|\d{1,5})[.,:;]?$`)
	dashedName = regexp.MustCompile(`^[a-z]+(?:-[a-z0-9]+)+[.,:;]?$`)
	scheme     = regexp.MustCompile(`^(?:[A-Z][A-Za-z]{1,11}|[A-Z0-9]+-[A-Z0-9-]+|bearer|basic|token) +`)
)

// fieldValue reads what follows NAME:, which may also be a part of a message, as in "cannot get a token: timeout".
func (r *Redactor) fieldValue(line string, colon, start int, l label) span {
	word := valueAt(line, start, "")
	text := line[word.start:word.end]
	beginsLine := !strings.ContainsFunc(line[:l.start], func(c rune) bool { return c < 128 && isLetter(byte(c)) })
	isLast := word.end == len(line)
	switch {
	case byteAt(line, l.start-1) == '/' || r.names[l.name] || l.name == "PASS": // a file, a pod, a host or a verdict
		return span{}
	case start == colon+1 && all(strings.TrimRight(text, punctuation), isDigit): // a port
		return span{}
	case word.start > start, isBootstrapToken(text): // quoted, or found with its ID left in
		return withoutTokenID(line, word)
	case beginsLine && !isHarmless(l.kind, text):
		return span{start: start, end: skipBack(line, len(line), isSpace)}
	case strings.Contains(l.name, "_"), l.kind == password && isLast:
		return word
	case !inSentence(line, l) && (l.kind == password || isLast): // after a prefix, such as a time or a host
		return word
	case isQuote(byteAt(line, l.start-1)) && byteAt(line, word.end) == line[l.start-1]: // as after curl -H
		return word
	case plainWord.MatchString(text), strings.EqualFold(l.name, "secret") && dashedName.MatchString(text):
		return span{}
	}
	return word
}

// headerValue leaves the scheme, such as Bearer or Digest, and takes all its parameters.
func headerValue(line string, start int, l label) span {
	if byteAt(line, start) == '[' && !isMarker(line, start) {
		start++
	}
	value := valueAt(line, start, "")
	if opening := byteAt(line, l.start-1); value.start == start && isQuote(opening) && !l.quoted {
		value = quoted(line, start, string(opening))
	} else if value.start == start {
		value.end = len(line)
	}
	if strings.HasSuffix(strings.ToLower(l.name), "authorization") {
		value.start += len(scheme.FindString(line[value.start:value.end]))
	}
	return value
}

// valueAt reads a quoted text, without its quotes, or else a word that also ends at any of stops.
func valueAt(line string, start int, stops string) span {
	for _, quote := range []string{`"`, `'`, `\"`} {
		if strings.HasPrefix(line[start:], quote) {
			return quoted(line, start+len(quote), quote)
		}
	}
	if isMarker(line, start) {
		stops = strings.ReplaceAll(stops, "]", "")
	}
	end := start
	for ; end < len(line) && !isSpace(line[end]) && strings.IndexByte(stops, line[end]) < 0; end++ {
		// A quote before more of the word is a part of it. Any other closes a text around the word.
		if isQuote(line[end]) && !isAlnum(byteAt(line, end+1)) || strings.HasPrefix(line[end:], `\"`) {
			break
		}
		if line[end] == '\\' && end+1 < len(line) {
			end++
		}
	}
	end = max(start, skipBack(line, end, func(c byte) bool { return c == ';' || c == ',' }))
	return withoutTokenID(line, span{start: start, end: end})
}

// quoted reads up to the closing quote, or without one to the end of the line.
func quoted(line string, start int, quote string) span {
	for i := start; i < len(line); i++ {
		rest := line[i:]
		switch inner := innerQuote.FindStringIndex(rest[:min(len(rest), 5)]); {
		case quote == "'" && inner != nil:
			i += inner[1] - 1
		case strings.HasPrefix(rest, quote):
			return span{start: start, end: i}
		case line[i] == '\\' && quote != "'":
			i++
		}
	}
	return span{start: start, end: len(line)}
}

// innerQuote is a single quote within single quotes, as shells and YAML spell it.
var innerQuote = regexp.MustCompile(`^(?:'\\''|'"'"'|'')`)
