// Package yamledit parses YAML within limits, and edits its text in place. It does no I/O.
//
// An edit splices the text at the positions of the parser's nodes, so comments, order, style and line
// endings stay. The result is parsed again, and the edit is refused if any other value has changed.
// No error repeats a value from the text, since any value may be a secret.
package yamledit

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"sort"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Options says how one kind of file is parsed.
type Options struct {
	// These limits keep a hostile file from exhausting time or memory. They count what aliases stand for.
	MaxDepth, MaxValues int

	// Prepare, if set, rewrites the text for the parser. A value that it moves may not be editable.
	Prepare func(text string) string
	// Visit, if set, may check or rewrite each node, after that node's children.
	Visit func(*yaml.Node)
}

// Document is a text and its values. Its nodes stay valid across edits.
//
// Aliases are resolved: an alias node has the kind, tag, value and content of its anchor. Only its
// position and its Alias field tell the two apart.
type Document struct {
	Values int // how many the text holds, as MaxValues counts them

	source
	stream  *yaml.Node // its content is the root of each YAML document
	options Options
	moved   map[*yaml.Node]int // the original line of each node that an edit has moved
	err     error              // of the first edit that was refused
}

// Error is a problem on one line of a text.
type Error struct {
	Line    int
	Message string
}

func (e *Error) Error() string { return fmt.Sprintf("line %d: %s", e.Line, e.Message) }

// Parse reads UTF-8 text. The parser is a port of libyaml, so it accepts what Ansible and Puppet accept.
func Parse(text string, options Options) (*Document, *Error) {
	prepared := strings.Map(replaceUnsupported, text)
	if options.Prepare != nil {
		prepared = options.Prepare(prepared)
	}
	roots, err := decode(prepared)
	if err != nil {
		return nil, syntaxError(prepared, err)
	}
	stream := &yaml.Node{Kind: yaml.SequenceNode, Content: roots}
	d := &Document{source: source(text), stream: stream, options: options, moved: map[*yaml.Node]int{}}
	for _, root := range roots {
		if err := d.resolve(root, 0); err != nil {
			return nil, err
		}
	}
	return d, nil
}

// Roots returns the root of each YAML document in the text.
func (d *Document) Roots() []*yaml.Node { return d.stream.Content }

// Root returns the root of the first YAML document, or a null if the text has none.
func (d *Document) Root() *yaml.Node {
	if len(d.Roots()) == 0 {
		return Null()
	}
	return d.Roots()[0]
}

// replaceUnsupported hides the characters that the parser, unlike an editor, would count as line breaks.
// Through strings.Map, a byte that is not UTF-8 becomes U+FFFD too.
func replaceUnsupported(r rune) rune {
	if r == '\u0085' || r == '\u2028' || r == '\u2029' {
		return '\ufffd'
	}
	return r
}

func decode(text string) (roots []*yaml.Node, _ error) {
	decoder := yaml.NewDecoder(strings.NewReader(text))
	for {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return roots, nil
		} else if err != nil {
			return nil, err
		}
		roots = append(roots, document.Content...)
	}
}

var parserPrefix = regexp.MustCompile(`^yaml: (line \d+: )?`)

// syntaxError blames the first line up to which the text already fails in the same way.
// The parser itself names no line, or the line where the enclosing list or mapping starts.
func syntaxError(text string, err error) *Error {
	breaks := lineBreak.FindAllStringIndex(text, -1)
	line := 1 + sort.Search(len(breaks), func(i int) bool {
		_, early := decode(text[:breaks[i][1]])
		return early != nil && early.Error() == err.Error()
	})
	message := parserPrefix.ReplaceAllString(err.Error(), "")
	if strings.HasPrefix(message, "unknown anchor") { // its name may be a password that starts with "*"
		message = "an alias has no anchor before it"
	}
	return &Error{line, "not valid YAML: " + message}
}

