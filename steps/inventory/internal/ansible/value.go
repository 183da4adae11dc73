package ansible

import (
	"regexp"
	"strconv"
	"strings"
)

type (
	vaulted  struct{} // a value tagged !vault
	verbatim string   // one tagged !unsafe, which is no template
)

// Text spells a single value as Python would. It reports false for nil, a list and a mapping.
func Text(value any) (string, bool) {
	switch v := value.(type) {
	case string:
		return v, true
	case int64:
		return strconv.FormatInt(v, 10), true
	case bool:
		if v {
			return "True", true
		}
		return "False", true
	case float64:
		text := strconv.FormatFloat(v, 'f', -1, 64)
		if !strings.Contains(text, ".") {
			text += ".0"
		}
		return text, true
	}
	return "", false
}

var (
	pythonAtom    = regexp.MustCompile(`^[-+]?[\w.]+([-+]\d+)?`)
	pythonInteger = regexp.MustCompile(`^[-+]?(0+|[1-9][\d_]*|0[xXoObB]\w+)$`)
	pythonFloat   = regexp.MustCompile(`^[-+]?((\d+\.\d*|\.\d+)([eE][-+]?\d+)?|\d+[eE][-+]?\d+)$`)
	pythonString  = regexp.MustCompile(`^[uU]?("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')`)
	pythonWords   = map[string]any{"True": true, "False": false, "None": nil}
)

// literal reads an INI value as Ansible does: as a Python literal if it is one, and otherwise as text.
func literal(text string) any {
	p := python{rest: text}
	items, isTuple := p.items("", 0)
	switch {
	case p.failed || len(items) == 0:
		return text
	case isTuple:
		return items
	}
	return items[0]
}

type python struct {
	rest   string
	failed bool
}

// take consumes a token if it comes next. The empty token is the end of the text.
func (p *python) take(token string) (found bool) {
	if p.rest = strings.TrimLeft(p.rest, " \t"); token == "" {
		return p.rest == "" || p.rest[0] == '#'
	}
	p.rest, found = strings.CutPrefix(p.rest, token)
	return found
}

// each reads what commas separate, up to the closing token, and reports whether it met a comma.
func (p *python) each(closing string, read func()) (comma bool) {
	for !p.failed && !p.take(closing) {
		if read(); !p.take(",") {
			p.failed = p.failed || !p.take(closing)
			break
		}
		comma = true
	}
	return comma
}

func (p *python) items(closing string, depth int) (items []any, comma bool) {
	items = []any{}
	comma = p.each(closing, func() { items = append(items, p.value(depth+1)) })
	return items, comma
}

func (p *python) value(depth int) any {
	switch {
	case depth > maxDepth:
		p.failed = true
		return nil
	case p.take("["):
		items, _ := p.items("]", depth)
		return items
	case p.take("("):
		items, comma := p.items(")", depth)
		if len(items) == 1 && !comma {
			return items[0]
		}
		return items
	case p.take("{"):
		pairs := map[string]any{}
		p.each("}", func() {
			key, isScalar := Text(p.value(depth + 1))
			p.failed = p.failed || !isScalar || !p.take(":")
			pairs[key] = p.value(depth + 1)
		})
		return pairs
	case pythonString.MatchString(p.rest):
		return p.strings()
	}
	return p.atom()
}

// strings reads adjacent string literals, which Python joins.
func (p *python) strings() string {
	var text strings.Builder
	for m := pythonString.FindStringSubmatch(p.rest); m != nil; m = pythonString.FindStringSubmatch(p.rest) {
		p.rest = strings.TrimLeft(p.rest[len(m[0]):], " \t")
		for rest := m[1][1 : len(m[1])-1]; rest != ""; {
			r, _, tail, err := strconv.UnquoteChar(rest, 0)
			switch {
			case strings.HasPrefix(rest, `\'`) || strings.HasPrefix(rest, `\"`):
				r, tail = rune(rest[1]), rest[2:]
			case err != nil: // an unknown escape keeps its backslash
				r, tail = '\\', rest[1:]
			}
			text.WriteRune(r)
			rest = tail
		}
	}
	return text.String()
}

func (p *python) atom() any {
	atom := pythonAtom.FindString(p.rest)
	p.rest = p.rest[len(atom):]
	if value, known := pythonWords[atom]; known {
		return value
	}
	if whole, err := strconv.ParseInt(atom, 0, 64); err == nil && pythonInteger.MatchString(atom) {
		return whole
	}
	number, err := strconv.ParseFloat(atom, 64)
	p.failed = p.failed || err != nil || !pythonFloat.MatchString(atom)
	return number
}
