// Package etcdupgrade has kwiz etcd upgrade.
package etcdupgrade

import (
	"context"
	"slices"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/steps/config"
	"kwiz/steps/internal/check"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/etcd"
	"kwiz/steps/internal/etcdconf"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/phase/kubespray"
	"kwiz/steps/internal/phase/member"
	"kwiz/steps/internal/phase/rolling"
	"kwiz/steps/internal/release"
	"kwiz/steps/internal/step"
	"kwiz/steps/op"
)

// Options are those of kwiz etcd upgrade.
type Options struct {
	Version string `json:"version,omitempty"`
}

// Facts is the work that is left.
type Facts struct {
	Target    release.Version
	Behind    []*cluster.Machine // the members' hosts, in the order of their turns
	Catalogs  cluster.Catalogs   // of those hosts
	Settings  finding.List       // what the target's etcd refuses on the first host
	V2        V2Store
	Inventory kubespray.Version
}

func (u Facts) leavingV2() []*cluster.Machine {
	return lists.Filter(u.Behind, func(m *cluster.Machine) bool { return leavesV2(m.Etcd(), u.Target) })
}

// Upgrade restarts the members at a later version.
var Upgrade = &op.Spec[Options, Facts]{
	Info: op.Info{
		Name:    "etcd upgrade",
		Short:   "Upgrade the etcd members one at a time, the leader last",
		Example: "  kwiz etcd upgrade 3.6.5",
		Menu: op.Menu{
			Group: "etcd", Key: "E", Title: "Upgrade etcd",
			Summary: "Upgrades etcd to a later patch release, or to the next minor version.",
			Points: []string{
				"A snapshot is saved before the first change.",
				"Members are upgraded one at a time, the leader last.",
			},
		},
		Lock: op.HostsAndLease, Hooks: op.AroundEachTurn, Sessions: true,
	},
	Params: func(o *Options) []op.Param {
		return []op.Param{{Arg: "VERSION", Value: &o.Version, Kind: op.EtcdVersion}}
	},
	Form:     func(o *Options, _ *config.Config) []op.Field { return []op.Field{op.VersionField(&o.Version)} },
	Validate: func(o Options, _ *config.Config) error { _, err := release.Parse(o.Version); return err },
	Gather: func(ctx context.Context, e *op.Env, o Options) (Facts, error) {
		s, u := e.Read(ctx, e.Config.WithRole(config.Etcd)...), Facts{Target: release.Reported(o.Version)}
		s.ReadEtcdAuth(ctx)
		if s.Facts.External() {
			s.ReadEtcdHosts(ctx)
			s.ReadDetails(ctx, s.Facts.MemberHosts())
		}
		u.Behind = Behind(s.Facts, u.Target)
		s.ReadCatalogs(ctx, &u.Catalogs, u.Behind)
		if len(u.Behind) > 0 && s.Facts.Etcd.CanRun(u.Target) == nil {
			u.Settings = tryOut(ctx, e, u.Behind[0], u.Target)
			u.V2 = readV2(ctx, s, u.leavingV2())
		}
		atTarget := lists.Reject(s.Facts.MemberHosts(), func(m *cluster.Machine) bool {
			return m.Etcd().Version.Compare(u.Target) > 0
		})
		u.Inventory = kubespray.ReadVersion(s.Facts, kubespray.EtcdVersion, u.Target, atTarget)
		return u, nil
	},
	Check: checkMembers,
	Plan:  plan,
}

// Behind lists the hosts whose members are not at target. A host that an earlier run has begun with comes first,
// and the leader's host last.
func Behind(f *cluster.Facts, target release.Version) []*cluster.Machine {
	behind := lists.Reject(f.MemberHosts(), func(m *cluster.Machine) bool {
		own, _ := f.Member(m)
		return runs(m.Etcd(), own, target) && !m.APIOverride && m.Jobs[host.EtcdTrial] == ""
	})
	begun := lists.Filter(behind, func(m *cluster.Machine) bool { return m.Etcd().Version == target })
	return append(begun, lists.Without(behind, begun...)...)
}

