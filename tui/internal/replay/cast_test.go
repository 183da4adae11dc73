package replay_test

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/charmbracelet/x/vt"

	"kwiz/tui/internal/replay"
)

func TestCastPlaysOnATerminal(t *testing.T) {
	var file bytes.Buffer
	if err := replay.Cast(&file, load(t, retried().Events)); err != nil {
		t.Fatal(err)
	}
	lines := slices.Collect(bytes.Lines(file.Bytes()))
	var header struct{ Version, Width, Height int }
	if err := json.Unmarshal(lines[0], &header); err != nil || header.Version != 2 {
		t.Fatalf("the header is %s: %v", lines[0], err)
	}

	terminal := vt.NewEmulator(header.Width, header.Height)
	unseen := []string{"cp1 · Download v1.34.3", "last seen: connection refused", "Failed: w1 · Drain", "ann chose to retry", "✓ Done · upgrade"}
	var (
		markers    []string
		at, before float64
		code, data string
	)
	for _, line := range lines[1:] {
		if err := json.Unmarshal(line, &[]any{&at, &code, &data}); err != nil || at < before || strings.Contains(data, "\x1b]") {
			t.Fatalf("after %v comes %s: %v", before, line, err)
		}
		if before = at; code == "m" {
			markers = append(markers, data)
			continue
		}
		if _, _ = terminal.WriteString(data); len(unseen) > 0 && strings.Contains(terminal.String(), unseen[0]) {
			unseen = unseen[1:]
		}
	}
	if len(unseen) > 0 || at > 60 {
		t.Errorf("in %v seconds it never showed %q, and ended with:\n%s", at, unseen, terminal)
	}
	if want := []string{"Download", "Snapshot etcd", "Control planes", "Kubelets", "w1 · Drain failed"}; !slices.Equal(markers, want) {
		t.Errorf("the markers are %q", markers)
	}
}