// resolve fills in the aliases under n, and enforces the limits.
func (d *Document) resolve(n *yaml.Node, depth int) *Error {
	if target := n.Alias; target != nil {
		n.Kind, n.Style, n.Tag, n.Value, n.Content = target.Kind, target.Style, target.Tag, target.Value, target.Content
	}
	d.Values += 1 + len(n.Value)/1024 // a long text costs as much as many short ones
	switch limits := d.options; {
	case depth > limits.MaxDepth:
		return &Error{n.Line, fmt.Sprintf("nested more than %d deep", limits.MaxDepth)}
	case d.Values > limits.MaxValues:
		return &Error{n.Line, fmt.Sprintf("more than %d values, with aliases expanded", limits.MaxValues)}
	}
	for _, child := range n.Content {
		if err := d.resolve(child, depth+1); err != nil {
			return err
		}
	}
	if d.options.Visit != nil {
		d.options.Visit(n)
	}
	return nil
}

// oddSpace comes with text copied from a web page, where YAML wants a plain space.
var oddSpace = regexp.MustCompile(`(^[ -]*|^[^#"']*[:,] *)\x{a0}`)

// Typo describes a common mistake in a line that the parser reports poorly, or returns "".
func Typo(line string) string {
	switch content := strings.TrimLeft(line, " "); {
	case strings.HasPrefix(content, "\t"):
		return "a tab in the indentation: YAML needs spaces"
	case strings.HasPrefix(content, "```"):
		return "a Markdown fence: delete this line"
	case oddSpace.MatchString(line):
		return "a no-break space (U+00A0): YAML needs plain spaces"
	}
	return ""
}

// Null returns a null that is in no text.
func Null() *yaml.Node { return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null"} }

// IsNull reports whether n is null, ~ or nothing at all.
func IsNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.Tag == "!!null" }

// IsBlock reports whether n is a list or a mapping that is written on lines of its own, without brackets.
func IsBlock(n *yaml.Node) bool {
	return n.Kind != yaml.ScalarNode && n.Style&yaml.FlowStyle == 0 && n.Alias == nil
}

// Pair is a key of a mapping, and its value.
type Pair struct {
	Key, Value *yaml.Node
	Merged     bool // "<<" took the pair from another mapping
}

// IsMerge reports whether the pair's key is "<<".
func (p Pair) IsMerge() bool { return p.Key.Tag == "!!merge" }

// Written returns the pairs as they stand in a mapping, "<<" included. Any other kind of node has none.
func Written(n *yaml.Node) (pairs []Pair) {
	if n.Kind != yaml.MappingNode {
		return nil
	}
	for pair := range slices.Chunk(n.Content, 2) {
		pairs = append(pairs, Pair{Key: pair[0], Value: pair[1]})
	}
	return pairs
}

// Pairs returns a mapping's own pairs and then the merged ones, so the first pair with a given key counts.
func Pairs(n *yaml.Node) []Pair {
	var own, merged []Pair
	for _, p := range Written(n) {
		if !p.IsMerge() {
			own = append(own, p)
			continue
		}
		for _, source := range Items(p.Value) {
			merged = append(merged, Pairs(source)...)
		}
	}
	for i := range merged {
		merged[i].Merged = true
	}
	return append(own, merged...)
}

// Items returns the items of a list. Any other node counts as a list of itself.
func Items(n *yaml.Node) []*yaml.Node {
	if n.Kind == yaml.SequenceNode {
		return n.Content
	}
	return []*yaml.Node{n}
}

// plainWord matches text whose characters need no quotes, in a block or in brackets.
var plainWord = regexp.MustCompile(`^(~/|[\w/])[-\w./@]*$`)

// Scalar writes text as a YAML string, in double quotes if it needs any.
func Scalar(text string) string {
	if plainWord.MatchString(text) && !Ambiguous(text) {
		return text
	}
	return strconv.Quote(text)
}

// Ambiguous reports whether a reader of YAML 1.1 or 1.2 may take text without quotes for something
// else, such as a number, a date or a boolean.
func Ambiguous(text string) bool {
	encoded, _ := yaml.Marshal(text) // a string can always be encoded
	return string(encoded) != text+"\n"
}
