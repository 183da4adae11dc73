package forecast

import (
	"cmp"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/lists"
)

// Surged lists the pods of the drain whose replacements start first, provided that they have room.
func Surged(c Cluster, d Drain) []kube.Pod {
	return lists.Filter(c.podsOn(d.Nodes), func(p kube.Pod) bool {
		return d.Surge && c.needsSurge(p) && c.whyNoSurge(p) == ""
	})
}

// needsSurge reports whether a ready replica is its workload's only one, or has a PDB that allows no eviction.
func (c Cluster) needsSurge(p kube.Pod) bool {
	if !p.Ready || p.Ending || !p.IsReplica() {
		return false
	}
	if d := c.DeploymentOf(p); d != nil && ptr.Deref(d.Spec.Replicas, 1) == 1 {
		return true
	}
	return slices.ContainsFunc(c.PDBs, func(b kube.PDB) bool { return b.AllowsNone() && b.Covers(p) })
}

// whyNoSurge says why a second copy of the pod would do harm, or no good. It is empty if the pod may surge.
func (c Cluster) whyNoSurge(p kube.Pod) string {
	const hash = appsv1.DefaultDeploymentUniqueLabelKey
	d := c.DeploymentOf(p)
	switch {
	case p.OfStatefulSet():
		return "the pod is a StatefulSet's"
	case d == nil:
		return "the pod is not a Deployment's"
	case d.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType:
		return "the Deployment has the Recreate strategy"
	case hasNoSurge(d.Spec.Strategy.RollingUpdate):
		return "the Deployment has maxSurge: 0"
	case c.SingleWriterVolume(p) != "":
		return "the volume " + c.SingleWriterVolume(p) + " is for one node at a time"
	case c.OperatorOf(p) != "":
		return c.OperatorOf(p) + " manages the Deployment"
	case p.NamesNode:
		return "the pod's template sets nodeName"
	}
	for _, b := range c.PDBs {
		switch {
		case !b.Covers(p):
		case b.Owner != "" && b.Owner != "Deployment "+d.Name:
			return b.Owner + " manages the PodDisruptionBudget"
		case b.Broken != "" || b.Desired > b.Expected || slices.Contains(b.Keys(), hash):
			return "one more pod would not satisfy the PodDisruptionBudget"
		}
	}
	for _, service := range c.Services {
		if service.Labels[hash] != "" && service.Has(p) {
			return "Service " + service.Name + " selects the label " + hash
		}
	}
	return ""
}

func hasNoSurge(strategy *appsv1.RollingUpdateDeployment) bool {
	if strategy == nil || strategy.MaxSurge == nil {
		return false
	}
	surge, err := intstr.GetScaledValueFromIntOrPercent(strategy.MaxSurge, 100, true)
	return err != nil || surge == 0
}

// surge moves the pods whose replacements find room while they still run. That leaves their PDBs' counts as they were.
func (s *simulation) surge(pods []*drainedPod) {
	for _, d := range pods {
		asked := s.drain.Surge && s.needsSurge(d.Pod) && s.whyNoSurge(d.Pod) == ""
		if !asked && !d.Surging || d.blocked.Cause != "" {
			continue
		}
		if to, why := s.roomForCopy(d); to == nil && !d.Surging {
			d.noSurge = why
		} else if to != nil && (d.pdbState == nil || d.pdbState.likely >= d.pdbState.Desired) {
			d.surges, d.evicted, d.removed = true, true, true
			d.moveTo(to)
		}
	}
}

// roomForCopy finds another node for a second copy of the pod, or says why there is none.
func (s *simulation) roomForCopy(d *drainedPod) (_ *node, why string) {
	if s.Replacements[d.Owner].OverQuota {
		return nil, "a ResourceQuota has no room for another pod"
	}
	second := *d.pod
	second.on = nil
	s.place(&second, d.home)
	to := second.on
	if second.moveTo(nil); to == nil || to.draining {
		return nil, s.whyNot(&second, d.home).Why
	}
	return to, ""
}

// withSurgeAdvice offers a surge for a trouble that it would end, or says why the one asked for is not made.
func (s *simulation) withSurgeAdvice(d *drainedPod, t Trouble) Trouble {
	if t.Cause != NeverAllows && t.Cause != OnlyReplica {
		return t
	}
	switch why := cmp.Or(s.whyNoSurge(d.Pod), d.noSurge); {
	case !s.drain.Surge && why == "" && s.needsSurge(d.Pod):
		t.Remedy = BySurge
	case s.drain.Surge && why != "":
		t.Why += "; no surge, because " + why
	}
	return t
}
