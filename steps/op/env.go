package op

import (
	"context"
	"io"
	"slices"
	"time"

	"kwiz/engine/event"
	"kwiz/steps/config"
	"kwiz/steps/internal/check"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/host"
)

// Env is what the runner gives an operation.
type Env struct {
	Config *config.Config
	Fleet  *cluster.Fleet
	Survey *cluster.Survey // set by Read

	Operator      string
	Allow         []string
	DryRun        bool
	HasLock       bool // the plan is the one that a run makes again, once it has the lock
	SnapshotDir   string
	Occasion      string                 // of an automatic snapshot
	Stdout        io.Writer              // nil unless it is free for data
	HookVariables []string               // NAME=VALUE
	Earlier       *Unfinished            // the run that this one continues, or nil
	Removed       func(node string) bool // whether a recorded run was asked to remove the node
}

// Read surveys the control planes, the given hosts, the API and etcd. What cannot be read is noted in the facts.
func (e *Env) Read(ctx context.Context, hosts ...config.Host) *cluster.Survey {
	e.Survey = e.Fleet.Survey(ctx, e.Config, hosts)
	return e.Survey
}

// ReadWithNew is Read for work in which hosts join. Unless it is a dry run, it waits for those that are still starting.
func (e *Env) ReadWithNew(ctx context.Context, joining []config.Host, others ...config.Host) *cluster.Survey {
	hosts := slices.Concat(others, joining)
	if s := e.Read(ctx, hosts...); e.DryRun || !s.AwaitLogins(ctx, joining) {
		return s
	}
	return e.Read(ctx, hosts...)
}

// IsolateDownloads is for a Gather that downloads. In a dry run, or beside another run, that goes to a directory of
// its own, which the returned function deletes on the machines. Otherwise the downloads stay, for the run.
func (e *Env) IsolateDownloads() (discard func(context.Context, ...*cluster.Machine)) {
	s := e.Survey
	if e.DryRun || s.Facts.Holder != nil && !e.HasLock {
		s.Scratch = host.NewScratch()
	}
	return func(ctx context.Context, used ...*cluster.Machine) {
		if s.Scratch == "" {
			return
		}
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), s.Timeouts.Step)
		defer cancel()
		cluster.Each(used, func(m *cluster.Machine) { _ = s.Host(m).DiscardScratch(ctx) }) // it is only a cache
		s.Scratch = ""
	}
}

// Refusal is the findings of a Gather that cannot go on.
type Refusal finding.List

func (Refusal) Error() string { return "the cluster cannot be read well enough to make a plan" }

// NoAPI turns a failed read of the API into a Refusal. NoAPI(nil) is nil.
func (e *Env) NoAPI(err error) error {
	if err == nil {
		return nil
	}
	return Refusal(check.ReachAPI(e.Survey.Facts.WithoutAPI(err)))
}

// Unfinished is what the journal tells of a run that stopped short. Its methods take nil for no such run.
type Unfinished struct {
	Resumed bool // kwiz resume asked for the rest; otherwise the same command was given again
	Started time.Time
	Steps   []PastStep
}

// PastStep is a step in the plan of an earlier run.
type PastStep struct {
	Stage, Host, ID string
	Finished        bool
	Items           []event.Item // that it reported
}

// Pending reports whether the run had a step for the host, and did not finish it.
func (u *Unfinished) Pending(host, id string) bool {
	return u.AnyPending(func(s PastStep) bool { return s.Host == host && s.ID == id })
}

// AnyPending reports whether the run did not finish one of the chosen steps.
func (u *Unfinished) AnyPending(chosen func(PastStep) bool) bool {
	return u != nil && slices.ContainsFunc(u.Steps, func(s PastStep) bool { return !s.Finished && chosen(s) })
}

// IsResumed reports whether work may be skipped because the journal has it.
func (u *Unfinished) IsResumed() bool { return u != nil && u.Resumed }

// Left reports whether a step is still to be done, for work that the cluster does not show, such as a reboot.
func (u *Unfinished) Left(host, id string) bool { return !u.IsResumed() || u.Pending(host, id) }

// Items lists what a host's step has reported.
func (u *Unfinished) Items(host, id string) (items []event.Item) {
	for _, s := range u.Steps {
		if s.Host == host && s.ID == id {
			items = append(items, s.Items...)
		}
	}
	return items
}
