package forecast

import (
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"kwiz/steps/internal/kube"
)

// mayRelease says who, other than the drain, may get a pod past a PodDisruptionBudget that allows no eviction.
// What such a controller will do cannot be read anywhere: it acts on the cordon, or on the eviction request.
// It is empty for a dead end.
func (s *simulation) mayRelease(p *pod, b kube.PDB) string {
	sees := func(w kube.Webhook) bool { return w.ActsOnEvictions && w.Sees(p.Labels, s.Namespaces[p.Namespace]) }
	switch operator, label := s.OperatorOf(p.Pod), s.addedLabel(p, b); {
	case b.Owner != "":
		return "the controller of " + b.Owner + ", which owns the PDB, may allow the eviction once the node is cordoned"
	case operator != "":
		return "the controller of " + operator + ", which owns the pod, " +
			"may allow the eviction once the node is cordoned"
	case label != "":
		return "the controller that set the pod's label " + label + " may allow the eviction once the node is cordoned"
	case isRollingOut(s.DeploymentOf(p.Pod)):
		return "the pod's Deployment is rolling out, and may replace the pod"
	}
	if i := slices.IndexFunc(s.Webhooks, sees); i >= 0 {
		return "the webhook " + s.Webhooks[i].Name + " may move the pod when the eviction is requested"
	}
	return ""
}

// controllersLabels are those that Kubernetes adds to a template's.
var controllersLabels = []string{
	appsv1.DefaultDeploymentUniqueLabelKey, appsv1.StatefulSetPodNameLabel, appsv1.StatefulSetRevisionLabel,
	appsv1.PodIndexLabel,
}

// addedLabel is a label by which the PDB selects the pod, and which is not from its template: a primary's role, say.
func (s *simulation) addedLabel(p *pod, b kube.PDB) string {
	template := s.TemplateOf(p.Pod)
	if template == nil {
		return ""
	}
	for _, key := range b.Keys() {
		if p.Labels[key] != template.Labels[key] && !slices.Contains(controllersLabels, key) {
			return key
		}
	}
	return ""
}

// isRollingOut is false for a Deployment that is paused, or has missed its progress deadline.
func isRollingOut(d *appsv1.Deployment) bool {
	stalled := func(c appsv1.DeploymentCondition) bool {
		return c.Type == appsv1.DeploymentProgressing && c.Status == corev1.ConditionFalse
	}
	return d != nil && !d.Spec.Paused && d.Status.UpdatedReplicas < d.Status.Replicas &&
		!slices.ContainsFunc(d.Status.Conditions, stalled)
}

// finishes reports whether the pod ends by itself, after which no PDB holds it.
func finishes(p kube.Pod) bool {
	spec := p.Object.Spec
	once := spec.RestartPolicy == corev1.RestartPolicyNever || spec.RestartPolicy == corev1.RestartPolicyOnFailure
	return p.OfJob() || p.Operator() == "" && (once || spec.ActiveDeadlineSeconds != nil)
}

// heldRevision is the StatefulSet whose newer template the pod would come back with, or nil.
// With OnDelete, an update waits for just such a deletion.
func (c Cluster) heldRevision(p kube.Pod) *appsv1.StatefulSet {
	set := c.StatefulSets[p.Owner]
	if set == nil || set.Spec.UpdateStrategy.Type != appsv1.OnDeleteStatefulSetStrategyType ||
		set.Status.UpdateRevision == p.Labels[appsv1.StatefulSetRevisionLabel] {
		return nil
	}
	return set
}

// asReplaced gives the pod the placement and the requests of a held revision. Its volumes stay its own.
func (c Cluster) asReplaced(p kube.Pod) kube.Pod {
	if set := c.heldRevision(p); set != nil {
		object, next := *p.Object, set.Spec.Template.Spec
		spec := &object.Spec
		spec.NodeSelector, spec.Affinity, spec.Tolerations = next.NodeSelector, next.Affinity, next.Tolerations
		spec.TopologySpreadConstraints, spec.Containers = next.TopologySpreadConstraints, next.Containers
		p.Object = &object
	}
	return p
}

// predecessor is an earlier pod of an ordered StatefulSet that is down and will stay so, or nil.
// The StatefulSet creates no replacement for p until that one is ready.
func (s *simulation) predecessor(p *pod) *pod {
	if !kube.InOrder(s.StatefulSets[p.Owner]) {
		return nil
	}
	for _, o := range s.inNamespace[p.Namespace] {
		if o.Owner == p.Owner && ordinal(o) < ordinal(p) && (o.removed && o.on == nil || !o.removed && s.isSick(o)) {
			return o
		}
	}
	return nil
}

func ordinal(p *pod) int {
	n, _ := strconv.Atoi(p.Name[strings.LastIndexByte(p.Name, '-')+1:])
	return n
}
