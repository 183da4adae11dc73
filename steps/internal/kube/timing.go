package kube

import (
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
)

// Seconds converts a spec's seconds. It stops at 30 days, so that sums of them do not overflow.
func Seconds(n int64) time.Duration { return time.Duration(min(n, 30*24*60*60)) * time.Second }

// TimeToStart is how long a pod like this one may take to be ready, by its probes and hooks.
// Init containers start in turn, and the others side by side.
func (p Pod) TimeToStart() time.Duration {
	var inTurn, slowest time.Duration
	for _, c := range p.Object.Spec.InitContainers {
		inTurn += timeToStart(c)
	}
	for _, c := range p.Object.Spec.Containers {
		slowest = max(slowest, timeToStart(c))
	}
	return inTurn + slowest
}

func timeToStart(c corev1.Container) time.Duration {
	var seconds int64
	if c.Lifecycle != nil && c.Lifecycle.PostStart != nil && c.Lifecycle.PostStart.Sleep != nil {
		seconds += c.Lifecycle.PostStart.Sleep.Seconds
	}
	if probe := c.StartupProbe; probe != nil {
		seconds += int64(probe.InitialDelaySeconds) + int64(probe.PeriodSeconds)*int64(probe.FailureThreshold)
	}
	if probe := c.ReadinessProbe; probe != nil {
		seconds += int64(probe.InitialDelaySeconds) + int64(probe.PeriodSeconds)*int64(probe.SuccessThreshold)
	}
	return Seconds(seconds)
}

// PreStopSleep is the longest time for which one of the pod's preStop hooks sleeps.
func (p Pod) PreStopSleep() (longest time.Duration) {
	for _, c := range p.Object.Spec.Containers {
		if c.Lifecycle != nil && c.Lifecycle.PreStop != nil && c.Lifecycle.PreStop.Sleep != nil {
			longest = max(longest, Seconds(c.Lifecycle.PreStop.Sleep.Seconds))
		}
	}
	return longest
}

// InOrder reports whether there is a StatefulSet that creates a pod only when all those before it are available.
func InOrder(set *appsv1.StatefulSet) bool {
	return set != nil && set.Spec.PodManagementPolicy != appsv1.ParallelPodManagement
}

// MinReady is how long a StatefulSet, if there is one, waits after a pod is ready before it creates the next.
// That is the one way in which minReadySeconds delays a drain: a PodDisruptionBudget counts a pod once it is ready.
func MinReady(set *appsv1.StatefulSet) time.Duration {
	if !InOrder(set) {
		return 0
	}
	return Seconds(int64(set.Spec.MinReadySeconds))
}

// UsualStart is how long this pod took from its scheduling to being ready, within what its probes allow.
func (p Pod) UsualStart() time.Duration {
	const least, pullAndStart = 2 * time.Second, 30 * time.Second
	scheduled := p.Condition(corev1.PodScheduled).LastTransitionTime.Time
	took := p.Condition(corev1.PodReady).LastTransitionTime.Sub(scheduled)
	if took > p.TimeToStart()+pullAndStart { // it has been unready since
		took = p.TimeToStart() / 2
	}
	return max(least, took)
}
