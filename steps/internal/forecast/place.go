package forecast

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"

	"kwiz/steps/internal/lists"
)

// placement describes how a replacement pod was scheduled.
type placement struct {
	preempts bool
	trouble  Trouble
}

// place puts a replacement on the emptiest node that suits it, if there is one.
func (s *simulation) place(p *pod, home *node) placement {
	if p.NamesNode {
		p.moveTo(home)
		why := "its template names the node, so it comes back in spite of the cordon"
		return placement{trouble: Trouble{Pinned, why}}
	}
	filters := s.filters(p, false)
	var at placement
	best := s.emptiest(filters)
	if policy := p.Object.Spec.PreemptionPolicy; best == nil && (policy == nil || *policy != corev1.PreemptNever) {
		best = s.emptiest(s.filters(p, true))
		at.preempts = best != nil
	}
	if best != nil && filters.pass(home) {
		at.trouble = Trouble{Tolerates, "it tolerates the cordon, and may land on its own node again"}
	}
	p.moveTo(best)
	return at
}

// emptiest finds the least full node that passes. It picks a draining node only if no other passes.
func (s *simulation) emptiest(fs filters) (best *node) {
	for _, n := range s.nodes {
		better := best == nil || best.draining && !n.draining ||
			best.draining == n.draining && n.fullness < best.fullness
		if better && fs.pass(n) {
			best = n
		}
	}
	return best
}

// comeBack is the pod's own node if, after the drain, it would take the replacement.
func (s *simulation) comeBack(p *pod, home *node) *node {
	after := *home
	after.Problem = ""
	after.Cordoned = home.Cordoned && !s.drain.Together // a rolling run leaves an operator's cordon
	if s.filters(p, false).pass(&after) {
		return home
	}
	return nil
}

// whyNot says why no other node takes the pod.
func (s *simulation) whyNot(p *pod, home *node) Trouble {
	others := lists.Filter(s.nodes, func(n *node) bool { return n != home })
	if len(others) == 0 {
		return Trouble{NoRoom, "there is no other node"}
	}
	for _, volume := range s.volumesOf(p) {
		if !slices.ContainsFunc(others, filters{volumeFilter(volume)}.pass) {
			return Trouble{Pinned, fmt.Sprintf("its volume %s is only on %s", volume.Name, home.Name)}
		}
	}
	if !slices.ContainsFunc(others, filters{selectorFilter(p)}.pass) {
		return Trouble{Pinned, "its node selector or affinity matches no other node than " + home.Name}
	}

	// The nodes that came nearest are named first.
	var objections []string
	nodes := map[string][]string{}
	for _, filter := range s.filters(p, false) {
		others = slices.DeleteFunc(others, func(n *node) bool {
			objection := filter(n)
			if objection != "" && nodes[objection] == nil {
				objections = slices.Insert(objections, 0, objection)
			}
			nodes[objection] = append(nodes[objection], n.Name)
			return objection != ""
		})
	}
	for i, objection := range objections {
		names := strings.Join(nodes[objection], ", ")
		if count := len(nodes[objection]); count > 3 {
			names = fmt.Sprint(count, " nodes")
		}
		objections[i] = fmt.Sprintf("%s (%s)", objection, names)
	}
	return Trouble{NoRoom, "fits on no other node: " + strings.Join(objections, ", ")}
}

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
		return unless(matches, "out of reach of the volume "+volume.Name)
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
		return unless(wanted == nil || !slices.ContainsFunc(n.pods, usesPort), "host port taken")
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
				return "too little " + string(name)
			}
		}
		return ""
	}
}
