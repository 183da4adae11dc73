package redact

import (
	"regexp"
	"strings"

	"kwiz/engine/event"
)

const keyBegins = `-----BEGIN [A-Z ]*PRIVATE KEY(?: BLOCK)?-----`

var (
	keyBeginning = regexp.MustCompile(keyBegins)
	longLine     = regexp.MustCompile(`[A-Za-z0-9+/]{40}|\[redacted\]`)
)

// shortLines allows for a key's headers, its last line, and other output in between.
const shortLines = 8

// KeyBlock follows a stream of lines through private keys. A key's long lines are
// known by their shape, but its last may be as short as any word.
type KeyBlock struct {
	words int // in a line of the key, with its prefix
	spare int // how many more short lines may come, should the key's end never do; 0 outside a key
}

// Holds reports whether the stream's next line is between a key's first and last.
func (k *KeyBlock) Holds(line string) bool {
	if !strings.Contains(line, "PRIVATE KEY") {
		if k.spare == 0 {
			return false
		}
		if !longLine.MatchString(line) {
			k.spare--
		}
		return len(strings.Fields(line)) == k.words
	}
	k.spare = 0
	if at := keyBeginning.FindAllStringIndex(line, -1); at != nil {
		last := at[len(at)-1]
		if !endsKey(line[last[1]:]) {
			k.words, k.spare = len(strings.Fields(line[:last[0]]+"KEY"+line[last[1]:])), shortLines
		}
	}
	return false
}

func endsKey(line string) bool {
	return strings.Contains(line, "-----END") && strings.Contains(line, "PRIVATE KEY")
}

// withoutKeys replaces the lines of private keys in place, also of a key whose first lines were cut off.
func withoutKeys(lines []string) []string {
	var block KeyBlock
	for i, line := range lines {
		isLast := i > 0 && i+1 < len(lines) && strings.HasSuffix(lines[i-1], event.Redacted) && endsKey(lines[i+1])
		if inside := block.Holds(line); (inside || isLast && !strings.Contains(line, "-----")) && line != "" {
			lines[i] = line[:len(line)-len(strings.TrimLeft(line, " +-"))] + event.Redacted
		}
	}
	return lines
}
