package restore

import (
	"context"
	"slices"
	"strings"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/phase/member"
	"kwiz/steps/internal/rebuild"
	"kwiz/steps/internal/release"
	"kwiz/steps/internal/step"
)

// updateSettings edits kubeadm-config last: until then, it tells a later try what the snapshot's settings were.
func (r *Facts) updateSettings(s *cluster.Survey) engine.Step {
	return engine.Step{
		ID: "settings", Title: "Update kubeadm-config, kube-proxy", Timeout: s.Timeouts.Step,
		Do: func(ctx context.Context) error {
			restored, err := s.ReadKubeadm(ctx)
			if err != nil {
				return err
			}
			if err := r.updateKubeProxy(ctx, s, restored); err != nil {
				return err
			}
			if _, err := r.announce(ctx, s, kube.ClusterInfo, restored); err != nil {
				return err
			}
			for _, setting := range lists.Without(hostSettings, kube.KubeadmConfig) {
				if err := r.putBack(ctx, s, setting); err != nil {
					return err
				}
			}
			return s.API.Edit(ctx, kube.KubeadmConfig, func(text []byte) ([]byte, error) {
				if saved := r.Record.Settings[kube.KubeadmConfig.String()]; saved != "" {
					text = []byte(saved)
				}
				return r.agreeingWithHosts(s.Facts, text)
			})
		},
	}
}

// putBack gives a setting the value that it had before the restore, if that is known.
func (r *Facts) putBack(ctx context.Context, s *cluster.Survey, setting kube.Setting) error {
	saved := r.Record.Settings[setting.String()]
	restored, err := s.API.ReadIfAny(ctx, setting)
	switch {
	case err != nil || saved == "" || saved == string(restored):
		return err
	case len(restored) == 0:
		return s.API.Write(ctx, setting, saved)
	}
	engine.Logf(ctx, "%s stays as it was before the restore", setting)
	return s.API.Edit(ctx, setting, func([]byte) ([]byte, error) { return []byte(saved), nil })
}

// announce puts the endpoint into a kubeconfig in the API, unless that has a way of its own which still works.
func (r *Facts) announce(ctx context.Context, s *cluster.Survey, setting kube.Setting, restored kubeadm.ClusterConfig,
) (changed bool, _ error) {
	text, err := s.API.ReadIfAny(ctx, setting)
	old := kube.ServerIn(text)
	address := strings.TrimPrefix(old, "https://")
	wasEndpoint := address == restored.Endpoint || hostOf(address) == restored.Endpoint
	if err != nil || old == "" || address == r.Record.Endpoint || cluster.IsLoopback(old) ||
		!wasEndpoint && !r.Record.isOutdated(address) {
		return false, err
	}
	engine.Logf(ctx, "%s: %s is now https://%s", setting, old, r.Record.Endpoint)
	return true, s.API.Edit(ctx, setting, func(text []byte) ([]byte, error) {
		return kube.WithServer(text, old, "https://"+r.Record.Endpoint), nil
	})
}

// updateKubeProxy gives kube-proxy the endpoint, and the control planes' version if it had the snapshot's.
func (r *Facts) updateKubeProxy(ctx context.Context, s *cluster.Survey, restored kubeadm.ClusterConfig) error {
	proxy, err := s.API.Addon(ctx, kube.KubeProxy)
	if err != nil || proxy.Image == "" {
		return err
	}
	image, isKubeadms := strings.CutSuffix(proxy.Image, ":"+restored.Version.String())
	if v := r.version(s.Facts); isKubeadms && !v.IsZero() && v != restored.Version {
		engine.Logf(ctx, "kube-proxy: %s is now %s", restored.Version, v)
		if err := s.API.SetAddonImage(ctx, kube.KubeProxy, image+":"+v.String()); err != nil {
			return err
		}
	}
	changed, err := r.announce(ctx, s, kube.ProxyConfig, restored)
	if err != nil || !changed && !r.Record.isOutdated(restored.Endpoint) && len(r.Record.OldEndpoints) == 0 {
		return err
	}
	engine.Logf(ctx, "restarting kube-proxy; its rules stay in place meanwhile")
	return s.API.RestartProxies(ctx)
}

// version is that of the API servers. It is zero if they differ, as they do in the middle of an upgrade.
func (r *Facts) version(f *cluster.Facts) release.Version {
	versionOf := func(m *cluster.Machine) release.Version { return m.APIServer().Version() }
	if versions := lists.Distinct(lists.Map(f.Named(cluster.Names(r.Servers)...), versionOf)); len(versions) == 1 {
		return versions[0]
	}
	return release.Version{}
}

// agreeingWithHosts edits a ClusterConfiguration. If there is nothing to change, it returns the very text.
func (r *Facts) agreeingWithHosts(f *cluster.Facts, text []byte) ([]byte, error) {
	c, err := kubeadm.ParseClusterConfig(text)
	set := func(differs bool, value any, field ...string) {
		if err == nil && differs {
			text, err = kubeadm.Set(text, value, field...)
		}
	}
	v, endpoint := r.version(f), r.Record.Endpoint
	set(!v.IsZero() && v != c.Version, v.String(), "kubernetesVersion")

	needsNone := c.Endpoint == "" && len(r.Servers) == 1 && r.owner() != nil
	set(!needsNone && c.Endpoint != endpoint && c.Endpoint != hostOf(endpoint), endpoint, "controlPlaneEndpoint")

	if sans := lists.Without(c.SANs, r.Record.Lost...); len(sans) < len(c.SANs) { // it lists the control planes
		for _, m := range r.Servers {
			sans = append(sans, m.Name, hostOf(r.apiAddress(m)))
		}
		set(true, lists.Distinct(sans), "apiServer", "certSANs")
	}
	servers := rebuild.EtcdServers(c.Etcd.Endpoints, r.Rebuild.Members, r.Record.Lost)
	set(!slices.Equal(servers, c.Etcd.Endpoints), servers, "etcd", "external", "endpoints")
	return text, err
}

// updateKubeadmFile is for kubespray's layout, in which each control plane also has its own certificate for etcd.
func updateKubeadmFile(s *cluster.Survey, m *cluster.Machine) engine.Step {
	update := step.UpdateKubeadmFile(s, m, cluster.ControlPlaneChanges{})
	whole := update
	whole.Done, whole.Do = nil, func(ctx context.Context) error {
		if s.Facts.Kubeadm.HasOwnEtcdClientCert(m.NameInInventory(), m.APIServer()) {
			if err := member.LinkClientCert(s, m).Do(ctx); err != nil {
				return err
			}
		}
		return step.Run(ctx, update)
	}
	return whole
}
