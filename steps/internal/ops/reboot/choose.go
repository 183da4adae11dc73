package reboot

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"kwiz/engine/event"
	"kwiz/steps/config"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/lists"
	"kwiz/steps/op"
)

// Choice is the nodes that are left to reboot.
type Choice struct {
	Names    []string
	Reasons  map[string]string // under --if-needed, by node
	Findings finding.List
}

func (o Options) validateChoice(cfg *config.Config) error {
	switch {
	case !o.All:
		return o.Validate(cfg)
	case len(o.Names) > 0 || o.Selector != "":
		return errors.New("give --all, names or --selector, and only one of them")
	}
	return nil
}

// script is the shell that --run stands for.
func (o Options) script(cfg *config.Config) string {
	return cmp.Or(cfg.Commands[o.Command], o.Command)
}

// choose resolves the request. A resumed run keeps the choice of the run that it continues.
func choose(ctx context.Context, e *op.Env, o Options) (c Choice, err error) {
	s, f := e.Survey, e.Survey.Facts
	if o.All {
		c.Names = cluster.NodeNames(f.Nodes)
	} else if c.Names, err = o.Resolve(f); err != nil {
		return c, err
	}
	c.Names = lists.Filter(c.Names, func(name string) bool { return e.Earlier.Left(name, "uncordon") })
	if o.All { // nobody has named these hosts, so the operator may go on without one
		for _, name := range c.Names {
			if m := f.Machines[name]; m == nil {
				c.leaveOut(name, "%v", cluster.ErrUnlisted)
			} else if m.Problem != nil && !f.IsControlPlane(m) && !e.Earlier.IsResumed() {
				c.leaveOut(name, "%v", m.Problem)
			}
		}
	}
	if !o.IfNeeded || e.Earlier.IsResumed() {
		return c, nil
	}

	reasons, unread := cluster.ReadEach(ctx, s, f.Named(c.Names...),
		func(ctx context.Context, m *cluster.Machine) (string, error) { return s.Host(m).RebootReason(ctx) })
	for _, name := range slices.Sorted(maps.Keys(unread)) {
		c.leaveOut(name, "kwiz cannot tell whether the host needs a reboot: %v", unread[name])
	}
	c.Names = lists.Reject(c.Names, func(name string) bool { why, known := reasons[name]; return known && why == "" })
	c.Reasons = reasons
	return c, nil
}

func (c *Choice) leaveOut(name, format string, args ...any) {
	c.Findings.Add(finding.LeftBehind, name, format, args...)
	c.Names = lists.Without(c.Names, name)
}

func (c Choice) summary() []event.Change {
	reasons := lists.Distinct(lists.Map(c.Names, func(name string) string { return c.Reasons[name] }))
	if len(reasons) == 0 {
		return nil
	}
	return []event.Change{{Object: "Reason", To: strings.Join(reasons, "; ")}}
}
