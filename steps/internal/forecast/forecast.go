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
	"kwiz/steps/internal/lists"
)

// Cluster is what a forecast starts from.
type Cluster struct {
	Time     time.Time
	Nodes    []kube.Node
	NodePods map[string]kube.NodePods // of the nodes to drain
	kube.SchedulingState
}

func (c Cluster) podsOn(nodes []string) (pods []kube.Pod) {
	for _, name := range nodes {
		pods = append(pods, c.NodePods[name].Pods...)
	}
	return pods
}

// Drain is the drain to simulate.
type Drain struct {
	Nodes      []string
	Together   bool   // all stay cordoned; else each is drained, from the cluster as it is now, and uncordoned
	Succeeded  bool   // a replacement for each node joins first
	Delete     bool   // pods are deleted instead of evicted
	DeleteLate bool   // pods that cannot be evicted are deleted in the end
	Surge      bool   // where that helps and is safe, the replacement starts before the pod leaves
	Window     Window // of a drain that is not Together

	GracePeriod *int64 // in place of each pod's own
	WaitForJobs bool   // the pods of Jobs are left to finish
	SpareJobs   bool   // those are, whose Job would fail
}

// Prediction is a pod's outcome, and the problems that deserve a finding.
type Prediction struct {
	event.PodForecast
	Troubles []Trouble
	Operated bool   // an operator runs it, and has its own plans for a node that is cordoned
	Workload string // see kube.Pod.Workload
	NoSurge  bool   // a surge was asked for, and its replacement has no room while the pod runs
}

// Trouble is worded without its pod's name, so that pods can share it.
type Trouble struct {
	Cause  Cause
	Why    string
	Remedy Remedy
}

// Remedy is an option or a setting that would end a trouble.
type Remedy int

// The remedies.
const (
	BySurge Remedy = iota + 1
	BySmallerWindow
	ByPreStopHook
	ByGracePeriod
	ByGracePeriodFlag
	ByReadinessProbe
)

// Cause is a kind of trouble.
type Cause string

// What keeps a pod from leaving.
const (
	NeverAllows Cause = "never-allows" // its PodDisruptionBudget (PDB) allows no eviction, even with all pods healthy
	Overlap     Cause = "overlap"      // it has several PDBs
	Exhausted   Cause = "exhausted"    // its PDB is used up by pods that will not come back
	Denied      Cause = "denied"       // a webhook or a policy refuses the eviction
	NotYet      Cause = "not-yet"      // something that time may cure, and the drain cannot
	Terminating Cause = "terminating"  // it should have been gone for long
)

// What its leaving does to its owner.
const (
	FailsJob      Cause = "fails-job"
	NewRevision   Cause = "new-revision"   // it comes back from another template
	OnlyReplica   Cause = "only-replica"   // its Deployment is down until the replacement is ready
	DropsRequests Cause = "drops-requests" // by its own settings, or its Service's
	SurgeLeft     Cause = "surge-left"     // a run that was killed has left it surging
)

// What keeps its replacement from running elsewhere.
const (
	Pinned      Cause = "pinned"
	NoRoom      Cause = "no-room"
	Tolerates   Cause = "tolerates"    // it tolerates the cordon
	InOrder     Cause = "in-order"     // its StatefulSet waits for an earlier pod
	NotReplaced Cause = "not-replaced" // admission refuses the replacement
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
	return s.worstInWindows(predictions)
}

