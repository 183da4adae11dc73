package screen

import (
	"math"
	"slices"
	"unicode/utf8"

	tea "github.com/charmbracelet/bubbletea"

	"kwiz/tui/internal/describe"
)

// Press is a key that was pressed, or text that was pasted.
type Press = tea.KeyMsg

// Key is an entry of a screen's key table.
type Key struct {
	Names   []string // as Bubble Tea spells them; the first is the one shown
	Label   string   // shown instead, for a pair such as ↑↓
	Hint    string   // for the footer; empty keeps the key out of it
	Help    string
	Refusal string // if set, the key does nothing now, and says this

	// Commits marks the answer to a question that has consequences: it starts a run, trusts a host, writes a file or
	// answers a failure. Key repeat never reaches such a key. A screen that has one heeds Frame.Early.
	Commits bool

	Do   func()
	Move func(by int) // instead of Do, for keys that have a direction
}

// Keys is the one table behind a screen's dispatch, footer and help. The first
// entry that has a key gets it, and the first hints get the footer's room.
type Keys struct {
	Table []Key
	Marks []describe.Legend // for the help: what the signs on the screen mean

	// Type, if set, gets pasted text, the characters that Claims takes, and any key that is not in the table.
	Type   func(Press)
	Claims func(character string) bool // nil takes all
}

// Names are the names of one key, as Bubble Tea spells them.
type Names []string

// On lists the names of a key.
func On(names ...string) Names { return names }

// Do makes a key that calls do. An empty hint keeps the key out of the footer.
func (n Names) Do(hint, help string, do func()) Key {
	return Key{Names: n, Hint: hint, Help: help, Do: do}
}

// Move is Do for keys that have a direction.
func (n Names) Move(hint, help string, move func(by int)) Key {
	return Key{Names: n, Hint: hint, Help: help, Move: move}
}

// As gives the key a Label.
func (k Key) As(label string) Key {
	k.Label = label
	return k
}

// Arrows is the keys that move through a list or a text.
func Arrows(hint, help string, move func(by int)) []Key {
	return []Key{
		{Names: On("up", "down", "k", "j"), Label: "↑↓", Hint: hint, Help: help, Move: move},
		{Names: On("pgup", "pgdown"), Label: "pgup pgdn", Help: "the same, by a page", Move: move},
		{Names: On("home", "end", "g", "G"), Label: "home end", Help: "go to the first or the last", Move: move},
	}
}

// far is further than any list is long.
const far = math.MaxInt32 / 2

func distance(key string, page int) int {
	switch key {
	case "up", "k", "left", "shift+tab", "N":
		return -1
	case "pgup":
		return -page
	case "pgdown":
		return page
	case "home", "g":
		return -far
	case "end", "G":
		return far
	}
	return 1
}

// typed reports whether a key is text for now, whatever the table says.
func (k Keys) typed(name string) bool {
	return k.Type != nil && utf8.RuneCountInString(name) == 1 && (k.Claims == nil || k.Claims(name))
}

func (k Keys) find(name string) (Key, bool) {
	i := slices.IndexFunc(k.Table, func(key Key) bool { return slices.Contains(key.Names, name) })
	if i < 0 || k.typed(name) {
		return Key{}, false
	}
	return k.Table[i], true
}

// Label is what to press for a key. It is empty if all its names count as text, or belong to earlier keys.
func (k Keys) Label(key Key) string {
	reaches := func(name string) bool { first, found := k.find(name); return found && first.Help == key.Help }
	i := slices.IndexFunc(key.Names, reaches)
	switch {
	case i < 0:
		return ""
	case key.Label != "":
		return key.Label
	}
	return key.Names[i]
}
