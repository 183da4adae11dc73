package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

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

	Await map[types.UID]bool // pods that are left to finish, before any other is removed
	// Tied are the replicas whose replacements cannot start while another stays on the node. None waits for those.
	Tied map[types.UID]bool
	// Backed are the critical pods that need not go last, since a replica on another node serves the other pods.
	Backed map[types.UID]bool

	Chosen *Choices // what the operator has chosen for single pods
}

// Choices holds what an operator has chosen for pods that hold up a drain. It outlasts an attempt.
type Choices struct{ byPod sync.Map }

// Of is the choice for a pod, or empty.
func (c *Choices) Of(p Pod) event.Choice {
	stored, _ := c.byPod.Load(p.UID)
	choice, _ := stored.(event.Choice)
	return choice
}

const (
	// retryPause is between two requests for a pod, unless its PDB changes sooner.
	retryPause = time.Second
	// blockedPause is kubectl's pause. It is for a pod whose PDB allows nothing: there the request
	// will be refused, but may be what a webhook or a controller waits for before it moves the pod.
	blockedPause = 5 * time.Second
	// slowAnswer is how long a request holds up the next. A webhook can keep it for far longer.
	slowAnswer = 500 * time.Millisecond
)

// Evict removes the pods from a node the moment their PDBs allow, reports
// each one's progress, and returns when all are gone. Pods are followed by UID,
// so a replacement that lands on the same node cannot keep it going.
func (c *Client) Evict(ctx context.Context, node string, pods []Pod, how Removal) error {
	e := eviction{Client: c, node: node, how: how}
	defer e.requests.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	e.onNode = newWatchCache[*corev1.Pod](c.api.CoreV1().Pods(metav1.NamespaceAll), onNode(node))
	changed := make(chan struct{}, 1)
	defer e.onNode.follow(changed)()
	defer c.pdbs.follow(changed)()
	defer c.unscheduled.follow(changed)()
	e.left = lists.Map(pods, func(p Pod) *drainedPod { return &drainedPod{Pod: p} })
	err := engine.Watch(ctx, "the pods to leave "+node, changed, e.round)
	if refused, is := errors.AsType[podError](err); is {
		e.offer(ctx, refused.pod)
	} else if err == nil {
		engine.Offer(ctx, "", nil)
	}
	return err
}

type eviction struct {
	*Client
	node   string
	how    Removal
	onNode *watchCache[*corev1.Pod]
	left   []*drainedPod

	requests sync.WaitGroup
}

// drainedPod is a pod that is to be evicted, and the state of its eviction.
type drainedPod struct {
	Pod
	pdb       *PDB   // nil if none covers it, or several do
	awaited   bool   // it is left to finish
	deferred  string // why other pods go first
	waitsFor  string // the replacement without which its workload would have no ready replica
	accepted  bool   // the API has agreed to remove it
	deleting  bool
	heldSince time.Time
	answer    chan error // of the request that is under way, if one is
	refusal   error      // of the last request
	askedAt   time.Time
	askedOn   string // the PDB's resourceVersion at askedAt
	shown     event.Item
}

