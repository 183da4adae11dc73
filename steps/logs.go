package steps

import (
	"context"
	"errors"
	"slices"
	"strings"

	"kwiz/engine/event"
	"kwiz/engine/redact"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/op"
)

// LogComponents are the components whose logs Logs reads. The first two run on every node.
var LogComponents = []string{
	"kubelet", "runtime", kubeadm.Etcd, kubeadm.APIServer, kubeadm.ControllerManager, kubeadm.Scheduler,
}

// ErrViewer refuses a viewer what may hold secrets that kwiz does not recognize.
var ErrViewer = errors.New("a viewer's key cannot read the logs of a host")

// LogRequest asks for the last Lines of a component's log on a host.
type LogRequest struct {
	Host, Component string
	Lines           int
	Follow          bool // go on until the context ends
}

// Logs reads a log over SSH, without the API. Its lines are free of escapes, and of the secrets that kwiz recognizes.
func (c *Cluster) Logs(ctx context.Context, r LogRequest, take func(line string)) error {
	cfg := c.reload()
	h, listed := cfg.Host(r.Host)
	switch {
	case c.options.ViewOnly:
		return ErrViewer
	case !listed:
		return op.UnknownNode(r.Host, cfg.Names())
	case !slices.Contains(LogComponents, r.Component):
		return op.Usagef("there is no component %q; choose one of %s", r.Component, strings.Join(LogComponents, ", "))
	}
	host, err := c.fleet.LogIn(ctx, cfg, h)
	if err != nil {
		return err
	}
	redactor, key := c.Redactor(), new(redact.KeyBlock)
	return host.Logs(ctx, r.Component, r.Lines, r.Follow, func(line string) {
		if line = event.Plain(line); !key.Holds(line) {
			take(redactor.Text(line))
		}
	})
}
