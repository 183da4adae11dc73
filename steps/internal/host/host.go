// Package host does things on one machine. All that kwiz ever runs as root is
// in the scripts directory, as plain shell that takes its values as arguments.
package host

import (
	"bytes"
	"context"
	"embed"
	"errors"
	"fmt"
	"io"

	"kwiz/engine"
	"kwiz/engine/remote"
)

//go:embed scripts
var scripts embed.FS

// maxAnswer bounds the output that kwiz parses; a real answer is some tens of kilobytes.
const maxAnswer = 16 << 20

// Host is a machine and the connection to it.
type Host struct {
	Name string
	remote.Conn
	Versions *Versions
	Proxy    Proxy

	exempt []string // see Exempting
}

// do runs a script, with its output in the step's log.
func (h Host) do(ctx context.Context, script string, stdin []byte, args ...string) error {
	return h.stream(ctx, script, bytes.NewReader(stdin), args...)
}

// stream is do for input of any size.
func (h Host) stream(ctx context.Context, script string, stdin io.Reader, args ...string) error {
	out := engine.Output(ctx)
	defer func() { _ = out.Close() }()
	return h.run(ctx, script, stdin, out, args)
}

// ask runs a script that changes nothing, and returns what it printed.
func (h Host) ask(ctx context.Context, script string, args ...string) (string, error) {
	out := answer{limit: maxAnswer}
	err := h.run(ctx, script, bytes.NewReader(nil), &out, args)
	if out.overflowed {
		return "", fmt.Errorf("%s: %s printed more than %d MiB", h.Name, script, maxAnswer>>20)
	}
	return out.text.String(), err
}

func (h Host) run(ctx context.Context, script string, stdin io.Reader, stdout io.Writer, args []string) error {
	text, err := scripts.ReadFile("scripts/" + script + ".sh")
	if err != nil {
		return err
	}
	log := engine.Output(ctx)
	defer func() { _ = log.Close() }()
	var outTail, errTail tail
	whole, stdin := h.withProxy(script, string(text), stdin)
	err = h.Run(ctx, remote.Command{
		Name: script, Script: whole, Args: args, Stdin: stdin,
		Stdout: io.MultiWriter(stdout, &outTail), Stderr: io.MultiWriter(log, &errTail),
	})

	var exit *remote.ExitError
	switch {
	case errors.As(err, &exit):
		output := errTail.text
		if _, parsed := stdout.(*answer); !parsed { // an answer can hold credentials
			output = bytes.Join([][]byte{outTail.text, errTail.text}, []byte("\n"))
		}
		return diagnose(h.Name, script, exit.Status, string(output))
	case errors.Is(err, remote.ErrLost), errors.Is(err, remote.ErrUnreachable):
		return engine.WithFix(engine.Retryable(err), "Check that "+h.Name+" is up and answers SSH.")
	}
	return err
}

type answer struct {
	limit      int
	text       bytes.Buffer
	overflowed bool
}

func (a *answer) Write(p []byte) (int, error) {
	if a.overflowed = a.overflowed || a.text.Len()+len(p) > a.limit; !a.overflowed {
		a.text.Write(p)
	}
	return len(p), nil
}

// tail keeps the end of a stream, where a command says why it failed.
type tail struct{ text []byte }

func (t *tail) Write(p []byte) (int, error) {
	const keep = 8 << 10
	t.text = append(t.text, p...)
	t.text = t.text[max(0, len(t.text)-keep):]
	return len(p), nil
}
