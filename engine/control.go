package engine

import (
	"fmt"
	"slices"

	"kwiz/engine/event"
)

type prompt struct {
	host, step string
	choices    []event.Choice
	answer     chan event.Choice
}

// Answer closes the prompt whose event has that Seq. Only the first answer counts.
func (r *Run) Answer(seq int64, choice event.Choice, by string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	p, open := r.prompts[seq]
	if !open {
		return fmt.Errorf("prompt %d is not open", seq)
	}
	if !slices.Contains(p.choices, choice) {
		return fmt.Errorf("%q is not a choice for this step", choice)
	}
	delete(r.prompts, seq)
	answered := event.Event{Type: event.Answer, Host: p.host, Step: p.step, Prompt: seq, Choice: choice, By: by}
	_, _ = r.emitLocked(answered)
	if choice == event.Abort {
		r.halt() // under the lock, or a waiting lane could start in between
	}
	r.wake.Broadcast()
	p.answer <- choice
	return nil
}

// ask turns a failure into a prompt and waits for its answer, with no deadline:
// a person is deciding. With nobody to ask, the answer is Abort.
func (r *Run) ask(failure *event.Failure, skippable bool) event.Choice {
	if !r.attended || r.active.Err() != nil {
		return event.Abort
	}
	p := prompt{failure.Host, failure.Step, []event.Choice{event.Retry, event.Abort}, make(chan event.Choice, 1)}
	if skippable {
		p.choices = slices.Insert(p.choices, 1, event.Skip)
	}
	asked := event.Event{Type: event.Prompt, Host: p.host, Step: p.step, Failure: failure, Choices: p.choices}
	r.mu.Lock()
	seq, _ := r.emitLocked(asked)
	r.prompts[seq] = p
	r.mu.Unlock()

	select {
	case choice := <-p.answer:
		return choice
	case <-r.active.Done():
		_ = r.Answer(seq, event.Abort, "kwiz") // so that no viewer is left with an open prompt
		return <-p.answer
	}
}

// Pause lets the steps under way finish and holds back the next ones, until Go.
func (r *Run) Pause(by string) { r.setPaused(true, event.RunPause, by) }

// Go ends a pause.
func (r *Run) Go(by string) { r.setPaused(false, event.RunGo, by) }

func (r *Run) setPaused(paused bool, kind event.Type, by string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.paused != paused && r.active.Err() == nil {
		r.paused = paused
		_, _ = r.emitLocked(event.Event{Type: kind, By: by})
		r.wake.Broadcast()
	}
}

// Stop ends the run at its next safe point: interruptible steps end now, the
// others finish, no new one begins, and the pending cleanups run.
func (r *Run) Stop(by string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.active.Err() == nil {
		_, _ = r.emitLocked(event.Event{Type: event.RunStop, By: by})
		r.halt()
		r.wake.Broadcast()
	}
}

// Kill ends the run at once, without its cleanups.
func (r *Run) Kill() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.kill()
	r.wake.Broadcast()
}
