package steps

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"time"

	"kwiz/engine/event"
	"kwiz/steps/config"
	"kwiz/steps/internal/act"
	"kwiz/steps/internal/check"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/kube"
)

func (o DrainOptions) filter() kube.Filter {
	return kube.Filter{Selector: o.PodSelector, SkipWaitForDelete: o.SkipWaitForDelete, ChunkSize: o.ChunkSize}
}

func (o DrainOptions) consent() check.Consent {
	return check.Consent{
		BarePods: o.Force, EmptyDirData: o.DeleteEmptyDirData, RefuseDaemonSets: o.RefuseDaemonSets,
		IgnoreBudgets: o.DisableEviction, DeleteLate: o.DeleteAfter > 0,
	}
}

// validateDeleteAfter refuses a fallback that would lift findings and then never come.
func (o DrainOptions) validateDeleteAfter(cfg *config.Config) error {
	if deadline := cmp.Or(o.Timeout, cfg.Timeouts.Drain); o.DeleteAfter < 0 || o.DeleteAfter >= deadline {
		return usagef("--delete-after must lie between 0 and the drain's deadline, %v", deadline)
	}
	return nil
}

// drains is how r empties the nodes, for checks and the forecast.
func (r Request) drains(nodes []string) check.Drains {
	atOnce := slices.Contains([]Operation{Drain, RemoveNode, ReplaceNode}, r.Operation)
	return check.Drains{Nodes: nodes, Consent: r.Drain.consent(), Together: atOnce, Succeeded: r.Operation == ReplaceNode}
}

// forecast is for all the nodes whose loads the planner has read.
func (r Request) forecast(f *cluster.Facts) []event.PodForecast {
	const most = 20_000 // the plan must fit a line of the journal
	if f.APIProblem != nil {
		return nil
	}
	outlooks := r.drains(slices.Collect(maps.Keys(f.Loads))).Forecast(f)
	return when(len(outlooks) <= most, outlooks...)
}

// draining is how r's drains go, once the findings shown for it have been lifted.
func (r Request) draining(cfg *config.Config, shown []event.Finding) act.Draining {
	d := act.Draining{
		Filter:  r.Drain.filter(),
		Removal: kube.Removal{Delete: r.Drain.DisableEviction, DeleteAfter: r.Drain.DeleteAfter, SkipWaitAfter: time.Duration(r.Drain.SkipWaitForDelete) * time.Second},
		Consent: r.Drain.consent().Widen(r.Allow, shown),
		Timeout: cmp.Or(r.Drain.Timeout, cfg.Timeouts.Drain),
	}
	if grace := r.Drain.GracePeriod; grace != nil && *grace >= 0 {
		d.GracePeriod = new(int64(*grace))
	}
	return d
}

func (o DrainOptions) validate() error {
	if o.PodSelector != "" {
		if err := validateSelector("--pod-selector", o.PodSelector); err != nil {
			return err
		}
	}
	if o.Timeout < 0 || o.SkipWaitForDelete < 0 || o.ChunkSize < 0 {
		return errors.New("a timeout or a chunk size cannot be negative")
	}
	return nil
}
