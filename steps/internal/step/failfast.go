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

// FailFast is a check that returns why work that began at some time cannot succeed, or nil.
// It also returns nil if the host does not answer: the work itself notices that.
type FailFast func(ctx context.Context, began time.Time) error

// FailFastError is the error of a FailFast check.
type FailFastError struct{ error }

func (e FailFastError) Unwrap() error { return e.error }

// WithFailFast ends work as soon as one of the checks fails. kubeadm would wait for minutes, and not say why.
func WithFailFast(ctx context.Context, work func(context.Context) error, checks ...FailFast) error {
	ctx, abandon := context.WithCancelCause(ctx)
	defer abandon(nil)
	began := time.Now()
	defer Every(ctx, 3*time.Second, func(ctx context.Context) {
		for _, check := range checks {
			if check == nil {
				continue
			}
			if err := check(ctx, began); err != nil {
				abandon(FailFastError{err})
			}
		}
	})()
	err := work(ctx)
	if cause := context.Cause(ctx); err != nil && errors.As(cause, new(FailFastError)) {
		return cause
	}
	return err
}

// KubeletKeepsFailing fails if the machine's kubelet is in a crash loop.
func KubeletKeepsFailing(s *cluster.Survey, m *cluster.Machine) FailFast {
	return func(ctx context.Context, began time.Time) error {
		logged, _ := s.Host(m).KubeletCrashLoop(ctx, began)
		if logged == "" {
			return nil
		}
		return engine.WithFix(fmt.Errorf("the kubelet keeps failing: %s", logged),
			"Correct the kubelet's settings on "+m.Name+": `systemctl cat kubelet` shows their files.")
	}
}

// PeersReject fails if etcd rejects the machine's member. It reads a peer's log, since only the peer logs why.
func PeersReject(s *cluster.Survey, m *cluster.Machine) FailFast {
	return func(ctx context.Context, began time.Time) error {
		peer := s.Facts.TemplateMember()
		if peer == nil || peer == m || m.Facts == nil {
			return nil
		}
		logged := s.Host(peer).Rejection(ctx, peer.Etcd().Unit, m.Addresses, began)
		if logged == "" {
			return nil
		}
		return engine.WithFix(fmt.Errorf("etcd on %s rejects %s: %s", peer.Name, m.Name, logged),
			"Make "+m.Name+" reach the etcd members from an address that its peer certificate has: "+
				"`ip route get ADDRESS` shows the source address.")
	}
}

var timedOut = regexp.MustCompile(`(?i)kubelet|static pod|wait-control-plane|etcd-join|timed out|deadline exceeded`)

// WithKubeletLog returns kubeadm's error. If that is a timeout, it first logs the errors of the kubelet and its pods.
func WithKubeletLog(ctx context.Context, h host.Host, err error) error {
	if failed, is := errors.AsType[*host.CommandError](err); is && timedOut.MatchString(failed.Cause) {
		h.LogComplaints(ctx, "kubelet")
	}
	return err
}
