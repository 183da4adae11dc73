package forecast

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/lists"
)

// The filters here look at the pods in a node's domain: all nodes that share its value of some label.

type domain struct{ key, value string }

func (n *node) domain(key string) (_ domain, has bool) {
	value, has := n.Labels[key]
	return domain{key, value}, has
}

// term is a pod affinity or anti-affinity term.
type term struct {
	key        string
	namespaces []string
	selector   labels.Selector
}

func (s *simulation) terms(p *pod, given []corev1.PodAffinityTerm) (terms []term) {
	for _, t := range given {
		namespaces, byLabel := slices.Clone(t.Namespaces), kube.SelectorOf(t.NamespaceSelector)
		if t.NamespaceSelector != nil {
			for name, has := range s.Namespaces {
				if byLabel.Matches(labels.Set(has)) {
					namespaces = append(namespaces, name)
				}
			}
		} else if len(namespaces) == 0 {
			namespaces = []string{p.Namespace}
		}
		terms = append(terms, term{t.TopologyKey, namespaces, kube.SelectorOf(t.LabelSelector)})
	}
	return terms
}

func (t term) matches(p *pod) bool {
	return slices.Contains(t.namespaces, p.Namespace) && t.selector.Matches(labels.Set(p.Labels))
}

// mark adds to domains each topology domain of the term in which a wanted pod runs.
func (s *simulation) mark(domains map[domain]bool, t term, wanted func(*pod) bool) {
	for _, namespace := range t.namespaces {
		for _, o := range s.inNamespace[namespace] {
			if o.on != nil && wanted(o) {
				o.on.markDomain(domains, t.key)
			}
		}
	}
}

func (n *node) markDomain(domains map[domain]bool, key string) {
	if d, has := n.domain(key); has {
		domains[d] = true
	}
}

// affinityFilter counts, as the scheduler does, only the pods that match all the terms.
func (s *simulation) affinityFilter(p *pod) filter {
	var terms []term
	if a := p.Object.Spec.Affinity; a != nil && a.PodAffinity != nil {
		terms = s.terms(p, a.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution)
	}
	matchesAll := func(o *pod) bool { return !slices.ContainsFunc(terms, func(t term) bool { return !t.matches(o) }) }
	matching := map[domain]bool{}
	for _, t := range terms {
		s.mark(matching, t, matchesAll)
	}
	first := len(matching) == 0 && matchesAll(p) // the first of some pods with mutual affinity may go anywhere
	return func(n *node) string {
		unmatched := slices.ContainsFunc(terms, func(t term) bool {
			d, has := n.domain(t.key)
			return !has || !matching[d] && !first
		})
		return unless(!unmatched, "pod affinity")
	}
}

// antiAffinityFilter heeds the pod's own terms, and those of others against it.
func (s *simulation) antiAffinityFilter(p *pod) filter {
	excluded := map[domain]bool{}
	for _, t := range p.antiAffinity {
		s.mark(excluded, t, t.matches)
	}
	for _, o := range s.withAntiAffinity {
		for _, t := range o.antiAffinity {
			if o.on != nil && t.matches(p) {
				o.on.markDomain(excluded, t.key)
			}
		}
	}
	return func(n *node) string {
		if len(excluded) > 0 {
			for key, value := range n.Labels {
				if excluded[domain{key, value}] {
					return "pod anti-affinity"
				}
			}
		}
		return ""
	}
}

type constraint = corev1.TopologySpreadConstraint

func (s *simulation) spreadFilters(p *pod) (fs filters) {
	hard := lists.Filter(p.Object.Spec.TopologySpreadConstraints, func(c constraint) bool {
		return c.WhenUnsatisfiable == corev1.DoNotSchedule
	})
	for _, c := range hard {
		counts, self := s.spread(p, c, hard)
		least := 0
		if len(counts) > 0 && (c.MinDomains == nil || len(counts) >= int(*c.MinDomains)) {
			least = slices.Min(slices.Collect(maps.Values(counts)))
		}
		fs = append(fs, func(n *node) string {
			d, has := n.domain(c.TopologyKey)
			return unless(has && counts[d]+self-least <= int(c.MaxSkew), "topology spread over "+c.TopologyKey)
		})
	}
	return fs
}

// spread counts a constraint's pods in each domain, and says whether p is one. Unless the
// constraint honours taints, a drained node remains a domain, and one with the fewest pods.
func (s *simulation) spread(p *pod, c constraint, all []constraint) (counts map[domain]int, self int) {
	selector := kube.SelectorOf(c.LabelSelector)
	counted := func(o *pod) bool {
		differs := func(key string) bool { value, has := p.Labels[key]; return has && o.Labels[key] != value }
		return o.Namespace == p.Namespace && selector.Matches(labels.Set(o.Labels)) &&
			!slices.ContainsFunc(c.MatchLabelKeys, differs)
	}
	var eligible filters
	if ptr.Deref(c.NodeAffinityPolicy, corev1.NodeInclusionPolicyHonor) == corev1.NodeInclusionPolicyHonor {
		eligible = append(eligible, selectorFilter(p))
	}
	if ptr.Deref(c.NodeTaintsPolicy, corev1.NodeInclusionPolicyIgnore) == corev1.NodeInclusionPolicyHonor {
		eligible = append(eligible, stateFilter(p), taintFilter(p))
	}
	counts = map[domain]int{}
	for _, n := range s.nodes {
		lacksLabel := func(c constraint) bool { _, has := n.domain(c.TopologyKey); return !has }
		if slices.ContainsFunc(all, lacksLabel) || !eligible.pass(n) {
			continue
		}
		d, _ := n.domain(c.TopologyKey)
		counts[d] += 0
		for _, o := range n.pods {
			if !selector.Empty() && counted(o) {
				counts[d]++
			}
		}
	}
	if counted(p) {
		self = 1
	}
	return counts, self
}
