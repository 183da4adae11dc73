package forecast

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"

	"kwiz/steps/internal/lists"
)

// A filter returns the reason why one pod does not fit on a node, or nothing if it fits.
type (
	filter  func(*node) string
	filters []filter
)

func (fs filters) pass(n *node) bool {
	return !slices.ContainsFunc(fs, func(f filter) bool { return f(n) != "" })
}

func unless(fine bool, objection string) string {
	if fine {
		return ""
	}
	return objection
}

// filters are valid until a pod moves. With preempting, pods of lower priority give up their resources.
func (s *simulation) filters(p *pod, preempting bool) filters {
	fs := append(filters{stateFilter(p), taintFilter(p), selectorFilter(p)}, lists.Map(s.volumesOf(p), volumeFilter)...)
	fs = append(fs, portFilter(p), resourceFilter(p, preempting), s.affinityFilter(p), s.antiAffinityFilter(p))
	return append(fs, s.spreadFilters(p)...)
}

var cordon = corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}

func tolerates(p *pod, taint corev1.Taint) bool {
	return scheduling.TolerationsTolerateTaint(klog.Logger{}, p.Object.Spec.Tolerations, &taint, true)
}

func stateFilter(p *pod) filter {
	toleratesCordon := tolerates(p, cordon)
	return func(n *node) string {
		if !n.Ready() {
			return "not Ready"
		}
		return unless(toleratesCordon || !n.Cordoned && !n.draining, "cordoned")
	}
}

// taintFilter leaves the cordon's taint to stateFilter, because the simulation sets and removes cordons.
func taintFilter(p *pod) filter {
	return func(n *node) string {
		for _, taint := range n.Taints {
			if taint.Effect != corev1.TaintEffectPreferNoSchedule && taint.Key != cordon.Key && !tolerates(p, taint) {
				return "taint " + taint.Key
			}
		}
		return ""
	}
}

func selectorFilter(p *pod) filter {
	required := nodeaffinity.GetRequiredNodeAffinity(p.Object)
	return func(n *node) string {
		matches, _ := required.Match(n.object) // a term that does not parse matches nothing
		return unless(matches, "node selector or affinity")
	}
}

// volumesOf lists the pod's volumes that not every node can reach.
func (s *simulation) volumesOf(p *pod) (volumes []*corev1.PersistentVolume) {
	for _, v := range p.Object.Spec.Volumes {
		if v.PersistentVolumeClaim == nil {
			continue
		}
		pv := s.Volumes[p.Namespace+"/"+v.PersistentVolumeClaim.ClaimName]
		if pv != nil && pv.Spec.NodeAffinity != nil && pv.Spec.NodeAffinity.Required != nil {
			volumes = append(volumes, pv)
		}
	}
	return volumes
}

func volumeFilter(volume *corev1.PersistentVolume) filter {
	required := nodeaffinity.NewLazyErrorNodeSelector(volume.Spec.NodeAffinity.Required)
	return func(n *node) string {
		matches, _ := required.Match(n.object)
		return unless(matches, "no access to volume "+volume.Name)
	}
}

func portFilter(p *pod) filter {
	wanted := hostPorts(p)
	everywhere := func(ip string) bool { return ip == "" || ip == "0.0.0.0" }
	clashes := func(a corev1.ContainerPort) bool {
		return slices.ContainsFunc(wanted, func(b corev1.ContainerPort) bool {
			sameIP := a.HostIP == b.HostIP || everywhere(a.HostIP) || everywhere(b.HostIP)
			return sameIP && a.HostPort == b.HostPort && a.Protocol == b.Protocol
		})
	}
	usesPort := func(o *pod) bool { return slices.ContainsFunc(hostPorts(o), clashes) }
	return func(n *node) string {
		return unless(wanted == nil || !slices.ContainsFunc(n.pods, usesPort), "host port in use")
	}
}

func hostPorts(p *pod) (ports []corev1.ContainerPort) {
	for _, container := range p.Object.Spec.Containers {
		for _, port := range container.Ports {
			if port.HostPort != 0 {
				ports = append(ports, port)
			}
		}
	}
	return ports
}

func resourceFilter(p *pod, preempting bool) filter {
	names := slices.Sorted(maps.Keys(p.requests))
	return func(n *node) string {
		for _, name := range names {
			free := n.allocatable[name] - n.used[name]
			for i := 0; preempting && i < len(n.pods); i++ {
				if n.pods[i].Priority < p.Priority {
					free += n.pods[i].requests[name]
				}
			}
			switch wanted := p.requests[name]; {
			case wanted == 0 || wanted <= free:
			case name == corev1.ResourcePods:
				return "too many pods"
			default:
				return "insufficient " + string(name)
			}
		}
		return ""
	}
}
