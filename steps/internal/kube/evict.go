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
	defer c.pdbs.follow(changed)()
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
	pdb       *PDB // nil if none covers it, or several do
	deferred  bool // it is critical, and others are still there
	accepted  bool // the API has agreed to remove it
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
	for due := e.due(); len(due) > 0; {
		lowest := lists.Filter(due, func(p *drainedPod) bool { return p.Priority == due[0].Priority })
		if err := e.askAll(ctx, lowest); err != nil {
			return err
		}
		due = due[len(lowest):]
	}
	for _, p := range e.left {
		p.show(ctx, p.item())
	}
	return e.stillLeft(ctx)
}

// refresh updates the pods from the watches, and drops those that are gone.
func (e *eviction) refresh(ctx context.Context) error {
	live, podsErr := e.onNode.read(ctx)
	objects, pdbsErr := e.pdbs.read(ctx)
	if err := cmp.Or(podsErr, pdbsErr); err != nil {
		return err
	}
	pdbs := lists.Map(slices.Collect(maps.Values(objects)), NewPDB)
	e.left = slices.DeleteFunc(e.left, func(p *drainedPod) bool {
		switch pod := live[p.UID]; {
		case pod == nil:
			p.show(ctx, event.Item{State: "gone", Done: true})
		case e.how.SkipWaitAfter > 0 && pod.DeletionTimestamp != nil &&
			e.servers.now().Sub(pod.DeletionTimestamp.Time) > e.how.SkipWaitAfter:
			p.show(ctx, event.Item{State: terminating, Detail: "not waited for", Done: true})
		default:
			p.Pod, p.accepted = NewPod(pod), p.accepted || pod.DeletionTimestamp != nil
			p.pdb = solePDB(pdbs, p.Pod)
			return false
		}
		return true
	})
	slices.SortFunc(e.left, func(a, b *drainedPod) int { return EvictionOrder(a.Pod, b.Pod) })
	return nil
}

// solePDB finds the one PDB that covers the pod. It is nil if several do: the API then refuses the eviction.
func solePDB(pdbs []PDB, p Pod) *PDB {
	covers := func(b PDB) bool { return b.Covers(p) }
	if i := slices.IndexFunc(pdbs, covers); i >= 0 && !slices.ContainsFunc(pdbs[i+1:], covers) {
		return &pdbs[i]
	}
	return nil
}

// due picks the pods that are worth asking for now, and counts them against their PDBs.
func (e *eviction) due() (due []*drainedPod) {
	const retry = time.Second // unless the PDB changes sooner
	for _, p := range e.left {
		// A critical pod may be serving the other pods until they have stopped.
		p.deferred = p.Critical() && !e.left[0].Critical()
		if p.accepted || p.deferred {
			continue
		}
		if p.heldSince.IsZero() {
			p.heldSince = time.Now()
		}
		deleting := e.how.Delete || e.how.DeleteAfter > 0 && time.Since(p.heldSince) >= e.how.DeleteAfter
		switch b := p.pdb; {
		case time.Since(p.askedAt) < retry && (b == nil || b.version == p.askedOn):
			continue
		case deleting, b == nil, !p.Ready && b.SparesUnready(b.Healthy):
		case b.Allowed <= 0:
			continue
		case p.blockedByPDB(): // a pod that a webhook blocks must not use up the PDB
			b.Allowed--
			if p.Ready {
				b.Healthy--
			}
		}
		p.deleting = deleting
		due = append(due, p)
	}
	return due
}

