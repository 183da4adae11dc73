package act

import (
	"context"
	"errors"
	"os"
	"slices"
	"strconv"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/etcd"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kubeadm"
)

// The controllers go with the API server, since they act on what they remember.
var apiComponents = []string{kubeadm.APIServer, kubeadm.ControllerManager, kubeadm.Scheduler}

// Restoring is what all the members of a restored cluster must agree on.
type Restoring struct {
	File    string
	Backup  etcd.Backup
	Members etcd.Members
	Token   string // makes the IDs new, so that no member of the old cluster is let in
	Bump    int64  // of the revision
}

func owedRestart(m *cluster.Machine) event.Cleanup {
	return event.Cleanup{Kind: restoreDebt, Object: m.Name, Title: "Start what was stopped on " + m.Name + " for the restore"}
}

func owedUnstaging(m *cluster.Machine) event.Cleanup {
	return event.Cleanup{Kind: stagedDebt, Object: m.Name, Title: "Delete the unpacked snapshot on " + m.Name}
}

// StageRestore makes the machine's new data beside the old, which stays in use.
func (a Actor) StageRestore(m *cluster.Machine, r Restoring) engine.Step {
	return engine.Step{
		ID: "stage", Title: "Unpack the snapshot", Timeout: a.Config.Timeouts.Snapshot, Harmless: true, Interruptible: true,
		Do: func(ctx context.Context) error {
			setup := m.Etcd()
			tool, err := a.restoreTool(ctx, m)
			if err != nil {
				return err
			}
			snapshot, err := os.Open(r.File)
			if err != nil {
				return err
			}
			defer func() { _ = snapshot.Close() }()
			if err := engine.AddCleanup(ctx, owedUnstaging(m)); err != nil {
				return err
			}
			engine.Logf(ctx, "with %s", tool)
			return engine.During(ctx, "the snapshot to be unpacked", func() error {
				return a.Host(m).StageRestore(ctx, setup, snapshot, r.Backup.Hash, tool,
					"--name", setup.Name(), "--initial-advertise-peer-urls", setup.Get("initial-advertise-peer-urls"),
					"--initial-cluster", r.Members.InitialCluster(""), "--initial-cluster-token", r.Token,
					"--bump-revision", strconv.FormatInt(r.Bump, 10), "--mark-compacted")
			})
		},
	}
}

func (a Actor) restoreTool(ctx context.Context, m *cluster.Machine) (string, error) {
	h, v := a.Host(m), etcd.ToolsFor(m.Etcd().Version)
	tool, err := h.RestoreTool(ctx, m.Etcd(), v)
	if err == nil && tool == "" {
		if err = h.DownloadEtcd(ctx, m.Facts, a.Config.Mirrors.Etcd, v); err == nil {
			tool, err = h.RestoreTool(ctx, m.Etcd(), v)
		}
	}
	if tool == "" && !engine.IsRetryable(err) {
		refusal := engine.Refuse("no etcdutl of %s's minor is on the host or in etcd's image, nor to be had from the mirror: %v", v, err)
		return "", engine.WithFix(refusal, "Put the etcdutl, or for 3.4 the etcdctl, of etcd "+v.String()+" on "+m.Name+"'s PATH, or set mirrors.etcd.")
	}
	return tool, err
}

// StopForRestore stops the machine's API server and controllers, or its member.
func (a Actor) StopForRestore(m *cluster.Machine, member bool) engine.Step {
	step := engine.Step{ID: "stop", Title: "Stop the API server", Timeout: a.Config.Timeouts.Ready}
	if member {
		step.Title = "Stop etcd"
	}
	step.Do = func(ctx context.Context) error {
		if err := engine.AddCleanup(ctx, owedRestart(m)); err != nil {
			return err
		}
		if member {
			return a.stopMember(ctx, a.Host(m), m.Etcd(), host.Stop)
		}
		defer a.shortenOutage(ctx, m)()
		if !a.Etcd.HasQuorum() {
			if err := endHungAPIServer(ctx, a.Host(m)); err != nil {
				return err
			}
		}
		return a.stopPods(ctx, a.Host(m), apiComponents...)
	}
	return step
}

