package finding

import (
	"strings"
	"testing"
)

func TestLongListsAreCut(t *testing.T) {
	if got, want := Some(strings.Fields("a b c d e f")), "a, b, c, d and 2 more"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
