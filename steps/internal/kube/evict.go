package kube

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"kwiz/engine"
	"kwiz/engine/event"
)

// Removal says how pods are made to leave.
type Removal struct {
	Delete        bool          // instead of evicting, whatever the budgets say
	DeleteAfter   time.Duration // if set, a pod is deleted when its eviction has been refused for this long
	GracePeriod   *int64
	SkipWaitAfter time.Duration // if set, a pod counts as gone when it has been terminating for longer
}

// Evict removes the pods from a node the moment their budgets allow, reports
// each one's progress, and returns when all are gone. Pods are followed by UID,
// so a replacement that lands on the same node cannot keep it going.
func (c *Client) Evict(ctx context.Context, node string, pods []Pod, how Removal) error {
	e := eviction{Client: c, node: node, how: how, onNode: newMirror[*corev1.Pod](c.api.CoreV1().Pods(metav1.NamespaceAll), onNode(node))}
	changed := make(chan struct{}, 1)
	defer e.onNode.follow(changed)()
	defer c.budgets.follow(changed)()
	defer c.unscheduled.follow(changed)()
	for _, p := range pods {
		e.left = append(e.left, &leaver{Pod: p})
	}
	return engine.Watch(ctx, "the pods to leave "+node, changed, e.round)
}

type eviction struct {
	*Client
	node   string
	how    Removal
	onNode *mirror[*corev1.Pod]
	left   []*leaver
}

// leaver is a pod on its way out.
type leaver struct {
	Pod
	budget    *Budget // nil if none covers it, or several do
	deferred  bool    // it is critical, and others are still there
	accepted  bool    // the API has agreed to remove it
	deleting  bool
	heldSince time.Time
	refusal   error // of the last request
	askedAt   time.Time
	askedOn   string // the budget's version then
	shown     event.Item
}

// round asks for what evictions it can, and says what is left.
func (e *eviction) round(ctx context.Context) error {
	if err := e.refresh(ctx); err != nil || len(e.left) == 0 {
		return err
	}
	due := e.due()
	for len(due) > 0 {
		tier := slices.IndexFunc(due, func(l *leaver) bool { return l.Priority > due[0].Priority })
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

// refresh brings the pods up to date, and lets go of those that are gone.
func (e *eviction) refresh(ctx context.Context) error {
	live, podsErr := e.onNode.read(ctx)
	objects, budgetsErr := e.budgets.read(ctx)
	if err := cmp.Or(podsErr, budgetsErr); err != nil {
		return err
	}
	var budgets []Budget
	for pdb := range maps.Values(objects) {
		budgets = append(budgets, NewBudget(pdb))
	}
	e.left = slices.DeleteFunc(e.left, func(l *leaver) bool {
		switch pod := live[l.UID]; {
		case pod == nil:
			l.show(ctx, event.Item{State: "gone", Done: true})
		case e.how.SkipWaitAfter > 0 && pod.DeletionTimestamp != nil && e.servers.now().Sub(pod.DeletionTimestamp.Time) > e.how.SkipWaitAfter:
			l.show(ctx, event.Item{State: terminating, Detail: "not waited for", Done: true})
		default:
			l.Pod, l.accepted = NewPod(pod), l.accepted || pod.DeletionTimestamp != nil
			l.budget = soleBudget(budgets, l.Pod)
			return false
		}
		return true
	})
	slices.SortFunc(e.left, func(a, b *leaver) int { return EvictionOrder(a.Pod, b.Pod) })
	return nil
}

// soleBudget leaves it to the API to refuse a pod that has several.
func soleBudget(budgets []Budget, p Pod) (sole *Budget) {
	for i := range budgets {
		if !budgets[i].Covers(p) {
			continue
		}
		if sole != nil {
			return nil
		}
		sole = &budgets[i]
	}
	return sole
}

// due picks the pods that are worth asking for now, and counts them against their budgets.
func (e *eviction) due() (due []*leaver) {
	const retry = time.Second // unless the budget changes sooner
	for _, l := range e.left {
		// What is critical may be serving the others until they have stopped.
		if l.deferred = l.Critical() && !e.left[0].Critical(); l.accepted || l.deferred {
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
		case l.heldByBudget(): // one that a webhook holds must not take its siblings' turn
			if b.Allowed--; l.Ready {
				b.Healthy--
			}
		}
		l.deleting = deleting
		due = append(due, l)
	}
	return due
}

// askAll takes the pods of one budget in turn: the API server would make all but one of them wait and try again.
func (e *eviction) askAll(ctx context.Context, pods []*leaver) error {
	queues := map[any][]*leaver{}
	for _, l := range pods {
		var key any = l
		if l.budget != nil {
			key = l.budget
		}
		queues[key] = append(queues[key], l)
	}
	var asking errgroup.Group
	asking.SetLimit(askAtOnce)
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
func (e *eviction) ask(ctx context.Context, l *leaver) (err error) {
	options := metav1.DeleteOptions{GracePeriodSeconds: e.how.GracePeriod, Preconditions: &metav1.Preconditions{UID: &l.UID}}
	if l.askedAt = time.Now(); l.budget != nil {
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
	case byNamespace(err), e.how.DeleteAfter > 0 && !l.deleting:
	case byOverlap(err): // not wrapped: it comes as a 500, yet waiting will not help
		return engine.WithFix(fmt.Errorf("%s: %s", l, err.Error()), "Change the budgets so that only one selects the pod.")
	case !engine.IsRetryable(err):
		return fmt.Errorf("%s: %w", l, err)
	}
	return nil
}
