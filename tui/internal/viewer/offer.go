package viewer

import (
	"slices"
	"time"

	"kwiz/engine/event"
	"kwiz/tui/internal/look"
	"kwiz/tui/internal/screen"
)

// stuckAfter is how long a pod holds up a drain before the screen points out the ways past it.
const stuckAfter = 5 * time.Second

// offerChoice is a choice of a step's offer.
type offerChoice struct {
	offer  event.Event
	choice event.Choice
}

// offer is that of the failure in front, or else of the first step in view that has one.
func (v *Viewer) offer() *event.Event {
	if len(v.Run.Prompts) > 0 {
		return v.Run.Step(v.Run.Prompts[v.front()].Step).Offer
	}
	lanes := v.lanes()
	for _, lane := range lanes[max(0, v.focusAmong(lanes)):] {
		if step := lane.Current(); step.Wait != nil && step.Offer != nil {
			return step.Offer
		}
	}
	return nil
}

func (v *Viewer) offerKeys() (keys []screen.Key) {
	offer := v.offer()
	if offer == nil || v.Controls == nil {
		return nil
	}
	add := func(name string, choice event.Choice, hint, help string) {
		if slices.Contains(offer.Choices, choice) {
			ask := func() { v.asking, v.taking = whetherToTake, offerChoice{*offer, choice} }
			key := screen.On(name).Do(hint, help, ask)
			key.Refusal = v.controlRefusal()
			keys = append(keys, key)
		}
	}
	add("s", event.SkipPod, "skip this pod", "leave the pod that holds up the drain on its node, and continue")
	add("x", event.DeletePod, "delete this pod",
		"delete the pod that holds up the drain, bypassing its PodDisruptionBudget")
	return keys
}

// drawOffer is the hints for a drain that has been waiting for one pod for a while.
func (v *Viewer) drawOffer(f screen.Frame) (hints string) {
	if offer := v.offer(); offer == nil || f.Now.Sub(offer.Time) < stuckAfter || len(v.Run.Prompts) > 0 {
		return ""
	}
	for _, key := range v.offerKeys() {
		if key.Refusal == "" {
			hints += " " + f.Hint(key.Names[0], key.Hint) + " "
		}
	}
	return hints
}

func (v *Viewer) whetherToTakeKeys() []screen.Key {
	yes := screen.On("y").Do("yes", "do it", func() {
		v.asking = noQuestion
		v.follow()
		v.request(func() error { return v.Controls.Take(v.taking.offer.Step, v.taking.offer.Text, v.taking.choice) })
	})
	yes.Commits = true
	return []screen.Key{yes, screen.On("n", "esc", "ctrl+c").Do("no", "leave the pod alone", v.ask(noQuestion))}
}

func (v *Viewer) drawWhetherToTake(f screen.Frame, behind []string) []string {
	page, offer := f.Inside(min(f.Width, 72)), v.taking.offer
	title, effect := "Skip this pod?", "The pod is not evicted, and stays on "+offer.Host+". "+
		"If the run goes on to reboot or remove "+offer.Host+", the pod stops with the node."
	if v.taking.choice == event.DeletePod {
		title, effect = "Delete this pod?", "The pod is deleted from "+offer.Host+" with its grace period. "+
			"That bypasses its PodDisruptionBudget and eviction webhooks, so its service may be down meanwhile."
	}
	name := look.Hang("", f.Strong, offer.Text, page.Width)
	return v.drawQuestion(f, behind, title, look.Paragraphs(name, page.Say(effect)))
}
