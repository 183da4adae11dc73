package join

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"kwiz/engine"
	"kwiz/steps/config"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/step"
)

// RunKubeadm runs kubeadm join or init. One that is in vain or out of time is ended, since the next try undoes it anyway.
func RunKubeadm(ctx context.Context, s *cluster.Survey, j *Facts, m *cluster.Machine, f *host.Facts, input []byte, command string, flags ...string) error {
	omens := []step.FailFast{step.KubeletKeepsFailing(s, m)}
	if m.Is(config.ControlPlane) && !s.Facts.External() {
		omens = append(omens, step.PeersReject(s, m))
	}
	err := engine.During(ctx, "kubeadm "+command+" to finish", func() error {
		return step.WithFailFast(ctx, func(ctx context.Context) error {
			return unproxied(s, j, m).RunKubeadm(ctx, f, host.Join, input, append([]string{command, "--config", host.Join.Input()}, flags...))
		}, omens...)
	})
	if errors.As(err, new(step.FailFastError)) || errors.Is(err, context.DeadlineExceeded) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), s.Timeouts.Request)
		defer cancel()
		_ = s.Host(m).Halt(ctx, host.Join) // or else the next try follows it to its end
	}
	return step.WithKubeletLog(ctx, s.Host(m), err)
}

func Joined(_ context.Context, f *host.Facts) (bool, error) {
	return f.Jobs[host.Join] == "" && f.Files[host.KubeletConf] != nil, nil
}

// NoRuntime is said at once: kubeadm would only warn, and then wait four minutes for the kubelet.
func NoRuntime(m *cluster.Machine) error {
	return engine.WithFix(errors.New("no container runtime is listening"), "Start it on "+m.Name+": systemctl start containerd.")
}

// followJoin waits for one that was started earlier. Its failure may come of that interruption, so it is worth a new try.
func followJoin(ctx context.Context, h host.Host) error {
	err := engine.During(ctx, "the kubeadm join that is under way", func() error { return h.Follow(ctx, host.Join) })
	if errors.As(err, new(*host.CommandError)) {
		return engine.Retryable(err)
	}
	return err
}

// explainTimeout explains a join that has run out of time, if the host cannot reach the API. kubeadm keeps trying in silence.
func explainTimeout(ctx context.Context, s *cluster.Survey, m *cluster.Machine, server string, failure error) error {
	if failure == nil || engine.IsRetryable(failure) { // then the host itself is away
		return failure
	}
	address := strings.TrimPrefix(server, "https://")
	if err := s.API.Certified(context.WithoutCancel(ctx), kube.Server{Address: address, Dial: s.Host(m).Dial}); err != nil {
		return engine.WithFix(fmt.Errorf("%s cannot reach the API at %s: %s", m.Name, address, err.Error()), "Check the route and the firewalls between them.")
	}
	return failure
}
