package look_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"kwiz/tui/internal/look"
)

func TestWrapFitsAndLosesNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOf(rapid.SampledFrom([]string{" ", "a", "-", "word", "界", "é", "e\u0301", "🙂"})).Draw(t, "text"), "")
		width := rapid.IntRange(2, 20).Draw(t, "width")
		rows := look.Wrap(text, width)
		if slices.ContainsFunc(rows, func(row string) bool { return look.Width(row) > width }) {
			t.Fatalf("too wide: %q", rows)
		}
		if strings.ReplaceAll(strings.Join(rows, ""), " ", "") != strings.ReplaceAll(text, " ", "") {
			t.Fatalf("changed: %q", rows)
		}
	})
}

func TestWrapKeepsFlagsWhole(t *testing.T) {
	got, want := look.Wrap("kwiz drain w1 --delete-emptydir-data", 25), []string{"kwiz drain w1", "--delete-emptydir-data"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestDuration(t *testing.T) {
	for d, want := range map[time.Duration]string{
		-time.Second:             "0.0s",
		800 * time.Millisecond:   "0.8s",
		9990 * time.Millisecond:  "10s",
		59700 * time.Millisecond: "1m",
		130 * time.Second:        "2m10s",
		65 * time.Minute:         "1h05m",
	} {
		if got := look.Duration(d); got != want {
			t.Errorf("Duration(%v) = %q, want %q", d, got, want)
		}
	}
}

func TestAWordThatFitsARowIsNeverBroken(t *testing.T) {
	const name = "monitoring/prometheus-kube-prometheus-stack-0"
	for width := 12; width < 70; width++ {
		rows := strings.Join(look.Wrap("1 left; "+name+" is waiting", width), "\n")
		_, pod, _ := strings.Cut(name, "/")
		if width >= len(name) && !strings.Contains(rows, name) || width >= len(pod) && !strings.Contains(rows, pod) {
			t.Errorf("at %d columns:\n%s", width, rows)
		}
	}
}
