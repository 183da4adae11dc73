package hiera

import (
	"strings"

	"github.com/rogpeppe/go-internal/diff"

	"kwiz/engine/textfile"
	"kwiz/steps/internal/yamledit"
)

// Diff returns the lines that differ, after "-" or "+", and one on either side, after " ".
func Diff(before, after []byte) []string {
	const header = 3 // lines that name the files
	unified := strings.Split(string(diff.Diff("", evenEndings(before), "", evenEndings(after))), "\n")
	changed := func(i int) bool {
		return i >= header && (strings.HasPrefix(unified[i], "-") || strings.HasPrefix(unified[i], "+"))
	}
	var lines []string
	for i := header; i < len(unified)-1; i++ {
		if changed(i) || strings.HasPrefix(unified[i], " ") && (changed(i-1) || changed(i+1)) {
			lines = append(lines, unified[i])
		}
	}
	return lines
}

// evenEndings decodes text, and ends every line with LF, the last line too.
func evenEndings(text []byte) []byte {
	even := strings.Join(yamledit.Lines(string(textfile.Decode(text))), "\n")
	if even != "" && !strings.HasSuffix(even, "\n") {
		even += "\n"
	}
	return []byte(even)
}
