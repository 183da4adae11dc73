// Package forecast simulates a drain, with the rules of the eviction API and
// the scheduler's filters, and says what becomes of every pod. It does no I/O.
//
// It knows where a replacement fits, not which of those nodes the scheduler will prefer.
package forecast

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"kwiz/engine/event"
	"kwiz/steps/internal/kube"
)

// Cluster is what a forecast starts from.
type Cluster struct {
	Time     time.Time
	Nodes    []kube.Node
	NodePods map[string]kube.NodePods // of the nodes to drain
	kube.SchedulingState
}

// Drain is the drain to simulate.
type Drain struct {
	Nodes      []string
	Together   bool // all stay cordoned; else each is drained alone, from the cluster as it is now, and uncordoned
	Succeeded  bool // a replacement for each node joins first
	Delete     bool // pods are deleted instead of evicted
	DeleteLate bool // pods that cannot be evicted are deleted in the end
}

// Prediction is a pod's outcome, and the problems that deserve a finding.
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
	NeverAllows Cause = "never-allows" // its PodDisruptionBudget (PDB) allows no eviction, even with all pods healthy
	Overlap     Cause = "overlap"      // it has several PDBs
	Exhausted   Cause = "exhausted"    // its PDB is used up by pods that will not come back
	Denied      Cause = "denied"       // a webhook or a policy refuses the eviction
	NotYet      Cause = "not-yet"      // something that time may cure, and the drain cannot
)

// What keeps its replacement from running elsewhere.
const (
	Pinned    Cause = "pinned"
	NoRoom    Cause = "no-room"
	Tolerates Cause = "tolerates" // it tolerates the cordon
)

// Of forecasts a drain: node by node, each one's pods in the order of their eviction.
func Of(c Cluster, d Drain) []Prediction {
	if len(d.Nodes) == 0 {
		return nil
	}
	s, names := newSimulation(c, d), slices.Sorted(slices.Values(d.Nodes))
	if d.Together {
		return s.simulate(names)
	}
	var predictions []Prediction
	for _, name := range names {
		predictions = append(predictions, s.simulate([]string{name})...)
	}
	return predictions
}

// prediction describes where the simulation has left a pod.
func (d *drainedPod) prediction() Prediction {
	o := Prediction{PodForecast: event.PodForecast{Node: d.home.Name, Pod: d.String()}}
	switch {
	case d.Ending:
		o.Outcome, o.Reason = event.Ends, "it has finished or is terminating"
		return o
	case !d.evicted:
		o.Outcome, o.Reason, o.Troubles = event.Stays, d.blocked.Why, []Trouble{d.blocked}
		return o
	}

	var reasons []string
	switch {
	case d.forced:
		o.Troubles = []Trouble{{NotYet, d.blocked.Why + "; --delete-after deletes it"}}
		reasons = []string{"to be deleted, since " + d.blocked.Why}
	case d.doubt != "":
		o.Troubles, reasons = []Trouble{{NotYet, d.doubt}}, []string{d.doubt}
	case d.waited:
		reasons = []string{"budget " + d.pdbState.Name}
	}
	switch {
	case d.Bare:
		o.Outcome, reasons = event.Lost, append(reasons, "no controller replaces it")
	case d.on == nil:
		o.Outcome = event.Stranded
	case d.on == d.home:
		o.Outcome = event.Returns
	case reasons != nil:
		o.Outcome, reasons = event.Waits, append(reasons, d.destination())
	default:
		o.Outcome, reasons = event.Moves, append(reasons, d.destination())
	}
	if d.trouble.Cause != "" {
		o.Troubles, reasons = append(o.Troubles, d.trouble), append(reasons, d.trouble.Why)
	}
	if d.EmptyDir {
		reasons = append(reasons, "its emptyDir data is lost")
	}
	isHostPath := func(v corev1.Volume) bool { return v.HostPath != nil }
	if d.on != d.home && slices.ContainsFunc(d.Object.Spec.Volumes, isHostPath) {
		reasons = append(reasons, "its hostPath data stays behind")
	}
	o.Reason = strings.Join(reasons, "; ")
	return o
}

func (d *drainedPod) destination() string {
	if d.preempts {
		return "fits on " + d.on.Name + " by preempting"
	}
	return "fits on " + d.on.Name
}
