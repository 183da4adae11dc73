package step

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/etcd"
	"kwiz/steps/internal/etcdconf"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kubeadm"
)

// StopMember stops a host's etcd, and returns once the process has gone. how is host.Stop or host.Retire.
func StopMember(ctx context.Context, h host.Host, setup etcdconf.Setup, how host.Verb) error {
	switch {
	case setup.Unit != "":
		return h.Service(ctx, how, setup.Unit)
	case setup.Layout == etcdconf.StaticPod:
		return StopPods(ctx, h, kubeadm.Etcd)
	}
	return nil
}

// StartMember starts a host's etcd, and does not wait for it. The variables apply only to a systemd unit.
func StartMember(ctx context.Context, h host.Host, setup etcdconf.Setup, variables ...string) error {
	if setup.Unit != "" {
		return h.Service(ctx, host.Start, setup.Unit, variables...)
	}
	return h.Unpark(ctx, kubeadm.Etcd)
}

// SetEtcdSettings writes settings into a member's files. That restarts a static pod, but not a systemd unit.
func SetEtcdSettings(ctx context.Context, h host.Host, setup etcdconf.Setup, settings map[string]string) error {
	files, err := setup.Files.SetAll(settings)
	if err != nil {
		return err
	}
	for i, file := range files {
		if file.Text == setup.Files[i].Text {
			continue
		}
		if err := h.Replace(ctx, file.Path, []byte(file.Text)); err != nil {
			return err
		}
		if file.Kind == etcdconf.Unit {
			if err := h.Service(ctx, host.Reload, setup.Unit); err != nil {
				return err
			}
		}
	}
	return nil
}

// WaitForMember waits until the machine's member is healthy and extraCheck returns nil.
// A unit that has failed ends the wait. After a failure, the errors in the host's logs go to the step's log.
func WaitForMember(ctx context.Context, s *cluster.Survey, m *cluster.Machine, what string,
	extraCheck func(etcd.Members, etcd.Member) error,
) error {
	unit, isStacked := "kubelet", s.Facts.HasStackedMember(m)
	err := engine.Await(ctx, what, func(ctx context.Context) error {
		if isStacked { // asking all members costs far more, and slows down the one that is starting
			if err := listens(ctx, s.Host(m), m.Etcd()); err != nil {
				return err
			}
		}
		all, own, isMember, err := s.Member(ctx, m)
		switch {
		case err == nil && !isMember:
			return errors.New("etcd has no member with the peer URL of " + m.Name)
		case err == nil && own.Healthy():
			return engine.Retryable(extraCheck(all, own))
		case err == nil:
			err = engine.NotYet("%s", own.Problem)
		}
		if isStacked {
			return err
		}
		if f, unread := s.Host(m).ProbeState(ctx); unread == nil && f.Etcd().Unit != "" {
			if unit = f.Etcd().Unit; f.EtcdFailed {
				return fmt.Errorf("%s has failed", unit)
			}
		}
		return err
	})
	if err != nil && !errors.Is(ctx.Err(), context.Canceled) {
		s.Host(m).LogComplaints(ctx, unit)
	}
	return engine.WithFix(err, "Read etcd's log: `kwiz node logs "+m.Name+" etcd`.")
}

// listens says why a member's client port is closed. An error that proves nothing counts as an open port.
func listens(ctx context.Context, h host.Host, setup etcdconf.Setup) error {
	first, _, _ := strings.Cut(setup.Get("advertise-client-urls"), ",")
	address, err := url.Parse(first)
	if err != nil || address.Host == "" {
		return nil //nolint:nilerr // the members' own list has the URL
	}
	conn, err := h.Dial(ctx, address.Host)
	if err == nil {
		_ = conn.Close()
	} else if !cluster.Inconclusive(err) {
		return engine.Retryable(err)
	}
	return nil
}

// Healthy is for a WaitForMember that has no extraCheck.
func Healthy(etcd.Members, etcd.Member) error { return nil }

// AwaitMember waits until the machine's member is healthy.
func AwaitMember(s *cluster.Survey, m *cluster.Machine) engine.Step {
	return Wait(s, "member-healthy", "Wait for the etcd member", func(ctx context.Context) error {
		return WaitForMember(ctx, s, m, "the etcd member on "+m.Name+" to be healthy", Healthy)
	})
}

// RetireMember stops the etcd on a machine that is no member any more, for good, and moves its data aside.
func RetireMember(s *cluster.Survey, m *cluster.Machine) engine.Step {
	return engine.Step{
		ID: "stop-etcd", Title: "Stop etcd, move data aside", Timeout: s.Timeouts.Step,
		Guard: func(ctx context.Context) error { return checkNotMember(ctx, s, m) },
		Do:    func(ctx context.Context) error { return Retire(ctx, s, m) },
	}
}

// Retire is the work of RetireMember, for use within another step. It does not check the membership.
func Retire(ctx context.Context, s *cluster.Survey, m *cluster.Machine) error {
	f, err := s.Host(m).ProbeState(ctx)
	if err != nil || f.Etcd().Layout == "" {
		return err
	}
	if err := StopMember(ctx, s.Host(m), f.Etcd(), host.Retire); err != nil {
		return err
	}
	return s.Host(m).MoveDataAside(ctx, f.Etcd())
}
