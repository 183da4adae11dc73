package drain

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/steps/config"
	"kwiz/steps/internal/check"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/phase/evict"
	"kwiz/steps/op"
)

// drained lists the chosen nodes on which a drain has left something.
type drained struct {
	cordoned []string
	surging  []string // schedulable already, with a pod that is out of its ReplicaSet
	pods     []string // those pods
}

// Uncordon lets pods onto nodes, whoever cordoned them, and undoes the surges that a run has left there.
var Uncordon = &op.Spec[op.Selection, drained]{
	Info: op.Info{
		Name:    "uncordon",
		Short:   "Mark nodes schedulable again",
		Example: "  kwiz uncordon w1 --yes",
		Menu: op.Menu{
			Group: "Nodes", Key: "u", Title: "Uncordon nodes",
			Summary: "Marks nodes schedulable again.",
			Points:  []string{"Evicted pods do not move back."},
		},
		NeedsNodes: true, Lock: op.HostsAndLease, Sessions: true, APIOnly: true,
	},
	Params: func(o *op.Selection) []op.Param {
		return []op.Param{o.NamesParam(op.CordonedNodes), o.SelectorParam()}
	},
	Form:     func(o *op.Selection, cfg *config.Config) []op.Field { return []op.Field{o.Field(cfg)} },
	Validate: op.Selection.Validate,
	Gather:   gatherDrained,
	Check:    func(f *cluster.Facts, _ op.Selection, _ drained) finding.List { return check.Reach(f) },
	Plan: func(e *op.Env, _ op.Selection, d drained) op.Plan {
		stage := op.Stage{ID: "uncordon", Title: "Uncordon", Window: op.Together}
		for _, name := range slices.Concat(d.cordoned, d.surging) {
			stage.Lanes = append(stage.Lanes, engine.On(name, uncordon(e.Survey, name)))
		}
		summary := op.NodesChange(d.cordoned, "cordoned", "schedulable")
		if len(d.pods) > 0 {
			pods := event.Change{Object: finding.Some(d.pods), From: "in a surge", To: "in its ReplicaSet"}
			summary = append(summary, pods)
		}
		return op.Plan{Stages: []op.Stage{stage}, Preview: event.Preview{Summary: summary}}
	},
}

func gatherDrained(ctx context.Context, e *op.Env, o op.Selection) (d drained, _ error) {
	names, err := o.Gather(ctx, e)
	if err != nil {
		return d, err
	}
	isCordoned := func(name string) bool { node, _ := e.Survey.Facts.Node(name); return node.Cordoned }
	d.cordoned = lists.Filter(names, isCordoned)
	schedulable := lists.Reject(names, isCordoned)
	surging, err := surgingPods(ctx, e.Survey, schedulable)
	if err != nil {
		return d, e.NoAPI(err)
	}
	for _, name := range schedulable {
		if pods := surging[name]; len(pods) > 0 {
			d.surging, d.pods = append(d.surging, name), append(d.pods, lists.Map(pods, kube.Pod.String)...)
		}
	}
	return d, nil
}

// surgingPods lists them by node.
func surgingPods(ctx context.Context, s *cluster.Survey, nodes []string) (_ map[string][]kube.Pod, failure error) {
	ctx, cancel := context.WithTimeout(ctx, s.Timeouts.Step)
	defer cancel()
	var mu sync.Mutex
	byNode := map[string][]kube.Pod{}
	cluster.Each(nodes, func(node string) {
		pods, err := s.API.SurgingPods(ctx, node)
		mu.Lock()
		defer mu.Unlock()
		byNode[node], failure = pods, cmp.Or(failure, err)
	})
	return byNode, failure
}

func uncordon(s *cluster.Survey, node string) engine.Step {
	return engine.Step{
		ID: "uncordon", Title: "Uncordon", Timeout: s.Timeouts.Step,
		Done: func(ctx context.Context) (bool, error) {
			n, _, err := s.API.Node(ctx, node)
			if err != nil || n.Cordoned {
				return false, err
			}
			surging, err := s.API.SurgingPods(ctx, node)
			return len(surging) == 0, err
		},
		Do: func(ctx context.Context) error {
			if err := evict.UndoSurges(ctx, s, node); err != nil {
				return err
			}
			return s.API.SetScheduling(ctx, node, kube.Open)
		},
	}
}
