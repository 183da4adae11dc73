package reconfigure

import (
	"context"
	"maps"
	"slices"
	"strings"

	"kwiz/steps/config"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/phase/encryption"
	"kwiz/steps/internal/phase/rollout"
	"kwiz/steps/op"
)

// Comparison is how the hosts differ from the Target.
type Comparison struct {
	*Target
	nodes  []*Node
	unread map[string]error
}

// survey reads the hosts that the request concerns, and those that an earlier run may have changed.
func survey(ctx context.Context, e *op.Env, r request) {
	var hosts []config.Host
	if r.concernsKubelets() || e.Earlier != nil {
		hosts = e.Config.Hosts
	}
	e.Read(ctx, hosts...)
}

// compare needs a survey.
func compare(ctx context.Context, e *op.Env, r request) (*Comparison, error) {
	t, err := readTarget(ctx, e, r)
	if err != nil {
		return nil, err
	}
	machines := rollout.Hosts(e.Survey.Facts, r.concernsKubelets())
	nodes, unread := cluster.ReadEach(ctx, e.Survey, machines,
		func(ctx context.Context, m *cluster.Machine) (*Node, error) {
			return t.readNode(ctx, e.Survey, m)
		})
	inOrder := lists.Distinct(lists.Map(machines, func(m *cluster.Machine) *Node { return nodes[m.Name] }))
	return &Comparison{t, inOrder, unread}, nil
}

// checkHosts finds those that cannot take part, or be compared. No control plane may be left out.
func (c *Comparison) checkHosts(f *cluster.Facts) finding.List {
	fs := rollout.CheckHosts(f, c.concernsKubelets())
	for _, name := range slices.Sorted(maps.Keys(c.unread)) {
		kind := finding.LeftBehind
		if f.IsControlPlane(f.Machines[name]) {
			kind = finding.EditsUnknown
			kind.Weight, kind.Fix = finding.Final, "Fix the read error."
		}
		fs.Merge(kind, name, "kwiz cannot compare the host with what kubeadm would write: %v", c.unread[name])
	}
	return fs
}

// Facts is what was read for kwiz config apply.
type Facts struct {
	*Comparison
	rollout    rollout.Rollout
	newKey     rollout.Rollout    // the second one that a new encryption key needs; mostly empty
	encryption *encryption.Change // nil if that stays as it is
	unlisted   []string           // the copied files that new control planes would not get yet
	verdicts   map[string]finding.List
}

func gatherApply(ctx context.Context, e *op.Env, o Options) (*Facts, error) {
	r, err := readRequest(o)
	if err != nil {
		return nil, err
	}
	survey(ctx, e, r)
	s, a := e.Survey, new(Facts)
	if a.Comparison, err = compare(ctx, e, r); err != nil {
		return nil, err
	}
	a.rollout = rollout.Rollout{
		Changes: map[string]rollout.Change{}, ConfigMaps: a.configMaps(), Pace: o.Pace, Source: o.File,
	}
	a.newKey = rollout.Rollout{Changes: map[string]rollout.Change{}, IsNext: true}
	var drained []string
	for _, n := range a.nodes {
		if a.rollout.Changes[n.Name] = n.change(); n.needsDrain() {
			drained = append(drained, n.Name)
		}
	}
	if a.rollout.Drain, err = o.Pace.Gather(ctx, e, drained, op.Selection{}, o.Drain); err != nil {
		return nil, err
	}
	if err := a.readEncryption(ctx, e); err != nil {
		return nil, err
	}
	if len(a.copies) > 0 {
		listed, err := s.API.ReadIfAny(ctx, kube.ControlPlaneFiles)
		if err != nil {
			return nil, e.NoAPI(err)
		}
		a.unlisted = lists.Without(slices.Sorted(maps.Keys(a.copies)), strings.Fields(string(listed))...)
	}
	a.validate(ctx, s)
	return a, nil
}

// validate asks every host's programs. After an unsafe setting, their word would only be a second message.
func (a *Facts) validate(ctx context.Context, s *cluster.Survey) {
	if a.checkLimits() != nil {
		return
	}
	byName := map[string]*Node{}
	for _, n := range a.nodes {
		byName[n.Name] = n
	}
	a.verdicts, _ = cluster.ReadEach(ctx, s, a.machines(),
		func(ctx context.Context, m *cluster.Machine) (finding.List, error) {
			if fs := byName[m.Name].validate(ctx, s, a.rollout.Changes[m.Name]); fs != nil {
				return fs, nil
			}
			second := a.newKey.Changes[m.Name]
			second.Files = host.Files{}
			maps.Copy(second.Files, a.rollout.Changes[m.Name].Files)
			maps.Copy(second.Files, a.newKey.Changes[m.Name].Files)
			return byName[m.Name].validate(ctx, s, second), nil
		})
}
