package reconfigure

import (
	"context"
	"errors"
	"slices"

	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/phase/drift"
	"kwiz/steps/op"
)

// Difference is how one file on a host differs from the cluster's configuration. Its JSON is that of kwiz config diff.
type Difference struct {
	Host  string   `json:"host"`
	File  string   `json:"file"`
	Cause Cause    `json:"cause"`
	Diff  []string `json:"diff"` // what runs, after "-", and what the configuration says, after "+"
}

// Cause is why a file differs.
type Cause string

// The causes.
const (
	Pending Cause = "pending" // the configuration has a change that kwiz config apply would roll out
	Edited  Cause = "edit"    // the file was edited by hand
)

// Diff compares the hosts with the ConfigMaps, or with what they would be after the changes in a file.
// The findings tell of what could not be compared, or could not be applied. The error is a UsageError.
func Diff(ctx context.Context, e *op.Env, file string) ([]Difference, finding.List, error) {
	r, err := readRequest(Options{File: file})
	if err != nil {
		return nil, nil, err
	}
	survey(ctx, e, r)
	c, err := compare(ctx, e, r)
	if refusal, refused := errors.AsType[op.Refusal](err); refused {
		return nil, finding.List(refusal), nil
	} else if err != nil {
		return nil, nil, err
	}
	fs := c.checkHosts(e.Survey.Facts)
	for i := range fs { // nothing is left behind by a look
		if fs[i].ID == finding.LeftBehind.ID {
			fs[i] = finding.Unchecked.New(fs[i].Object, "%s", fs[i].Message)
		}
	}
	fs.Advise(c.checkLimits())
	return c.differences(), fs, nil
}

func (c *Comparison) differences() (all []Difference) {
	for _, n := range c.nodes {
		for _, file := range n.files {
			edits := slices.Clone(file.Edits)
			for i := range edits {
				edits[i].Outcome = drift.Pending // for a diff in the same direction
			}
			pending := lists.Reject(file.Changes, func(change drift.Change) bool { return edits.Has(change.Path) })
			all = append(all,
				Difference{n.Name, file.Path, Pending, pending.UnifiedDiff()},
				Difference{n.Name, file.Path, Edited, edits.UnifiedDiff()})
		}
	}
	return lists.Filter(all, func(d Difference) bool { return len(d.Diff) > 0 })
}

// CheckDrift is the part of kwiz check that compares the surveyed hosts, of which it reports on the named ones.
// A cluster that cannot be read has findings of its own.
func CheckDrift(ctx context.Context, e *op.Env, names []string) (fs finding.List) {
	c, err := compare(ctx, e, request{})
	if err != nil {
		return nil
	}
	for _, name := range names {
		if err := c.unread[name]; err != nil {
			fs.Merge(finding.Unchecked, name, "kwiz cannot compare the host with the cluster's configuration: %v", err)
		}
	}
	messages := map[Cause]string{
		Pending: "the cluster's configuration has changes that %s does not run with yet",
		Edited:  "%s has manual edits that the cluster's configuration does not have",
	}
	for _, d := range lists.Filter(c.differences(), func(d Difference) bool { return slices.Contains(names, d.Host) }) {
		spaced := lists.Map(d.Diff, func(line string) string { return line[:1] + " " + line[1:] })
		fs.MergeDiff(finding.ConfigDrift.New(d.Host, messages[d.Cause], d.File), spaced)
	}
	return fs
}
