package forecast

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/lists"
)

// Tied finds the drain's replicas that share a volume which only one node can have. They have to leave together.
func Tied(c Cluster, d Drain) map[types.UID]bool {
	tied := map[types.UID]bool{}
	for _, p := range c.podsOn(d.Nodes) {
		tied[p.UID] = c.isTied(p)
	}
	return tied
}

// Backed finds the drain's critical pods whose Deployments have more ready replicas than the drained nodes do.
func Backed(c Cluster, d Drain) map[types.UID]bool {
	critical, leaving := lists.Filter(c.podsOn(d.Nodes), kube.Pod.Critical), map[string]int32{}
	for _, p := range critical {
		leaving[p.Workload()]++
	}
	backed := map[types.UID]bool{}
	for _, p := range critical {
		deployment := c.DeploymentOf(p)
		backed[p.UID] = deployment != nil && deployment.Status.ReadyReplicas > leaving[p.Workload()]
	}
	return backed
}

func (c Cluster) isTied(p kube.Pod) bool { return !p.OfStatefulSet() && c.SingleWriterVolume(p) != "" }

// markLastReplicas finds the workloads whose ready replicas all leave, with no PDB to keep one. The drain keeps the
// last until another has been replaced.
func (s *simulation) markLastReplicas(pods []*drainedPod) {
	left, replaced := map[string]int{}, map[string]bool{}
	for _, d := range pods {
		if !d.Ready || !d.evicted || !d.IsReplica() || d.surges {
			continue
		}
		left[d.workload]++
		guarded := s.drain.Delete || d.pdbState != nil && d.pdbState.Desired > 0 || s.isTied(d.Pod)
		d.isLast = left[d.workload] == s.ready[d.workload] && replaced[d.workload] && !guarded
		replaced[d.workload] = replaced[d.workload] || d.on != nil
	}
}

// droppedRequests says why the workload of a ready pod will fail requests, however carefully the pod is evicted.
func (s *simulation) droppedRequests(d *drainedPod) (troubles []Trouble) {
	if d.Surging {
		why := "an earlier run has started the pod's replacement, and has not removed the pod"
		troubles = append(troubles, Trouble{Cause: SurgeLeft, Why: why})
	}
	if !d.Ready || d.on == nil || d.trouble.Cause != "" { // then another trouble says more
		return troubles
	}
	services := s.servicesOf(d.pod)
	isAlone := d.IsReplica() && s.ready[d.workload] == 1 && !d.surges && d.doubt == ""
	if isAlone && (len(services) > 0 || s.needsSurge(d.Pod) && s.whyNoSurge(d.Pod) == "") {
		why := "the workload has no other ready replica, so it is down until the replacement is ready"
		troubles = append(troubles, s.withSurgeAdvice(d, Trouble{Cause: OnlyReplica, Why: why}))
	}
	if services = lists.Reject(services, func(s kube.Service) bool { return s.Headless }); len(services) == 0 {
		return troubles
	}
	if why, remedy := s.whyStopIsAbrupt(d.Pod); why != "" {
		troubles = append(troubles, Trouble{Cause: DropsRequests, Why: why, Remedy: remedy})
	}
	return append(troubles, unsafeSettings(d.Pod, services)...)
}

func (s *simulation) servicesOf(p *pod) []kube.Service {
	services, known := s.services[p.Owner]
	if !known || p.OfStatefulSet() || p.Owner == "" { // those differ in their labels
		services = lists.Filter(s.Services, func(service kube.Service) bool { return service.Has(p.Pod) })
		s.services[p.Owner] = services
	}
	return services
}

// whyStopIsAbrupt says why the pod may stop while its Services still send it requests, or is empty.
func (s *simulation) whyStopIsAbrupt(p kube.Pod) (why string, _ Remedy) {
	containers := slices.Concat(p.Object.Spec.InitContainers, p.Object.Spec.Containers)
	hasPreStop := func(c corev1.Container) bool { return c.Lifecycle != nil && c.Lifecycle.PreStop != nil }
	// CoreDNS serves on after SIGTERM, by kubeadm's Corefile.
	isCoreDNS := func(c corev1.Container) bool { return strings.Contains(c.Image, "coredns") }
	switch grace := s.timeToStop(p, s.drain); {
	case grace == 0 || p.PreStopSleep() >= grace:
		why = fmt.Sprintf("the pod is killed after %v, with no time for its requests in flight", grace)
		if s.drain.GracePeriod != nil {
			return why, ByGracePeriodFlag
		}
		return why, ByGracePeriod
	case !slices.ContainsFunc(containers, hasPreStop) && !slices.ContainsFunc(containers, isCoreDNS):
		return "without a preStop hook, requests fail unless the pod serves on for seconds after SIGTERM", ByPreStopHook
	}
	return "", 0
}

// unsafeSettings lists what else makes the Services send requests to a pod that cannot answer.
func unsafeSettings(p kube.Pod, services []kube.Service) (troubles []Trouble) {
	containers := slices.Concat(p.Object.Spec.InitContainers, p.Object.Spec.Containers)
	hasProbe := func(c corev1.Container) bool { return c.ReadinessProbe != nil || c.StartupProbe != nil }
	if !slices.ContainsFunc(containers, hasProbe) && len(p.Object.Spec.ReadinessGates) == 0 {
		why := "without a readinessProbe, the replacement gets requests before it listens"
		troubles = append(troubles, Trouble{Cause: DropsRequests, Why: why, Remedy: ByReadinessProbe})
	}
	for _, service := range services {
		has := "Service " + service.Name + " has "
		if service.SendsToUnready {
			why := has + "publishNotReadyAddresses, so it sends requests to pods that start or stop"
			troubles = append(troubles, Trouble{Cause: DropsRequests, Why: why})
		}
		if service.LocalPolicy != "" {
			why := has + service.LocalPolicy + ": Local, so requests through the emptied node fail"
			troubles = append(troubles, Trouble{Cause: DropsRequests, Why: why})
		}
	}
	return troubles
}
