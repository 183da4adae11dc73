package widget

import (
	"regexp"
	"slices"
	"strings"

	"kwiz/tui/internal/look"
	"kwiz/tui/internal/progress"
)

// Log is a view of a log that only grows. It wraps just the lines in view, so
// that a frame costs the same whatever the log's length. Its zero value follows the end.
type Log struct {
	held          bool // it stays at top instead of following
	top           place
	found         int // the line of the search's match, plus one
	width, height int // as last drawn
}

// place is a row of a wrapped line.
type place struct{ line, row int }

func (p place) before(q place) bool { return p.line < q.line || p.line == q.line && p.row < q.row }

// Following reports whether the view moves with the log's end.
func (l *Log) Following() bool { return !l.held }

// Follow goes to the end and stays there.
func (l *Log) Follow() { l.held, l.found = false, 0 }

// Top is the first line in view.
func (l *Log) Top() int { return l.top.line }

// Show holds the view at a line.
func (l *Log) Show(line int) { l.held, l.top = true, place{line: max(0, line)} }

// Move scrolls by rows. At the end the view follows again.
func (l *Log) Move(lines progress.Log, by int) {
	end := l.end(lines)
	if !l.held || end.before(l.top) {
		l.top = end
	}
	switch {
	case by > lines.Len()+l.height*l.width: // no need to wrap every line on the way
		l.top = end
	case -by > lines.Len()+l.height*l.width:
		l.top = place{}
	default:
		l.top = l.walk(lines, l.top, by)
	}
	l.held = l.top.before(end)
}

// Find goes to the next match in a direction, around the ends, and reports
// whether there is one. A first search starts at the end of the log.
func (l *Log) Find(lines progress.Log, query *regexp.Regexp, direction int) bool {
	at := max(0, l.found-1)
	for range lines.Len() {
		at = (at + direction + lines.Len()) % lines.Len()
		if query.MatchString(lines.At(at).Text) {
			l.held, l.found, l.top = true, at+1, l.walk(lines, place{line: at}, -l.height/2)
			return true
		}
	}
	return false
}

// Draw returns the rows in view, with the matches of query, if any, marked.
func (l *Log) Draw(th *look.Theme, lines progress.Log, query *regexp.Regexp, width, height int) []string {
	l.width, l.height = width, max(0, height)
	if end := l.end(lines); !l.held || end.before(l.top) {
		l.top = end
	}
	var rows []string
	for at := l.top; at.line < lines.Len() && len(rows) < l.height; at = (place{line: at.line + 1}) {
		wrapped := l.wrap(lines.At(at.line))
		kind := lines.At(at.line).Kind
		if kind == progress.Output {
			kind = progress.KindOf(lines.At(at.line).Text)
		}
		for _, row := range wrapped[min(at.row, len(wrapped)-1):] {
			if query != nil && at.line == l.found-1 {
				rows = append(rows, th.Select(row, width))
			} else {
				rows = append(rows, paint(th, kind, row, query))
			}
		}
	}
	return slices.Clip(rows[:min(len(rows), l.height)])
}

// end is the top of the view that shows the last row.
func (l *Log) end(lines progress.Log) place {
	return l.walk(lines, place{line: lines.Len()}, -l.height)
}

func (l *Log) walk(lines progress.Log, p place, by int) place {
	for p.row += by; p.row < 0 && p.line > 0; {
		p.line--
		p.row += len(l.wrap(lines.At(p.line)))
	}
	for p.line < lines.Len() {
		rows := len(l.wrap(lines.At(p.line)))
		if p.row < rows {
			break
		}
		p.line, p.row = p.line+1, p.row-rows
	}
	return place{p.line, max(0, p.row)}
}

var signs = map[progress.LineKind]string{progress.Heading: "▸ ", progress.Remark: "» ", progress.Trouble: "✗ "}

func (l *Log) wrap(line progress.Line) []string {
	const indent = "  "
	text := signs[line.Kind] + line.Text
	if look.Width(text) <= l.width {
		return []string{text}
	}
	rows := look.Wrap(text, l.width-len(indent))
	for i := 1; i < len(rows); i++ {
		rows[i] = indent + rows[i]
	}
	return rows
}

func paint(th *look.Theme, kind progress.LineKind, row string, query *regexp.Regexp) string {
	style := th.Text
	switch kind {
	case progress.Heading:
		style = th.Accent.Bold(true)
	case progress.Remark:
		style = th.Warn
	case progress.Trouble:
		style = th.Bad
	case progress.Noise:
		style = th.Dim
	}
	if query == nil {
		return style.Render(row)
	}
	var painted strings.Builder
	at := 0
	for _, match := range query.FindAllStringIndex(row, -1) {
		painted.WriteString(style.Render(row[at:match[0]]) + th.Match.Render(row[match[0]:match[1]]))
		at = match[1]
	}
	return painted.String() + style.Render(row[at:])
}
