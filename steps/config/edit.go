package config

import (
	"cmp"
	"slices"
	"strings"

	"github.com/goccy/go-yaml/token"
)

// editor changes the list of hosts in a file's text. It only proposes: its result is verified.
type editor struct {
	source
	hosts   *node
	splices []splice
}

// splice replaces a span of the original text.
type splice struct {
	span
	with string
}

func newEditor(doc *document) (*editor, error) {
	s, err := locate(doc.text, doc.tokens)
	return &editor{source: s, hosts: doc.hosts}, err
}

func (e *editor) replace(s span, with string) { e.splices = append(e.splices, splice{s, with}) }
func (e *editor) insert(at int, text string)  { e.replace(span{at, at}, text) }
func (e *editor) cut(start, end int)          { e.replace(span{start, end}, "") }

func (e *editor) result() string {
	slices.SortStableFunc(e.splices, func(a, b splice) int { return cmp.Compare(a.start, b.start) })
	var out strings.Builder
	at := 0
	for _, s := range e.splices {
		out.WriteString(e.text[at:max(at, s.start)] + s.with)
		at = max(at, s.end)
	}
	return out.String() + e.text[at:]
}

// add writes h after the last entry, in that entry's style.
func (e *editor) add(h Host) {
	last := e.hosts.items[len(e.hosts.items)-1]
	entry, s := e.span(last.node), e.styleOf(last.node)
	if !e.hosts.flow {
		dash := e.spans[last.dash].start
		gap := " "
		if e.lineStart(entry.start) == e.lineStart(dash) {
			gap = strings.Repeat(" ", entry.start-dash-1)
		}
		s.nextKey = e.newLine(dash) + " " + gap
		if s.nextRole != "" && len(s.nextRole) < len(s.nextKey) {
			s.nextRole = s.nextKey
		}
		e.insert(e.endOfNotes(entry.end, e.column(dash)), e.newLine(dash)+"-"+gap+s.host(h))
		return
	}

	s.flow, s.nextRole = true, ""
	comma, trailing := e.commaAfter(entry)
	switch {
	case !e.startsLine(entry.start):
		e.insert(entry.end, ", "+s.host(h))
	case trailing && e.endsLine(comma.end):
		e.insert(e.lineEnd(comma.end).start, e.newLine(entry.start)+s.host(h)+",")
	case !trailing && e.endsLine(entry.end):
		e.insert(entry.end, ",")
		e.insert(e.lineEnd(entry.end).start, e.newLine(entry.start)+s.host(h))
	default:
		e.insert(entry.end, ","+e.newLine(entry.start)+s.host(h))
	}
}

// endOfNotes gives the end of at's line, or of the comments below it that are indented past column.
func (e *editor) endOfNotes(at, column int) int {
	for {
		end := e.lineEnd(at)
		at = e.skip(end.end, " ")
		if !strings.HasPrefix(e.text[at:], "#") || e.column(at) <= column {
			return end.start
		}
	}
}

// remove deletes entry i, with the comments on its own lines.
func (e *editor) remove(i int) {
	entry := e.span(e.hosts.items[i].node)
	if !e.hosts.flow {
		e.cutLines(span{e.spans[e.hosts.items[i].dash].start, entry.end})
		return
	}

	// One comma goes too: the one that shares the entry's line, where there is a choice.
	comma, followed := e.commaAfter(entry)
	leadsLine := followed && e.startsLine(entry.start) && e.skip(entry.end, " \t") == comma.start
	switch {
	case leadsLine && e.endsLine(comma.end):
		e.cutLines(span{entry.start, comma.end})
		return
	case i == 0 || leadsLine && i < len(e.hosts.items)-1:
		comma.end = e.skip(comma.end, " ")
	default:
		comma, _ = e.commaAfter(e.span(e.hosts.items[i-1].node))
	}
	e.cut(comma.start, comma.end)
	switch {
	case e.startsLine(entry.start) && e.endsLine(entry.end):
		e.cutLines(entry)
	case e.skip(comma.end, blanks) == entry.start:
		e.cut(comma.end, entry.end)
	default:
		e.cut(entry.start, entry.end)
	}
}

// cutLines deletes the lines that s touches. A text without a final line break stays so.
func (e *editor) cutLines(s span) {
	start, end := e.lineStart(s.start), e.lineEnd(s.end)
	if end.start == end.end {
		start = e.breakBefore(start).start
	}
	e.cut(start, end.end)
}

// commaAfter finds the comma that follows an entry of a flow list; without one, the span is empty.
func (e *editor) commaAfter(entry span) (span, bool) {
	i := slices.IndexFunc(e.marks, func(s span) bool { return s.start >= entry.end })
	if i < 0 || e.text[e.marks[i].start:e.marks[i].end] != "," {
		return span{}, false
	}
	return e.marks[i], true
}

func (e *editor) setAddress(i int, address string) {
	entry := e.hosts.items[i].node
	e.set(entry, "address", e.styleOf(entry).scalar(address))
}

func (e *editor) setRoles(i int, roles []Role) {
	entry := e.hosts.items[i].node
	e.set(entry, "roles", e.styleOf(entry).roles(roles))
}

// set replaces the value of key, or adds the key after the entry's last one.
func (e *editor) set(entry *node, key, value string) {
	if p, ok := entry.own(key); ok {
		if p.value.first == p.colon {
			e.insert(e.spans[p.colon].end, " "+value)
		} else {
			e.replace(e.span(p.value), value)
		}
		return
	}
	if len(entry.pairs) == 0 {
		return // all of it is merged in from elsewhere
	}
	last := entry.pairs[len(entry.pairs)-1]
	text, end := e.styleOf(entry).pair(key, value), e.span(last.value).end
	if entry.flow {
		e.insert(end, ", "+text)
	} else {
		e.insert(e.lineEnd(end).start, e.newLine(e.span(last.key).start)+text)
	}
}

// styleOf tells how an entry is written.
func (e *editor) styleOf(entry *node) style {
	s := style{flow: entry.flow}
	if len(entry.pairs) > 0 {
		s.quoted = entry.pairs[0].key.first.Type == token.DoubleQuoteType
	}
	if strings.HasSuffix(e.text[:e.span(entry).end], " }") && entry.flow && !e.startsLine(e.spans[entry.last].start) {
		s.pad = " "
	}
	if p, ok := entry.own("roles"); ok && p.value.first.Type == token.SequenceEntryType {
		s.nextRole = e.newLine(e.span(p.value).start)
	}
	return s
}
