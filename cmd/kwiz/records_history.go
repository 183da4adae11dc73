package main

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"kwiz/engine/journal"
)

func (a *app) historyCommand() *cobra.Command {
	var f runFilter
	var limit int
	states := strings.Join(runStates, ", ")
	cmd := &cobra.Command{
		Use:   "history [WORD...]",
		Short: "List past runs: who, what, when, result, duration and ticket",
		Long: "List the recorded runs, oldest first. Each WORD must be a whole word of the run's title.\n" +
			"--ticket shows only the runs of one ticket.",
		Example: "  kwiz history --since 7d --result failed,died\n  kwiz history drain w1 --json",
		RunE: func(cmd *cobra.Command, words []string) error {
			f.words, f.ticket = words, a.ticket
			for _, result := range f.results {
				if !slices.Contains(runStates, result) {
					return fmt.Errorf("--result: %q is not one of %s", result, states)
				}
			}
			if cmd.Flags().Changed("limit") && limit < 1 {
				return errors.New("--limit must be 1 or more")
			}
			runs, err := a.recordedRuns()
			if errors.Is(err, errUnrecorded) {
				_, _ = fmt.Fprintln(a.stderr, "kwiz:", err)
			} else if err != nil {
				return err
			}
			runs = slices.DeleteFunc(runs, func(run journal.Summary) bool { return !f.keeps(run) })
			if limit > 0 {
				runs = runs[max(0, len(runs)-limit):]
			}
			plain := func() error { return a.terminal.History(runs) }
			return a.print(map[string]any{"runs": historyEntries(runs)}, plain)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&f.cluster, "cluster", "", "show only runs on the cluster with this `NAME`")
	flags.StringVar(&f.operator, "operator", "", "show only runs by this `USER` or USER@MACHINE")
	flags.StringSliceVar(&f.results, "result", nil, "show only runs with this `RESULT`: "+states)
	flags.Var(&f.since, "since",
		"show only runs started since this `TIME`: 2025-06-30 (UTC), RFC 3339, or an age such as 36h or 7d")
	flags.Var(&f.until, "until", "show only runs started before this `TIME`")
	flags.IntVarP(&limit, "limit", "n", 0, "show only the latest `N` runs")
	return cmd
}

var runStates = []string{"done", "already", "failed", "interrupted", "refused", "running", "died"}

// runFilter's zero value keeps every run.
type runFilter struct {
	cluster, operator, ticket string
	words, results            []string
	since, until              timeFlag
}

func (f runFilter) keeps(run journal.Summary) bool {
	h := run.Header
	said := slices.Concat(h.Args, strings.Fields(run.Title))
	is := func(wanted string, values ...string) bool { return wanted == "" || slices.Contains(values, wanted) }
	person, _, _ := strings.Cut(h.Operator, " (") // what follows names an SSH key
	user, _, _ := strings.Cut(person, "@")
	return is(f.cluster, h.Cluster) && is(f.ticket, h.Ticket) && is(f.operator, h.Operator, person, user) &&
		(len(f.results) == 0 || slices.Contains(f.results, run.State())) &&
		!run.Started.Before(f.since.Time) && (f.until.IsZero() || run.Started.Before(f.until.Time)) &&
		!slices.ContainsFunc(f.words, func(word string) bool { return !slices.Contains(said, word) })
}

// timeFlag is a flag's value: a date, a time, or an age.
type timeFlag struct{ time.Time }

func (m *timeFlag) Set(text string) error {
	for _, layout := range []string{time.DateOnly, time.DateTime, time.RFC3339} {
		if at, err := time.Parse(layout, text); err == nil {
			m.Time = at
			return nil
		}
	}
	count, inDays := strings.CutSuffix(text, "d")
	if days, err := strconv.ParseUint(count, 10, 16); err == nil && inDays {
		text = fmt.Sprint(24*days, "h")
	}
	age, err := time.ParseDuration(text)
	if err != nil || age < 0 {
		return errors.New("use a date such as 2025-06-30, an RFC 3339 time, or an age such as 36h or 7d")
	}
	m.Time = time.Now().Add(-age)
	return nil
}

func (m *timeFlag) String() string { return "" }

func (m *timeFlag) Type() string { return "time" }

// historyEntry is a run under --json. Fields are only ever added.
type historyEntry struct {
	Run      string    `json:"run"`
	Cluster  string    `json:"cluster"`
	Practice bool      `json:"practice,omitempty"`
	Operator string    `json:"operator"`
	Title    string    `json:"title"`
	Args     []string  `json:"args"`
	Ticket   string    `json:"ticket,omitempty"`
	Resumes  string    `json:"resumes,omitempty"`
	Result   string    `json:"result"`
	Started  time.Time `json:"started"`
	Ended    time.Time `json:"ended,omitzero"`
	Seconds  float64   `json:"seconds"`
	Journal  string    `json:"journal"`
}

func historyEntries(runs []journal.Summary) []historyEntry {
	entries := make([]historyEntry, len(runs))
	for i, run := range runs {
		h := run.Header
		entries[i] = historyEntry{
			Run: run.Run, Cluster: h.Cluster, Practice: h.Practice, Operator: h.Operator, Title: run.Title,
			Args: h.Args, Ticket: h.Ticket, Resumes: h.Resumes, Result: run.State(), Started: run.Started,
			Seconds: float64(run.Took(time.Now()).Milliseconds()) / 1000, Journal: run.Path,
		}
		if !run.Live {
			entries[i].Ended = run.Ended
		}
	}
	return entries
}
