package tui

import (
	"context"

	"kwiz/steps"
	"kwiz/tui/internal/screen"
	"kwiz/tui/internal/wizard"
)

// Adoption is a request to write a configuration from a running cluster.
type Adoption = wizard.Adoption

// Adopt takes over the terminal to ask for a control plane, show the cluster behind it, and write
// its configuration. It reports whether it wrote one. open connects to the request's config.Seed; Adopt closes it.
func (t Terminal) Adopt(ctx context.Context, r Adoption, open func(Adoption) (*steps.Cluster, error)) (bool, error) {
	ctx, leave := context.WithCancel(ctx)
	defer leave()
	shell := &screen.Shell{Theme: t.screenTheme()}
	adoption := wizard.Adopt(ctx, shell, r, func(r Adoption) (wizard.Seed, error) { return open(r) })
	lost := t.show(ctx, shell)
	leave()
	rows, written := adoption.Close(t.page())
	_ = t.print(rows) // the terminal may be gone, and the file matters more than its report
	return written, lost
}

// Adopted prints what was found, and the file that was written, if any. invocation starts kwiz with that file.
func (t Terminal) Adopted(d steps.Discovery, written string, invocation []string) error {
	return t.print(t.page().Adopted(d, written, invocation))
}
