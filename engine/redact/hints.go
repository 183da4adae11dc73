package redact

// hintSet tells in one pass that a line has none of many words, as nearly all lines do not.
// It has a bit for the last four bytes of each word, of which it takes five bits each.
type hintSet [1 << 20 / 64]uint64

func newHintSet(words []string) *hintSet {
	var set hintSet
	for _, word := range words {
		var window uint32
		for _, c := range []byte(word) {
			window = slide(window, c)
		}
		set[window/64] |= 1 << (window % 64)
	}
	return &set
}

// mayOccurIn is true if a word of four bytes or more is in line, and now and then if none is.
func (set *hintSet) mayOccurIn(line string) bool {
	var window uint32
	for i := range len(line) {
		if window = slide(window, line[i]); set[window/64]&(1<<(window%64)) != 0 {
			return true
		}
	}
	return false
}

func slide(window uint32, c byte) uint32 { return (window<<5 | uint32(c&31)) % (1 << 20) }
