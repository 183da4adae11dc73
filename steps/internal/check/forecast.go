package check

import (
	"kwiz/engine/event"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/forecast"
)

// Forecast says what the drains will do to every pod.
func (d Drains) Forecast(f *cluster.Facts) (outlooks []event.PodForecast) {
	for _, o := range d.play(f) {
		outlooks = append(outlooks, o.PodForecast)
	}
	return outlooks
}

func (d Drains) play(f *cluster.Facts) []forecast.Prediction {
	return forecast.Of(
		forecast.Cluster{Time: f.Time, Nodes: f.Nodes, Loads: f.Loads, SchedulingState: f.Scene},
		forecast.Drain{Nodes: d.Nodes, Together: d.Together, Succeeded: d.Succeeded, Delete: d.IgnoreBudgets, DeleteLate: d.DeleteLate},
	)
}

// obstacles are the forecast's troubles as findings. Pods with the same trouble share one.
func (d Drains) obstacles(f *cluster.Facts) Findings {
	type obstacle struct {
		kind Kind
		why  string
	}
	var order []obstacle
	pods := map[obstacle][]string{}
	for _, o := range d.play(f) {
		for _, trouble := range o.Troubles {
			if k, worthIt := d.kindOf(f, o, trouble.Cause); worthIt {
				key := obstacle{k, trouble.Why}
				if pods[key] == nil {
					order = append(order, key)
				}
				pods[key] = append(pods[key], o.Pod)
			}
		}
	}
	var fs Findings
	for _, o := range order {
		fs.add(o.kind, some(pods[o]), "%s", o.why)
	}
	return fs
}

var kindByCause = map[forecast.Cause]Kind{
	forecast.NeverAllows: budgetNever, forecast.Overlap: budgetOverlap, forecast.Exhausted: budgetStuck,
	forecast.Denied: evictionDenied, forecast.NotYet: evictionWaits,
	forecast.Pinned: pinnedPods, forecast.NoRoom: noRoom, forecast.Tolerates: cordonTolerated,
}

func (d Drains) kindOf(f *cluster.Facts, o forecast.Prediction, cause forecast.Cause) (_ Kind, worthIt bool) {
	switch {
	case cause == forecast.NoRoom && d.alone(f, o.Node): // the request plainly implies it, and nowhere-to-go says so
		return Kind{}, false
	case (cause == forecast.NoRoom || cause == forecast.Pinned) && o.Outcome == event.Returns && !d.Together:
		return podsReturn, true
	}
	return kindByCause[cause], true
}
