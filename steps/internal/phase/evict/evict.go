// Package evict drains nodes, for every operation that does: kubectl drain's flags, the pods and their forecast,
// the findings, and the steps.
package evict

import (
	"context"
	"slices"
	"sync"

	"kwiz/engine/event"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/forecast"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/lists"
	"kwiz/steps/op"
)

// Mode is how an operation goes through its nodes.
type Mode int

// The modes.
const (
	InTurn   Mode = iota // each node is uncordoned after its turn
	Together             // all nodes end up cordoned
	Removed              // and are then reset, which also ends the pods that --pod-selector spares
	Replaced             // likewise, after a node like each of them has joined
)

// Facts is a drain of some nodes, as it is expected to go.
type Facts struct {
	Nodes []string
	Mode  Mode
	Pods  map[string]kube.NodePods // by node

	Window   forecast.Window   // of the mode InTurn
	Schedule forecast.Schedule // likewise

	options   Options
	allow     []string
	forecast  []forecast.Prediction
	pdbs      []kube.PDB
	estimates map[string]forecast.Estimate // by node
}

// Gather reads the nodes' pods, the PDBs and the scheduling state, and tries their evictions as a dry run.
func Gather(ctx context.Context, e *op.Env, nodes []string, mode Mode, o Options) (*Facts, error) {
	return (&Facts{Nodes: nodes, Mode: mode}).gather(ctx, e, o)
}

// GatherRolling is Gather for nodes that take turns, as many at once as the window allows.
func GatherRolling(ctx context.Context, e *op.Env, nodes []string, w forecast.Window, o Options) (*Facts, error) {
	return (&Facts{Nodes: nodes, Mode: InTurn, Window: w}).gather(ctx, e, o)
}

func (d *Facts) gather(ctx context.Context, e *op.Env, o Options) (*Facts, error) {
	if d.allow = e.Allow; len(d.Nodes) == 0 {
		return d.Forecast(e.Survey.Facts, kube.SchedulingState{}, o), nil
	}
	ctx, cancel := context.WithTimeout(ctx, e.Config.Timeouts.Step)
	defer cancel()
	api, filter := e.Survey.API, o.filter()
	if d.Mode >= Removed {
		filter.Selector = ""
	}
	state, err := api.SchedulingState(ctx, o.ChunkSize)
	if err == nil {
		d.Pods, err = api.PodsByNode(ctx, state, d.Nodes, filter)
	}
	if err != nil {
		return nil, e.NoAPI(err)
	}
	var pods []kube.Pod
	for _, on := range d.Pods {
		pods = append(pods, on.Pods...)
	}
	var reading sync.WaitGroup
	reading.Go(func() { state.Objections = api.DryRunEvictions(ctx, d.Pods) })
	if state.Owners, err = api.Owners(ctx, pods); err == nil {
		state.Replacements = api.DryRunReplacements(ctx, pods, state.Owners)
	}
	if reading.Wait(); err != nil {
		return nil, e.NoAPI(err)
	}
	return d.Forecast(e.Survey.Facts, state, o), nil
}

// Forecast simulates the drain, once for both the findings and the preview. It returns d.
func (d *Facts) Forecast(f *cluster.Facts, state kube.SchedulingState, o Options) *Facts {
	d.options = o
	c := forecast.Cluster{Time: f.Time, Nodes: f.Nodes, NodePods: d.Pods, SchedulingState: state}
	d.forecast, d.estimates = forecast.Of(c, d.drainOf(d.Nodes...)), map[string]forecast.Estimate{}
	d.pdbs = state.PDBs
	if d.Mode == InTurn {
		d.Schedule = forecast.Usual(c, d.drainOf(d.Nodes...))
	}
	for _, nodes := range d.atOnce() {
		estimate := forecast.Duration(c, d.drainOf(nodes...))
		for _, node := range nodes {
			d.estimates[node] = estimate
		}
	}
	return d
}

// atOnce splits the nodes into those that are drained at the same time, and so share their PDBs.
func (d *Facts) atOnce() (batches [][]string) {
	if d.Mode != InTurn {
		return [][]string{d.Nodes}
	}
	batches = slices.Collect(slices.Chunk(d.Nodes, 1))
	for _, group := range d.Window.Groups {
		if d.Window.Size > 1 {
			batches = slices.AppendSeq(batches, slices.Chunk(group, d.Window.Size))
		}
	}
	return batches
}

// HasPDBs reports whether a PDB covers one of the pods that leave the node.
func (d *Facts) HasPDBs(node string) bool {
	pods := d.Pods[node].Pods
	return slices.ContainsFunc(d.pdbs, func(b kube.PDB) bool { return slices.ContainsFunc(pods, b.Covers) })
}

func (d *Facts) drainOf(nodes ...string) forecast.Drain {
	o := d.options
	return forecast.Drain{
		Nodes: nodes, Together: d.Mode != InTurn, Succeeded: d.Mode == Replaced,
		Delete: o.DisableEviction, DeleteLate: o.DeleteAfter > 0,
		GracePeriod: o.GracePeriod.seconds, WaitForJobs: o.WaitForJobs, Surge: o.Surge, Window: d.Window,
	}
}

// running is the drain of a node once the run is under way. A Job that has started since the review, and would fail,
// is left to finish, unless the operator has agreed to such a loss: by --allow, or by accepting a review that had one.
func (d *Facts) running(node string) forecast.Drain {
	failsJob := func(t forecast.Trouble) bool { return t.Cause == forecast.FailsJob }
	shown := slices.ContainsFunc(d.forecast, func(p forecast.Prediction) bool {
		return slices.ContainsFunc(p.Troubles, failsJob)
	})
	drain := d.drainOf(node)
	drain.SpareJobs = !shown && !slices.Contains(d.allow, finding.JobFails.ID)
	return drain
}

// Preview says what the drain will do to every pod.
func (d *Facts) Preview() []event.PodForecast {
	if len(d.forecast) > 20_000 { // the plan must fit a line of the journal
		return nil
	}
	return lists.Map(d.forecast, func(p forecast.Prediction) event.PodForecast { return p.PodForecast })
}

func (o Options) filter() kube.Filter {
	return kube.Filter{Selector: o.PodSelector, SkipWaitForDelete: o.SkipWaitForDelete, ChunkSize: o.ChunkSize}
}
