package yamledit

import (
	"cmp"
	"regexp"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

const blanks = " \t\r\n"

var (
	lineBreak = regexp.MustCompile(`\r\n|\r|\n`)

	// These patterns match at the start of a text, for source.past.
	spaces      = regexp.MustCompile(`^[ \t]*`)
	filler      = regexp.MustCompile(`^(\s|#[^\r\n]*)*`)
	properties  = regexp.MustCompile(`^[&!][^\s,\[\]{}]*(\s+[&!][^\s,\[\]{}]*)?`)
	alias       = regexp.MustCompile(`^\*[^\s,\[\]{}]*`)
	quoted      = regexp.MustCompile(`(?s)^("(\\.|[^"\\])*"|'(''|[^'])*')`)
	blockHeader = regexp.MustCompile(`^[|>][^\r\n]*`)
	comma       = regexp.MustCompile(`^,`)
	bracket     = regexp.MustCompile(`^[\[\]{}]`)
	lineTail    = regexp.MustCompile(`^[ \t]*(#|\r|\n|$)`)
)

// Lines splits text at LF, CRLF and CR.
func Lines(text string) []string { return lineBreak.Split(text, -1) }

// source is a document's text. Its methods take and return offsets in bytes.
type source string

// start turns the parser's line and column into an offset.
func (s source) start(n *yaml.Node) (at int) {
	for range n.Line - 1 {
		at = s.nextLine(at)
	}
	for range n.Column - 1 {
		at = s.pastRune(at)
	}
	return at
}

// pastProperties returns where n's anchor and tag end, or where n starts if it has neither.
func (s source) pastProperties(n *yaml.Node) int {
	if !hasProperties(n) {
		return s.start(n)
	}
	return s.past(properties, s.start(n))
}

func hasProperties(n *yaml.Node) bool {
	return n.Alias == nil && (n.Anchor != "" || n.Style&yaml.TaggedStyle != 0)
}

// content returns where n's value starts.
func (s source) content(n *yaml.Node) int { return s.next(s.pastProperties(n)) }

// IsOmitted reports whether no value is written for n, as after "key:".
func IsOmitted(n *yaml.Node) bool {
	return n.Kind == yaml.ScalarNode && n.Value == "" && n.Style&^yaml.TaggedStyle == 0 && n.Alias == nil
}

// end returns where n ends, which the parser does not record.
func (s source) end(n *yaml.Node) int {
	switch {
	case n.Alias != nil:
		return s.past(alias, s.start(n))
	case IsOmitted(n):
		return s.pastProperties(n)
	case n.Kind == yaml.ScalarNode:
		return s.endOfScalar(s.content(n), n.Value)
	case len(n.Content) == 0:
		return s.past(bracket, s.next(s.past(bracket, s.content(n))))
	}
	at := s.end(n.Content[len(n.Content)-1])
	if IsBlock(n) || n.Kind == yaml.MappingNode && !s.has(s.content(n), "{") { // as in [key: value]
		return at
	}
	return s.past(bracket, s.next(s.past(comma, s.next(at))))
}

// endOfScalar relies on this: without quotes, a value differs from its text only in white space.
func (s source) endOfScalar(at int, value string) int {
	if end := s.past(quoted, at); end > at {
		return end
	}
	at = s.past(blockHeader, at)
	for _, r := range value {
		if !strings.ContainsRune(blanks, r) {
			at = s.pastRune(s.pastBlanks(at))
		}
	}
	return at
}

// past steps over pattern, if that is what comes next.
func (s source) past(pattern *regexp.Regexp, at int) int {
	return at + len(pattern.FindString(string(s[at:])))
}

func (s source) pastRune(at int) int {
	_, size := utf8.DecodeRuneInString(string(s[at:]))
	return at + size
}

func (s source) pastBlanks(at int) int { return len(s) - len(strings.TrimLeft(string(s[at:]), blanks)) }

// next steps over white space and comments.
func (s source) next(at int) int { return s.past(filler, at) }

func (s source) has(at int, text string) bool { return strings.HasPrefix(string(s[at:]), text) }

func (s source) lineStart(at int) int { return 1 + strings.LastIndexAny(string(s[:at]), "\r\n") }

func (s source) lineEnd(at int) int {
	if length := strings.IndexAny(string(s[at:]), "\r\n"); length >= 0 {
		return at + length
	}
	return len(s)
}

// nextLine returns where the line after at's starts, or the end of the text.
func (s source) nextLine(at int) int {
	if at = s.lineEnd(at); s.has(at, "\r\n") {
		at++
	}
	return s.pastRune(at)
}

func (s source) column(at int) int { return utf8.RuneCountInString(string(s[s.lineStart(at):at])) }

// leads reports whether at is the first thing on its line.
func (s source) leads(at int) bool { return s.past(spaces, s.lineStart(at)) >= at }

// trails reports whether no more than a comment follows at on its line.
func (s source) trails(at int) bool { return lineTail.MatchString(string(s[at:])) }

// indent prepares text for a place in the document: each of its line breaks becomes the one in use
// there, followed by the indentation that leads to at's column.
func (s source) indent(text string, at int) string {
	eol := cmp.Or(lineBreak.FindString(string(s[at:])), lineBreak.FindString(string(s)), "\n")
	return strings.ReplaceAll(text, "\n", eol+strings.Repeat(" ", s.column(at)))
}

// endOfComments returns the end of at's line, or of the comments right below it that are indented past column.
func (s source) endOfComments(at, column int) int {
	for {
		below := s.past(spaces, s.nextLine(at))
		if !s.has(below, "#") || s.column(below) <= column {
			return s.lineEnd(at)
		}
		at = below
	}
}

// wholeLines extends a range to its lines, with one line break. A text without a final line break stays so.
func (s source) wholeLines(from, to int) splice {
	from, end := s.lineStart(from), s.nextLine(to)
	if end == s.lineEnd(to) {
		from = len(strings.TrimSuffix(strings.TrimSuffix(string(s[:from]), "\n"), "\r"))
	}
	return splice{from: from, to: end}
}
