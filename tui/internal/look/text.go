package look

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/charmbracelet/lipgloss"
	"github.com/charmbracelet/x/ansi"

	"kwiz/engine/event"
)

// Unbounded is the width of printed output, whose lines stay whole for grep.
const Unbounded = math.MaxInt32

// Width is the number of cells that a row takes.
func Width(row string) int { return ansi.StringWidth(row) }

// Widest is the width of the widest row.
func Widest(rows []string) (width int) {
	for _, row := range rows {
		width = max(width, Width(row))
	}
	return width
}

// Pad fills a row up to width.
func Pad(row string, width int) string { return row + strings.Repeat(" ", max(0, width-Width(row))) }

// Fit cuts or fills a row to exactly width.
func Fit(row string, width int) string {
	if room := width - Width(row); room >= 0 {
		return row + strings.Repeat(" ", room)
	}
	return Pad(ansi.Truncate(row, max(0, width), "…"), width)
}

// Spread sets left and right at the two ends of a row. Left is cut if both do not fit.
func Spread(left, right string, width int) string {
	if right == "" {
		return Fit(left, width)
	}
	return Fit(Fit(left, width-Width(right)-1)+" "+right, width)
}

// Wrap breaks unstyled text at spaces, and a word that is wider than a row after a slash if it can.
// The wrappers of x/ansi also break at hyphens, which tears flags and names apart.
func Wrap(text string, width int) []string {
	const widestCell = 8  // bytes
	width = max(width, 2) // the widest character
	var rows []string
	for {
		// Only its head is measured, or a long line would be measured again for every row.
		head := min(len(text), widestCell*(min(width, len(text))+1))
		for head < len(text) && !utf8.RuneStart(text[head]) {
			head++
		}
		row := ansi.Truncate(text[:head], width, "")
		if row == text || row == "" {
			break
		}
		space := strings.LastIndexByte(text[:min(len(row)+1, len(text))], ' ')
		word, _, _ := strings.Cut(text[space+1:min(len(text), space+1+head)], " ")
		switch slash := strings.LastIndexByte(row, '/'); {
		case space > 0 && Width(word) <= width:
			row = text[:space]
		case slash > max(space, len(row)/3):
			row = text[:slash+1]
		case space > len(row)/3:
			row = text[:space]
		}
		rows = append(rows, row)
		text = strings.TrimLeft(text[len(row):], " ")
	}
	if text == "" && rows != nil {
		return rows
	}
	return append(rows, text)
}

// Hang wraps untrusted text after a label, with a hanging indent.
func Hang(label string, style lipgloss.Style, text string, width int) []string {
	indent := strings.Repeat(" ", Width(label))
	rows := Wrap(event.Plain(text), width-len(indent))
	for i, row := range rows {
		rows[i] = label + style.Render(row)
		label = indent
	}
	return rows
}

// Dotted joins the parts that are not empty.
func Dotted(parts ...string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(parts), func(part string) bool { return part == "" }), " · ")
}

// Count is a number with its noun: "1 step", "2 steps".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// Duration is d to the precision that a person cares for: 0.8s, 41s, 2m10s, 5m, 1h05m.
func Duration(d time.Duration) string {
	whole := d.Round(time.Second)
	minutes, seconds := int(whole.Minutes()), int(whole.Seconds())%60
	switch {
	case whole < 10*time.Second:
		return fmt.Sprintf("%.1fs", max(d, 0).Seconds())
	case minutes == 0:
		return fmt.Sprintf("%ds", seconds)
	case minutes >= 60:
		return fmt.Sprintf("%dh%02dm", minutes/60, minutes%60)
	case seconds == 0:
		return fmt.Sprintf("%dm", minutes)
	}
	return fmt.Sprintf("%dm%02ds", minutes, seconds)
}

// Age is a time since something, as kubectl shows it: 8s, 5m, 3h, 12d.
func Age(d time.Duration) string {
	const day = 24 * time.Hour
	switch d = max(d, 0); {
	case d < 2*time.Minute:
		return fmt.Sprintf("%ds", d/time.Second)
	case d < 2*time.Hour:
		return fmt.Sprintf("%dm", d/time.Minute)
	case d < 2*day:
		return fmt.Sprintf("%dh", d/time.Hour)
	}
	return fmt.Sprintf("%dd", d/day)
}

// Flow sets styled items in rows, as many to a row as fit, and never breaks one.
func Flow(items []string, gap string, width int) (rows []string) {
	for _, item := range items {
		if last := len(rows) - 1; last >= 0 && Width(rows[last]+gap+item) <= width {
			rows[last] += gap + item
		} else {
			rows = append(rows, item)
		}
	}
	return rows
}

// Shorten cuts the middle out of a name that is wider than width: names that are
// alike, such as those of pods, differ at their ends.
func Shorten(name string, width int) string {
	excess := Width(name) - width
	if excess <= 0 {
		return name
	}
	head := width / 3
	return ansi.Truncate(name, head, "") + ansi.TruncateLeft(name, head+excess+1, "…")
}

// Columns aligns cells, two spaces apart.
func Columns(table [][]string) []string {
	var widths []int
	for _, cells := range table {
		for i, cell := range cells {
			if i == len(widths) {
				widths = append(widths, 0)
			}
			widths[i] = max(widths[i], Width(cell))
		}
	}
	rows := make([]string, len(table))
	for r, cells := range table {
		var row strings.Builder
		for i, cell := range cells {
			if widths[i] > 0 {
				row.WriteString(Pad(cell, widths[i]+2))
			}
		}
		rows[r] = strings.TrimRight(row.String(), " ")
	}
	return rows
}

// Leading keeps a table's first columns: as many of most as fit the width, and no fewer than least.
func Leading(table [][]string, most, least, width int) [][]string {
	kept := 0
	for used := -2; kept < most; kept++ {
		widest := 0
		for _, cells := range table {
			widest = max(widest, Width(cells[kept]))
		}
		if used += widest + 2; used > width && kept >= least {
			break
		}
	}
	for i := range table {
		table[i] = table[i][:kept]
	}
	return table
}

// Paragraphs joins the drawings that are not empty, a blank row apart.
func Paragraphs(drawings ...[]string) []string {
	var rows []string
	for _, drawing := range drawings {
		if len(rows) > 0 && len(drawing) > 0 {
			rows = append(rows, "")
		}
		rows = append(rows, drawing...)
	}
	return rows
}

// Block cuts or fills a drawing to exactly width by height.
func Block(rows []string, width, height int) []string {
	block := make([]string, max(0, height))
	copy(block, rows)
	for i, row := range block {
		block[i] = Fit(row, width)
	}
	return block
}

// Beside joins blocks of one height, left to right.
func Beside(blocks ...[]string) []string {
	rows := make([]string, len(blocks[0]))
	for _, block := range blocks {
		for i := range min(len(rows), len(block)) {
			rows[i] += block[i]
		}
	}
	return rows
}

// Share is the size of the i-th of n even parts of total.
func Share(total, n, i int) int { return total*(i+1)/n - total*i/n }
