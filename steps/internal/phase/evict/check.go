package evict

import (
	"slices"
	"strings"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/forecast"
	"kwiz/steps/internal/kube"
)

// Check finds what the drain would lose or be stuck on.
func (d *Facts) Check(f *cluster.Facts) (fs finding.List) {
	for _, name := range d.Nodes {
		fs = append(fs, Losses(name, d.Pods[name], d.options)...)
		if len(d.Pods[name].Pods) == 0 {
			continue
		}
		if node, _ := f.Node(name); !node.Ready() {
			fs.Add(finding.NodeNotReady, name,
				"the kubelet on %s may never confirm that the pods have stopped; %s", name, node.Problem)
		}
		if d.alone(f, name) {
			fs.Add(finding.NowhereToGo, name, "no other node is schedulable")
		}
		d.checkDeadline(&fs, f.Config.Timeouts, name)
	}
	return append(fs, d.Obstacles(f)...)
}

// alone reports whether no other node takes ordinary pods while this one is drained.
func (d *Facts) alone(f *cluster.Facts, name string) bool {
	return d.Mode != Replaced && !slices.ContainsFunc(f.Nodes, func(o kube.Node) bool {
		cordoned := o.Cordoned || o.Name == name || d.Mode != InTurn && slices.Contains(d.Nodes, o.Name)
		return !cordoned && o.Ready() && !o.Tainted
	})
}

// Losses finds the pods and data on a node that a drain would destroy, and that its flags do not agree to.
func Losses(node string, on kube.NodePods, o Options) (fs finding.List) {
	var bare, withData []string
	for _, pod := range on.Pods {
		if pod.Bare && !o.Force {
			bare = append(bare, pod.String())
		}
		if pod.EmptyDir && !o.DeleteEmptyDirData && (!o.WaitForJobs || !pod.OfJob()) {
			withData = append(withData, pod.String())
		}
	}
	if bare != nil {
		fs.Add(finding.BarePods, node, "no controller would replace %s", finding.Some(bare))
	}
	if withData != nil {
		fs.Add(finding.EmptyDirData, node, "the emptyDir data of %s would be lost", finding.Some(withData))
	}
	if bool(o.RefuseDaemonSets) && on.DaemonSets != nil {
		fs.Add(finding.DaemonSetPods, node, "the node runs DaemonSet pods: %s", finding.Some(on.DaemonSets))
	}
	return fs
}

// guardLosses refuses if a pod has come since the review whose loss nobody agreed to.
// The operator has agreed to what --allow names, and to what the review showed, or the run would not have started.
func (d *Facts) guardLosses(node string, now kube.NodePods) error {
	agreed := slices.Clone(d.allow)
	for _, name := range d.Nodes {
		for _, shown := range Losses(name, d.Pods[name], d.options) {
			agreed = append(agreed, shown.ID)
		}
	}
	for _, loss := range Losses(node, now, d.options) {
		if loss.ID != finding.DaemonSetPods.ID && !slices.Contains(agreed, loss.ID) {
			return engine.WithFix(engine.Refuse("%s", loss.Message), loss.Fix)
		}
	}
	return nil
}

// Obstacles turns the forecast's problems into findings. Pods with the same problem share one.
func (d *Facts) Obstacles(f *cluster.Facts) (fs finding.List) {
	type obstacle struct {
		kind finding.Kind
		why  string
	}
	var order []obstacle
	pods := map[obstacle][]string{}
	for _, p := range d.forecast {
		for _, trouble := range p.Troubles {
			if trouble.Cause == forecast.NoRoom && d.alone(f, p.Node) { // nowhere-to-go says so
				continue
			}
			key := obstacle{kindByCause[trouble.Cause], trouble.Why}
			if d.isTemporary(p, trouble) {
				key = obstacle{finding.PodsReturn, trouble.Why + "; the pod is down until its node is uncordoned"}
			}
			key.kind.Fix = withRemedy(key.kind.Fix, trouble.Remedy)
			if pods[key] == nil {
				order = append(order, key)
			}
			pods[key] = append(pods[key], p.Pod)
		}
	}
	for _, o := range order {
		fs.Add(o.kind, finding.Some(pods[o]), "%s", o.why)
	}
	return fs
}

// isTemporary reports whether a trouble only keeps a pod down until the uncordon, and that is to be expected:
// in a rolling operation, or for an operator's pod on a node that stays in the cluster.
func (d *Facts) isTemporary(p forecast.Prediction, t forecast.Trouble) bool {
	unplaced := []forecast.Cause{forecast.NoRoom, forecast.Pinned, forecast.InOrder, forecast.NotReplaced}
	return slices.Contains(unplaced, t.Cause) && p.Outcome != event.Stranded &&
		(d.Mode == InTurn || d.Mode == Together && p.Operated)
}

// withRemedy is a finding's fix, made more precise.
func withRemedy(fix string, remedy forecast.Remedy) string {
	otherwise := ""
	if fix != "" {
		otherwise = " Or " + strings.ToLower(fix[:1]) + fix[1:]
	}
	switch remedy {
	case forecast.BySurge:
		return "Pass --surge to start the replacement first." + otherwise
	case forecast.BySmallerWindow:
		return "Set --max-unavailable lower, or to auto." + otherwise
	case forecast.ByPreStopHook:
		return "Give the pod a preStop hook that sleeps for some seconds, within the grace period."
	case forecast.ByGracePeriod:
		return "Give the pod a longer terminationGracePeriodSeconds."
	case forecast.ByGracePeriodFlag:
		return "Pass a longer --grace-period, or none."
	case forecast.ByReadinessProbe:
		return "Give the pod a readinessProbe."
	}
	return fix
}

var kindByCause = map[forecast.Cause]finding.Kind{
	forecast.NeverAllows: finding.PDBNever, forecast.Overlap: finding.PDBOverlap,
	forecast.Exhausted: finding.PDBStuck, forecast.Denied: finding.EvictionDenied,
	forecast.NotYet: finding.EvictionWaits, forecast.Pinned: finding.PinnedPods,
	forecast.NoRoom: finding.NoRoom, forecast.Tolerates: finding.CordonTolerated,
	forecast.FailsJob: finding.JobFails, forecast.Terminating: finding.PodStuck,
	forecast.InOrder: finding.StatefulSetWaits, forecast.NewRevision: finding.NewRevision,
	forecast.NotReplaced: finding.NotReplaced, forecast.OnlyReplica: finding.OnlyReplica,
	forecast.DropsRequests: finding.DropsRequests, forecast.SurgeLeft: finding.SurgeUnfinished,
}
