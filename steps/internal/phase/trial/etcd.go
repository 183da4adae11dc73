package trial

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/etcd"
	"kwiz/steps/internal/etcdconf"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/release"
	"kwiz/steps/internal/step"
)

// A rollback of etcd leaves the member's data alone:
// the old version reads it for as long as some member has not moved to the new minor.

// EtcdUnit tries a member of version v, which change installs and starts as the machine's systemd unit.
func EtcdUnit(ctx context.Context, s *cluster.Survey, m *cluster.Machine, now *host.State,
	v release.Version, change Work,
) error {
	h, unit := s.Host(m), now.Etcd().Unit
	prove := func(ctx context.Context) error {
		return waitForNewMember(ctx, s, m, v, func(own etcd.Member) bool { return own.Version == v })
	}
	rollBack := func(ctx context.Context) error {
		if err := h.RestoreEtcdBinary(ctx, now, v); err != nil {
			return err
		}
		if err := h.Service(ctx, host.Restart, unit); err != nil {
			return err
		}
		return waitForOldMember(ctx, s, m, v)
	}
	if err := backUpEtcd(ctx, s, m, now); err != nil {
		return err
	}
	t := trial{change: change, prove: prove, checks: []step.FailFast{UnitCrashing(s, m, unit)}, rollBack: rollBack}
	if err := tryEtcd(ctx, s, m, t); err != nil {
		return err
	}
	return h.ClearPending(ctx, host.EtcdTrial)
}

// EtcdPod tries another manifest for the machine's member, after step.StopAPIServerBeforeEtcd.
// replaceAPIServer, unless nil, is a trial of its own, which starts once the member is healthy: one stop serves both.
func EtcdPod(ctx context.Context, s *cluster.Survey, m *cluster.Machine, now *host.State, manifest []byte,
	replaceAPIServer Work,
) error {
	h, file := s.Host(m), now.Etcd().Files[0].Path
	was, next := now.StaticPod(kubeadm.Etcd), kubeadm.ParseStaticPod(kubeadm.Etcd, manifest)
	crashing, err := PodsCrashing(ctx, s, m, kubeadm.Etcd)
	if err != nil {
		return err
	}
	var old [][]string
	if was.Image != next.Image || !slices.Equal(was.Args(), next.Args()) {
		old, _ = h.Processes(ctx, kubeadm.Etcd) // at worst, the version alone tells
	}
	defer step.ShortenEtcdOutage(ctx, s, m)()
	if err := backUpEtcd(ctx, s, m, now); err != nil {
		return err
	}
	defer KeepTouchingMirrorPods(ctx, s, m)()

	t := trial{checks: []step.FailFast{KubeletStopped(s, m), crashing}}
	t.change = func(ctx context.Context) error {
		if err := step.StopAPIServerBeforeEtcd(ctx, s, m); err != nil {
			return err
		}
		return h.Replace(ctx, file, manifest)
	}
	t.prove = func(ctx context.Context) error {
		return waitForNewMember(ctx, s, m, next.Version(), func(own etcd.Member) bool {
			running, _ := h.Processes(ctx, kubeadm.Etcd)
			isOldProcess := old != nil && slices.EqualFunc(old, running, slices.Equal)
			// An image may hold a later patch than its tag says.
			return !isOldProcess && own.Version.Minor == cmp.Or(next.Version(), own.Version).Minor
		})
	}
	t.rollBack = func(ctx context.Context) error {
		_ = step.KeepKubeletOnPeer(ctx, s, m) // the old manifest goes back in any case
		if _, err := restoreManifests(ctx, h, host.EtcdTrial, kubeadm.Etcd); err != nil {
			return err
		}
		unhealthy := waitForOldMember(ctx, s, m, next.Version())
		return cmp.Or(unhealthy, step.StartAPIServer(ctx, s, m))
	}
	if err := tryEtcd(ctx, s, m, t); err != nil {
		return err
	}

	var notReplaced error
	if replaceAPIServer != nil {
		if notReplaced = replaceAPIServer(ctx); isInconclusive(notReplaced) {
			return notReplaced
		}
	}
	// The member stays if an API server works with it, whether the new one or the old one after a rollback.
	t.change, t.prove = nil, func(ctx context.Context) error {
		if err := step.StartAPIServer(ctx, s, m); err != nil {
			return err
		}
		return step.WaitUntilSettled(ctx, s, m, step.Settling{SameKubelet: true})
	}
	if s.Facts.HasStackedMember(m) {
		if err := tryEtcd(ctx, s, m, t); err != nil {
			return errors.Join(notReplaced, err)
		}
	}
	return cmp.Or(notReplaced, h.ClearPending(ctx, host.EtcdTrial))
}

// tryEtcd runs a trial of a member that is backed up. A rollback deletes the backup once the old member is healthy.
func tryEtcd(ctx context.Context, s *cluster.Survey, m *cluster.Machine, t trial) error {
	restore := t.rollBack
	t.what = "the old etcd"
	t.rollBack = func(ctx context.Context) error {
		if err := restore(ctx); err != nil {
			return err
		}
		return s.Host(m).ClearPending(ctx, host.EtcdTrial)
	}
	return t.run(ctx, s)
}

func waitForNewMember(ctx context.Context, s *cluster.Survey, m *cluster.Machine, v release.Version,
	isNew func(etcd.Member) bool,
) error {
	return step.WaitForMember(ctx, s, m, "the etcd member on "+m.Name+" to be healthy at "+v.String(),
		func(_ etcd.Members, own etcd.Member) error {
			if !isNew(own) {
				return engine.NotYet("the old etcd, %s, is still running", own.Version)
			}
			return nil
		})
}

func waitForOldMember(ctx context.Context, s *cluster.Survey, m *cluster.Machine, tried release.Version) error {
	ctx, cancel := context.WithTimeout(ctx, s.Timeouts.Ready)
	defer cancel()
	err := step.WaitForMember(ctx, s, m, "the old etcd member on "+m.Name+" to be healthy", step.Healthy)
	if err != nil && s.Facts.Etcd.Oldest().Minor < tried.Minor {
		return fmt.Errorf("%w; the old version cannot start once every member has run etcd 3.%d", err, tried.Minor)
	}
	return err
}

// backUpEtcd keeps an earlier attempt's backup, unless what the machine runs now is healthy, and so is a better one.
func backUpEtcd(ctx context.Context, s *cluster.Survey, m *cluster.Machine, now *host.State) error {
	if now.Jobs[host.EtcdTrial] != "" && step.MemberHealth(ctx, s, m) != nil {
		engine.Logf(ctx, "continuing the etcd upgrade of an earlier attempt")
		return nil
	}
	if now.Etcd().Layout == etcdconf.StaticPod {
		return s.Host(m).BackUpManifests(ctx, host.EtcdTrial, now, kubeadm.Etcd)
	}
	return s.Host(m).BackUpEtcd(ctx, now)
}
