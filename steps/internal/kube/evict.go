package kube

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/steps/internal/lists"
)

// Removal says how pods are made to leave.
type Removal struct {
	Delete        bool          // instead of evicting, whatever the PodDisruptionBudgets (PDBs) say
	DeleteAfter   time.Duration // if set, a pod is deleted when its eviction has been refused for this long
	GracePeriod   *int64
	SkipWaitAfter time.Duration // if set, a pod counts as gone when it has been terminating for longer
}

// Evict removes the pods from a node the moment their PDBs allow, reports
// each one's progress, and returns when all are gone. Pods are followed by UID,
// so a replacement that lands on the same node cannot keep it going.
func (c *Client) Evict(ctx context.Context, node string, pods []Pod, how Removal) error {
	e := eviction{Client: c, node: node, how: how}
	e.onNode = newWatchCache[*corev1.Pod](c.api.CoreV1().Pods(metav1.NamespaceAll), onNode(node))
	changed := make(chan struct{}, 1)
	defer e.onNode.follow(changed)()
	defer c.budgets.follow(changed)()
	defer c.unscheduled.follow(changed)()
	e.left = lists.Map(pods, func(p Pod) *drainedPod { return &drainedPod{Pod: p} })
	return engine.Watch(ctx, "the pods to leave "+node, changed, e.round)
}

type eviction struct {
	*Client
	node   string
	how    Removal
	onNode *watchCache[*corev1.Pod]
	left   []*drainedPod
}

// drainedPod is a pod that is to be evicted, and the state of its eviction.
type drainedPod struct {
	Pod
	budget    *Budget // nil if none covers it, or several do
	deferred  bool    // it is critical, and others are still there
	accepted  bool    // the API has agreed to remove it
	deleting  bool
	heldSince time.Time
	refusal   error // of the last request
	askedAt   time.Time
	askedOn   string // the PDB's resourceVersion at askedAt
	shown     event.Item
}

// round requests the evictions that are due, and returns an error that says what is left.
func (e *eviction) round(ctx context.Context) error {
	if err := e.refresh(ctx); err != nil || len(e.left) == 0 {
		return err
	}
	due := e.due()
	for len(due) > 0 {
		tier := slices.IndexFunc(due, func(l *drainedPod) bool { return l.Priority > due[0].Priority })
		if tier < 0 {
			tier = len(due)
		}
		if err := e.askAll(ctx, due[:tier]); err != nil {
			return err
		}
		due = due[tier:]
	}
	for _, l := range e.left {
		l.show(ctx, l.item())
	}
	return e.stillLeft(ctx)
}

// refresh updates the pods from the watches, and drops those that are gone.
func (e *eviction) refresh(ctx context.Context) error {
	live, podsErr := e.onNode.read(ctx)
	objects, budgetsErr := e.budgets.read(ctx)
	if err := cmp.Or(podsErr, budgetsErr); err != nil {
		return err
	}
	budgets := lists.Map(slices.Collect(maps.Values(objects)), NewBudget)
	e.left = slices.DeleteFunc(e.left, func(l *drainedPod) bool {
		switch pod := live[l.UID]; {
		case pod == nil:
			l.show(ctx, event.Item{State: "gone", Done: true})
		case e.how.SkipWaitAfter > 0 && pod.DeletionTimestamp != nil &&
			e.servers.now().Sub(pod.DeletionTimestamp.Time) > e.how.SkipWaitAfter:
			l.show(ctx, event.Item{State: terminating, Detail: "not waited for", Done: true})
		default:
			l.Pod, l.accepted = NewPod(pod), l.accepted || pod.DeletionTimestamp != nil
			l.budget = soleBudget(budgets, l.Pod)
			return false
		}
		return true
	})
	slices.SortFunc(e.left, func(a, b *drainedPod) int { return EvictionOrder(a.Pod, b.Pod) })
	return nil
}

// soleBudget finds the one PDB that covers the pod. It is nil if several do: the API then refuses the eviction.
func soleBudget(budgets []Budget, p Pod) *Budget {
	covers := func(b Budget) bool { return b.Covers(p) }
	if i := slices.IndexFunc(budgets, covers); i >= 0 && !slices.ContainsFunc(budgets[i+1:], covers) {
		return &budgets[i]
	}
	return nil
}

// due picks the pods that are worth asking for now, and counts them against their PDBs.
func (e *eviction) due() (due []*drainedPod) {
	const retry = time.Second // unless the PDB changes sooner
	for _, l := range e.left {
		// A critical pod may be serving the other pods until they have stopped.
		l.deferred = l.Critical() && !e.left[0].Critical()
		if l.accepted || l.deferred {
			continue
		}
		if l.heldSince.IsZero() {
			l.heldSince = time.Now()
		}
		deleting := e.how.Delete || e.how.DeleteAfter > 0 && time.Since(l.heldSince) >= e.how.DeleteAfter
		switch b := l.budget; {
		case time.Since(l.askedAt) < retry && (b == nil || b.version == l.askedOn):
			continue
		case deleting, b == nil, !l.Ready && b.SparesUnready(b.Healthy):
		case b.Allowed <= 0:
			continue
		case l.blockedByPDB(): // a pod that a webhook blocks must not use up the PDB
			b.Allowed--
			if l.Ready {
				b.Healthy--
			}
		}
		l.deleting = deleting
		due = append(due, l)
	}
	return due
}

