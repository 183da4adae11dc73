package look

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestEverySignOnAScreenHasAStandInOfItsWidth(t *testing.T) {
	screens, _ := filepath.Glob("../../../testdata/screens/*.txt")
	if len(screens) == 0 {
		t.Fatal("there are no screens")
	}
	for _, file := range screens {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for row := range strings.SplitSeq(string(text), "\n") {
			if plain := ASCII(row); len(plain) != Width(row) || strings.Count(plain, "?") != strings.Count(row, "?") {
				t.Errorf("%s: %q becomes %q", file, row, plain)
			}
		}
	}
	if got := ASCII("日本 é"); got != "???? ?" {
		t.Errorf("other text becomes %q", got)
	}
}
