package kube

import (
	"context"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Without a PodDisruptionBudget, the API lets all of a workload's replicas go at once. A run keeps the last ready one
// for as long as the replacement of another is on its way.

// creationTimeout is how long a controller may take to create a replacement. After that, something refuses the pod.
const creationTimeout = 15 * time.Second

// departures records the ready replicas that a run has evicted, from all its nodes.
type departures struct {
	mu         sync.Mutex
	byWorkload map[string]*departed
}

type departed struct {
	pods        map[types.UID]bool
	first, last time.Time // by the API servers' clock
}

// add must be called under the lock.
func (d *departures) add(p Pod, now time.Time) {
	if d.byWorkload == nil {
		d.byWorkload = map[string]*departed{}
	}
	gone := d.byWorkload[p.Workload()]
	if gone == nil {
		gone = &departed{pods: map[types.UID]bool{}, first: now}
		d.byWorkload[p.Workload()] = gone
	}
	gone.pods[p.UID], gone.last = true, now
}

// refused takes back a departure that the API has not allowed.
func (d *departures) refused(p Pod) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if gone := d.byWorkload[p.Workload()]; gone != nil {
		if delete(gone.pods, p.UID); len(gone.pods) == 0 {
			delete(d.byWorkload, p.Workload())
		}
	}
}

// since reports whether the run has evicted a replica of the pod's workload after a time.
func (d *departures) since(p Pod, t time.Time) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	gone := d.byWorkload[p.Workload()]
	return gone != nil && gone.last.After(t)
}

// depart records that a ready replica is about to be evicted, unless it has to wait for a replacement. It then says
// how that one is doing. With unguarded, the pod does not wait, since a PDB keeps a replica or nothing can.
func (c *Client) depart(ctx context.Context, p Pod, unguarded bool) (waitsFor string, _ error) {
	d := &c.departures
	d.mu.Lock()
	if !p.Surging && (unguarded || d.byWorkload[p.Workload()] == nil) {
		defer d.mu.Unlock()
		d.add(p, c.Now())
		return "", nil
	}
	d.mu.Unlock()

	replicas, err := c.replicasOf(ctx, workloadOf(p))
	if err != nil {
		return "", err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	gone := d.byWorkload[p.Workload()]
	if gone == nil {
		gone = new(departed)
	}
	if waitsFor = replicas.awaitedBy(p, *gone, c.Now()); waitsFor == "" {
		d.add(p, c.Now())
	}
	return waitsFor, nil
}

// awaitedBy describes the replacement that p has to wait for. It is empty if another replica serves, or none is coming.
func (r replicas) awaitedBy(p Pod, gone departed, now time.Time) (waitsFor string) {
	others := slices.DeleteFunc(slices.Clone(r.pods), func(o Pod) bool { return o.UID == p.UID || o.Surging })
	serves := func(o Pod) bool {
		readyFor := now.Sub(o.Condition(corev1.PodReady).LastTransitionTime.Time)
		return isServing(o) && !gone.pods[o.UID] && (!p.Surging || r.minReady == 0 || readyFor >= r.minReady)
	}
	if r.wanted == 0 || slices.ContainsFunc(others, serves) {
		return ""
	}
	live, stopping := 0, false
	for _, o := range others {
		if o.Ending || gone.pods[o.UID] {
			stopping = stopping || o.OfStatefulSet() // whose replacement takes its name
			continue
		}
		live++
		scheduled := o.Condition(corev1.PodScheduled)
		isNew := !o.Object.CreationTimestamp.Time.Before(gone.first.Add(-time.Second).Truncate(time.Second))
		switch {
		case scheduled.Status == corev1.ConditionFalse && p.Surging:
			return o.Name + " is Pending: " + schedulersReason(scheduled)
		case scheduled.Status != corev1.ConditionFalse && (isNew || p.Surging):
			return o.Name + " is not ready" + o.waitingReason()
		}
	}
	if p.Surging || live+1 < r.wanted && (stopping || now.Sub(gone.last) < creationTimeout) {
		return "no replacement has been created"
	}
	return ""
}

// waitingReason is the reason for which a container has not started, in parentheses. It is empty if there is none.
func (p Pod) waitingReason() string {
	for _, c := range slices.Concat(p.Object.Status.InitContainerStatuses, p.Object.Status.ContainerStatuses) {
		if c.State.Waiting != nil {
			return " (" + c.State.Waiting.Reason + ")"
		}
	}
	return ""
}
