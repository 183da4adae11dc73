package kube

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/ptr"

	"kwiz/engine"
	"kwiz/engine/event"
)

// The states of a pod that is still there.
const (
	waiting     = "waiting"
	terminating = "terminating"
)

// item describes the pod. It leaves out the PDB's counts, which would change every waiting row at every eviction.
func (e *eviction) item(p *drainedPod) event.Item {
	switch {
	case p.accepted && !e.inGrace(p) && p.Finalizers() != nil:
		return event.Item{State: terminating, Detail: "held by the finalizer " + strings.Join(p.Finalizers(), ", ")}
	case p.accepted:
		return event.Item{State: terminating}
	case p.awaited:
		return event.Item{State: waiting, Detail: "Job is still running"}
	case p.deferred != "":
		return event.Item{State: waiting, Detail: p.deferred}
	case p.waitsFor != "" && p.Surging:
		return event.Item{State: waiting, Detail: "surge: the replacement starts first"}
	case p.waitsFor != "":
		return event.Item{State: waiting, Detail: "last ready replica"}
	case p.unanswered():
		return event.Item{State: waiting, Detail: "no answer from the API yet"}
	case p.blockedByPDB():
		return event.Item{State: waiting, Detail: "PDB " + p.pdb.Name}
	case p.refusal == nil:
		return event.Item{State: waiting}
	case namespaceTerminating(p.refusal):
		return event.Item{State: waiting, Detail: "namespace is terminating"}
	}
	return event.Item{State: waiting, Detail: p.refusal.Error()}
}

// inGrace reports whether the pod's containers are still stopping, within their time.
// Once they have stopped, the kubelet sets the grace period to zero.
func (e *eviction) inGrace(p *drainedPod) bool {
	deadline := p.Object.DeletionTimestamp
	return deadline == nil ||
		ptr.Deref(p.Object.DeletionGracePeriodSeconds, 0) > 0 && e.servers.now().Before(deadline.Time)
}

// unanswered reports whether the pod's first request is still under way.
func (p *drainedPod) unanswered() bool { return p.answer != nil && p.refusal == nil }

func (p *drainedPod) blockedByPDB() bool {
	return p.pdb != nil && (p.refusal == nil || refusedByPDB(p.refusal))
}

func (p *drainedPod) show(ctx context.Context, item event.Item) {
	item.Name = p.String()
	if p.shown != item {
		p.shown = item
		engine.Report(ctx, item)
	}
}

// stillLeft names the pod that says most about why the node is not empty.
func (e *eviction) stillLeft(ctx context.Context) error {
	inFront := func(p *drainedPod) bool { return p.awaited || p.deferred == "" }
	hasDetail := func(p *drainedPod) bool { return inFront(p) && p.shown.Detail != "" }
	i := slices.IndexFunc(e.left, hasDetail)
	if i < 0 {
		i = max(0, slices.IndexFunc(e.left, inFront))
	}
	p := e.left[i]
	why, fix := e.explain(ctx, p)
	if why != "" {
		why = ": " + why
	}
	e.offer(ctx, p)
	err := engine.NotYet("pods still on the node: %d; %s is %s%s", len(e.left), p, p.shown.State, why)
	return engine.WithFix(err, fix)
}

// offer has no deletion for a terminating pod. Only a forced one would do more, and the pod might go on running.
func (e *eviction) offer(ctx context.Context, p *drainedPod) {
	choices, uid := []event.Choice{event.SkipPod}, p.UID
	if p.Object.DeletionTimestamp == nil && !p.accepted {
		choices = append(choices, event.DeletePod)
	}
	engine.Offer(ctx, p.String(), func(c event.Choice) { e.how.Chosen.byPod.Store(uid, c) }, choices...)
}

const moreTime = "set --timeout higher."

// explain says what holds a pod, and what to do if that outlasts the deadline.
func (e *eviction) explain(ctx context.Context, p *drainedPod) (why, fix string) {
	why = p.shown.Detail
	switch {
	case p.accepted && p.Object.DeletionTimestamp == nil:
		return "the API has accepted the eviction", "Check whether a webhook is moving the pod, or " + moreTime
	case p.accepted && e.inGrace(p):
		why = "the grace period of " + Seconds(*p.Object.DeletionGracePeriodSeconds).String() + " is not over"
		return why, "Set --grace-period lower, or " + moreTime
	case p.accepted && p.Finalizers() != nil:
		return why, "Check why the finalizer's controller does not remove the finalizer."
	case p.accepted:
		return "the grace period is over, and the kubelet has not confirmed that the pod has stopped",
			"Read the kubelet's log: `kwiz node logs " + e.node + "`."
	case p.awaited:
		return why + ", and the pod is " + string(p.Object.Status.Phase),
			"Check the Job's progress with `kubectl logs`, and " + moreTime
	case p.deferred != "": // any other reason would name a pod in front
		return why, "Run `kwiz resume`, or " + moreTime
	case p.waitsFor != "":
		return why + "; " + p.waitsFor,
			"Find out why the replacement is not ready (`kubectl describe`), or " + moreTime
	case p.unanswered():
		return why, "Check whether a webhook for pods/eviction is slow, or " + moreTime
	case p.blockedByPDB():
		return e.explainPDB(ctx, p)
	case refusedByWebhookFailure(p.refusal):
		return why, "Repair the webhook, or remove pods/eviction from its rules."
	case errors.As(p.refusal, new(*apierrors.StatusError)):
		return why, "Do what the API's message asks, or " + moreTime
	}
	return why, ""
}

func (e *eviction) explainPDB(ctx context.Context, p *drainedPod) (why, fix string) {
	why = p.pdb.Standing()
	operator := cmp.Or(p.pdb.Owner, p.Operator())
	switch pod, reason := e.unschedulable(ctx, p.pdb); {
	case reason != "":
		return why + "; " + pod + " is Pending: " + reason,
			"Add or uncordon a node that can run " + pod + "."
	case p.pdb.Stale:
		return why, "Check that a kube-controller-manager is running."
	case !p.pdb.AllowsNone():
		return why, "Check why the PDB's other pods are not ready (`kubectl get pdb,pods -A`), or " + moreTime
	case operator != "":
		return why + "; the controller of " + operator + " has not released the pod",
			"Check in that controller's log why it ignores the cordon, or " + moreTime
	case p.OfJob():
		return why, "Wait until the Job finishes: " + moreTime
	}
	return why, "Scale the workload up, or relax the PDB. If a Kubernetes operator manages the PDB, read its log."
}

// unschedulable finds a pod of the PDB that the scheduler cannot place, and the scheduler's reason.
func (e *eviction) unschedulable(ctx context.Context, b *PDB) (pod, reason string) {
	pending, _ := e.unscheduled.read(ctx) // an error only costs the explanation
	for _, uid := range slices.Sorted(maps.Keys(pending)) {
		p := NewPod(pending[uid])
		if c := p.Condition(corev1.PodScheduled); b.Selects(p) && c.Status == corev1.ConditionFalse {
			return p.String(), schedulersReason(c)
		}
	}
	return "", ""
}

func schedulersReason(scheduled corev1.PodCondition) string {
	reason, _, _ := strings.Cut(scheduled.Message, " preemption:") // which repeats it, node for node
	return reason
}
