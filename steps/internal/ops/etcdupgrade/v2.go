package etcdupgrade

import (
	"cmp"
	"context"
	"path"
	"slices"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/etcd"
	"kwiz/steps/internal/etcdconf"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/release"
	"kwiz/steps/internal/step"
)

// etcd 3.6 panics at a v2 request in the log, and with the v2 API on, every request for /health makes one. So first
// all members turn that API off. Then each takes a snapshot just before its upgrade, and 3.6 replays nothing older.
// The variable stays, as false, until then: it tells a later run that the snapshot is still due.

// leavesV2 reports whether a member must go that way to reach version v.
func leavesV2(setup etcdconf.Setup, v release.Version) bool {
	return setup.Version.Minor < 6 && v.Minor >= 6 && setup.CanLeaveV2()
}

// V2Store is the data that 3.6 would not start on.
type V2Store struct {
	Keys    []string
	Problem error // why they cannot be read
}

// readV2 asks the first member that serves the store, which is replicated.
func readV2(ctx context.Context, s *cluster.Survey, on []*cluster.Machine) V2Store {
	for _, m := range on {
		if own, _ := s.Facts.Member(m); own.Healthy() {
			if store, err := s.Etcd.ReadV2(ctx, own); store.Served || err != nil {
				return V2Store{store.Keys, err}
			}
		}
	}
	return V2Store{}
}

func (v V2Store) check(fs *finding.List) {
	if v.Problem != nil {
		fs.Add(finding.V2Data, "etcd", "etcd's v2 store may contain keys, and cannot be read: %v", v.Problem)
	} else if len(v.Keys) > 0 {
		fs.Add(finding.V2Data, "etcd", "etcd 3.6 has no v2 store, and the v2 store contains %s", finding.Some(v.Keys))
	}
}

// turnV2Off restarts the machine's member without the v2 API.
func turnV2Off(s *cluster.Survey, m *cluster.Machine) engine.Step {
	base := engine.Step{
		ID: "v2-off", Title: "Restart etcd without v2", Timeout: s.Timeouts.Ready, Disrupts: engine.WholeHost,
	}
	isOff := func(ctx context.Context, own etcd.Member) error {
		store, err := s.Etcd.ReadV2(ctx, own)
		if store.Served {
			return engine.NotYet("the member still serves the v2 API")
		}
		return err
	}
	return step.OnHost(s, m, base,
		func(ctx context.Context, f *host.State) (bool, error) {
			_, own, _, err := s.Member(ctx, m)
			return f.Etcd().Given(etcdconf.EnableV2) == nil && own.Healthy() && isOff(ctx, own) == nil, err
		},
		func(ctx context.Context, h host.Host, f *host.State) error {
			off := map[string]string{etcdconf.EnableV2: "false"}
			if err := step.SetEtcdSettings(ctx, h, f.Etcd(), off); err != nil {
				return err
			}
			if err := h.Service(ctx, host.Restart, f.Etcd().Unit); err != nil {
				return err
			}
			back := func(_ etcd.Members, own etcd.Member) error { return isOff(ctx, own) }
			return step.WaitForMember(ctx, s, m, "the etcd member on "+m.Name+" to be healthy again", back)
		})
}

// snapshotPastV2 has the machine's member save its state, by a start with a snapshot-count of 1.
// The next restart, which is the upgrade's, ends that override.
func snapshotPastV2(s *cluster.Survey, m *cluster.Machine, v release.Version) engine.Step {
	base := engine.Step{
		ID: "v2-log", Title: "Restart etcd to compact its log", Timeout: s.Timeouts.Ready, Disrupts: engine.WholeHost,
	}
	return step.OnHost(s, m, base,
		func(_ context.Context, f *host.State) (bool, error) { return !leavesV2(f.Etcd(), v), nil },
		func(ctx context.Context, h host.Host, f *host.State) error {
			setup := f.Etcd()
			dir := path.Join(setup.DataDir(), "member", "snap")
			if err := h.Service(ctx, host.Stop, setup.Unit); err != nil {
				return err
			}
			before, unread := h.List(ctx, dir) // whatever the answer, the member must start again
			everyEntry := etcdconf.Variables(map[string]string{"snapshot-count": "1"})
			if err := step.StartMember(ctx, h, setup, everyEntry...); err != nil || unread != nil {
				return cmp.Or(err, unread)
			}
			return step.WaitForMember(ctx, s, m, "the etcd member on "+m.Name+" to save a snapshot",
				func(etcd.Members, etcd.Member) error {
					now, err := h.List(ctx, dir)
					isSnapshot := func(name string) bool { return path.Ext(name) == ".snap" }
					if err == nil && !slices.ContainsFunc(lists.Without(now, before...), isSnapshot) {
						return engine.NotYet("%s has no new snapshot", dir)
					}
					return err
				})
		})
}
