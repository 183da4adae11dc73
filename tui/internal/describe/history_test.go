package describe_test

import (
	"io"
	"strings"
	"testing"

	"github.com/charmbracelet/lipgloss"

	"kwiz/engine/event"
	"kwiz/engine/journal"
	"kwiz/tui/internal/describe"
	"kwiz/tui/internal/look"
	"kwiz/tui/internal/tuitest"
)

func TestHistoryFitsItsPage(t *testing.T) {
	run := func(cluster, title string) journal.Summary {
		header := event.Header{Cluster: cluster, Operator: "ops@jump1", Ticket: "T1234"}
		return journal.Summary{Run: "20000101-000000-abcd", Title: title, Header: header, Started: tuitest.Epoch, Ended: tuitest.Epoch, Result: event.Interrupted}
	}
	long := "upgrade v1.31.9 → v1.32.3 → v1.33.4 → v1.34.3"
	for _, test := range []struct {
		width    int
		other    journal.Summary
		headings string
	}{
		{200, run("prod", long), "RUN STARTED (UTC) CLUSTER WHO WHAT RESULT TOOK TICKET"},
		{80, run("prod", "node add w4"), "RUN WHO WHAT RESULT TOOK TICKET"},
		{80, run("staging", "node add w4"), "RUN CLUSTER WHO WHAT RESULT TOOK"},
		{80, run("staging", long), "RUN CLUSTER WHAT RESULT"},
	} {
		page := describe.Page{Theme: look.Colour(lipgloss.NewRenderer(io.Discard)), Width: test.width}
		rows := page.History([]journal.Summary{run("prod", "drain w1"), test.other}, tuitest.Epoch)
		if got := strings.Join(strings.Fields(rows[0]), " "); got != test.headings || look.Widest(rows) > test.width || !strings.Contains(rows[2], "interrupted") {
			t.Errorf("want %s within %d columns:\n%s", test.headings, test.width, strings.Join(rows, "\n"))
		}
	}
}
