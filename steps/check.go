package steps

import (
	"context"

	"kwiz/engine/event"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/ops/node"
	"kwiz/steps/op"
)

// Check runs every preflight check on the named hosts, or on all, and changes nothing.
func (c *Cluster) Check(ctx context.Context, names ...string) ([]event.Finding, error) {
	e := &op.Env{Config: c.reload(), Fleet: c.fleet, DryRun: true}
	known := e.Config.Names()
	if unknown := lists.Without(names, known...); len(unknown) > 0 {
		return nil, op.UnknownNode(unknown[0], known)
	}
	if len(names) == 0 {
		names = known
	}
	findings, err := node.CheckAll(ctx, e, names)
	c.announce(e.Survey.Facts)
	return c.Redactor().Findings(findings), err
}
