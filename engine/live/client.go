package live

import (
	"kwiz/engine/event"
	"kwiz/engine/journal"
)

// Client is one user's connection to a run. It is safe for concurrent use.
//
// A method that acts on the run takes control if nobody has it. It is refused if another user has control, or if
// this user is view-only. No method waits for the run.
type Client struct {
	user      User
	journal   *journal.Journal
	transport transport
}

// transport carries a client's requests to the run's hub, within the process or over a socket.
type transport interface {
	send(request) error
	close()
}

// request is what a client asks of its run.
type request struct {
	Verb   verb         `json:"verb"`
	Prompt int64        `json:"prompt,omitempty"`
	Choice event.Choice `json:"choice,omitempty"`
	Step   string       `json:"step,omitempty"`
	Item   string       `json:"item,omitempty"`
}

type verb string

const (
	answer   verb = "answer"
	take     verb = "take"
	pause    verb = "pause"
	unpause  verb = "go"
	stop     verb = "stop"
	kill     verb = "kill"
	takeOver verb = "take-over"
	handOver verb = "hand-over"
)

// User is the user who opened the client.
func (c *Client) User() User { return c.user }

// Journal is the run's record, from its first event. If the run's process dies, it ends without a RunEnd.
func (c *Client) Journal() *journal.Journal { return c.journal }

// Answer closes the prompt whose event has that Seq.
func (c *Client) Answer(prompt int64, choice event.Choice) error {
	return c.transport.send(request{Verb: answer, Prompt: prompt, Choice: choice})
}

// Take accepts a step's offer for an item.
func (c *Client) Take(step, item string, choice event.Choice) error {
	return c.transport.send(request{Verb: take, Step: step, Item: item, Choice: choice})
}

// Pause keeps further steps from starting.
func (c *Client) Pause() error { return c.transport.send(request{Verb: pause}) }

// Go ends a pause.
func (c *Client) Go() error { return c.transport.send(request{Verb: unpause}) }

// Stop ends the run at its next safe point.
func (c *Client) Stop() error { return c.transport.send(request{Verb: stop}) }

// Kill ends the run at once.
func (c *Client) Kill() error { return c.transport.send(request{Verb: kill}) }

// TakeOver takes control, even from another user.
func (c *Client) TakeOver() error { return c.transport.send(request{Verb: takeOver}) }

// HandOver releases control, so that the next operator who acts gets it.
func (c *Client) HandOver() error { return c.transport.send(request{Verb: handOver}) }

// Leave disconnects the client. The user's last client releases control too. The run goes on. It is safe to repeat.
func (c *Client) Leave() { c.transport.close() }