// askAll takes the pods of one PDB in turn: the API server would make all but one of them wait and try again.
func (e *eviction) askAll(ctx context.Context, pods []*drainedPod) error {
	queues := map[any][]*drainedPod{}
	for _, p := range pods {
		var key any = p
		if p.pdb != nil {
			key = p.pdb
		}
		queues[key] = append(queues[key], p)
	}
	var asking errgroup.Group
	asking.SetLimit(maxInFlight)
	for _, queue := range queues {
		asking.Go(func() error {
			for _, p := range queue {
				if err := e.ask(ctx, p); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return asking.Wait()
}

// ask returns only the errors that end the drain.
func (e *eviction) ask(ctx context.Context, p *drainedPod) (err error) {
	options := *metav1.NewPreconditionDeleteOptions(string(p.UID))
	options.GracePeriodSeconds = e.how.GracePeriod
	p.askedAt = time.Now()
	if p.pdb != nil {
		p.askedOn = p.pdb.version
	}
	if p.deleting {
		err = ignoreNotFound(e.api.CoreV1().Pods(p.Namespace).Delete(ctx, p.Name, options))
	} else {
		err = e.askEviction(ctx, p.Pod, options)
	}
	p.accepted, p.refusal = err == nil, err
	switch {
	case err == nil && p.deleting && !e.how.Delete:
		engine.Logf(ctx, "deleted %s, which could not be evicted in %v", p, e.how.DeleteAfter)
	case err == nil, ctx.Err() != nil:
		return err
	case namespaceTerminating(err), e.how.DeleteAfter > 0 && !p.deleting:
	case refusedByMultiplePDBs(err): // not wrapped: it comes as a 500, yet waiting will not help
		return engine.WithFix(fmt.Errorf("%s: %s", p, err.Error()),
			"Change the budgets so that only one selects the pod.")
	case !engine.IsRetryable(err):
		return fmt.Errorf("%s: %w", p, err)
	}
	return nil
}

// The states of a pod that is still there.
const (
	waiting     = "waiting"
	terminating = "terminating"
)

// item describes the pod. It leaves out the PDB's counts, which would change every waiting row at every eviction.
func (p *drainedPod) item() event.Item {
	switch {
	case p.accepted && len(p.Object.Finalizers) > 0:
		finalizers := strings.Join(p.Object.Finalizers, ", ")
		return event.Item{State: terminating, Detail: "held by the finalizer " + finalizers}
	case p.accepted:
		return event.Item{State: terminating}
	case p.deferred:
		return event.Item{State: waiting, Detail: "critical, so it goes last"}
	case p.blockedByPDB():
		return event.Item{State: waiting, Detail: "budget " + p.pdb.Name}
	case p.refusal == nil:
		return event.Item{State: waiting}
	case namespaceTerminating(p.refusal):
		return event.Item{State: waiting, Detail: "its namespace is being deleted"}
	}
	return event.Item{State: waiting, Detail: p.refusal.Error()}
}

func (p *drainedPod) blockedByPDB() bool {
	return !p.accepted && !p.deferred && p.pdb != nil && (p.refusal == nil || refusedByPDB(p.refusal))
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
	hasDetail := func(p *drainedPod) bool { return !p.deferred && p.shown.Detail != "" }
	p := e.left[max(0, slices.IndexFunc(e.left, hasDetail))]
	why, fix := p.shown.Detail, "Do what the refusal asks, or allow more time with --timeout."
	switch {
	case p.accepted:
		fix = "See what holds the pod with kubectl describe pod, and that the kubelet on " + e.node + " is running."
	case p.blockedByPDB():
		why = p.pdb.Standing()
		fix = "See why the budget's other pods are not ready, with kubectl get pdb,pods -A; " +
			"or allow more time with --timeout."
		if pod, reason := e.unschedulable(ctx, p.pdb); reason != "" {
			why += "; " + pod + " is Pending: " + reason
			fix = "Make room for " + pod + ": add or uncordon a node that suits it."
		}
	}
	if why != "" {
		why = ": " + why
	}
	return engine.WithFix(engine.NotYet("%d left; %s is %s%s", len(e.left), p, p.shown.State, why), fix)
}

// unschedulable finds a pod of the PDB that the scheduler cannot place, and the scheduler's reason.
func (e *eviction) unschedulable(ctx context.Context, b *PDB) (pod, reason string) {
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
