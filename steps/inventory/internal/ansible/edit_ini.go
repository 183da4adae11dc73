package ansible

import (
	"slices"
	"strconv"
	"strings"

	"al.essio.dev/pkg/shellescape"
)

func (*ini) spell(name string, settings []Setting) string {
	words := []string{name}
	for _, s := range settings {
		text, _ := Text(s.Value)
		if _, isText := s.Value.(string); isText && literal(text) != s.Value {
			text = strconv.Quote(text)
		}
		words = append(words, s.Name+"="+shellescape.Quote(text))
	}
	return strings.Join(words, " ")
}

// Text returns the edited text.
func (l *ini) Text() (string, error) {
	var text strings.Builder
	for i, line := range l.lines {
		text.WriteString(line + l.below[i+1])
	}
	return strings.TrimSuffix(text.String()+l.sections, l.padding), nil
}

// insertAfter adds a line below line n, with the same indentation.
func (l *ini) insertAfter(n int, text string) {
	line := l.lines[n-1]
	l.below[n] += line[:len(line)-len(strings.TrimLeft(line, " \t"))] + text + l.eol
}

func (l *ini) append(g *group, name string, settings []Setting) {
	if tail := l.tails[g]; tail > 0 {
		l.insertAfter(tail, l.spell(name, settings))
	} else {
		l.sections += l.eol + "[" + g.name + "]" + l.eol + l.spell(name, settings) + l.eol
	}
}

func (l *ini) replace(e *entry, patterns []string) {
	line := strings.TrimRight(l.lines[e.line-1], "\r\n")
	words, _ := splitWords(line) // the line has been read before
	for _, pattern := range patterns {
		l.insertAfter(e.line, pattern+line[words[0].end:])
	}
	l.lines[e.line-1] = ""
}

func (l *ini) set(e *entry, name string, settings []Setting) {
	if e.isRange() {
		l.insertAfter(e.line, l.spell(name, settings))
		return
	}
	for _, s := range settings {
		line := l.lines[e.line-1]
		words, _ := splitWords(line) // the line has been read before
		end, text := words[len(words)-1].end, l.spell("", []Setting{s})
		start := end
		if i := slices.IndexFunc(words, func(w word) bool { return strings.HasPrefix(w.text, s.Name+"=") }); i > 0 {
			start, end, text = words[i].start, words[i].end, text[1:]
		}
		l.lines[e.line-1] = line[:start] + text + line[end:]
	}
}
