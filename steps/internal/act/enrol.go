package act

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
)

// enrol runs kubeadm join or init. One that is in vain or out of time is ended, since the next try undoes it anyway.
func (a Actor) enrol(ctx context.Context, m *cluster.Machine, f *host.Facts, input []byte, command string, flags ...string) error {
	omens := []omen{a.kubeletKeepsFailing(m)}
	if m.IsPlane() && !a.External() {
		omens = append(omens, a.peersReject(m))
	}
	err := engine.During(ctx, "kubeadm "+command+" to finish", func() error {
		return unlessDoomed(ctx, func(ctx context.Context) error {
			return a.unproxied(m).RunKubeadm(ctx, f, host.Join, input, append([]string{command, "--config", host.Join.Input()}, flags...))
		}, omens...)
	})
	if errors.As(err, new(doomError)) || errors.Is(err, context.DeadlineExceeded) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), a.Config.Timeouts.Request)
		defer cancel()
		_ = a.Host(m).Halt(ctx, host.Join) // or else the next try follows it to its end
	}
	return withEvidence(ctx, a.Host(m), err)
}

func enrolled(_ context.Context, f *host.Facts) (bool, error) {
	return f.Jobs[host.Join] == "" && f.Files[host.KubeletConf] != nil, nil
}

// noRuntime is said at once: kubeadm would only warn, and then wait four minutes for the kubelet.
func noRuntime(m *cluster.Machine) error {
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

// blameTheWay explains a join that has run out of time, if the host cannot reach the API. kubeadm keeps trying in silence.
func (a Actor) blameTheWay(ctx context.Context, m *cluster.Machine, server string, failure error) error {
	if failure == nil || engine.IsRetryable(failure) { // then the host itself is away
		return failure
	}
	address := strings.TrimPrefix(server, "https://")
	if err := a.API.Certified(context.WithoutCancel(ctx), kube.Server{Address: address, Dial: a.Host(m).Dial}); err != nil {
		return engine.WithFix(fmt.Errorf("%s cannot reach the API at %s: %s", m.Name, address, err.Error()), "Check the route and the firewalls between them.")
	}
	return failure
}

var waitedInVain = regexp.MustCompile(`(?i)kubelet|static pod|wait-control-plane|etcd-join|timed out|deadline exceeded`)

// withEvidence logs what the kubelet and the static pods have said, where kubeadm has only said that it waited for them.
func withEvidence(ctx context.Context, h host.Host, err error) error {
	if failed, is := errors.AsType[*host.CommandError](err); is && waitedInVain.MatchString(failed.Cause) {
		h.LogComplaints(ctx, "kubelet")
	}
	return err
}
