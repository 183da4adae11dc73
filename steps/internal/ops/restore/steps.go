package restore

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/etcd"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/step"
)

// Target is what all the members of a restored cluster must agree on.
type Target struct {
	File    string
	Backup  etcd.Backup
	Members etcd.Members
	Token   string // makes the IDs new, so that no member of the old cluster is let in
	Bump    int64  // of the revision
}

// unpack makes the machine's new data beside the old, which stays in use.
func (r Target) unpack(s *cluster.Survey, m *cluster.Machine) engine.Step {
	return engine.Step{
		ID: "stage", Title: "Unpack the snapshot", Timeout: s.Timeouts.Snapshot, Harmless: true, Interruptible: true,
		Do: func(ctx context.Context) error {
			setup := m.Etcd()
			tool, err := restoreTool(ctx, s, m)
			if err != nil {
				return err
			}
			snapshot, err := os.Open(r.File)
			if err != nil {
				return err
			}
			defer func() { _ = snapshot.Close() }()
			if err := unpackCleanup.Add(ctx, m.Name); err != nil {
				return err
			}
			engine.Logf(ctx, "unpacking with %s", tool)
			return engine.During(ctx, "the snapshot to be unpacked", func() error {
				return s.Host(m).StageRestore(ctx, setup, snapshot, r.Backup.Hash, tool,
					"--name", setup.Name(), "--initial-advertise-peer-urls", setup.Get("initial-advertise-peer-urls"),
					"--initial-cluster", r.Members.InitialCluster(""), "--initial-cluster-token", r.Token,
					"--bump-revision", strconv.FormatInt(r.Bump, 10), "--mark-compacted")
			})
		},
	}
}

func restoreTool(ctx context.Context, s *cluster.Survey, m *cluster.Machine) (string, error) {
	h, v := s.Host(m), etcd.ToolsFor(m.Etcd().Version)
	tool, err := h.RestoreTool(ctx, m.Etcd(), v)
	if err == nil && tool == "" {
		if err = h.DownloadEtcd(ctx, m.Facts, s.Facts.Config.Mirrors.Etcd, v); err == nil {
			tool, err = h.RestoreTool(ctx, m.Etcd(), v)
		}
	}
	if tool == "" && !engine.IsRetryable(err) {
		const why = "no etcdutl for the minor version of %s is on the host, in the etcd image or on the mirror: %v"
		const fix = "Put etcdutl (for 3.4, etcdctl) of etcd %s on the PATH of %s, or set mirrors.etcd."
		return "", engine.WithFix(engine.Refuse(why, v, err), fmt.Sprintf(fix, v, m.Name))
	}
	return tool, err
}

// stopAPIServer stops the controllers too, since they act on what they remember.
func stopAPIServer(s *cluster.Survey, m *cluster.Machine) engine.Step {
	return engine.Step{
		ID: "stop", Title: "Stop the API server", Timeout: s.Timeouts.Ready,
		Do: func(ctx context.Context) error {
			if err := restartCleanup.Add(ctx, m.Name); err != nil {
				return err
			}
			defer step.ShortenOutage(ctx, s, m)()
			if !s.Facts.Etcd.HasQuorum() {
				if err := endHungAPIServer(ctx, s.Host(m)); err != nil {
					return err
				}
			}
			return step.StopPods(ctx, s.Host(m), step.APIComponents...)
		},
	}
}

func stopEtcd(s *cluster.Survey, m *cluster.Machine) engine.Step {
	return engine.Step{
		ID: "stop", Title: "Stop etcd", Timeout: s.Timeouts.Ready,
		Do: func(ctx context.Context) error {
			if err := restartCleanup.Add(ctx, m.Name); err != nil {
				return err
			}
			return step.StopMember(ctx, s.Host(m), m.Etcd(), host.Stop)
		},
	}
}

// endHungAPIServer does not wait for the kubelet. Without a quorum, each try to delete a stopped static pod's
// mirror pod blocks the kubelet's sync loop for 34 s, and minutes can pass before it sees that a manifest has gone.
func endHungAPIServer(ctx context.Context, h host.Host) error {
	if err := h.Park(ctx, step.APIComponents...); err != nil {
		return err
	}
	running, err := h.Readers(ctx, kubeadm.APIServer)
	if err != nil {
		return err
	}
	for _, process := range running {
		if err := h.Terminate(ctx, kubeadm.APIServer, process); err != nil {
			return err
		}
	}
	return nil
}

// swap moves the machine's old data aside, and the new in.
func (r Target) swap(s *cluster.Survey, m *cluster.Machine) engine.Step {
	return engine.Step{
		ID: "swap", Title: "Replace data, keep a copy", Timeout: s.Timeouts.Snapshot,
		Do: func(ctx context.Context) error { return s.Host(m).SwapInRestore(ctx, m.Etcd(), r.Backup.Hash) },
	}
}

// startEtcd starts the machine's member, and waits until enough of the others have for it to serve.
func startEtcd(s *cluster.Survey, m *cluster.Machine) engine.Step {
	return engine.Step{
		ID: "start", Title: "Start etcd", Timeout: s.Timeouts.Ready, Interruptible: true,
		Do: func(ctx context.Context) error {
			s.Etcd.Forget()
			if err := step.StartMember(ctx, s.Host(m), m.Etcd()); err != nil {
				return err
			}
			return step.AwaitMember(s, m).Do(ctx)
		},
	}
}

// startAPIServer gives the kubelet the control plane's manifests back.
func startAPIServer(s *cluster.Survey, m *cluster.Machine) engine.Step {
	return engine.Step{
		ID: "start", Title: "Start the API server", Timeout: s.Timeouts.Ready, Interruptible: true,
		Do: func(ctx context.Context) error {
			if err := s.Host(m).Unpark(ctx, step.APIComponents...); err != nil {
				return err
			}
			ready := func(ctx context.Context) error { return engine.Retryable(s.API.Ready(ctx, s.Server(m, m.Facts))) }
			if err := step.WaitForKubelet(ctx, s, m, "the API server on "+m.Name+" to be ready", ready); err != nil {
				return err
			}
			// A snapshot that a run took holds that run's Lease.
			return s.API.Lease().Delete(ctx)
		},
	}
}

// finish takes kwiz's marks off the machine.
func finish(s *cluster.Survey, m *cluster.Machine) engine.Step {
	return engine.Step{
		ID: "finish", Title: "Finish the restore", Timeout: s.Timeouts.Step,
		Do: func(ctx context.Context) error {
			if err := deleteUnpacked(ctx, s, m); err != nil {
				return err
			}
			unpackCleanup.Drop(ctx, m.Name)
			restartCleanup.Drop(ctx, m.Name)
			return nil
		},
	}
}

var (
	unpackCleanup = step.DefineCleanup(step.Cleanup{
		Kind: "staged", Title: "Delete the unpacked snapshot on %s", OnHost: true,
		Undo:    unlessSwapped(deleteUnpacked),
		Remains: step.HostShows(func(f *host.Progress) bool { return f.Restore.Hash != "" }),
	})
	restartCleanup = step.DefineCleanup(step.Cleanup{
		Kind: "restore", Title: "Start what was stopped on %s for the restore", OnHost: true,
		Undo:    unlessSwapped(restart),
		Remains: step.HostShows(func(f *host.State) bool { return f.IsParked(kubeadm.APIServer) }),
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
			err = step.StartMember(ctx, h, setup)
		}
		if err != nil {
			return err
		}
	}
	if !m.RunsAPIServer() {
		return nil
	}
	return h.Unpark(ctx, step.APIComponents...)
}
