package upgrade

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/phase/trial"
	"kwiz/steps/internal/release"
	"kwiz/steps/internal/step"
)

// Addons is what the cluster has of kubeadm's add-ons, and which of them an upgrade must keep kubeadm away from.
type Addons struct {
	DNS, Proxy kube.AddonState
	Skipped    []string // their phases
	// RetagProxy is set for a kube-proxy that uses a local proxy as its API server, which kubeadm would undo.
	RetagProxy bool
}

// readAddons also asks whether something else manages DNS, and where kube-proxy looks for the API.
func readAddons(ctx context.Context, s *cluster.Survey) (a Addons, err error) {
	ctx, cancel := context.WithTimeout(ctx, s.Timeouts.Step)
	defer cancel()
	if a.DNS, err = s.API.Addon(ctx, kube.CoreDNS); err != nil {
		return a, err
	}
	if a.Proxy, err = s.API.Addon(ctx, kube.KubeProxy); err != nil {
		return a, err
	}
	proxyConfig, err := s.API.ReadIfAny(ctx, kube.ProxyConfig)
	if err != nil {
		return a, err
	}

	skipped := slices.Clone(s.Facts.Kubeadm.Disabled)
	for _, m := range s.Facts.APIServers() {
		skipped = append(skipped, kubeadm.ParseFile(m.Files[host.KubeadmFile]).Skipped()...)
	}
	skips := func(phase string) bool { return slices.Contains(skipped, phase) || slices.Contains(skipped, "addon") }
	if a.DNS.IsManaged || skips(kubeadm.CoreDNS) {
		a.Skipped = append(a.Skipped, kubeadm.CoreDNS)
	}
	server, endpoint := kube.ServerIn(proxyConfig), "https://"+s.Facts.Kubeadm.Endpoint
	a.RetagProxy = !skips(kubeadm.KubeProxy) && cluster.IsLoopback(server) && server != endpoint
	if a.RetagProxy || skips(kubeadm.KubeProxy) && len(proxyConfig) > 0 {
		a.Skipped = append(a.Skipped, kubeadm.KubeProxy)
	}
	return a, nil
}

func (a Addons) upgradesDNS() bool { return !slices.Contains(a.Skipped, kubeadm.CoreDNS) }

func (a Addons) upgradesProxy() bool {
	return a.RetagProxy || !slices.Contains(a.Skipped, kubeadm.KubeProxy)
}

// retagKubeProxy sets kube-proxy's image, where kubeadm's kube-proxy phase is skipped.
func retagKubeProxy(s *cluster.Survey, v release.Version) engine.Step {
	return engine.Step{
		ID: "kube-proxy", Title: "Upgrade kube-proxy's image", Timeout: s.Timeouts.Step, Skippable: true,
		Do: func(ctx context.Context) error { return setKubeProxyTag(ctx, s, v) },
	}
}

// setKubeProxyTag leaves alone an image whose tag is no older version.
func setKubeProxyTag(ctx context.Context, s *cluster.Survey, v release.Version) error {
	proxy, err := s.API.Addon(ctx, kube.KubeProxy)
	tag := kubeadm.Tag(proxy.Image)
	if current := release.Reported(tag); err != nil || current.IsZero() || current.Compare(v) >= 0 {
		return err
	}
	repository, _, _ := strings.Cut(proxy.Image, ":"+tag)
	return s.API.SetAddonImage(ctx, kube.KubeProxy, repository+":"+v.String())
}

// proveAddons waits for a new pod of CoreDNS and of kube-proxy, and otherwise brings the old image back. It leaves
// out one that was not available before the upgrade. kubeadm has changed them on the last control plane, m.
func proveAddons(s *cluster.Survey, m *cluster.Machine, hop *Hop, a *Addons) engine.Step {
	// A rollback leaves kubeadm's work on m unfinished, so that whatever continues the run changes the add-ons again.
	markPending := func(ctx context.Context) error { return s.Host(m).MarkPending(ctx, host.Upgrade) }
	base := engine.Step{
		ID: "addons", Title: "Verify CoreDNS and kube-proxy",
		Timeout: s.Timeouts.Upgrade + 4*s.Timeouts.Ready, Skippable: true,
	}
	return step.OnHost(s, m, base,
		func(context.Context, *host.Facts) (bool, error) { return false, nil },
		func(ctx context.Context, _ host.Host, f *host.Facts) error {
			if f.Jobs[host.Upgrade] != "" {
				if err := reapplyAddons(ctx, s, m.With(f), hop.Target, *a); err != nil {
					return err
				}
			}
			prove := func(addon kube.Addon, state *kube.AddonState) (err error) {
				if state.Available { // the next hop rolls back to the image that this one has proven
					state.Image, err = trial.Addon(ctx, s, addon, state.Image, markPending)
				}
				return err
			}
			return cmp.Or(prove(kube.CoreDNS, &a.DNS), prove(kube.KubeProxy, &a.Proxy))
		})
}

func reapplyAddons(ctx context.Context, s *cluster.Survey, m *cluster.Machine, v release.Version, a Addons) error {
	args := append([]string{"node"}, controlPlaneFlags(s.Facts, v, a)...)
	if err := kubeadmUpgrade(ctx, s, m, nil, args); err != nil || !a.RetagProxy {
		return err
	}
	return setKubeProxyTag(ctx, s, v)
}
