package ansible

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"kwiz/engine/redact"
)

var (
	lineBreak   = regexp.MustCompile(`\r\n|\r|\n`)
	wholeLine   = regexp.MustCompile(`[^\r\n]*(\r\n|\r|\n)`)
	sectionLine = regexp.MustCompile(`^\[([^:\]\s]+)(?::(\w+))?\]\s*(?:#.*)?$`)
	childLine   = regexp.MustCompile(`^([^:\]\s]+)\s*(?:#.*)?$`)
)

// ini is the dialect of an INI inventory. Its lines keep their numbers, from 1, during an edit.
type ini struct {
	lines    []string       // each with its line break; a deleted line is empty
	tails    map[*group]int // the line of a group's last host, or else of its heading
	below    map[int]string // new lines, by the line that they follow
	sections string         // new sections, for the end of the file
	eol      string         // the file's line break
	padding  string         // the line break that was added to a file without a final one
}

// mention is a line that names a group, which must be declared somewhere in the file.
type mention struct {
	group *group
	line  int
}

func readINI(inv *Inventory, text string) error {
	layout := &ini{tails: map[*group]int{}, below: map[int]string{}, eol: cmp.Or(lineBreak.FindString(text), "\n")}
	if strings.TrimRight(text, "\r\n") == text {
		layout.padding = layout.eol
	}
	layout.lines = wholeLine.FindAllString(text+layout.padding, -1)
	inv.dialect = layout
	g, kind := inv.groups[ungrouped], "hosts"
	declared := map[*group]bool{g: true, inv.groups[all]: true}
	var mentioned []mention
	for i, text := range layout.lines {
		line, text := i+1, strings.TrimSpace(text)
		var err error
		switch section := sectionLine.FindStringSubmatch(text); {
		case text == "" || text[0] == '#' || text[0] == ';':
		case section != nil:
			if g, err = inv.declare(section[1], line); err != nil {
				return err
			}
			g.pending = false
			switch kind = section[2]; kind {
			case "", "hosts":
				kind, declared[g], layout.tails[g] = "hosts", true, line
			case "children":
				declared[g] = true
			case "vars":
				mentioned = append(mentioned, mention{g, line})
			default:
				err = inv.at(line).Errorf("%s is not a kind of section: use :vars or :children", redact.Quote(":"+kind))
			}
		case text[0] == '[' && text[len(text)-1] == ']':
			const forms = "[GROUP], [GROUP:vars] or [GROUP:children]"
			err = inv.at(line).Errorf("a section's heading is %s, without spaces", forms)
		case kind == "hosts":
			layout.tails[g], err = line, inv.readHostLine(g, text, line)
		case kind == "vars":
			err = inv.readVarLine(g, text, line)
		default:
			var child *group
			child, err = inv.readChildLine(g, text, line)
			mentioned = append(mentioned, mention{child, line})
		}
		if err != nil {
			return err
		}
	}
	for _, m := range mentioned {
		if !declared[m.group] {
			name := redact.Quote(m.group.name)
			return inv.at(m.line).Errorf("the group %s has no section of hosts or of children", name)
		}
	}
	return nil
}

func (inv *Inventory) readHostLine(g *group, text string, line int) error {
	at := inv.at(line)
	words, err := splitWords(text)
	if err != nil {
		return at.Errorf("%v", err)
	}
	e := &entry{pattern: words[0].text, group: g, vars: vars{}, line: line}
	switch {
	case e.pattern == "---" || strings.HasSuffix(e.pattern, ":") && !isAddress(e.pattern):
		return at.Errorf("%s is YAML, not a host", redact.Quote(e.pattern))
	case strings.Contains(e.pattern, "="):
		name := strings.Trim(redact.Quote(g.name), `"`)
		return at.Errorf("a variable without a host: put the variable after a host, or into [%s:vars]", name)
	}
	for i, word := range words[1:] {
		name, value, assigned := strings.Cut(word.text, "=")
		if !assigned {
			return at.Errorf("word %d is not NAME=VALUE: put a value with spaces in quotes", i+2)
		}
		e.vars[name] = Var{literal(value), at}
	}
	return inv.enter(e)
}

func (inv *Inventory) readVarLine(g *group, text string, line int) error {
	name, value, assigned := strings.Cut(text, "=")
	if !assigned {
		return inv.at(line).Errorf("a line under :vars must be NAME=VALUE")
	}
	return g.set(strings.TrimSpace(name), Var{literal(strings.TrimSpace(value)), inv.at(line)})
}

func (inv *Inventory) readChildLine(g *group, text string, line int) (*group, error) {
	m := childLine.FindStringSubmatch(text)
	if m == nil {
		return nil, inv.at(line).Errorf("a line under :children must be one group's name")
	}
	isNew := inv.groups[m[1]] == nil
	child, err := inv.declare(m[1], line)
	if err != nil {
		return nil, err
	}
	child.pending = child.pending || isNew
	return child, inv.nest(g, child, line)
}

// word is one word of a host's line, with the range of bytes where it is written.
type word struct {
	text       string
	start, end int
}

// splitWords follows Python's shlex, which differs from a shell and from Go's libraries:
// a # starts a comment even inside a word, and in double quotes only \" and \\ are escapes.
func splitWords(line string) (words []word, _ error) {
	var text []byte
	var quote byte
	start := -1
	for i := 0; i <= len(line); i++ {
		if quote == 0 && (i == len(line) || strings.IndexByte(" \t\r\n#", line[i]) >= 0) {
			if start >= 0 {
				words, text, start = append(words, word{string(text), start, i}), nil, -1
			}
			if i == len(line) || line[i] == '#' {
				return words, nil
			}
			continue
		}
		if start < 0 {
			start = i
		}
		switch {
		case i == len(line):
		case quote != 0 && line[i] == quote:
			quote = 0
		case quote == 0 && (line[i] == '"' || line[i] == '\''):
			quote = line[i]
		case line[i] == '\\' && quote != '\'' && i+1 == len(line):
			return nil, errors.New("the line ends in a backslash, but a host's line cannot be continued")
		case line[i] == '\\' && (quote == 0 || quote == '"' && (line[i+1] == '"' || line[i+1] == '\\')):
			i++
			fallthrough
		default:
			text = append(text, line[i])
		}
	}
	return nil, errors.New("a quote is not closed")
}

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
