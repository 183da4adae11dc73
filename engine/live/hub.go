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

func newHub(run *engine.Run, starter string) *hub {
	return &hub{run: run, controller: starter, operators: map[*localTransport]bool{}}
}

func (h *hub) connect(user User) *Client { return &Client{user, h.run.Journal(), h.register(user)} }

func (h *hub) register(user User) *localTransport {
	h.mu.Lock()
	defer h.mu.Unlock()
	p := &localTransport{h, user}
	if !user.ViewOnly && user.Name != "" {
		h.operators[p] = true
	}
	return p
}

func (p *localTransport) send(req request) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case !p.operators[p]:
		return errors.New("a viewer can change nothing")
	case req.Verb != takeOver && p.controller != "" && p.controller != p.Name:
		return fmt.Errorf("somebody else drives this run: %s", p.controller)
	case req.Verb == handOver:
		p.setController("")
		return nil
	}
	p.setController(p.Name)
	switch req.Verb {
	case answer:
		return p.run.Answer(req.Prompt, req.Choice, p.Name)
	case pause:
		p.run.Pause(p.Name)
	case unpause:
		p.run.Go(p.Name)
	case stop:
		p.run.Stop(p.Name)
	case kill:
		p.run.Kill()
	case takeOver:
	default:
		return fmt.Errorf("the run's kwiz does not know %q", req.Verb)
	}
	return nil
}

func (p *localTransport) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.operators, p)
	for other := range p.operators {
		if other.Name == p.Name {
			return
		}
	}
	if p.controller == p.Name {
		p.setController("")
	}
}

func (p *localTransport) setController(to string) {
	if p.controller != to {
		p.controller = to
		// If Append fails, the run has ended or will meet the same error at its next event.
		_, _ = p.run.Journal().Append(event.Event{Type: event.Driver, Text: to, By: p.Name})
	}
}
