package live

import (
	"errors"
	"fmt"
	"sync"

	"kwiz/engine"
	"kwiz/engine/event"
)

// hub is a run and the clients that are connected to it. It alone decides what a client may do.
type hub struct {
	run *engine.Run

	mu         sync.Mutex
	operators  map[*localTransport]bool
	controller string // the name of the user who has control, if any
}

// localTransport is the hub's end of one client's connection.
type localTransport struct {
	*hub
	User
}

func (h *hub) connect(user User) *Client { return &Client{user, h.run.Journal(), h.register(user)} }

func (h *hub) register(user User) *localTransport {
	h.mu.Lock()
	defer h.mu.Unlock()
	t := &localTransport{h, user}
	if !user.ViewOnly && user.Name != "" {
		h.operators[t] = true
	}
	return t
}

func (t *localTransport) send(req request) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case !t.operators[t]:
		return errors.New("a viewer can change nothing")
	case req.Verb != takeOver && t.controller != "" && t.controller != t.Name:
		return fmt.Errorf("another operator has control of this run: %s", t.controller)
	case req.Verb == handOver:
		t.setController("")
		return nil
	}
	t.setController(t.Name)
	switch req.Verb {
	case answer:
		return t.run.Answer(req.Prompt, req.Choice, t.Name)
	case take:
		return t.run.Take(req.Step, req.Item, req.Choice, t.Name)
	case pause:
		t.run.Pause(t.Name)
	case unpause:
		t.run.Go(t.Name)
	case stop:
		t.run.Stop(t.Name)
	case kill:
		t.run.Kill()
	case takeOver:
	default:
		return fmt.Errorf("the kwiz version of this run does not support %q", req.Verb)
	}
	return nil
}

func (t *localTransport) close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.operators, t)
	for other := range t.operators {
		if other.Name == t.Name {
			return
		}
	}
	if t.controller == t.Name {
		t.setController("")
	}
}

func (t *localTransport) setController(to string) {
	if t.controller != to {
		t.controller = to
		// If Append fails, the run has ended or will meet the same error at its next event.
		_, _ = t.run.Journal().Append(event.Event{Type: event.Driver, Text: to, By: t.Name})
	}
}
