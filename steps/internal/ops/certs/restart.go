package certs

import (
	"context"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/step"
)

// A static pod is restarted by ending its process. Its manifest stays where
// it is, so the kubelet brings it back whatever becomes of the run.

// restartComponent restarts a static pod that started before its files changed, and brings back one that is down.
func restartComponent(s *cluster.Survey, h *Holder, component string) engine.Step {
	m, isAPI := h.Machine, component == kubeadm.APIServer
	serving, _ := h.serving()
	var running, old []host.Reader
	look := func(ctx context.Context) (err error) {
		running, err = s.Host(m).Readers(ctx, component, readAtStart(h.Certs, component)...)
		return err
	}
	works := func(ctx context.Context) error {
		switch {
		case len(running) == 0:
			return engine.NotYet("%s has not started yet", component)
		case isAPI:
			return engine.Retryable(s.API.Ready(ctx, s.Server(m, m.Facts)))
		}
		return nil
	}
	return engine.Step{
		ID: "restart-" + component, Title: "Restart " + component, Timeout: s.Timeouts.Ready, Skippable: true,
		Disrupts: kubeletRestart(s, m), // if its back-off has to be ended
		Done: func(ctx context.Context) (bool, error) {
			if err := look(ctx); err != nil {
				return false, err
			}
			servesOld := isAPI && serving.Outdated() && serves(ctx, s, m, serving) != nil
			old = lists.Filter(running, func(r host.Reader) bool { return r.Stale || servesOld })
			return len(old) == 0 && works(ctx) == nil, nil
		},
		Guard: func(ctx context.Context) error {
			if len(old) == 0 {
				return nil
			}
			if f, err := s.Host(m).ProbeState(ctx); err != nil {
				return err
			} else if !f.KubeletActive {
				refusal := engine.Refuse("the kubelet is not running, so nothing would start %s again", component)
				return engine.WithFix(refusal, "Read the kubelet's log: `kwiz node logs "+m.Name+"`.")
			}
			// Where another API server was ready when the plan was made, the last ready one must not go.
			if !isAPI || len(lists.Without(readyServers(s.Facts), m)) == 0 || works(ctx) != nil {
				return nil
			}
			_, err := step.OtherAPIServer(ctx, s, m)
			return err
		},
		Do: func(ctx context.Context) error {
			if isAPI && len(old) > 0 {
				defer step.ShortenOutage(ctx, s, m)()
			}
			for _, process := range old {
				if err := step.Terminate(ctx, s.Host(m), component, process); err != nil {
					return err
				}
			}
			endBackOff := step.BackOffEnder(s, m, len(running) == 0)
			return step.WaitForKubelet(ctx, s, m, component+" to run again", func(ctx context.Context) error {
				if err := look(ctx); err != nil {
					return err
				}
				if err := endBackOff(ctx, len(running) > 0); err != nil {
					return err
				}
				return works(ctx)
			})
		},
	}
}

// reviveMember starts an etcd member that has failed, and waits until it is healthy. A running one is left alone.
func reviveMember(s *cluster.Survey, m *cluster.Machine) engine.Step {
	return engine.Step{
		ID: "wake", Title: "Wait for the etcd member", Timeout: s.Timeouts.Ready,
		Interruptible: true, Skippable: true,
		Do: func(ctx context.Context) error {
			endBackOff, unit := step.BackOffEnder(s, m, true), m.Etcd().Unit
			if unit != "" {
				f, err := s.Host(m).ProbeState(ctx)
				if err == nil && f.EtcdFailed {
					err = s.Host(m).Service(ctx, host.Restart, unit)
				}
				if err != nil {
					return err
				}
			}
			err := engine.Await(ctx, "the etcd member on "+m.Name+" to be healthy", func(ctx context.Context) error {
				if unit == "" {
					running, err := s.Host(m).Readers(ctx, kubeadm.Etcd)
					if err == nil {
						err = endBackOff(ctx, len(running) > 0)
					}
					if err != nil {
						return err
					}
				}
				return step.MemberHealth(ctx, s, m)
			})
			return engine.WithFix(err, "Read etcd's log: `kwiz node logs "+m.Name+" etcd`. "+
				"If most members have lost their data, run `kwiz etcd restore FILE`.")
		},
	}
}

// awaitRestarted waits until every component is healthy, as reported by a kubelet whose version has not changed.
func awaitRestarted(s *cluster.Survey, m *cluster.Machine) engine.Step {
	base := step.AwaitControlPlane(s, m)
	base.Interruptible, base.Skippable = true, true
	base.Do = func(ctx context.Context) error {
		return step.WaitUntilSettled(ctx, s, m, step.Settling{SameKubelet: true})
	}
	return base
}
