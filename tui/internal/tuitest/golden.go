// Package tuitest is what the tests of tui share: golden files, hand-built runs,
// and a window to press keys in.
package tuitest

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite the golden files in testdata/screens")

// Golden compares text with testdata/screens/NAME.txt, apart from the spaces that end its lines.
func Golden(t *testing.T, name, text string) {
	t.Helper()
	var got string
	for line := range strings.Lines(text) {
		got += strings.TrimRight(line, " \n") + "\n"
	}
	path := filepath.Join(moduleRoot(t), "testdata", "screens", name+".txt")
	if *update {
		if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	want, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if got != string(want) {
		t.Errorf("%s differs; if that is meant, run this package's tests with -update\ngot:\n%s\nwant:\n%s",
			name, got, want)
	}
}

func moduleRoot(t *testing.T) string {
	dir, err := os.Getwd()
	for ; err == nil && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, missing := os.Stat(filepath.Join(dir, "go.mod")); missing == nil {
			return dir
		}
	}
	t.Fatal("no go.mod above this test", err)
	return ""
}
