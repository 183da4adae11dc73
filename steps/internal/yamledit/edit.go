package yamledit

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// An entry is an item of a list, or a key of a mapping with its value. The methods below name an entry
// by its first node. They take new text as YAML, with LF between lines and no outer indentation.

// Text returns the edited text, or why an edit was refused. Edits after a refused one do nothing.
func (d *Document) Text() (string, error) { return string(d.source), d.err }

// Refuse fails the edits of the document, because of the way in which n is written.
func (d *Document) Refuse(n *yaml.Node) {
	if d.err == nil {
		d.err = fmt.Errorf("line %d is written in a way that cannot be edited safely", cmp.Or(d.moved[n], n.Line))
	}
}

// Source returns the text of an entry in the form that InsertAfter takes.
func (d *Document) Source(first *yaml.Node) string {
	e, ok := d.entry(first)
	if !ok {
		return ""
	}
	margin := "\n" + strings.Repeat(" ", d.column(e.start))
	return strings.ReplaceAll(strings.Join(Lines(string(d.source[e.start:e.end])), "\n"), margin, "\n")
}

// Append adds an entry at the end of a list or a mapping.
func (d *Document) Append(to *yaml.Node, text string) {
	switch {
	case d.err != nil:
	case to.Alias != nil || to.Kind == yaml.ScalarNode:
		d.Refuse(to)
	case len(to.Content) > 0:
		d.InsertAfter(to.Content[len(to.Content)-entrySize(to)], text)
	default:
		to.Content = placeholders(entrySize(to))
		d.apply(to, insert(d.past(bracket, d.content(to)), text))
	}
}

// InsertAfter adds an entry after another, and lays it out like that one. It returns the new entry.
func (d *Document) InsertAfter(first *yaml.Node, text string) *yaml.Node {
	e, ok := d.entry(first)
	if !ok {
		return first
	}
	added := placeholders(entrySize(e.parent))
	e.parent.Content = slices.Insert(e.parent.Content, e.index+len(added), added...)
	if IsBlock(e.parent) {
		d.apply(first, d.insertInBlock(e, text))
	} else {
		d.apply(first, d.insertInFlow(e, text)...)
	}
	return added[0]
}

func (d *Document) insertInBlock(e entry, text string) splice {
	if e.parent.Kind == yaml.SequenceNode {
		gap := " "
		if d.lineStart(e.start) == d.lineStart(e.mark) {
			gap = strings.Repeat(" ", max(1, e.start-e.mark-1))
		}
		text = "-" + gap + strings.ReplaceAll(text, "\n", "\n "+gap)
	}
	return insert(d.endOfComments(e.end, d.column(e.mark)), d.indent("\n"+text, e.mark))
}

func (d *Document) insertInFlow(e entry, text string) []splice {
	onNewLine, after := d.indent("\n"+text, e.start), d.past(spaces, e.end)
	switch {
	case !d.leads(e.start):
		return []splice{insert(e.end, ", "+text)}
	case d.has(after, ",") && d.trails(after+1):
		return []splice{insert(d.lineEnd(after), onNewLine+",")}
	case d.trails(e.end) && !d.has(d.next(e.end), ","):
		return []splice{insert(e.end, ","), insert(d.lineEnd(e.end), onNewLine)}
	default:
		return []splice{insert(e.end, ","+onNewLine)}
	}
}

// Remove deletes an entry, with the comments on its own lines.
// A block list without items becomes [], and a block mapping without keys becomes null.
func (d *Document) Remove(first *yaml.Node) {
	e, ok := d.entry(first)
	if !ok {
		return
	}
	parent := e.parent
	parent.Content = slices.Delete(parent.Content, e.index, e.index+entrySize(parent))
	switch emptied := len(parent.Content) == 0; {
	case !IsBlock(parent):
		d.apply(first, d.removeFromFlow(e)...)
		if inside := d.past(bracket, d.content(parent)); emptied && d.has(d.pastBlanks(inside), "]") {
			d.apply(parent, splice{from: inside, to: d.pastBlanks(inside)})
		}
	case emptied && parent.Kind == yaml.SequenceNode:
		d.apply(first, insert(d.head(parent), " []"), d.wholeLines(e.mark, e.end))
	default:
		if emptied {
			parent.Kind = placeholder
		}
		d.apply(first, d.wholeLines(e.mark, e.end))
	}
}

// removeFromFlow deletes one comma too: the one on the entry's line, where there is a choice.
func (d *Document) removeFromFlow(e entry) []splice {
	var separator splice
	after := d.next(e.end)
	isLast, ownsComma := e.index == len(e.parent.Content), d.leads(e.start) && after == d.past(spaces, e.end)
	switch {
	case d.has(after, ",") && (e.index == 0 || ownsComma && (!isLast || d.trails(after+1))):
		separator = splice{from: after, to: after + 1}
		if !d.trails(separator.to) {
			separator.to = d.past(spaces, separator.to)
		}
	case e.index > 0:
		separator = splice{from: e.mark, to: e.mark + 1}
	}

	cut := splice{from: e.start, to: e.end}
	switch {
	case separator.from == d.past(spaces, e.end):
		cut.to, separator = separator.to, splice{}
	case separator.to == e.mark+1 && d.past(spaces, separator.to) == e.start:
		cut.from, separator = separator.from, splice{}
	}
	switch {
	case d.leads(cut.from) && d.trails(cut.to):
		cut = d.wholeLines(cut.from, cut.to)
	case separator.to == e.mark+1 && d.pastBlanks(separator.to) == e.start:
		cut.from = separator.to
	}
	return []splice{separator, cut}
}

