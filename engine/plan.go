// Package engine runs plans. It knows nothing of Kubernetes or of terminals:
// it calls steps, and says what happens in a journal of events.
//
// Stages run in order; a stage's lanes run side by side, at most Window at
// once; a lane's steps run in order.
package engine

import (
	"context"
	"slices"
	"time"

	"kwiz/engine/event"
)

// Plan is all that an operation will do. Building one changes nothing.
type Plan struct {
	Title    string
	Findings []event.Finding
	Stages   []Stage
	Preview  event.Preview
	Omits    string // what was asked for and is left undone, as a sentence for the run's end

	Read   time.Time         // when the reading of its facts began
	Made   time.Time         // and ended
	Inputs map[string]string // a digest of each input to the steps that the outline does not show

	Resumes  string          // the run that this one continues
	Cleanups []event.Cleanup // those that the resumed run left pending

	// CleanUp undoes a change that a step recorded with AddCleanup, and that is still pending
	// when the run ends. It must be safe to repeat, and to call for a change that was never made.
	CleanUp func(context.Context, event.Cleanup) error
	// Locker, if set, keeps other runs away for as long as this one lasts.
	Locker Locker
	// Replan, if set, is called with the lock held and before the first step, unless the run is unattended and the
	// plan only seconds old. It returns the plan to carry out: this one's work, from facts that are fresh.
	// Any error refuses the run; a ChangedError says how the plan has changed.
	Replan func(ctx context.Context, run string) (Plan, error)

	// CleanupTimeout bounds each CleanUp, and the taking and releasing of the lock.
	CleanupTimeout time.Duration
	// CleanupNeeds, if set, says how long a cleanup may take. It can only lengthen CleanupTimeout.
	CleanupNeeds func(event.Cleanup) time.Duration
	// Vitals, if set, is asked for the cluster's health every two seconds of a run.
	Vitals func(context.Context) []event.Gauge
	// Report, if set, reads back what a run has come to, after its cleanups. It must end by a deadline of its own.
	// asPlanned is false if a step was skipped, or has warned.
	Report func(ctx context.Context, result event.Result, asPlanned bool) *event.Report
}

// Stage is a set of lanes. A Window of 0 runs all of them at once.
type Stage struct {
	ID     string
	Title  string
	Window int
	Lanes  []Lane
	// Admit, if set, chooses among the waiting lanes those that start now, by their hosts. It is asked whenever a lane
	// ends, and now and then in between. If it chooses none while none is running, the first one starts.
	Admit func(ctx context.Context, running, waiting []string) []string
	// A Background stage goes on while the stages that follow it and are marked Beside run. Any other waits for it.
	Background, Beside bool
	// Always makes it run after the cleanups, also if the run has failed or was stopped. Only a Kill prevents that.
	// Its steps run one by one, and each of them runs. Result tells them how the run has ended.
	Always bool
}

// Lane is the steps of one host.
type Lane struct {
	Host   string
	NoHost bool // the steps run on no host, and Host is only a label
	Steps  []Step
}

// On makes a lane.
func On(host string, steps ...Step) Lane { return Lane{Host: host, Steps: steps} }

// Step is one thing that an operator would do. Every attempt calls Done, Guard
// and Do in that order, which makes a retry the same as a first try.
type Step struct {
	ID    string // unique in its lane, and stable between runs
	Title string

	Done  func(context.Context) (bool, error) // optional: is the work there already?
	Guard func(context.Context) error         // optional: is it safe, on fresh facts?
	Do    func(context.Context) error         // the only one to change anything

	// Needs, if set, is asked once before the first attempt how long the work may take. It can only lengthen Timeout.
	Needs func(context.Context) time.Duration

	Timeout       time.Duration // for all attempts together
	Skippable     bool          // later steps are safe without it
	Interruptible bool          // a stop need not wait for it; any step is interruptible within Await or Watch
	Harmless      bool          // it only prepares or looks: the cluster stays as it was
	OffCluster    bool          // it changes only a host that has yet to join: a later refusal is still one
	Disrupts      Disruption    // for the planner to derive a guard from
	Permissions   []string      // for the planner to ask for beforehand
}

// Disruption is what a step may stop on its lane's host.
type Disruption int

// The disruptions. Each includes those before it.
const (
	Nothing    Disruption = iota
	StaticPods            // it restarts the container runtime, or starts a kubelet that may replace them
	WholeHost             // it may stop any service
)

// Outline describes the plan. It overrides the findings named in allow, unless they are final.
func (p Plan) Outline(allow []string) event.Plan {
	outline := event.Plan{Title: p.Title, Cleanups: p.Cleanups, Preview: p.Preview}
	outline.Findings = event.Allow(p.Findings, allow)
	for _, stage := range p.Stages {
		var lanes []event.Lane
		for _, lane := range stage.nonEmptyLanes() {
			steps := make([]event.Step, len(lane.Steps))
			for i, step := range lane.Steps {
				steps[i] = event.Step{Path: stepPath(stage, lane, step), Title: step.Title}
			}
			lanes = append(lanes, event.Lane{Host: lane.Host, Steps: steps})
		}
		if lanes != nil {
			shown := event.Stage{
				ID: stage.ID, Title: stage.Title, Window: stage.Window, Lanes: lanes,
				Auto: stage.Admit != nil, Beside: stage.Beside,
			}
			outline.Stages = append(outline.Stages, shown)
		}
	}
	return outline
}

// Harmless reports whether every step is harmless.
func (p Plan) Harmless() bool {
	return !slices.ContainsFunc(p.Stages, func(s Stage) bool {
		return slices.ContainsFunc(s.Lanes, func(l Lane) bool {
			return slices.ContainsFunc(l.Steps, func(step Step) bool { return !step.Harmless })
		})
	})
}

// nonEmptyLanes leaves out the lanes without steps, so that a planner need not.
func (s Stage) nonEmptyLanes() []Lane {
	return slices.DeleteFunc(slices.Clone(s.Lanes), func(l Lane) bool { return len(l.Steps) == 0 })
}

func stepPath(stage Stage, lane Lane, step Step) string {
	return stage.ID + "/" + lane.Host + "/" + step.ID
}
