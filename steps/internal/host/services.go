package host

import (
	"context"
	"strings"
)

// Verb is something to do with a unit.
type Verb string

// The verbs.
const (
	Hold    Verb = "hold"   // let nothing start it, until Start
	Retire  Verb = "retire" // hold it, and stop it
	Stop    Verb = "stop"
	Start   Verb = "start"   // and enable it; this does not wait
	Restart Verb = "restart" // nor does this
	Reload  Verb = "reload"  // have systemd read its files
)

// Service acts on a unit. The variables, as NAME=VALUE, override its own for this start.
func (h Host) Service(ctx context.Context, verb Verb, unit string, variables ...string) error {
	return h.do(ctx, "service", []byte(strings.Join(variables, "\n")), string(verb), unit)
}

// Park has the kubelet stop static pods, by moving their manifests to Parked.
func (h Host) Park(ctx context.Context, components ...string) error {
	return h.do(ctx, "park", nil, append([]string{"in"}, components...)...)
}

// Unpark gives the manifests back.
func (h Host) Unpark(ctx context.Context, components ...string) error {
	return h.do(ctx, "park", nil, append([]string{"out"}, components...)...)
}

// Processes lists the ID and the arguments of each process of a binary. Those in pods' own networks do not count.
func (h Host) Processes(ctx context.Context, name string) (all [][]string, err error) {
	out, err := h.ask(ctx, "processes", name)
	for line := range strings.Lines(out) {
		if words := strings.Fields(line); len(words) > 1 {
			all = append(all, words)
		}
	}
	return all, err
}
