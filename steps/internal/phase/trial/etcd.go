package trial

import (
	"context"
	"fmt"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/etcdconf"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/release"
	"kwiz/steps/internal/step"
)

// EtcdWork is how an operation replaces a member.
type EtcdWork struct {
	Change, Prove  Work
	BeforeRollback Work // optional
}

// Etcd tries a member of version v on the machine. A rollback leaves the member's data alone:
// the old version reads it for as long as some member has not moved to the new minor.
func Etcd(ctx context.Context, s *cluster.Survey, m *cluster.Machine, now *host.State, v release.Version, w EtcdWork,
) (err error) {
	if err := backUpEtcd(ctx, s, m, now); err != nil {
		return err
	}
	t := trial{what: "the old etcd", change: w.Change, prove: w.Prove, crashing: unitCrashing(s, m, now.Etcd().Unit)}
	if now.Etcd().Layout == etcdconf.StaticPod {
		if t.crashing, err = podsCrashing(ctx, s, m, kubeadm.Etcd); err != nil {
			return err
		}
	}
	t.rollBack = func(ctx context.Context) error {
		if err := s.Host(m).Halt(ctx, host.UpgradeEtcd); err != nil {
			return err
		}
		if w.BeforeRollback != nil {
			if err := w.BeforeRollback(ctx); err != nil {
				return err
			}
		}
		return restoreEtcd(ctx, s, m, now, v)
	}
	if err := t.run(ctx, s); err != nil {
		return err
	}
	return s.Host(m).ClearPending(ctx, host.EtcdTrial)
}

func restoreEtcd(ctx context.Context, s *cluster.Survey, m *cluster.Machine, now *host.State, v release.Version,
) (err error) {
	h, setup := s.Host(m), now.Etcd()
	if setup.Layout == etcdconf.StaticPod {
		defer KeepTouchingMirrorPods(ctx, s, m)()
		_, err = restoreManifests(ctx, h, host.EtcdTrial, kubeadm.Etcd)
	} else if err = h.RestoreEtcdBinary(ctx, now, v); err == nil {
		err = h.Service(ctx, host.Restart, setup.Unit)
	}
	if err != nil {
		return err
	}
	if err := step.WaitForMember(ctx, s, m, m.Name+"'s old member to be healthy", step.Healthy); err != nil {
		return fmt.Errorf("%w; no older minor starts once every member has run the new one", err)
	}
	return h.ClearPending(ctx, host.EtcdTrial)
}

// backUpEtcd keeps an earlier attempt's backup, unless what the machine runs now is healthy, and so is a better one.
func backUpEtcd(ctx context.Context, s *cluster.Survey, m *cluster.Machine, now *host.State) error {
	if now.Jobs[host.EtcdTrial] != "" {
		if now.Jobs[host.UpgradeEtcd] == host.Running || step.MemberHealth(ctx, s, m) != nil {
			engine.Logf(ctx, "continuing the trial of an earlier attempt")
			return nil
		}
	}
	if now.Etcd().Layout == etcdconf.StaticPod {
		return s.Host(m).BackUpManifests(ctx, host.EtcdTrial, now, kubeadm.Etcd)
	}
	return s.Host(m).BackUpEtcd(ctx, now)
}