// Replace writes another value for a key, and keeps the old value's anchor and tag.
// Text that starts with a line break becomes a block below the key, indented from the key's column.
func (d *Document) Replace(value *yaml.Node, text string) {
	e, ok := d.entry(value)
	if !ok {
		return
	}
	head, end := d.head(value), d.end(value)
	var edits []splice
	switch {
	case strings.HasPrefix(text, "\n"):
		edits = []splice{{from: head, to: end}, insert(d.lineEnd(end), d.indent(text, e.start))}
	case IsOmitted(value):
		edits = []splice{insert(head, " "+text)}
	default:
		edits = []splice{{d.content(value), end, d.indent(text, d.content(value))}}
	}
	value.Kind = placeholder
	d.apply(value, edits...)
}

// entry is where an entry is written.
type entry struct {
	parent     *yaml.Node
	index      int // of its first node in the parent's content
	mark       int // the dash, bracket or comma before it; in a block mapping, its key
	start, end int
}

// entry finds the entry that has n as its item, key or value. If there is none, it refuses the edit.
func (d *Document) entry(n *yaml.Node) (e entry, ok bool) {
	parent := parentOf(n, d.stream)
	if parent == nil || parent == d.stream || d.err != nil {
		d.Refuse(n)
		return e, false
	}
	size := entrySize(parent)
	i := slices.Index(parent.Content, n) / size * size
	e = entry{parent: parent, index: i, start: d.start(parent.Content[i]), end: d.end(parent.Content[i+size-1])}
	switch {
	case parent.Kind == yaml.MappingNode && IsBlock(parent):
		// The comments that are indented under a key belong to its value.
		e.mark, e.end = e.start, d.endOfComments(e.end, d.column(e.start))
	case i == 0:
		e.mark = d.content(parent)
	default:
		e.mark = d.next(d.end(parent.Content[i-1]))
	}
	return e, true
}

// head returns where the text that introduces a value ends: its anchor and tag, or else its key's colon.
func (d *Document) head(value *yaml.Node) int {
	e, ok := d.entry(value)
	if !ok || hasProperties(value) {
		return d.pastProperties(value)
	}
	return d.pastRune(d.next(d.end(e.parent.Content[e.index])))
}

// parentOf finds the list or mapping, at or under root, in whose text n is written.
func parentOf(n, root *yaml.Node) *yaml.Node {
	if root.Alias != nil {
		return nil
	}
	for _, child := range root.Content {
		if child == n {
			return root
		}
		if parent := parentOf(n, child); parent != nil {
			return parent
		}
	}
	return nil
}

// entrySize returns how many nodes make one entry of a list or a mapping.
func entrySize(n *yaml.Node) int {
	if n.Kind == yaml.MappingNode {
		return 2
	}
	return 1
}

// placeholder is the kind of a node that an edit writes. It matches any value when the text is read back.
const placeholder yaml.Kind = 0

func placeholders(count int) []*yaml.Node { return []*yaml.Node{{}, {}}[:count] }

// splice replaces a range of the text.
type splice struct {
	from, to int
	text     string
}

func insert(at int, text string) splice { return splice{at, at, text} }

// apply makes the splices, and refuses the edit at n unless the new text reads as the nodes say it should.
func (d *Document) apply(n *yaml.Node, splices ...splice) {
	slices.SortStableFunc(splices, func(a, b splice) int { return cmp.Compare(a.from, b.from) })
	var text strings.Builder
	at := 0
	for _, s := range splices {
		text.WriteString(string(d.source[at:max(at, s.from)]) + s.text)
		at = max(at, s.to)
	}
	text.WriteString(string(d.source[at:]))

	switch edited, err := Parse(text.String(), d.options); {
	case d.err != nil:
	case err != nil:
		d.err = fmt.Errorf("the edit would make the file invalid (%w)", err)
	case !d.match(d.stream, edited.stream):
		d.Refuse(n)
	default:
		d.source = edited.source
	}
}

// match reports whether got has the values of want. It gives want the new positions, and fills its placeholders.
func (d *Document) match(want, got *yaml.Node) bool {
	if want.Kind == placeholder {
		*want = *got
		return true
	}
	if want.Line != got.Line && d.moved[want] == 0 {
		d.moved[want] = want.Line
	}
	want.Line, want.Column, want.Style = got.Line, got.Column, got.Style
	if want.Alias != nil {
		return got.Alias != nil && d.match(want.Alias, got.Alias)
	}
	return want.Kind == got.Kind && want.Tag == got.Tag && want.Value == got.Value &&
		slices.EqualFunc(want.Content, got.Content, d.match)
}
