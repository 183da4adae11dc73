package forecast

import (
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"kwiz/engine/event"
)

// endingPrediction is for a pod that has finished, or is terminating already.
func (s *simulation) endingPrediction(d *drainedPod, o Prediction) Prediction {
	o.Outcome, o.Reason = event.Ends, "the pod has finished or is terminating"
	deadline := d.Object.DeletionTimestamp
	overdue := deadline != nil && s.Time.Sub(deadline.Time) > sickAfter
	why := fmt.Sprintf(
		"the pod is still terminating, more than %.0f minutes after its grace period", sickAfter.Minutes())
	if finalizers := d.Finalizers(); finalizers != nil {
		why += ", held by the finalizer " + strings.Join(finalizers, ", ")
	}
	switch {
	case !overdue:
		o.Troubles = finalizerTroubles(d)
	case d.home.Ready() && s.OperatorOf(d.Pod) == "":
		o.Outcome, o.Reason, o.Troubles = event.Stays, why, []Trouble{{Cause: Terminating, Why: why}}
	default: // a finding about the node says so, or the cordon may be what its operator waits for
		o.Reason, o.Troubles = why, []Trouble{{Cause: NotYet, Why: why}}
	}
	return o
}

func finalizerTroubles(d *drainedPod) []Trouble {
	if d.Finalizers() == nil {
		return nil
	}
	return []Trouble{{
		Cause: NotYet,
		Why:   "the pod stays until a controller removes the finalizer " + strings.Join(d.Finalizers(), ", "),
	}}
}

// stopNote says how long the pod takes to stop, if that is out of the ordinary.
func (s *simulation) stopNote(d *drainedPod) string {
	const usual = corev1.DefaultTerminationGracePeriodSeconds * time.Second
	switch grace, sleep := s.timeToStop(d.Pod, s.drain), d.PreStopSleep(); {
	case sleep > grace:
		return fmt.Sprintf("the pod is killed after %v, during its preStop hook of %v", grace, sleep)
	case grace > usual:
		return fmt.Sprintf("the pod may take %v to stop", grace)
	case sleep > 0:
		return fmt.Sprintf("the preStop hook takes %v", sleep)
	}
	return ""
}
