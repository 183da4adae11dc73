package restore

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/etcd"
	"kwiz/steps/internal/etcdconf"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/ops/backup"
	"kwiz/steps/internal/release"
	"kwiz/steps/internal/step"
)

// saveNewestData saves the most advanced member's data as a snapshot, from which all members are then restored.
// It compares the members again, now that none can advance.
func (r *Facts) saveNewestData(s *cluster.Survey, snapshotDir string, allow []string) engine.Step {
	return engine.Step{
		ID: "read", Title: "Read the data of " + r.Survivors[0].Name, Timeout: s.Timeouts.Snapshot, Interruptible: true,
		Do: func(ctx context.Context) error {
			survivors, _, problems := r.survivors(ctx, s)
			for name, err := range problems {
				if r.Unusable[name] == nil {
					return fmt.Errorf("%s: %w", name, err)
				}
			}
			if len(survivors) == 0 {
				return errors.New("no member has its data any more")
			}
			best, path := survivors[0], step.AutoSnapshotPath(s.Facts, snapshotDir, ".db")
			engine.Logf(ctx, "%s has the newest data: raft term %d, index %d", best.Name, best.Log.Term, best.Log.Index)
			err := step.Save(ctx, path, false, func(file io.Writer, progress *engine.Transfer) error {
				progress.Expect(best.Data.Size)
				return replay(ctx, s, best, io.MultiWriter(file, progress))
			})
			if err == nil {
				r.File, err = backup.Open(path, nil, snapshotDir)
			}
			if err != nil {
				return engine.WithFix(err, "If the data on "+best.Name+" is damaged, move the directory named member "+
					"out of its data directory. Then run `kwiz recover` again, which takes the next best.")
			}
			r.hash = r.File.Snapshot.Hash
			var fs finding.List // a backup's keys may be older than this data
			r.checkKeys(&fs, lists.Map(r.Blanks, (*Blank).machine))
			return step.RefuseOn(ctx, fs, allow)
		},
	}
}

// replay writes a snapshot: the database, and then its SHA-256.
func replay(ctx context.Context, s *cluster.Survey, from Survivor, out io.Writer) error {
	m := s.Facts.Machines[from.Name]
	h, setup, hash := s.Host(m), m.Etcd(), sha256.New()
	binary, err := findEtcd(ctx, s, m, "etcd", setup.Version, h.EtcdBinary)
	if err != nil {
		return err
	}
	commit, err := from.Log.CommitAll()
	if err != nil {
		return err
	}
	hashed := io.MultiWriter(out, hash)
	err = engine.During(ctx, "etcd to apply its log to a copy of the data", func() error {
		return h.Replay(ctx, binary, setup.DataDir(), from.Data.LogFile, from.Log.End, commit, hashed)
	})
	if err == nil {
		_, err = out.Write(hash.Sum(nil))
	}
	return err
}

// unpackSnapshot makes the machine's new data beside the old, which stays in use.
func (r *Facts) unpackSnapshot(s *cluster.Survey, m *cluster.Machine) engine.Step {
	return engine.Step{
		ID: "stage", Title: "Unpack the snapshot", Timeout: s.Timeouts.Snapshot, Harmless: true, Interruptible: true,
		Do: func(ctx context.Context) error {
			h, setup := s.Host(m), m.Etcd()
			tool, err := findEtcd(ctx, s, m, "etcdutl (for 3.4, etcdctl)", etcd.ToolsFor(setup.Version), h.RestoreTool)
			if err != nil {
				return err
			}
			if err := unpackCleanup.Add(ctx, m.Name); err != nil {
				return err
			}
			snapshot, pipe := io.Pipe()
			defer step.Background(ctx, func(context.Context) { pipe.CloseWithError(r.File.CopySnapshot(pipe)) })()
			defer func() { _ = snapshot.Close() }()
			bump := r.Cluster.Etcd.BumpFrom(r.File.Snapshot.Revision, r.Cluster.LatestClock())
			engine.Logf(ctx, "unpacking with %s", tool)
			return engine.During(ctx, "the snapshot to be unpacked", func() error {
				return h.StageRestore(ctx, setup, snapshot, r.hash, tool,
					"--name", setup.Name(), "--initial-advertise-peer-urls", setup.Get("initial-advertise-peer-urls"),
					"--initial-cluster", r.Rebuild.Members.InitialCluster(""), "--initial-cluster-token", r.token,
					"--bump-revision", strconv.FormatInt(bump, 10), "--mark-compacted")
			})
		},
	}
}

