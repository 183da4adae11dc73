// Package forecast plays a drain through, with the rules of the eviction API and
// the scheduler's filters, and says what becomes of every pod. It does no I/O.
//
// It knows where a replacement fits, not which of those nodes the scheduler will prefer.
package forecast

import (
	"slices"
	"time"

	"kwiz/engine/event"
	"kwiz/steps/internal/kube"
)

// Cluster is what a forecast starts from.
type Cluster struct {
	Time  time.Time
	Nodes []kube.Node
	Loads map[string]kube.NodePods // of the nodes to drain
	kube.SchedulingState
}

// Drain is what is to be played.
type Drain struct {
	Nodes      []string
	Together   bool // all stay cordoned; else each is drained alone, from the cluster as it is now, and uncordoned
	Succeeded  bool // a node like each of them joins first
	Delete     bool // pods are deleted instead of evicted
	DeleteLate bool // pods that cannot be evicted are deleted in the end
}

// Prediction is a pod's fate, with what about it deserves a finding.
type Prediction struct {
	event.PodForecast
	Troubles []Trouble
}

// Trouble is worded without its pod's name, so that pods can share it.
type Trouble struct {
	Cause Cause
	Why   string
}

// Cause is a kind of trouble.
type Cause string

// What keeps a pod from leaving.
const (
	NeverAllows Cause = "never-allows" // its budget, even with all pods healthy
	Overlap     Cause = "overlap"      // it has several budgets
	Exhausted   Cause = "exhausted"    // its budget is used up by pods that will not come back
	Denied      Cause = "denied"       // a webhook or a policy
	NotYet      Cause = "not-yet"      // something that time may cure, and the drain cannot
)

// What keeps its replacement from running elsewhere.
const (
	Pinned    Cause = "pinned"
	NoRoom    Cause = "no-room"
	Tolerates Cause = "tolerates" // the cordon
)

// Of forecasts a drain: node by node, each one's pods in the order of their eviction.
func Of(c Cluster, d Drain) []Prediction {
	if len(d.Nodes) == 0 {
		return nil
	}
	w, names := newWorld(c, d), slices.Sorted(slices.Values(d.Nodes))
	if d.Together {
		return w.play(names)
	}
	var outlooks []Prediction
	for _, name := range names {
		outlooks = append(outlooks, w.play([]string{name})...)
	}
	return outlooks
}
