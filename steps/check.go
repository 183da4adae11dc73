package steps

import (
	"context"
	"slices"

	"kwiz/engine/event"
	"kwiz/steps/internal/check"
	"kwiz/steps/internal/kube"
)

// Check runs every preflight check on the named hosts, or on all, and changes nothing.
func (c *Cluster) Check(ctx context.Context, names ...string) ([]event.Finding, error) {
	cfg := c.reload()
	known := hostNames(cfg)
	for _, name := range names {
		if !slices.Contains(known, name) {
			return nil, unknownNode(name, known)
		}
	}
	if len(names) == 0 {
		names = known
	}

	a := c.survey(ctx, cfg, hostsNamed(cfg, names))
	machines := machinesNamed(a.Facts, names)
	(&change{Actor: a, Change: check.Change{Joining: machines}, request: Request{DryRun: true}}).study(ctx)
	if a.APIProblem == nil {
		a.ReadLoads(ctx, names, kube.Filter{})
	}
	return c.Redactor().Findings(check.Everything(a.Facts, machines)), ctx.Err()
}
