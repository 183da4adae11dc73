package screen

import (
	"slices"

	"kwiz/tui/internal/look"
)

// helpDialog explains a screen's marks and keys.
type helpDialog struct{ top, hidden int }

// scroll reports whether the key is one that scrolls the dialog. Any other closes it.
func (h *helpDialog) scroll(key string) bool {
	scrolls := h.hidden > 0 && slices.Contains([]string{"up", "down", "pgup", "pgdown"}, key)
	if scrolls {
		h.top = min(max(h.top+distance(key, 10), 0), h.hidden)
	}
	return scrolls
}

func (h *helpDialog) draw(f Frame, body []string, keys Keys) []string {
	width := min(f.Width, 100) - look.BoxColumns
	var marks, rows []string
	for _, legend := range keys.Marks {
		marks = append(marks, f.Strong.Render(legend.Mark)+" "+legend.Meaning)
	}
	column := 0
	for _, key := range keys.Table {
		column = max(column, look.Width(keys.Label(key))+2)
	}
	for _, key := range keys.Table {
		label, style := keys.Label(key), f.Text
		if key.Refusal != "" {
			style = f.Dim
		}
		if label != "" && key.Help != "" {
			label = look.Pad(f.Accent.Bold(true).Render(label), column)
			rows = append(rows, look.Hang(label, style, key.Help, width)...)
		}
	}
	box := f.Box("Keys", true)
	if marks != nil {
		box, rows = f.Box("Marks and keys", true), look.Paragraphs(look.Flow(marks, "   ", width), rows)
	}
	h.hidden = max(0, len(rows)+look.BoxRows-len(body))
	h.top, box.Foot = min(h.top, h.hidden), f.Dim.Render("any key closes")
	if h.hidden > 0 {
		box.Foot = f.Hint("↑↓", "more; any other key closes")
	}
	for i, widest := 0, look.Widest(rows); i < len(rows); i++ { // or scrolling would change the dialog's width
		rows[i] = look.Pad(rows[i], widest)
	}
	return f.Dialog(body, box, rows[h.top:])
}
