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
	InTurn   Mode = iota // each node is uncordoned before the next is drained
	Together             // all nodes end up cordoned
	Removed              // and are then reset, which also ends the pods that --pod-selector spares
	Replaced             // likewise, after a node like each of them has joined
)

// Facts is a drain of some nodes, as it is expected to go.
type Facts struct {
	Nodes []string
	Mode  Mode
	Pods  map[string]kube.NodePods // by node

	options   Options
	allow     []string
	forecast  []forecast.Prediction
	estimates map[string]forecast.Estimate // by node
}

// Gather reads the nodes' pods, the PDBs and the scheduling state, and tries their evictions as a dry run.
func Gather(ctx context.Context, e *op.Env, nodes []string, mode Mode, o Options) (*Facts, error) {
	d := &Facts{Nodes: nodes, Mode: mode, allow: e.Allow}
	if len(nodes) == 0 {
		return d.Forecast(e.Survey.Facts, kube.SchedulingState{}, o), nil
	}
	ctx, cancel := context.WithTimeout(ctx, e.Config.Timeouts.Step)
	defer cancel()
	api, filter := e.Survey.API, o.filter()
	if mode >= Removed {
		filter.Selector = ""
	}
	state, err := api.SchedulingState(ctx, o.ChunkSize)
	if err == nil {
		d.Pods, err = api.PodsByNode(ctx, state, nodes, filter)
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
	atOnce := len(d.Nodes) // nodes that are drained at once share their PDBs
	if d.Mode == InTurn {
		atOnce = 1
	}
	for nodes := range slices.Chunk(d.Nodes, max(1, atOnce)) {
		estimate := forecast.Duration(c, d.drainOf(nodes...))
		for _, node := range nodes {
			d.estimates[node] = estimate
		}
	}
	return d
}

func (d *Facts) drainOf(nodes ...string) forecast.Drain {
	o := d.options
	return forecast.Drain{
		Nodes: nodes, Together: d.Mode != InTurn, Succeeded: d.Mode == Replaced,
		Delete: o.DisableEviction, DeleteLate: o.DeleteAfter > 0,
		GracePeriod: o.GracePeriod.seconds, WaitForJobs: o.WaitForJobs,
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