// findEtcd looks for one of etcd's binaries on the host and in etcd's image, and then gets it from the mirror.
func findEtcd(ctx context.Context, s *cluster.Survey, m *cluster.Machine, name string, v release.Version,
	find func(context.Context, etcdconf.Setup, release.Version) (string, error),
) (string, error) {
	h, setup := s.Host(m), m.Etcd()
	binary, err := find(ctx, setup, v)
	if err == nil && binary == "" {
		if err = h.DownloadEtcd(ctx, m.Facts, s.Facts.Config.Mirrors.Etcd, v); err == nil {
			binary, err = find(ctx, setup, v)
		}
	}
	if binary == "" && !engine.IsRetryable(err) {
		const why = "no %s for the minor version of %s is on the host, in the etcd image or on the mirror: %v"
		const fix = "Put %s of etcd %s on the PATH of %s, or set mirrors.etcd."
		return "", engine.WithFix(engine.Refuse(why, name, v, err), fmt.Sprintf(fix, name, v, m.Name))
	}
	return binary, err
}

func stopEtcd(s *cluster.Survey, m *cluster.Machine) engine.Step {
	return engine.Step{
		ID: "stop", Title: "Stop etcd", Timeout: s.Timeouts.Ready,
		Do: func(ctx context.Context) error {
			if err := restartCleanup.Add(ctx, m.Name); err != nil {
				return err
			}
			if setup := m.Etcd(); setup.Layout == etcdconf.StaticPod {
				return s.Host(m).StopPods(ctx, setup.Get("data-dir"), kubeadm.Etcd)
			}
			return step.StopMember(ctx, s.Host(m), m.Etcd(), host.Stop)
		},
	}
}

// swapData moves the machine's old data aside, and the new in.
func (r *Facts) swapData(s *cluster.Survey, m *cluster.Machine) engine.Step {
	return engine.Step{
		ID: "swap", Title: "Replace data, keep a copy", Timeout: s.Timeouts.Snapshot,
		Do: func(ctx context.Context) error {
			if err := s.Host(m).SwapInRestore(ctx, m.Etcd(), r.hash); err != nil || !r.External {
				return err
			}
			return r.updateInitialCluster(ctx, s.Host(m))
		},
	}
}

// updateInitialCluster is for a stopped, external member, whose list names a host that is lost.
func (r *Facts) updateInitialCluster(ctx context.Context, h host.Host) error {
	now, err := h.ProbeState(ctx)
	if err != nil {
		return err
	}
	lost := etcdconf.Identity{Addresses: r.Record.Lost}
	if !slices.ContainsFunc(etcdconf.PeerHosts(now.Etcd().Get("initial-cluster")), lost.Is) {
		return nil
	}
	settings := map[string]string{"initial-cluster": r.Rebuild.Members.InitialCluster("")}
	return step.SetEtcdSettings(ctx, h, now.Etcd(), settings)
}

// startEtcd starts the machine's member, and waits until enough of the others have for it to serve.
func startEtcd(s *cluster.Survey, m *cluster.Machine) engine.Step {
	return engine.Step{
		ID: "start", Title: "Start etcd", Timeout: s.Timeouts.Ready, Interruptible: true,
		Do: func(ctx context.Context) error {
			s.Etcd.Forget()
			if err := startMember(ctx, s.Host(m), m.Etcd()); err != nil {
				return err
			}
			return step.AwaitMember(s, m).Do(ctx)
		},
	}
}

func startMember(ctx context.Context, h host.Host, setup etcdconf.Setup) error {
	if setup.Layout == etcdconf.StaticPod {
		return startPods(ctx, h, kubeadm.Etcd)
	}
	return step.StartMember(ctx, h, setup)
}

// finish takes kwiz's marks off the machine.
func finish(s *cluster.Survey, m *cluster.Machine) engine.Step {
	return engine.Step{
		ID: "finish", Title: "Finish the restore", Timeout: s.Timeouts.Step,
		Do: func(ctx context.Context) error {
			if err := deleteUnpacked(ctx, s, m); err != nil {
				return err
			}
			if err := s.Host(m).Remove(ctx, recordFile); err != nil {
				return err
			}
			for _, cleanup := range []step.Cleanup{unpackCleanup, restartCleanup, recordCleanup} {
				cleanup.Drop(ctx, m.Name)
			}
			return nil
		},
	}
}
