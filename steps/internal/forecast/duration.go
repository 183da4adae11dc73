package forecast

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/lists"
)

// openEndedJob is how long a drain waits for a Job whose spec sets no limit.
const openEndedJob = time.Hour

// Estimate is the longest that something may take by the specs, and what takes most of that time.
type Estimate struct {
	Longest time.Duration
	Why     string
}

func longer(a, b Estimate) Estimate {
	if b.Longest > a.Longest {
		return b
	}
	return a
}

// then is one after the other.
func (a Estimate) then(b Estimate) Estimate { return Estimate{a.Longest + b.Longest, longer(a, b).Why} }

// Duration estimates a drain of the nodes at once: Jobs finish, the ordinary pods leave, and then the critical ones.
func Duration(c Cluster, d Drain) Estimate {
	pods, awaited := c.podsOn(d.Nodes), Awaited(c, d)
	var jobs Estimate
	for _, p := range pods {
		if awaited[p.UID] {
			jobs = longer(jobs, c.timeToFinish(p))
		}
	}
	pods = lists.Reject(pods, func(p kube.Pod) bool { return awaited[p.UID] })
	ordinary, critical := lists.Reject(pods, kube.Pod.Critical), lists.Filter(pods, kube.Pod.Critical)
	return jobs.then(c.timeToLeave(ordinary, d)).then(c.timeToLeave(critical, d))
}

// timeToLeave is the time until the last of the pods may be evicted, and then for the slowest to stop.
func (c Cluster) timeToLeave(pods []kube.Pod, d Drain) Estimate {
	var held, stopping Estimate
	for _, p := range pods {
		stop := c.timeToStop(p, d)
		stopping = longer(stopping, Estimate{stop, fmt.Sprintf("%s may take %v to stop", p, stop)})
	}
	replicas := map[string]int{}
	for _, p := range lists.Filter(pods, kube.Pod.IsReplica) {
		if replicas[p.Workload()]++; d.Surge || replicas[p.Workload()] > 1 && !d.Delete {
			start := p.TimeToStart()
			held = longer(held, Estimate{start, fmt.Sprintf("%s may wait %v for a replacement to be ready", p, start)})
		}
	}
	if d.Delete {
		return held.then(stopping)
	}
	for _, b := range c.PDBs {
		held = longer(held, c.timeBehind(b, lists.Filter(pods, b.Covers), d))
	}
	return held.then(stopping)
}

// timeBehind is how long a PodDisruptionBudget may hold the last of its pods back.
func (c Cluster) timeBehind(b kube.PDB, pods []kube.Pod, d Drain) (held Estimate) {
	var turn time.Duration
	for _, p := range pods {
		if p.OfJob() && b.AllowsNone() {
			held = longer(held, c.timeToFinish(p))
		}
		back := p.TimeToStart()
		if set := c.StatefulSets[p.Owner]; set != nil || p.Operator() != "" { // the new pod takes the old one's name
			back += c.timeToStop(p, d) + kube.MinReady(set)
		}
		if c.Objections[p.UID].Unanswered {
			back += kube.LongestWebhook
		}
		turn = max(turn, back)
	}
	atOnce := max(1, b.Expected-b.Desired)
	turns := (max(0, len(pods)-b.Allowed) + atOnce - 1) / atOnce
	why := fmt.Sprintf("PodDisruptionBudget %s allows %d disruptions at a time, "+
		"and each pod may take %v to be ready again", b, atOnce, turn)
	return longer(held, Estimate{time.Duration(min(turns, 1000)) * turn, why})
}

// timeToStop is the pod's grace period, which also bounds its preStop hooks.
func (c Cluster) timeToStop(p kube.Pod, d Drain) time.Duration {
	if deadline := p.Object.DeletionTimestamp; deadline != nil {
		return max(0, deadline.Sub(c.Time)).Round(time.Second)
	}
	if grace := cmp.Or(d.GracePeriod, p.Object.Spec.TerminationGracePeriodSeconds); grace != nil && !p.Ending {
		return kube.Seconds(*grace)
	}
	return 0
}

// timeToFinish is the time until the first of the deadlines of a Job's pod.
func (c Cluster) timeToFinish(p kube.Pod) Estimate {
	var limits []time.Duration
	if left, set := timeLeft(p.Object.Status.StartTime, p.Object.Spec.ActiveDeadlineSeconds, c.Time); set {
		limits = append(limits, left)
	}
	if job := c.Jobs[p.Owner]; job != nil {
		if left, set := jobTimeLeft(job, c.Time); set {
			limits = append(limits, left)
		}
	}
	if limits == nil {
		return Estimate{openEndedJob, fmt.Sprintf("the drain waits for %s, which has no activeDeadlineSeconds", p)}
	}
	left := slices.Min(limits)
	why := fmt.Sprintf("the drain waits for %s, which may run for another %v", p, left)
	return Estimate{left + c.timeToStop(p, Drain{}), why}
}

func timeLeft(start *metav1.Time, limit *int64, now time.Time) (_ time.Duration, set bool) {
	if start == nil || limit == nil {
		return 0, false
	}
	return max(0, kube.Seconds(*limit)-now.Sub(start.Time)).Round(time.Second), true
}
