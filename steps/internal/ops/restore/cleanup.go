package restore

import (
	"context"
	"errors"
	"slices"

	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/step"
)

var (
	unpackCleanup = step.DefineCleanup(step.Cleanup{
		Kind: "staged", Title: "Delete the unpacked snapshot on %s", OnHost: true,
		Undo:    unlessSwapped(deleteUnpacked),
		Remains: step.HostShows(func(f *host.Progress) bool { return f.Restore.Hash != "" }),
	})
	restartCleanup = step.DefineCleanup(step.Cleanup{
		Kind: "restore", Title: "Start what was stopped on %s for the restore", OnHost: true,
		Undo: func(ctx context.Context, s *cluster.Survey, name string) error {
			h := s.Host(s.Facts.Machines[name])
			now, err := h.ProbeState(ctx)
			if err != nil {
				return err
			}
			// An API server that runs on the new data must not be left without its controllers.
			if now.StaticPod(kubeadm.APIServer).Exists() && !now.IsParked(kubeadm.APIServer) && now.Restore.Swapped {
				return startPods(ctx, h, controllers...)
			}
			return unlessSwapped(restart)(ctx, s, name)
		},
		Remains: step.HostShows(func(f *host.State) bool {
			return slices.ContainsFunc(step.APIComponents, f.IsParked)
		}),
	})
)

// unlessSwapped undoes nothing once some member has its new data: old and new data must never run together.
func unlessSwapped(undo func(context.Context, *cluster.Survey, *cluster.Machine) error) step.Undo {
	return func(ctx context.Context, s *cluster.Survey, name string) error {
		hasEtcd := func(m *cluster.Machine) bool { return m.Etcd().Layout != "" }
		for _, m := range lists.Filter(s.Facts.Surveyed(), hasEtcd) {
			f, err := s.Host(m).ProbeProgress(ctx)
			if err != nil {
				return err
			}
			if f.Restore.Swapped {
				return errors.New("the data has already been replaced, so the restore can only be continued")
			}
		}
		return undo(ctx, s, s.Facts.Machines[name])
	}
}

func deleteUnpacked(ctx context.Context, s *cluster.Survey, m *cluster.Machine) error {
	if m.Etcd().DataDir() == "" {
		return nil
	}
	return s.Host(m).ClearRestore(ctx, m.Etcd())
}

// restart starts what the restore has stopped, except a member without data, which might bootstrap an empty cluster.
func restart(ctx context.Context, s *cluster.Survey, m *cluster.Machine) error {
	h, setup := s.Host(m), m.Etcd()
	if setup.DataDir() != "" {
		hasData, err := h.Exists(ctx, setup.DataDir()+"/member/wal")
		if hasData || setup.Get("wal-dir") != "" {
			err = startMember(ctx, h, setup)
		}
		if err != nil {
			return err
		}
	}
	if !m.RunsAPIServer() {
		return nil
	}
	return startPods(ctx, h, step.APIComponents...)
}
