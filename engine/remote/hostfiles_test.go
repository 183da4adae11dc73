package remote

import (
	"path/filepath"
	"testing"
)

func TestKnownHostsAreParsedAgainOnlyAfterAChange(t *testing.T) {
	var cache hostFiles
	path := filepath.Join(t.TempDir(), "known_hosts")
	read := func() *knownLine {
		lines, err := cache.read(path)
		must(t, err)
		return &lines[0]
	}
	writeFile(t, path, "w1\n")
	first := read()
	if read() != first {
		t.Error("it was parsed twice")
	}
	writeFile(t, path, "w2\n")
	if got := read().hosts; got != "w2" {
		t.Errorf("it still has %s", got)
	}
}
