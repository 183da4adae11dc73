package step

import (
	"context"
	"slices"
	"strings"

	"kwiz/engine"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kubeadm"
)

// StopPods moves the manifests of static pods away, and waits until their processes have gone.
func StopPods(ctx context.Context, h host.Host, components ...string) error {
	if err := h.Park(ctx, components...); err != nil {
		return err
	}
	err := WaitForExit(ctx, h, components...)
	return engine.WithFix(err, "Check that the kubelet is running: `kwiz node logs "+h.Name+"`.")
}

// WaitForExit waits until the components have no process on the host.
func WaitForExit(ctx context.Context, h host.Host, components ...string) error {
	return engine.Await(ctx, strings.Join(components, ", ")+" on "+h.Name+" to stop", func(ctx context.Context) error {
		for _, component := range components {
			if running, err := h.Processes(ctx, component); err != nil {
				return err
			} else if len(running) > 0 {
				return engine.NotYet("%s is running", component)
			}
		}
		return nil
	})
}

// Terminate sends a process SIGTERM, and waits until it has gone. The kubelet may start another.
func Terminate(ctx context.Context, h host.Host, component string, old host.Reader) error {
	if err := h.Terminate(ctx, component, old); err != nil {
		return err
	}
	return engine.Await(ctx, "the old "+component+" to exit", func(ctx context.Context) error {
		running, err := h.Readers(ctx, component)
		if slices.ContainsFunc(running, func(r host.Reader) bool { return r.ID == old.ID }) {
			return engine.NotYet("the old process is shutting down")
		}
		return err
	})
}

// RunsWith returns nil if the program is running, and all its processes have this value for the flag.
func RunsWith(ctx context.Context, h host.Host, program, flag, value string) error {
	running, err := h.Processes(ctx, program)
	switch {
	case err != nil:
		return err
	case len(running) == 0:
		return engine.NotYet("%s has not started yet", program)
	case slices.ContainsFunc(running, func(args []string) bool { return kubeadm.FlagIn(args, flag) != value }):
		return engine.NotYet("the old %s is still running", program)
	}
	return nil
}
