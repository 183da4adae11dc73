package act

import (
	"context"
	"fmt"
	"slices"
	"time"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kubeadm"
)

// A static pod is restarted by ending its process. Its manifest stays where
// it is, so the kubelet brings it back whatever becomes of the run.

// backOffPatience is longer than a kubelet takes over a container that has not been crashing.
const backOffPatience = 15 * time.Second

// RestartForCertificates restarts a static pod that started before its files changed, and brings back one that is down.
func (a Actor) RestartForCertificates(h *cluster.Holder, component string) engine.Step {
	m, isAPI := h.Machine, component == kubeadm.APIServer
	serving, _ := h.Serving()
	var (
		running []host.Reader
		old     []host.Reader
	)
	look := func(ctx context.Context) (err error) {
		running, err = a.Host(m).Readers(ctx, component, h.ReadOnce(component)...)
		return err
	}
	works := func(ctx context.Context) error {
		switch {
		case len(running) == 0:
			return engine.NotYet("it has yet to start")
		case isAPI:
			return engine.Retryable(a.API.Ready(ctx, a.Server(m, m.Facts)))
		}
		return nil
	}
	return engine.Step{
		ID: "restart-" + component, Title: "Restart " + component, Timeout: a.Config.Timeouts.Ready, Skippable: true,
		Disrupts: a.kubeletRestartForCertificates(m), // by the waker
		Done: func(ctx context.Context) (bool, error) {
			if err := look(ctx); err != nil {
				return false, err
			}
			unheeded := isAPI && serving.Outdated() && a.serves(ctx, m, serving) != nil
			old = slices.DeleteFunc(slices.Clone(running), func(r host.Reader) bool { return !r.Stale && !unheeded })
			return len(old) == 0 && works(ctx) == nil, nil
		},
		Guard: func(ctx context.Context) error {
			if len(old) == 0 {
				return nil
			}
			if f, err := a.Host(m).QuickProbe(ctx); err != nil {
				return err
			} else if !f.KubeletActive {
				return engine.WithFix(engine.Refuse("the kubelet is not running, so nothing would start %s again", component), "See journalctl -u kubelet on "+m.Name+".")
			}
			if isAPI {
				return a.spareAPIServer(ctx, m)
			}
			return nil
		},
		Do: func(ctx context.Context) error {
			for _, process := range old {
				if err := a.end(ctx, m, component, process); err != nil {
					return err
				}
			}
			wake := a.waker(m, len(running) == 0)
			return a.awaitKubelet(ctx, m, component+" to be back", func(ctx context.Context) error {
				if err := look(ctx); err != nil {
					return err
				}
				if err := wake(ctx, len(running) > 0); err != nil {
					return err
				}
				return works(ctx)
			})
		},
	}
}

// spareAPIServer refuses to take away the last that is ready, where there was another when the plan was made.
func (a Actor) spareAPIServer(ctx context.Context, m *cluster.Machine) error {
	covered := slices.ContainsFunc(a.ControlPlanes(), func(o *cluster.Machine) bool { return o != m && o.APIProblem == nil })
	if !covered || a.API.Ready(ctx, a.Server(m, m.Facts)) != nil {
		return nil
	}
	_, err := a.otherAPIServer(ctx, m)
	return err
}

// end returns once the process has gone. An API server would wait a minute for its watches, so
// when it has closed its port, and requests in flight have had their grace, it is told a second time.
func (a Actor) end(ctx context.Context, m *cluster.Machine, component string, process host.Reader) error {
	h := a.Host(m)
	if component == kubeadm.APIServer {
		a.API.Avoid(m.Name)
	}
	if err := h.Terminate(ctx, component, process); err != nil {
		return err
	}
	listened := time.Now()
	return engine.Await(ctx, "the old "+component+" to end", func(ctx context.Context) error {
		running, err := h.Readers(ctx, component)
		if err != nil || !slices.ContainsFunc(running, func(r host.Reader) bool { return r.ID == process.ID }) {
			return err
		}
		if component == kubeadm.APIServer {
			if conn, err := h.Dial(ctx, m.APIServer().Address()); err == nil {
				listened, _ = time.Now(), conn.Close()
			} else if time.Since(listened) > requestGrace {
				if err := h.Terminate(ctx, component, process); err != nil {
					return err
				}
			}
		}
		return engine.NotYet("it is shutting down")
	})
}

// waker is to be told, again and again, whether a static pod runs. After many crashes a kubelet waits up
// to five minutes before the next start, and forgets that when it restarts. So it is restarted, once:
// at the start if the pod was down already, and otherwise when the pod has been away for too long.
func (a Actor) waker(m *cluster.Machine, down bool) func(ctx context.Context, runs bool) error {
	seen, woken := time.Now(), false
	return func(ctx context.Context, runs bool) error {
		if runs {
			seen, down = time.Now(), false
		}
		if runs || woken || !down && time.Since(seen) < backOffPatience {
			return nil
		}
		woken = true
		engine.Logf(ctx, "restarting the kubelet, which ends its back-off")
		return a.Host(m).RestartKubelet(ctx, "")
	}
}

// WakeMember starts an etcd member that has given up, and waits until it is healthy. One that runs is left alone.
func (a Actor) WakeMember(m *cluster.Machine) engine.Step {
	return engine.Step{
		ID: "wake", Title: "Wait until its member is back", Timeout: a.Config.Timeouts.Ready, Interruptible: true, Skippable: true,
		Do: func(ctx context.Context) error {
			wake, unit := a.waker(m, true), m.Etcd().Unit
			if unit != "" {
				f, err := a.Host(m).QuickProbe(ctx)
				if err == nil && f.EtcdFailed {
					err = a.Host(m).Service(ctx, host.Restart, unit)
				}
				if err != nil {
					return err
				}
			}
			err := engine.Await(ctx, m.Name+"'s member to be healthy", func(ctx context.Context) error {
				if unit == "" {
					running, err := a.Host(m).Readers(ctx, kubeadm.Etcd)
					if err == nil {
						err = wake(ctx, len(running) > 0)
					}
					if err != nil {
						return err
					}
				}
				return a.healthyMember(ctx, m)
			})
			return engine.WithFix(err, fmt.Sprintf("See etcd's log on %s. If most members have lost their data, see kwiz etcd restore.", m.Name))
		},
	}
}

// AwaitRestarted waits until every component is healthy, by the word of a kubelet that is at the version it was.
func (a Actor) AwaitRestarted(m *cluster.Machine) engine.Step {
	step := a.AwaitControlPlane(m)
	step.Interruptible, step.Skippable = true, true
	step.Do = func(ctx context.Context) error { return a.awaitSettled(ctx, m, settling{sameKubelet: true}) }
	return step
}
