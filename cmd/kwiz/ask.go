package main

import (
	"context"
	"fmt"
	"os"

	"golang.org/x/term"

	"kwiz/engine/event"
	"kwiz/steps"
)

// askOnTerminal lets a command that opens no wizard ask for passwords, if somebody is there to type them.
func (a *app) askOnTerminal(c *steps.Cluster) {
	if !a.yes && isTerminal(a.terminal.In) && isTerminal(a.stderr) {
		c.AskWith(a.readSecret)
	}
}

func isTerminal(stream any) bool {
	if d, wrapped := stream.(*diagnostics); wrapped {
		stream = d.Writer
	}
	file, isFile := stream.(*os.File)
	return isFile && term.IsTerminal(int(file.Fd()))
}

// readSecret gives the terminal its echo back, even if it is interrupted.
func (a *app) readSecret(ctx context.Context, name, problem string) (string, error) {
	in := int(a.terminal.In.(*os.File).Fd())
	before, err := term.GetState(in)
	if err != nil {
		return "", err
	}
	if problem != "" {
		_, _ = fmt.Fprintln(a.stderr, "kwiz:", event.Plain(problem))
	}
	_, _ = fmt.Fprintf(a.stderr, "Enter %s: ", event.Plain(name))
	defer func() { _, _ = fmt.Fprintln(a.stderr) }()

	typed := make(chan []byte, 1)
	go func() {
		secret, _ := term.ReadPassword(in) // a terminal that is gone gives none
		typed <- secret
	}()
	select {
	case secret := <-typed:
		return string(secret), nil
	case <-ctx.Done():
		_ = term.Restore(in, before)
		return "", ctx.Err()
	}
}
