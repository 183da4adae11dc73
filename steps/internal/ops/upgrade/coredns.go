package upgrade

import (
	"context"
	"slices"
	"time"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/step"
)

// With the last control plane, kubeadm replaces CoreDNS and kube-proxy at the same time. A node that is between two
// kube-proxies then sends its lookups to pods that have gone. So CoreDNS goes first.

// dnsRolloutLimit is long enough for healthy pods. Others are for the step addons to judge.
const dnsRolloutLimit = time.Minute

// rollsDNSFirst reports whether the machine's kubeadm upgrade would replace CoreDNS, and that can be done ahead of it.
func (u *Facts) rollsDNSFirst(f *cluster.Facts, m *cluster.Machine, hop *Hop) bool {
	isLast := m == hop.ControlPlanes[len(hop.ControlPlanes)-1] && m != hop.First
	now := u.Addons.DNS
	changes := now.RollsOut && u.Addons.imageAfter(f, kube.CoreDNS, now.Image, hop) != now.Image
	return isLast && changes && u.stopsOnce(m, hop)
}

func rollDNSFirst(s *cluster.Survey, u *Facts, m *cluster.Machine, hop *Hop) engine.Step {
	base := engine.Step{ID: "coredns", Title: "Upgrade CoreDNS", Timeout: s.Timeouts.Upgrade, Skippable: true}
	return step.OnHost(s, m, base,
		func(context.Context, *host.Facts) (bool, error) { return false, nil },
		func(ctx context.Context, _ host.Host, f *host.Facts) error {
			err := engine.Await(ctx, "the watches of Service endpoints to reconnect", func(ctx context.Context) error {
				if lag := s.API.ServicesLag(ctx); lag != "" {
					return engine.NotYet("%s", lag)
				}
				return nil
			})
			if err != nil {
				return err
			}
			if err := u.applyDNS(ctx, s, m.With(f), hop); err != nil {
				return err
			}
			began := time.Now()
			return engine.Await(ctx, "the pods of CoreDNS to be replaced", func(ctx context.Context) error {
				now, err := s.API.Addon(ctx, kube.CoreDNS)
				if err == nil && now.Outdated && time.Since(began) < dnsRolloutLimit && !isCrashing(ctx, s, now.Image) {
					return engine.NotYet("%d pods are ready, and some are old", now.Ready)
				}
				return err
			})
		})
}

func (u *Facts) applyDNS(ctx context.Context, s *cluster.Survey, m *cluster.Machine, hop *Hop) (err error) {
	if slices.Contains(u.Addons.Retagged, kube.CoreDNS) {
		return retag(s, kube.CoreDNS, hop).Do(ctx)
	}
	binary, r := m.Path(host.Kubeadm), host.Rehearsal{Args: []string{"node", "phase", "addon", "coredns"}}
	if r.Kubeconfig, err = adminKubeconfig(ctx, s, m); err != nil {
		return err
	}
	return u.runPatched(ctx, s, m, hop, binary, r)
}

func isCrashing(ctx context.Context, s *cluster.Survey, image string) bool {
	pods, _ := s.API.AddonPods(ctx, kube.CoreDNS, image)
	return slices.ContainsFunc(pods, func(p kube.AddonPod) bool { return p.Restarts > 0 })
}
