package forecast

import (
	"fmt"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"kwiz/steps/internal/kube"
)

// jobImpact is what the removal of a pod does to its Job.
type jobImpact struct {
	fails bool // for good
	why   string
}

// Awaited picks the pods that a drain leaves to finish: with WaitForJobs those of all Jobs,
// and with SpareJobs those whose Job would fail.
func Awaited(c Cluster, d Drain) map[types.UID]bool {
	awaited := map[types.UID]bool{}
	for uid, impact := range jobImpacts(c, d) {
		if d.WaitForJobs || d.SpareJobs && impact.fails {
			awaited[uid] = true
		}
	}
	return awaited
}

// jobImpacts has an entry for each running pod of a Job on the drained nodes. A Job's failures add up over all nodes.
func jobImpacts(c Cluster, d Drain) map[types.UID]jobImpact {
	byJob := map[*batchv1.Job][]kube.Pod{}
	for _, p := range c.podsOn(d.Nodes) {
		if job := c.Jobs[p.Owner]; job != nil && p.OfJob() {
			byJob[job] = append(byJob[job], p)
		}
	}
	impacts := map[types.UID]jobImpact{}
	for job, pods := range byJob {
		failures := job.Status.Failed
		if uncounted := job.Status.UncountedTerminatedPods; uncounted != nil {
			failures += int32(len(uncounted.Failed))
		}
		for _, p := range pods {
			if failureAction(job, p, d) != batchv1.PodFailurePolicyActionIgnore {
				failures++
			}
		}
		for _, p := range pods {
			impacts[p.UID] = impactOn(job, p, failureAction(job, p, d), failures, c.Time)
		}
	}
	return impacts
}

// impactOn follows the Job controller. failures is the Job's count once the drain has removed its pods.
func impactOn(job *batchv1.Job, p kube.Pod, action batchv1.PodFailurePolicyAction, failures int32, now time.Time,
) jobImpact {
	name := "the Job " + job.Namespace + "/" + job.Name
	if cron := metav1.GetControllerOfNoCopy(job); cron != nil && cron.Kind == "CronJob" {
		name += ", a run of the CronJob " + cron.Name + ","
	}
	fails := func(format string, args ...any) jobImpact {
		return jobImpact{true, name + " would fail permanently: " + fmt.Sprintf(format, args...)}
	}
	counts, perIndex := action != batchv1.PodFailurePolicyActionIgnore, job.Spec.BackoffLimitPerIndex
	limit := ptr.Deref(job.Spec.BackoffLimit, 6)
	left, hasDeadline := jobTimeLeft(job, now)
	switch started := p.Object.Status.StartTime; {
	case isDecided(job):
		return jobImpact{why: name + " is ending anyway"}
	case action == batchv1.PodFailurePolicyActionFailJob, action == batchv1.PodFailurePolicyActionFailIndex:
		return fails("its podFailurePolicy says %s for an evicted pod", action)
	case counts && perIndex != nil && p.IndexFailures >= *perIndex:
		return fails("its backoffLimitPerIndex is %d, and the pod's index has no retry left", *perIndex)
	case counts && failures > limit:
		return fails("its backoffLimit is %d, and the drain would raise its failures to %d", limit, failures)
	case hasDeadline && started != nil && now.Sub(started.Time) > left:
		return fails("its activeDeadlineSeconds leaves a new pod less time than this pod has already run")
	case counts:
		return jobImpact{why: "the Job restarts the pod, and counts a failure"}
	}
	return jobImpact{why: "the Job restarts the pod"}
}

// isDecided reports whether the Job's controller is stopping its pods already.
func isDecided(job *batchv1.Job) bool {
	ends := []batchv1.JobConditionType{batchv1.JobFailureTarget, batchv1.JobSuccessCriteriaMet, batchv1.JobSuspended}
	return job.DeletionTimestamp != nil ||
		slices.ContainsFunc(job.Status.Conditions, func(c batchv1.JobCondition) bool {
			return c.Status == corev1.ConditionTrue && slices.Contains(ends, c.Type)
		})
}

// jobTimeLeft is the time until the Job's activeDeadlineSeconds, if it has that.
func jobTimeLeft(job *batchv1.Job, now time.Time) (_ time.Duration, hasDeadline bool) {
	return timeLeft(job.Status.StartTime, job.Spec.ActiveDeadlineSeconds, now)
}

// stopCodes are the exit codes of a program that ends by SIGTERM, and by SIGKILL.
var stopCodes = []int32{143, 137}

// failureAction is what the podFailurePolicy makes of the pod's removal: the graver of the two ways for it to stop.
func failureAction(job *batchv1.Job, p kube.Pod, d Drain) batchv1.PodFailurePolicyAction {
	if job.Spec.PodFailurePolicy == nil {
		return batchv1.PodFailurePolicyActionCount
	}
	byGravity := []batchv1.PodFailurePolicyAction{
		batchv1.PodFailurePolicyActionIgnore, batchv1.PodFailurePolicyActionCount,
		batchv1.PodFailurePolicyActionFailIndex, batchv1.PodFailurePolicyActionFailJob,
	}
	gravest := 0
	for _, code := range stopCodes {
		action := batchv1.PodFailurePolicyActionCount
		for _, rule := range job.Spec.PodFailurePolicy.Rules {
			if matchesExitCode(rule.OnExitCodes, code) || matchesConditions(rule.OnPodConditions, p, d) {
				action = rule.Action
				break
			}
		}
		gravest = max(gravest, slices.Index(byGravity, action))
	}
	return byGravity[gravest]
}

func matchesExitCode(rule *batchv1.PodFailurePolicyOnExitCodesRequirement, code int32) bool {
	return rule != nil &&
		slices.Contains(rule.Values, code) == (rule.Operator == batchv1.PodFailurePolicyOnExitCodesOpIn)
}

// matchesConditions goes by the conditions of the stopped pod. Only an eviction sets DisruptionTarget, not a deletion.
func matchesConditions(patterns []batchv1.PodFailurePolicyOnPodConditionsPattern, p kube.Pod, d Drain) bool {
	return slices.ContainsFunc(patterns, func(want batchv1.PodFailurePolicyOnPodConditionsPattern) bool {
		switch want.Type {
		case corev1.DisruptionTarget:
			return !d.Delete && want.Status == corev1.ConditionTrue
		case corev1.PodReady, corev1.ContainersReady:
			return want.Status == corev1.ConditionFalse
		}
		return p.Condition(want.Type).Status == want.Status
	})
}