// prediction describes where the simulation has left a pod.
func (s *simulation) prediction(d *drainedPod) Prediction {
	o := Prediction{PodForecast: event.PodForecast{Node: d.home.Name, Pod: d.String()}, Operated: d.operated}
	o.Workload, o.NoSurge = d.workload, d.noSurge != ""
	switch {
	case d.Ending:
		return s.endingPrediction(d, o)
	case d.awaited:
		o.Outcome, o.Reason = event.Ends, "the drain waits for the Job to finish"
		return o
	case d.outlasts:
		why := d.blocked.Why + "; the pod stays until it finishes"
		o.Outcome, o.Reason, o.Troubles = event.Ends, why, []Trouble{{Cause: NotYet, Why: why}}
		return o
	case !d.evicted:
		blocked := s.withSurgeAdvice(d, d.blocked)
		o.Outcome, o.Reason, o.Troubles = event.Stays, blocked.Why, []Trouble{blocked}
		return o
	}

	var reasons []string
	switch {
	case d.forced:
		o.Troubles = []Trouble{{Cause: NotYet, Why: d.blocked.Why + "; --delete-after deletes the pod"}}
		reasons = []string{"will be deleted, because " + d.blocked.Why}
	case d.doubt != "":
		o.Troubles, reasons = []Trouble{{Cause: NotYet, Why: d.doubt}}, []string{d.doubt}
	case d.surges:
		reasons = []string{"surge: the replacement starts first"}
	case d.isLast:
		reasons = []string{"the last ready replica waits for a replacement"}
	case d.waited:
		reasons = []string{"PodDisruptionBudget " + d.pdbState.Name}
	}
	switch {
	case d.Bare:
		o.Outcome, reasons = event.Lost, append(reasons, "no controller replaces the pod")
	case d.job.fails:
		o.Outcome, o.Troubles = event.Lost, append(o.Troubles, Trouble{Cause: FailsJob, Why: d.job.why})
	case d.on == nil:
		o.Outcome = event.Stranded
	case d.on == d.home, d.trouble.Cause == NoRoom:
		o.Outcome = event.Returns
	case reasons != nil:
		o.Outcome, reasons = event.Waits, append(reasons, d.destination())
	default:
		o.Outcome, reasons = event.Moves, append(reasons, d.destination())
	}
	for _, trouble := range s.sideEffects(d) {
		o.Troubles, reasons = append(o.Troubles, trouble), append(reasons, trouble.Why)
	}
	o.Reason = strings.Join(lists.Distinct(append(reasons, s.notes(d)...)), "; ")
	return o
}

// sideEffects are the troubles of a pod that does leave.
func (s *simulation) sideEffects(d *drainedPod) []Trouble {
	troubles := append(finalizerTroubles(d), d.trouble)
	if s.Objections[d.UID].Unanswered && !s.drain.Delete {
		troubles = append(troubles, Trouble{Cause: NotYet, Why: "a dry-run eviction timed out; a webhook may be slow"})
	}
	if objection, objected := s.Replacements[d.Owner]; objected && !objection.Firm && !objection.OverQuota {
		why := "a dry run of the replacement pod failed: " + objection.Message
		troubles = append(troubles, Trouble{Cause: NotYet, Why: why})
	}
	if webhook := s.racesItsWebhook(d.pod); webhook != "" {
		why := "only this pod serves the webhook " + webhook + ", which must admit the replacement before the pod stops"
		troubles = append(troubles, Trouble{Cause: NotYet, Why: why})
	}
	if set := s.heldRevision(d.Pod); set != nil {
		why := "the pod is recreated from the newer template of StatefulSet " + set.Name +
			", which OnDelete has held back"
		troubles = append(troubles, Trouble{Cause: NewRevision, Why: why})
	}
	return lists.Distinct(append(troubles, s.droppedRequests(d)...))
}

// notes are what else the table says of a pod that leaves. Some are empty.
func (s *simulation) notes(d *drainedPod) []string {
	reasons := []string{d.job.why, s.stopNote(d)}
	if operator := d.Operator(); operator != "" && !d.Bare {
		reasons = append(reasons, operator+" decides what replaces the pod")
	}
	if d.EmptyDir {
		reasons = append(reasons, "emptyDir data is lost")
	}
	isHostPath := func(v corev1.Volume) bool { return v.HostPath != nil }
	if d.on != d.home && slices.ContainsFunc(d.Object.Spec.Volumes, isHostPath) {
		reasons = append(reasons, "hostPath data stays on the node")
	}
	return reasons
}

func (d *drainedPod) destination() string {
	if d.preempts {
		return "fits on " + d.on.Name + " by preemption"
	}
	return "fits on " + d.on.Name
}
