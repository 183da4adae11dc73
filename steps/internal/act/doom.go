package act

import (
	"context"
	"errors"
	"fmt"
	"time"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
)

// An omen says why work that began at some time cannot succeed, or nothing. A host that does not answer is the work's to notice.
type omen func(ctx context.Context, began time.Time) error

// doomError is what an omen has said.
type doomError struct{ error }

func (e doomError) Unwrap() error { return e.error }

// unlessDoomed ends work as soon as an omen shows it to be in vain. kubeadm would wait for minutes, and not say why.
func unlessDoomed(ctx context.Context, work func(context.Context) error, omens ...omen) error {
	const pace = 3 * time.Second
	ctx, abandon := context.WithCancelCause(ctx)
	defer abandon(nil)
	began := time.Now()
	defer alongside(ctx, func(ctx context.Context) {
		for {
			select {
			case <-time.After(pace):
			case <-ctx.Done():
				return
			}
			for _, read := range omens {
				if doom := read(ctx, began); doom != nil {
					abandon(doomError{doom})
				}
			}
		}
	})()
	err := work(ctx)
	if cause := context.Cause(ctx); err != nil && errors.As(cause, new(doomError)) {
		return cause
	}
	return err
}

func (a Actor) kubeletKeepsFailing(m *cluster.Machine) omen {
	return func(ctx context.Context, began time.Time) error {
		words, _ := a.Host(m).KubeletCrashLoop(ctx, began)
		if words == "" {
			return nil
		}
		return engine.WithFix(fmt.Errorf("the kubelet keeps failing: %s", words), "Correct that on "+m.Name+"; systemctl cat kubelet shows where its settings come from.")
	}
}

// kubeletIsStopped is for an upgrade, in which kubeadm never stops it. Halting that would leave half of the manifests new.
func (a Actor) kubeletIsStopped(m *cluster.Machine) omen {
	return func(ctx context.Context, _ time.Time) error {
		if !a.Host(m).Stopped(ctx, "kubelet") {
			return nil
		}
		return engine.WithFix(errors.New("the kubelet has been stopped, so nothing starts the new static pods"),
			"Run systemctl start kubelet on "+m.Name+". kubeadm is still waiting there, and rolls back after five minutes.")
	}
}

// peersReject reads another member's log, since the one that is turned away is not told why.
func (a Actor) peersReject(m *cluster.Machine) omen {
	return func(ctx context.Context, began time.Time) error {
		peer := a.Model()
		if peer == nil || peer == m || m.Facts == nil {
			return nil
		}
		words := a.Host(peer).Rejection(ctx, peer.Etcd().Unit, m.Addresses, began)
		if words == "" {
			return nil
		}
		return engine.WithFix(fmt.Errorf("etcd on %s turns %s away: %s", peer.Name, m.Name, words),
			"Have "+m.Name+" reach the members from an address that its peer certificate has; ip route get shows which it uses.")
	}
}