// round requests the evictions that are due, and returns an error that says what is left.
func (e *eviction) round(ctx context.Context) error {
	if err := e.refresh(ctx); err != nil || len(e.left) == 0 {
		return err
	}
	for _, p := range e.left {
		select {
		case answer := <-p.answer:
			if err := e.note(ctx, p, answer); err != nil {
				return err
			}
		default:
		}
	}
	for due := e.due(ctx); len(due) > 0; {
		lowest := lists.Filter(due, func(p *drainedPod) bool { return p.Priority == due[0].Priority })
		if err := e.askAll(ctx, lowest); err != nil {
			return err
		}
		due = due[len(lowest):]
	}
	for _, p := range e.left {
		p.show(ctx, e.item(p))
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
		case pod == nil && p.deleting:
			p.show(ctx, event.Item{State: "gone", Detail: "deleted", Done: true})
		case pod == nil:
			p.show(ctx, event.Item{State: "gone", Done: true})
		case e.how.Chosen.Of(p.Pod) == event.SkipPod:
			engine.Warn(ctx, fmt.Sprintf("Pod %s was not evicted: a user skipped it. It stops if %s goes down.",
				p, e.node))
			p.show(ctx, event.Item{State: "skipped", Detail: "stays on " + e.node, Done: true})
		case e.how.SkipWaitAfter > 0 && pod.DeletionTimestamp != nil &&
			e.servers.now().Sub(pod.DeletionTimestamp.Time) > e.how.SkipWaitAfter:
			p.show(ctx, event.Item{State: terminating, Detail: "not waited for", Done: true})
		default:
			p.Pod, p.accepted = NewPod(pod), p.accepted || pod.DeletionTimestamp != nil
			p.pdb = solePDB(pdbs, p.Pod)
			p.awaited = e.how.Await[p.UID] && !p.Ending && e.how.Chosen.Of(p.Pod) == ""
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
func (e *eviction) due(ctx context.Context) (due []*drainedPod) {
	lag := ""
	if slices.ContainsFunc(e.left, func(p *drainedPod) bool { return p.Ready && !p.accepted }) {
		lag = e.ServicesLag(ctx)
	}
	jobsRun := slices.ContainsFunc(e.left, func(p *drainedPod) bool { return p.awaited })
	for _, p := range e.left {
		// The pods that go later may be serving those that go first.
		switch p.deferred = ""; {
		case jobsRun && !p.awaited:
			p.deferred = "Jobs finish first"
		case p.Critical() && !e.left[0].Critical() && !e.how.Backed[p.UID]:
			p.deferred = "critical pods go last"
		case p.Ready:
			p.deferred = lag
		}
		if p.accepted || p.awaited || p.deferred != "" || p.answer != nil {
			continue
		}
		if p.heldSince.IsZero() {
			p.heldSince = time.Now()
		}
		deleting := e.how.Delete || e.isOverdue(p) || e.how.Chosen.Of(p.Pod) == event.DeletePod
		switch b := p.pdb; {
		case time.Since(p.askedAt) < retryPause && (b == nil || b.version == p.askedOn):
			continue
		case deleting, b == nil, !p.Ready && b.SparesUnready(b.Healthy):
		case b.Allowed <= 0:
			if time.Since(p.askedAt) < blockedPause {
				continue
			}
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

// ask returns only the errors that end the drain. It leaves a slow answer to a later round.
func (e *eviction) ask(ctx context.Context, p *drainedPod) error {
	if err := e.checkReplicas(ctx, p); err != nil || p.waitsFor != "" {
		p.askedAt = time.Now()
		return err
	}
	options := *metav1.NewPreconditionDeleteOptions(string(p.UID))
	options.GracePeriodSeconds = e.how.GracePeriod
	p.askedAt = time.Now()
	if p.pdb != nil {
		p.askedOn = p.pdb.version
	}
	pod, deleting, answer := p.Pod, p.deleting, make(chan error, 1)
	e.requests.Go(func() {
		if deleting {
			answer <- ignoreNotFound(e.api.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, options))
		} else {
			answer <- e.askEviction(ctx, pod, options)
		}
	})
	select {
	case err := <-answer:
		return e.note(ctx, p, err)
	case <-time.After(slowAnswer):
		p.answer = answer
		return nil
	}
}

// checkReplicas has a surging pod, or a workload's last ready replica, wait for a replacement.
// A pod that is being deleted does not wait, but for a surge under Removal.Delete.
func (e *eviction) checkReplicas(ctx context.Context, p *drainedPod) (err error) {
	hasWaited := e.how.Chosen.Of(p.Pod) == event.DeletePod || e.isOverdue(p)
	if p.waitsFor = ""; !p.Ready || !p.IsReplica() || hasWaited {
		return nil
	}
	unguarded := p.deleting || p.pdb != nil && p.pdb.Desired > 0 || e.how.Tied[p.UID]
	p.waitsFor, err = e.depart(ctx, p.Pod, unguarded)
	return err
}

func (e *eviction) isOverdue(p *drainedPod) bool {
	return e.how.DeleteAfter > 0 && time.Since(p.heldSince) >= e.how.DeleteAfter
}

// note takes the answer to a request, and returns it if it ends the drain.
func (e *eviction) note(ctx context.Context, p *drainedPod, err error) error {
	p.answer, p.accepted, p.refusal = nil, p.accepted || err == nil, err
	if !p.accepted {
		e.departures.refused(p.Pod)
	}
	switch {
	case err == nil && p.deleting && e.how.Chosen.Of(p.Pod) == event.DeletePod:
		engine.Warn(ctx, fmt.Sprintf("Pod %s was deleted instead of evicted, at a user's request.", p))
	case err == nil && p.deleting && !e.how.Delete:
		engine.Logf(ctx, "deleted %s, which could not be evicted in %v", p, e.how.DeleteAfter)
	case err == nil, ctx.Err() != nil:
		return err
	case p.accepted, namespaceTerminating(err), e.how.DeleteAfter > 0 && !p.deleting:
	case refusedByMultiplePDBs(err): // not wrapped: it comes as a 500, yet waiting will not help
		return engine.WithFix(podError{p, errors.New(err.Error())},
			"Change the PodDisruptionBudgets so that only one selects the pod.")
	case !engine.IsRetryable(err):
		return podError{p, err}
	}
	return nil
}

// podError is a refusal for one pod that ends the drain.
type podError struct {
	pod *drainedPod
	err error
}

func (e podError) Error() string { return e.pod.String() + ": " + e.err.Error() }
func (e podError) Unwrap() error { return e.err }
