package engine

import (
	"context"
	"fmt"
	"slices"

	"kwiz/engine/event"
)

// offer is what an operator can do about the item that holds up a step.
type offer struct {
	host, item string
	choices    []event.Choice
	take       func(event.Choice)
}

// Offer lets an operator act on the item that holds up the step: while the step waits, and at its prompt if it
// fails. It replaces the step's last offer, and without choices withdraws it. take must not block or call the engine.
func Offer(ctx context.Context, item string, take func(event.Choice), choices ...event.Choice) {
	t := taskOf(ctx)
	if t == nil || !t.run.attended {
		return
	}
	if len(choices) == 0 {
		item = ""
	}
	r := t.run
	r.mu.Lock()
	defer r.mu.Unlock()
	last := r.offers[t.path]
	r.offers[t.path] = offer{t.host, item, choices, take}
	if last.item != item || !slices.Equal(last.choices, choices) {
		_, _ = r.emitLocked(event.Event{Type: event.Offer, Host: t.host, Step: t.path, Text: item, Choices: choices})
	}
}

// Take accepts a step's offer. If the step has failed, that also answers its prompt, and the step is tried again.
func (r *Run) Take(step, item string, choice event.Choice, by string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	o := r.offers[step]
	if o.item != item || !slices.Contains(o.choices, choice) || r.active.Err() != nil {
		return fmt.Errorf("%s no longer holds up this step", item)
	}
	delete(r.offers, step)
	taken := event.Event{Type: event.Answer, Host: o.host, Step: step, Text: item, Choice: choice, By: by}
	for seq, p := range r.prompts {
		if p.step == step {
			taken.Prompt = seq
			delete(r.prompts, seq)
			defer func() { p.answer <- event.Retry }()
		}
	}
	_, _ = r.emitLocked(taken)
	o.take(choice)
	r.wake.Broadcast()
	return nil
}

func (r *Run) withdrawOffer(step string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.offers, step)
}
