package main

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"kwiz/engine/event"
	"kwiz/steps/op"
)

// outputOf finds the Param of a kubeconfig that has no file to go to, unless the wizard can ask for one.
func (a *app) outputOf(r op.Request) (op.Param, bool) {
	params := r.Params()
	i := slices.IndexFunc(params, func(p op.Param) bool { return p.Kind == op.Kubeconfig && p.Text() == "" })
	if i < 0 || a.interactive() {
		return op.Param{}, false
	}
	return params[i], true
}

// printKubeconfig is a run like any other, so that history and the admin log have it. Its lines go to standard error.
func (a *app) printKubeconfig(ctx context.Context, r op.Request, output op.Param) error {
	if a.json {
		return errors.New("--json needs --output: the kubeconfig itself would go to standard output")
	}
	dir, err := os.MkdirTemp("", "kwiz-")
	if err != nil {
		return failed(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	file, stdout := filepath.Join(dir, "kubeconfig"), a.terminal
	_ = output.Set(file) // a string takes any text
	a.terminal = a.onStderr()
	if err := a.operate(ctx, r); err != nil || a.result != event.Done {
		return err
	}
	text, err := os.ReadFile(file)
	if err != nil {
		return failed(err)
	}
	return failed(stdout.YAML(string(text)))
}