// endHungAPIServer does not leave it to the kubelet. Without a quorum, each try to delete a stopped static pod's
// mirror pod blocks the kubelet's sync loop for 34 s, and minutes can pass before it sees that a manifest has gone.
func endHungAPIServer(ctx context.Context, h host.Host) error {
	if err := h.Park(ctx, apiComponents...); err != nil {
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

// SwapInRestore moves the machine's old data aside, and the new in.
func (a Actor) SwapInRestore(m *cluster.Machine, r Restoring) engine.Step {
	return engine.Step{
		ID: "swap", Title: "Swap the data; the old is kept", Timeout: a.Config.Timeouts.Snapshot,
		Do: func(ctx context.Context) error { return a.Host(m).SwapInRestore(ctx, m.Etcd(), r.Backup.Hash) },
	}
}

// StartRestored starts the machine's member, and waits until enough of the others have for it to serve.
func (a Actor) StartRestored(m *cluster.Machine) engine.Step {
	return engine.Step{
		ID: "start", Title: "Start etcd", Timeout: a.Config.Timeouts.Ready, Interruptible: true,
		Do: func(ctx context.Context) error {
			a.EtcdClient.Forget()
			if err := a.startMember(ctx, a.Host(m), m.Etcd()); err != nil {
				return err
			}
			return a.awaitMember(ctx, m, m.Name+"'s member to be healthy", asItIs)
		},
	}
}

// StartAPIServer gives the kubelet the control plane's manifests back.
func (a Actor) StartAPIServer(m *cluster.Machine) engine.Step {
	return engine.Step{
		ID: "start", Title: "Start the API server", Timeout: a.Config.Timeouts.Ready, Interruptible: true,
		Do: func(ctx context.Context) error {
			if err := a.Host(m).Unpark(ctx, apiComponents...); err != nil {
				return err
			}
			if err := a.awaitKubelet(ctx, m, m.Name+"'s API server to be ready", func(ctx context.Context) error {
				return engine.Retryable(a.API.Ready(ctx, a.Server(m, m.Facts)))
			}); err != nil {
				return err
			}
			// A snapshot that a run took holds that run's Lease.
			return a.API.Lease().Delete(ctx)
		},
	}
}

// FinishRestore takes kwiz's marks off the machine.
func (a Actor) FinishRestore(m *cluster.Machine) engine.Step {
	return engine.Step{
		ID: "finish", Title: "Finish", Timeout: a.Config.Timeouts.Step,
		Do: func(ctx context.Context) error {
			if err := a.unstage(ctx, m); err != nil {
				return err
			}
			engine.DropCleanup(ctx, owedUnstaging(m))
			engine.DropCleanup(ctx, owedRestart(m))
			return nil
		},
	}
}

// undoRestore undoes nothing once some member has its new data: old and new must never run together.
func (a Actor) undoRestore(ctx context.Context, m *cluster.Machine, undo func(context.Context, *cluster.Machine) error) error {
	for _, member := range slices.DeleteFunc(a.Surveyed(), func(o *cluster.Machine) bool { return o.Etcd().Layout == "" }) {
		if f, err := a.Host(member).Probe(ctx); err != nil {
			return err
		} else if f.Restore.Swapped {
			return errors.New("the data has been swapped, so the restore can only go on")
		}
	}
	return undo(ctx, m)
}

func (a Actor) unstage(ctx context.Context, m *cluster.Machine) error {
	if m.Etcd().DataDir() == "" {
		return nil
	}
	return a.Host(m).ClearRestore(ctx, m.Etcd())
}

// restart leaves a member that has no data stopped: it might found an empty cluster.
func (a Actor) restart(ctx context.Context, m *cluster.Machine) error {
	h, setup := a.Host(m), m.Etcd()
	if setup.DataDir() != "" {
		hasData, err := h.Exists(ctx, setup.DataDir()+"/member/wal")
		if hasData || setup.Get("wal-dir") != "" {
			err = a.startMember(ctx, h, setup)
		}
		if err != nil {
			return err
		}
	}
	if !m.APIServer().Exists() {
		return nil
	}
	return h.Unpark(ctx, apiComponents...)
}
