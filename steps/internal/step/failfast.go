package step

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"time"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
)

// An omen says why work that began at some time cannot succeed, or nothing. A host that does not answer is the work's to notice.
type FailFast func(ctx context.Context, began time.Time) error

// FailFastError is what an omen has said.
type FailFastError struct{ error }

func (e FailFastError) Unwrap() error { return e.error }

// WithFailFast ends work as soon as an omen shows it to be in vain. kubeadm would wait for minutes, and not say why.
func WithFailFast(ctx context.Context, work func(context.Context) error, checks ...FailFast) error {
	const pace = 3 * time.Second
	ctx, abandon := context.WithCancelCause(ctx)
	defer abandon(nil)
	began := time.Now()
	defer Background(ctx, func(ctx context.Context) {
		for {
			select {
			case <-time.After(pace):
			case <-ctx.Done():
				return
			}
			for _, read := range checks {
				if doom := read(ctx, began); doom != nil {
					abandon(FailFastError{doom})
				}
			}
		}
	})()
	err := work(ctx)
	if cause := context.Cause(ctx); err != nil && errors.As(cause, new(FailFastError)) {
		return cause
	}
	return err
}

func KubeletKeepsFailing(s *cluster.Survey, m *cluster.Machine) FailFast {
	return func(ctx context.Context, began time.Time) error {
		words, _ := s.Host(m).KubeletCrashLoop(ctx, began)
		if words == "" {
			return nil
		}
		return engine.WithFix(fmt.Errorf("the kubelet keeps failing: %s", words), "Correct that on "+m.Name+"; systemctl cat kubelet shows where its settings come from.")
	}
}

// KubeletIsStopped is for an upgrade, in which kubeadm never stops it. Halting that would leave half of the manifests new.
func KubeletIsStopped(s *cluster.Survey, m *cluster.Machine) FailFast {
	return func(ctx context.Context, _ time.Time) error {
		if !s.Host(m).Stopped(ctx, "kubelet") {
			return nil
		}
		return engine.WithFix(errors.New("the kubelet has been stopped, so nothing starts the new static pods"),
			"Run systemctl start kubelet on "+m.Name+". kubeadm is still waiting there, and rolls back after five minutes.")
	}
}

// PeersReject reads another member's log, since the one that is turned away is not told why.
func PeersReject(s *cluster.Survey, m *cluster.Machine) FailFast {
	return func(ctx context.Context, began time.Time) error {
		peer := s.Facts.TemplateMember()
		if peer == nil || peer == m || m.Facts == nil {
			return nil
		}
		words := s.Host(peer).Rejection(ctx, peer.Etcd().Unit, m.Addresses, began)
		if words == "" {
			return nil
		}
		return engine.WithFix(fmt.Errorf("etcd on %s turns %s away: %s", peer.Name, m.Name, words),
			"Have "+m.Name+" reach the members from an address that its peer certificate has; ip route get shows which it uses.")
	}
}

var timedOut = regexp.MustCompile(`(?i)kubelet|static pod|wait-control-plane|etcd-join|timed out|deadline exceeded`)

// WithKubeletLog logs what the kubelet and the static pods have said, where kubeadm has only said that it waited for them.
func WithKubeletLog(ctx context.Context, h host.Host, err error) error {
	if failed, is := errors.AsType[*host.CommandError](err); is && timedOut.MatchString(failed.Cause) {
		h.LogComplaints(ctx, "kubelet")
	}
	return err
}
