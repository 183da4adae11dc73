package member

import (
	"context"
	"slices"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/etcdconf"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/phase/validate"
	"kwiz/steps/internal/release"
	"kwiz/steps/internal/step"
	"kwiz/steps/op"
)

// CheckSettings has etcd of version v validate the settings of the machine's member.
// The machine has downloaded or installed it.
func CheckSettings(ctx context.Context, s *cluster.Survey, m *cluster.Machine, v release.Version) (fs finding.List) {
	setup := m.Etcd()
	sources := func() []validate.Source {
		return lists.Map(setup.Files, func(f etcdconf.File) validate.Source {
			return validate.Source{Name: f.Path, Text: []byte(f.Text)}
		})
	}
	ask := func(v release.Version) ([]validate.Refusal, error) {
		return validate.Run(ctx, s, m, kubeadm.Etcd, program(s.Host(m), m, v), sources)
	}
	refusals, err := ask(v)
	if err != nil {
		fs.Add(finding.Unchecked, m.Name, "kwiz cannot validate the settings with etcd %s: %v", v, err)
	}
	if len(refusals) > 0 && setup.Version != v { // a variable that the present etcd ignores too is no loss
		already, _ := ask(setup.Version)
		refusals = lists.Reject(refusals, func(r validate.Refusal) bool {
			return slices.ContainsFunc(already, func(o validate.Refusal) bool { return o.Setting == r.Setting })
		})
	}
	kind := finding.EtcdVersion
	kind.Weight = finding.Blocks
	for _, refusal := range refusals {
		fs.Add(kind, m.Name, "%s", refusal.Describe("etcd "+v.String()))
	}
	return fs
}

// SetupAt is a member's setup as an upgrade to version v leaves it, and the diff.
func SetupAt(setup etcdconf.Setup, v release.Version) (etcdconf.Setup, []string) {
	if setup.Version.Minor >= v.Minor {
		return setup, nil
	}
	return setup.For(v.Minor)
}

// program is the way to start the machine's member at version v.
func program(h host.Host, m *cluster.Machine, v release.Version) (p host.Program) {
	setup, _ := SetupAt(m.Etcd(), v)
	if setup.Layout == etcdconf.StaticPod {
		if p = validate.StaticPod(m.StaticPod(kubeadm.Etcd)); setup.Version != v {
			p.Image = setup.ImageAt(v)
		}
	} else if p.Args, p.Env = setup.Start(); setup.Version != v && len(p.Args) > 0 {
		p.Args = append([]string{h.DownloadedEtcd(v)}, p.Args[1:]...)
	}
	return p
}

// ValidateSettings is CheckSettings as a step that refuses. It precedes the member's start at version v.
func ValidateSettings(e *op.Env, m *cluster.Machine, v release.Version) engine.Step {
	s := e.Survey
	base := engine.Step{ID: "validate", Title: "Validate settings: etcd " + v.String()}
	base.Timeout, base.Harmless, base.Interruptible = s.Timeouts.Upgrade, true, true
	return step.OnHost(s, m, base,
		func(_ context.Context, f *host.State) (bool, error) { return f.Jobs[host.EtcdTrial] != "", nil },
		func(ctx context.Context, _ host.Host, f *host.State) error {
			return step.RefuseOn(ctx, CheckSettings(ctx, s, m.WithState(f), v), e.Allow)
		})
}
