package forecast

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"kwiz/engine/event"
)

// outlook puts into words where the play has left a pod.
func (l *leaver) outlook() Prediction {
	o := Prediction{PodForecast: event.PodForecast{Node: l.home.Name, Pod: l.String()}}
	switch {
	case l.Ending:
		o.Outcome, o.Reason = event.Ends, "it has finished or is terminating"
		return o
	case !l.evicted:
		o.Outcome, o.Reason, o.Troubles = event.Stays, l.barred.Why, []Trouble{l.barred}
		return o
	}

	var reasons []string
	switch {
	case l.forced:
		o.Troubles = []Trouble{{NotYet, l.barred.Why + "; --delete-after deletes it"}}
		reasons = []string{"to be deleted, since " + l.barred.Why}
	case l.doubt != "":
		o.Troubles, reasons = []Trouble{{NotYet, l.doubt}}, []string{l.doubt}
	case l.waited:
		reasons = []string{"budget " + l.ledger.Name}
	}
	switch {
	case l.Bare:
		o.Outcome, reasons = event.Lost, append(reasons, "no controller replaces it")
	case l.on == nil:
		o.Outcome = event.Stranded
	case l.on == l.home:
		o.Outcome = event.Returns
	case reasons != nil:
		o.Outcome, reasons = event.Waits, append(reasons, l.destination())
	default:
		o.Outcome, reasons = event.Moves, append(reasons, l.destination())
	}
	if l.trouble.Cause != "" {
		o.Troubles, reasons = append(o.Troubles, l.trouble), append(reasons, l.trouble.Why)
	}
	if l.EmptyDir {
		reasons = append(reasons, "its emptyDir data is lost")
	}
	if l.on != l.home && slices.ContainsFunc(l.Object.Spec.Volumes, func(v corev1.Volume) bool { return v.HostPath != nil }) {
		reasons = append(reasons, "its hostPath data stays behind")
	}
	o.Reason = strings.Join(reasons, "; ")
	return o
}

func (l *leaver) destination() string {
	if l.preempts {
		return "fits on " + l.on.Name + " by preempting"
	}
	return "fits on " + l.on.Name
}
