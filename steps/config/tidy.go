package config

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"kwiz/steps/internal/yamledit"
)

// The parser knows YAML 1.1, and a kwiz.yaml may use what only YAML 1.2 or JSON allows. tidy hides such
// characters from the parser behind these Unicode noncharacters, and unmask restores them in the values.
const (
	maskedQuestion  = "\ufdd0" // as in {webhook: https://chat.example/?room=ops}
	maskedColon     = "\ufdd1" // as in {address: ::1}
	maskedBackslash = "\ufdd2" // as in "\/" and "\ud83c\udfa8"
)

var (
	masker = strings.NewReplacer("?", maskedQuestion, " ::", " "+maskedColon+":",
		`\\`, `\\`, `\/`, maskedBackslash+"/", `\ud`, maskedBackslash+"ud", `\uD`, maskedBackslash+"uD")
	unmasker    = strings.NewReplacer(maskedQuestion, "?", maskedColon, ":", maskedBackslash, `\`)
	jsonEscapes = regexp.MustCompile(`(` + maskedBackslash + `(/|u[[:xdigit:]]{4}))+`)

	anchorName  = regexp.MustCompile(`\B[&*][\pL\pN][^\s,\[\]{}]*`)
	indicators  = regexp.MustCompile(`^ *([-?][ \t]+)*`)
	blockHeader = regexp.MustCompile(`^[^#]*[-:][ \t]+(&\S+ +)?[|>][-+\d]*([ \t]+#.*)?$`)
	flowLine    = regexp.MustCompile(`^[ -]*(\w+:\s+)?[\[{]`)
	// tightKey captures a key in braces with no space before its list or mapping. It steps over quoted text.
	tightKey = regexp.MustCompile(`"(?:\\.|[^"\\])*"|'[^']*'|([{,] *\w+:)[\[{]`)
)

// tidy rewrites text so that the parser accepts it, and reports common typos.
func (d *decoder) tidy(text string) string {
	d.anchors = map[string]string{}
	lines := yamledit.Lines(text)
	var block blockScalar
	for i, line := range lines {
		if strings.ContainsRune(line, 0) {
			d.add(i+1, "this is not text: save the file as UTF-8")
			return ""
		}
		line = strings.Map(replaceControl, strings.TrimRight(line, " \t"))
		switch content := strings.TrimLeft(line, " \t"); {
		case block.holds(line):
		case strings.HasPrefix(content, "#"):
			line = strings.Repeat(" ", len(line)-len(content)) + content
		case strings.HasPrefix(line, "%"): // a directive, such as %YAML 1.2
			line = ""
		case strings.HasPrefix(line+" ", "... "): // after the end of a document, the parser insists on "---"
			line = "---" + line[3:]
		case yamledit.Typo(line) != "":
			d.add(i+1, "%s", yamledit.Typo(line))
		default:
			line = d.mask(line)
		}
		lines[i] = line
	}
	return strings.Join(lines, "\n") + "\n"
}

// replaceControl makes a control character harmless in a comment. In a value, it is still reported.
func replaceControl(r rune) rune {
	if unicode.IsControl(r) && r != '\t' {
		return utf8.RuneError
	}
	return r
}

func (d *decoder) mask(line string) string {
	if flowLine.MatchString(line) {
		for _, match := range slices.Backward(tightKey.FindAllStringSubmatchIndex(line, -1)) {
			if end := match[3]; end >= 0 {
				line = line[:end] + " " + line[end:]
			}
		}
	}
	prefix := indicators.FindString(line)
	rest := anchorName.ReplaceAllStringFunc(line[len(prefix):], d.maskAnchor)
	return strings.ReplaceAll(prefix, "\t", " ") + masker.Replace(rest)
}

// maskAnchor respells an anchor, or an alias of one, with the ASCII letters that the parser takes in a name.
func (d *decoder) maskAnchor(word string) string {
	sigil, name := word[:1], word[1:]
	masked := strings.Map(func(r rune) rune {
		if r == '-' || r == '_' || r < utf8.RuneSelf && (unicode.IsLetter(r) || unicode.IsDigit(r)) {
			return r
		}
		return 'A' + r%26
	}, name)
	isPunctuated := strings.ContainsAny(name, `"'\`) || strings.HasSuffix(name, ":")
	if isPunctuated || sigil == "*" && d.anchors[masked] != name {
		return word
	}
	d.anchors[masked] = name
	return sigil + masked
}

// unmask undoes mask in one node.
func (d *decoder) unmask(n *yaml.Node) {
	if n.Style&yaml.DoubleQuotedStyle != 0 {
		n.Value = jsonEscapes.ReplaceAllStringFunc(n.Value, func(escapes string) (text string) {
			_ = json.Unmarshal([]byte(`"`+unmasker.Replace(escapes)+`"`), &text) // the pattern admits only valid ones
			return text
		})
	}
	n.Value = anchorName.ReplaceAllStringFunc(unmasker.Replace(n.Value), func(word string) string {
		return word[:1] + cmp.Or(d.anchors[word[1:]], word[1:])
	})
}

// splitTightPair reads {user:ops} and {user:} as a key and its value, where the parser sees only a key.
func splitTightPair(p yamledit.Pair) {
	key, value, found := strings.Cut(p.Key.Value, ":")
	if !found || p.Key.Style != 0 || !yamledit.IsOmitted(p.Value) {
		return
	}
	p.Key.Value = key
	*p.Value = yaml.Node{Kind: yaml.ScalarNode, Value: value, Line: p.Key.Line, Column: p.Key.Column + len(key) + 1}
	var quoted string
	if strings.IndexAny(value, `"'`) == 0 && yaml.Unmarshal([]byte(value), &quoted) == nil {
		p.Value.Value, p.Value.Style = quoted, yaml.DoubleQuotedStyle
	}
	p.Value.Tag = p.Value.ShortTag()
}

// blockScalar follows a text's lines into and out of block scalars, where a script may have tabs.
type blockScalar struct {
	open   bool
	margin int  // the least indentation of its lines
	fixed  bool // its first line has set the margin
}

// holds reports whether the next line is a block scalar's content.
func (b *blockScalar) holds(line string) bool {
	indent := len(line) - len(strings.TrimLeft(line, " "))
	switch {
	case line == "":
		return b.open
	case !b.open || indent < b.margin:
		*b = blockScalar{open: blockHeader.MatchString(line), margin: indent + 1}
		return false
	case !b.fixed:
		b.margin, b.fixed = indent, true
	}
	return true
}
