package look

import (
	"strings"
	"unicode/utf8"
)

// standIns has, for each ASCII character, the signs that it replaces.
var standIns = map[rune]string{
	'+': "╭╮╰╯┏┓┗┛✓", '-': "─·┄–—╶", '=': "━╺", '|': "│┃‖", '#': "█▀▄■", '.': "░…", 'x': "✗×",
	'>': "▸❯→»", '<': "←", '^': "↑", 'v': "↓", '*': "●•★♥", 'o': "○", '~': "↷↻↺",
	'/': "⠋⠙⠹⠸⠼", '\\': "⠴⠦⠧⠇⠏",
}

// ASCII is text for a terminal without UTF-8. Every character keeps its width, so that columns and boxes hold.
func ASCII(text string) string {
	var plain strings.Builder
	for _, r := range text {
		if r < utf8.RuneSelf {
			plain.WriteRune(r)
		} else {
			plain.WriteString(standIn(r))
		}
	}
	return plain.String()
}

func standIn(r rune) string {
	for ascii, signs := range standIns {
		if strings.ContainsRune(signs, r) {
			return string(ascii)
		}
	}
	return strings.Repeat("?", Width(string(r)))
}