// askAll takes the pods of one PDB in turn: the API server would make all but one of them wait and try again.
func (e *eviction) askAll(ctx context.Context, pods []*drainedPod) error {
	queues := map[any][]*drainedPod{}
	for _, l := range pods {
		var key any = l
		if l.budget != nil {
			key = l.budget
		}
		queues[key] = append(queues[key], l)
	}
	var asking errgroup.Group
	asking.SetLimit(maxInFlight)
	for _, queue := range queues {
		asking.Go(func() error {
			for _, l := range queue {
				if err := e.ask(ctx, l); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return asking.Wait()
}

// ask returns only the errors that end the drain.
func (e *eviction) ask(ctx context.Context, l *drainedPod) (err error) {
	options := *metav1.NewPreconditionDeleteOptions(string(l.UID))
	options.GracePeriodSeconds = e.how.GracePeriod
	l.askedAt = time.Now()
	if l.budget != nil {
		l.askedOn = l.budget.version
	}
	if l.deleting {
		err = ignoreNotFound(e.api.CoreV1().Pods(l.Namespace).Delete(ctx, l.Name, options))
	} else {
		err = e.askEviction(ctx, l.Pod, options)
	}
	l.accepted, l.refusal = err == nil, err
	switch {
	case err == nil && l.deleting && !e.how.Delete:
		engine.Logf(ctx, "deleted %s, which could not be evicted in %v", l, e.how.DeleteAfter)
	case err == nil, ctx.Err() != nil:
		return err
	case namespaceTerminating(err), e.how.DeleteAfter > 0 && !l.deleting:
	case refusedByMultiplePDBs(err): // not wrapped: it comes as a 500, yet waiting will not help
		return engine.WithFix(fmt.Errorf("%s: %s", l, err.Error()),
			"Change the budgets so that only one selects the pod.")
	case !engine.IsRetryable(err):
		return fmt.Errorf("%s: %w", l, err)
	}
	return nil
}

// The states of a pod that is still there.
const (
	waiting     = "waiting"
	terminating = "terminating"
)

// item describes the pod. It leaves out the PDB's counts, which would change every waiting row at every eviction.
func (l *drainedPod) item() event.Item {
	switch {
	case l.accepted && len(l.Object.Finalizers) > 0:
		finalizers := strings.Join(l.Object.Finalizers, ", ")
		return event.Item{State: terminating, Detail: "held by the finalizer " + finalizers}
	case l.accepted:
		return event.Item{State: terminating}
	case l.deferred:
		return event.Item{State: waiting, Detail: "critical, so it goes last"}
	case l.blockedByPDB():
		return event.Item{State: waiting, Detail: "budget " + l.budget.Name}
	case l.refusal == nil:
		return event.Item{State: waiting}
	case namespaceTerminating(l.refusal):
		return event.Item{State: waiting, Detail: "its namespace is being deleted"}
	}
	return event.Item{State: waiting, Detail: l.refusal.Error()}
}

func (l *drainedPod) blockedByPDB() bool {
	return !l.accepted && !l.deferred && l.budget != nil && (l.refusal == nil || refusedByPDB(l.refusal))
}

func (l *drainedPod) show(ctx context.Context, item event.Item) {
	item.Name = l.String()
	if l.shown != item {
		l.shown = item
		engine.Report(ctx, item)
	}
}

// stillLeft names the pod that says most about why the node is not empty.
func (e *eviction) stillLeft(ctx context.Context) error {
	hasDetail := func(l *drainedPod) bool { return !l.deferred && l.shown.Detail != "" }
	l := e.left[max(0, slices.IndexFunc(e.left, hasDetail))]
	why, fix := l.shown.Detail, "Do what the refusal asks, or allow more time with --timeout."
	switch {
	case l.accepted:
		fix = "See what holds the pod with kubectl describe pod, and that the kubelet on " + e.node + " is running."
	case l.blockedByPDB():
		why = l.budget.Standing()
		fix = "See why the budget's other pods are not ready, with kubectl get pdb,pods -A; " +
			"or allow more time with --timeout."
		if pod, reason := e.unschedulable(ctx, l.budget); reason != "" {
			why += "; " + pod + " is Pending: " + reason
			fix = "Make room for " + pod + ": add or uncordon a node that suits it."
		}
	}
	if why != "" {
		why = ": " + why
	}
	return engine.WithFix(engine.NotYet("%d left; %s is %s%s", len(e.left), l, l.shown.State, why), fix)
}

// unschedulable finds a pod of the PDB that the scheduler cannot place, and the scheduler's reason.
func (e *eviction) unschedulable(ctx context.Context, b *Budget) (pod, reason string) {
	pending, _ := e.unscheduled.read(ctx) // an error only costs the explanation
	for _, uid := range slices.Sorted(maps.Keys(pending)) {
		p := NewPod(pending[uid])
		if c := p.Condition(corev1.PodScheduled); b.Selects(p) && c.Status == corev1.ConditionFalse {
			reason, _, _ = strings.Cut(c.Message, " preemption:") // which repeats it, node for node
			return p.String(), reason
		}
	}
	return "", ""
}