func plan(e *op.Env, _ Options, u Facts) op.Plan {
	s, f := e.Survey, e.Survey.Facts
	prepare := func(m *cluster.Machine) []engine.Step {
		return []engine.Step{download(s, m, u.Target), member.ValidateSettings(e, m, u.Target)}
	}
	stages := []op.Stage{op.PerHost("download", "Download", op.Together, u.Behind, prepare)}
	var summary []event.Change
	if len(u.Behind) > 0 {
		stages = append(stages, e.AutoSnapshot())
		now := release.Join(lists.Map(f.Etcd, func(m etcd.Member) release.Version { return m.Version }))
		summary = []event.Change{
			{Object: "etcd", From: now, To: u.Target.String()},
			{Object: "Members " + finding.Some(cluster.Names(u.Behind)), To: "restarted one at a time"},
		}
	}
	if stacked := lists.Filter(f.MemberHosts(), f.HasStackedMember); len(stacked) > 0 {
		tag := stacked[0].Etcd().TagAt(u.Target)
		if f.Kubeadm.EtcdTag != tag && (len(u.Behind) > 0 || f.Kubeadm.EtcdTag != "") {
			pin := op.Once("kubeadm-config", "Update kubeadm-config", op.EtcdLane, pinImageTag(s, tag))
			stages = append(stages, pin)
			summary = append(summary, event.Change{Object: "etcd.local.imageTag", From: f.Kubeadm.EtcdTag, To: tag})
		}
	}
	v2Off := func(m *cluster.Machine) []engine.Step { return []engine.Step{step.MoveLeader(s, m), turnV2Off(s, m)} }
	turn := func(m *cluster.Machine) []engine.Step { return Turn(s, m, u.Target) }
	stages = append(stages,
		op.PerHost("v2", "Disable the v2 API", op.InTurn, u.leavingV2(), v2Off),
		rolling.OneByOne("members", "etcd members", u.Behind, turn),
		u.Inventory.Stage(s), // or kubespray's next run would downgrade
	)
	summary = append(summary, u.Inventory.Summary()...)
	return op.Plan{Stages: stages, Preview: event.Preview{Summary: summary, Edits: u.edits()}}
}

// edits shows the variables that change on the members, and the version in the inventory.
func (u Facts) edits() (edits []event.Edit) {
	for _, m := range u.Behind {
		_, diff := member.SetupAt(m.Etcd(), u.Target)
		edits = op.WithEdit(edits, "etcd's variables", m.Name, diff)
	}
	return append(edits, u.Inventory.Preview()...)
}

// Turn restarts the machine's member at version v, which the machine has downloaded, or else rolls it back.
func Turn(s *cluster.Survey, m *cluster.Machine, v release.Version) []engine.Step {
	restart := []engine.Step{step.MoveLeader(s, m), restartAt(s, m, v)}
	if leavesV2(m.Etcd(), v) {
		restart = slices.Insert(restart, 1, snapshotPastV2(s, m, v))
	}
	if !s.Facts.HasStackedMember(m) {
		return restart
	}
	steps := []engine.Step{step.PointKubeletAtPeer(s, m)}
	if own, _ := s.Facts.Member(m); own.Healthy() && m.Etcd().Version != v {
		steps = append(steps, step.AwaitEtcdProbed(s, m))
	}
	return slices.Concat(steps, restart, []engine.Step{step.AwaitControlPlane(s, m), step.PointKubeletBack(s, m)})
}

// checkMembers finds what stands in the way of bringing the members to the target version.
func checkMembers(f *cluster.Facts, _ Options, u Facts) finding.List {
	v, machines := u.Target, u.Behind
	fs := check.Reach(f)
	if f.ReadError() != nil || f.EtcdProblem != nil {
		return append(fs, check.ReachEtcd(f)...)
	}
	// A member that an earlier run left in mid-restart counts as healthy: it goes first, and is waited for.
	members := slices.Clone(f.Etcd)
	for i, own := range members {
		switch m := f.HostOf(own); {
		case m == nil || m.Problem == nil && m.Etcd().Layout == "":
			fs.Add(finding.NotConfigured, own.String(), "no configured host runs this etcd member")
		case m.Problem != nil:
			fs.Add(check.ReachKind(m.Problem), m.Name, "%v", m.Problem)
		case m.Etcd().Version == v:
			members[i].Problem = ""
		}
	}
	if len(machines) == 0 {
		return fs
	}
	if err := f.Etcd.CanRun(v); err != nil {
		fs.Add(finding.EtcdVersion, v.String(), "%v", err)
	}
	member.CheckNextMinor(&fs, f.Etcd, v)
	fs = slices.Concat(fs, u.Settings, u.Inventory.Check())
	u.V2.check(&fs)
	check.OtherEtcdLeftOut(&fs, f, "is not restarted; if that etcd runs the same binary, its next start upgrades it")
	for _, m := range machines {
		own, _ := f.Member(m)
		if own.Version.Compare(v) > 0 && m.Etcd().Version != v {
			fs.Merge(finding.Downgrade, m.Name, "the etcd member is already at %s", own.Version)
		}
		check.EtcdPins(&fs, u.Catalogs, m, v)
		if f.External() && m.Puppet.Owns(m.Etcd()) {
			fs.Merge(finding.PuppetOwned, m.Name, "Puppet manages etcd, and may reinstall the old version")
		}
		member.CheckLayout(&fs, m)
		check.CanRestart(&fs, members, own, m.Name)
	}
	if m := machines[0]; f.HasStackedMember(m) && m.Etcd().Layout == etcdconf.StaticPod {
		fs.Add(finding.EtcdPinned, f.Config.Name, "kubeadm-config will pin the etcd image to the tag %s; "+
			"kwiz upgrade removes the pin once kubeadm's default etcd is as new", m.Etcd().TagAt(v))
	}
	return fs
}
