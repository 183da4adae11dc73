package kube

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"kwiz/engine/event"
)

// Evictions records the pods that a run has set out to evict. It is safe for concurrent use.
type Evictions struct {
	mu        sync.Mutex
	workloads map[types.UID]*evicted // by the controller, or by a pod that has none
}

// evicted is the pods of one workload.
type evicted struct {
	name, namespace string
	owner           types.UID
	since           time.Time  // by the API servers' clock
	labels          labels.Set // that all the pods have, and their replacements too
	nodes           map[types.UID]string
}

// Add records pods ahead of their eviction.
func (e *Evictions) Add(now time.Time, pods []Pod) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.workloads == nil {
		e.workloads = map[types.UID]*evicted{}
	}
	for _, p := range pods {
		if p.Ending {
			continue
		}
		key := cmp.Or(p.Owner, p.UID)
		if e.workloads[key] == nil {
			e.workloads[key] = &evicted{
				name: workloadName(p), namespace: p.Namespace, owner: p.Owner, since: now,
				labels: maps.Clone(p.Labels), nodes: map[types.UID]string{},
			}
		}
		w := e.workloads[key]
		if _, known := w.nodes[p.UID]; !known && w.since.Before(now) && w.isNew(p) {
			continue // it replaced a pod that this run has counted
		}
		w.nodes[p.UID] = p.Object.Spec.NodeName
		maps.DeleteFunc(w.labels, func(key, value string) bool {
			return p.Labels[key] != value || key == "controller-revision-hash"
		})
	}
}

// isNew reports whether a pod was created since the first eviction. Its time is in whole seconds.
func (w *evicted) isNew(p Pod) bool {
	return !p.Object.CreationTimestamp.Time.Before(w.since.Truncate(time.Second))
}

// workloadName names a Deployment's ReplicaSet as the Deployment.
func workloadName(p Pod) string {
	owner := metav1.GetControllerOf(p.Object)
	if owner == nil {
		return p.String()
	}
	return p.Namespace + "/" + strings.TrimSuffix(owner.Name, "-"+p.Labels["pod-template-hash"])
}

// Moves finds out where the evicted pods went. What ctx leaves no time for is marked as unread.
func (c *Client) Moves(ctx context.Context, e *Evictions) []event.PodMove {
	e.mu.Lock()
	defer e.mu.Unlock()
	byName := func(a, b *evicted) int { return cmp.Compare(a.name, b.name) }
	workloads := slices.SortedFunc(maps.Values(e.workloads), byName)
	const most = 1000 // the report must fit a line of the journal
	moves := make([]event.PodMove, min(len(workloads), most))
	var reading errgroup.Group
	reading.SetLimit(maxInFlight)
	for i := range moves {
		reading.Go(func() error { moves[i] = c.move(ctx, workloads[i]); return nil })
	}
	_ = reading.Wait()
	return slices.DeleteFunc(moves, func(m event.PodMove) bool { return len(m.From) == 0 })
}

func (c *Client) move(ctx context.Context, w *evicted) event.PodMove {
	gone, arrived, notReady := maps.Clone(w.nodes), []string(nil), 0
	options := metav1.ListOptions{LabelSelector: w.labels.String()}
	err := eachItem(ctx, c.api.CoreV1().Pods(w.namespace).List, options, func(pod *corev1.Pod) {
		p := NewPod(pod)
		switch _, wasToGo := w.nodes[p.UID]; {
		case p.Ending:
		case wasToGo:
			delete(gone, p.UID)
		case w.isNew(p) && w.owner != "" && p.Owner == w.owner:
			if arrived = append(arrived, pod.Spec.NodeName); pod.Spec.NodeName != "" && !p.Ready {
				notReady++
			}
		}
	})
	return event.PodMove{
		Workload: w.name, From: countByNode(slices.Collect(maps.Values(gone))), To: countByNode(arrived),
		NotReady: notReady, Unread: err != nil,
	}
}

func countByNode(nodes []string) (counts []event.PodCount) {
	for _, node := range slices.Sorted(slices.Values(nodes)) {
		if len(counts) == 0 || counts[len(counts)-1].Node != node {
			counts = append(counts, event.PodCount{Node: node})
		}
		counts[len(counts)-1].Pods++
	}
	return counts
}
