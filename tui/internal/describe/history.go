package describe

import (
	"slices"
	"strings"
	"time"

	"kwiz/engine/event"
	"kwiz/engine/journal"
	"kwiz/tui/internal/look"
	"kwiz/tui/internal/progress"
)

// widestTitle keeps one run on many nodes from widening every row.
const widestTitle = 48

// The columns of a table of runs.
const (
	runColumn = iota
	startedColumn
	clusterColumn
	whoColumn
	whatColumn
	resultColumn
	tookColumn
	ticketColumn
)

// History is a table of runs. A narrow page drops the start time, which a run's ID has too, and then more columns.
func (p Page) History(runs []journal.Summary, now time.Time) []string {
	if len(runs) == 0 {
		return p.Aside("No runs.")
	}
	table, spare := p.runTable(runs, now), []int{startedColumn, ticketColumn, whoColumn, tookColumn}
	if !slices.ContainsFunc(runs, func(run journal.Summary) bool {
		return run.Header.Practice || run.Header.Cluster != runs[0].Header.Cluster
	}) {
		spare = slices.Insert(spare, 1, clusterColumn)
	}
	return narrowed(table, p.Width, spare...)
}

// RunList is the table of one cluster's runs, with a cursor on one.
func (p Page) RunList(runs []journal.Summary, now time.Time, at int) []string {
	const cursor = "❯ "
	table := p.runTable(runs, now)
	for _, cells := range table {
		cells[runColumn], cells[clusterColumn] = "", ""
	}
	rows := narrowed(table, p.Width-look.Width(cursor), ticketColumn, whoColumn, tookColumn)
	for i, row := range rows {
		rows[i] = "  " + row
		if i == at+1 {
			rows[i] = p.Select(cursor+row, p.Width)
		}
	}
	return rows
}

func (p Page) runTable(runs []journal.Summary, now time.Time) [][]string {
	table := [][]string{p.headings("RUN", "STARTED (UTC)", "CLUSTER", "WHO", "WHAT", "RESULT", "TOOK", "TICKET")}
	for _, run := range runs {
		cluster, what := cell(run.Header.Cluster), look.Shorten(cell(run.Title), widestTitle)
		if run.Header.Practice {
			cluster += " " + p.Badge.Render("PRACTICE")
		}
		if run.Header.Resumes != "" {
			what += p.Dim.Render(" (resumed)")
		}
		state := progress.StateAfter(run.Result)
		if run.Live {
			state = progress.Running
		}
		table = append(table, []string{
			runColumn: p.Accent.Render(cell(run.Run)), startedColumn: run.Started.UTC().Format(time.DateTime),
			clusterColumn: cluster, whoColumn: cell(Person(run.Header.Operator)), whatColumn: what,
			resultColumn: p.Mark(state) + " " + cell(run.State()),
			tookColumn:   look.Duration(run.Took(now)), ticketColumn: cell(run.Header.Ticket),
		})
	}
	return table
}

// narrowed fits a table of runs into a width: it drops the spare columns in turn, and then shortens the titles.
func narrowed(table [][]string, width int, spare ...int) []string {
	excess := func() int { return look.Widest(look.Columns(table)) - width }
	for _, column := range spare {
		if excess() > 0 {
			for _, cells := range table {
				cells[column] = ""
			}
		}
	}
	if over := excess(); over > 0 {
		titles := 0
		for _, cells := range table {
			titles = max(titles, look.Width(cells[whatColumn]))
		}
		for _, cells := range table {
			cells[whatColumn] = look.Fit(cells[whatColumn], max(titles-over, len("WHAT")))
		}
	}
	return look.Columns(table)
}

// Person is an operator's name without the fingerprint that the record adds to it.
func Person(name string) string {
	name, _, _ = strings.Cut(name, " (SHA256:")
	return event.Plain(name)
}
