package act

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/etcd"
	"kwiz/steps/internal/etcdconf"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kubeadm"
)

// stopMember returns once the process has gone. how is host.Stop or host.Retire.
func (a Actor) stopMember(ctx context.Context, h host.Host, s etcdconf.Setup, how host.Verb) error {
	switch {
	case s.Unit != "":
		return h.Service(ctx, how, s.Unit)
	case s.Layout == etcdconf.StaticPod:
		return a.stopPods(ctx, h, kubeadm.Etcd)
	}
	return nil
}

func (a Actor) stopPods(ctx context.Context, h host.Host, components ...string) error {
	if err := h.Park(ctx, components...); err != nil {
		return err
	}
	err := engine.Await(ctx, "the kubelet to stop "+strings.Join(components, ", "), func(ctx context.Context) error {
		for _, component := range components {
			if running, err := h.Processes(ctx, component); err != nil {
				return err
			} else if len(running) > 0 {
				return engine.NotYet("%s is running", component)
			}
		}
		return nil
	})
	return engine.WithFix(err, "See that the kubelet is running: journalctl -u kubelet on "+h.Name+".")
}

func (a Actor) startMember(ctx context.Context, h host.Host, s etcdconf.Setup, variables ...string) error {
	if s.Unit != "" {
		return h.Service(ctx, host.Start, s.Unit, variables...)
	}
	return h.Unpark(ctx, kubeadm.Etcd)
}

// setAll writes settings into a member's files. That restarts a static pod, and no other.
func (a Actor) setAll(ctx context.Context, h host.Host, s etcdconf.Setup, settings map[string]string) error {
	files, err := s.Files.SetAll(settings)
	if err != nil {
		return err
	}
	for i, file := range files {
		if file.Text == s.Files[i].Text {
			continue
		}
		if err := h.Replace(ctx, file.Path, []byte(file.Text)); err != nil {
			return err
		}
		if file.Kind == etcdconf.Unit {
			if err := h.Service(ctx, host.Reload, s.Unit); err != nil {
				return err
			}
		}
	}
	return nil
}

// awaitMember waits until the machine's member is healthy and further has no objection.
// A unit that has failed ends the wait, and either way the failure has etcd's own words.
func (a Actor) awaitMember(ctx context.Context, m *cluster.Machine, what string, further func(etcd.Members, etcd.Member) error) error {
	unit := "kubelet"
	err := engine.Await(ctx, what, func(ctx context.Context) error {
		all, own, isMember, err := a.member(ctx, m)
		switch {
		case err == nil && !isMember:
			return errors.New("etcd has no member with its peer URL")
		case err == nil && own.Healthy():
			return engine.Retryable(further(all, own))
		case err == nil:
			err = engine.NotYet("%s", own.Problem)
		}
		if f, _ := a.Host(m).Probe(ctx); f.Etcd().Unit != "" {
			if unit = f.Etcd().Unit; f.EtcdFailed {
				return fmt.Errorf("%s has failed", unit)
			}
		}
		return err
	})
	if err != nil && !errors.Is(ctx.Err(), context.Canceled) {
		a.Host(m).LogComplaints(ctx, unit)
	}
	if unit == "kubelet" {
		return engine.WithFix(err, "See etcd's log under /var/log/pods on "+m.Name+".")
	}
	return engine.WithFix(err, "See journalctl -u "+unit+" on "+m.Name+".")
}

// asItIs asks nothing further of a member.
func asItIs(etcd.Members, etcd.Member) error { return nil }

// AwaitMember waits until the machine's member is healthy.
func (a Actor) AwaitMember(m *cluster.Machine) engine.Step {
	return engine.Step{
		ID: "member-healthy", Title: "Wait until its member is healthy", Timeout: a.Config.Timeouts.Ready, Harmless: true, Interruptible: true,
		Do: func(ctx context.Context) error {
			return a.awaitMember(ctx, m, m.Name+"'s member to be healthy", asItIs)
		},
	}
}

// RetireMember stops the etcd on a machine that is no member any more, for good, and moves its data aside.
func (a Actor) RetireMember(m *cluster.Machine) engine.Step {
	return engine.Step{
		ID: "stop-etcd", Title: "Stop etcd, and move its data aside", Timeout: a.Config.Timeouts.Step,
		Guard: a.goneGuard(m),
		Do:    func(ctx context.Context) error { return a.retire(ctx, m) },
	}
}

func (a Actor) retire(ctx context.Context, m *cluster.Machine) error {
	f, err := a.Host(m).Probe(ctx)
	if err != nil || f.Etcd().Layout == "" {
		return err
	}
	if err := a.stopMember(ctx, a.Host(m), f.Etcd(), host.Retire); err != nil {
		return err
	}
	return a.Host(m).MoveDataAside(ctx, f.Etcd())
}

// FollowMembers brings a member's initial-cluster setting up to date. etcd reads it only if it starts
// without data, so a service is not restarted for it. A static pod restarts with any change.
func (a Actor) FollowMembers(m *cluster.Machine) engine.Step {
	step := engine.Step{ID: "initial-cluster", Title: "Update its list of members", Timeout: a.Config.Timeouts.Ready, Skippable: true, Disrupts: engine.StaticPods}
	var want string
	return a.onHost(m, step,
		func(ctx context.Context, f *host.Facts) (bool, error) {
			all, err := a.members(ctx)
			want = all.InitialCluster(f.Etcd().Name())
			has := strings.Join(slices.Sorted(slices.Values(f.Etcd().List("initial-cluster"))), ",")
			if has == want && f.Etcd().Layout == etcdconf.StaticPod { // its restart may be yet to come, and the next must wait for it
				return a.runsWith(ctx, a.Host(m), kubeadm.Etcd, "initial-cluster", f.Etcd().Get("initial-cluster")) == nil, err
			}
			return has == "" || has == want, err
		},
		func(ctx context.Context, h host.Host, f *host.Facts) error {
			restarts := f.Etcd().Layout == etcdconf.StaticPod
			if restarts {
				if err := perform(ctx, a.MoveLeader(m)); err != nil {
					return err
				}
			}
			if err := a.setAll(ctx, h, f.Etcd(), map[string]string{"initial-cluster": want}); err != nil || !restarts {
				return err
			}
			return a.awaitMember(ctx, m, m.Name+"'s member to be back", func(etcd.Members, etcd.Member) error {
				return a.runsWith(ctx, h, kubeadm.Etcd, "initial-cluster", want)
			})
		})
}

// runsWith says why the program is not running, or not with this value of a flag alone.
func (a Actor) runsWith(ctx context.Context, h host.Host, program, flag, value string) error {
	running, err := h.Processes(ctx, program)
	switch {
	case err != nil:
		return err
	case len(running) == 0:
		return engine.NotYet("%s has yet to start", program)
	case slices.ContainsFunc(running, func(args []string) bool { return kubeadm.FlagIn(args, flag) != value }):
		return engine.NotYet("the old %s is still running", program)
	}
	return nil
}
