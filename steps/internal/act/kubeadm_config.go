package act

import (
	"bytes"
	"context"
	"path"
	"slices"
	"strings"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/pki"
)

func (a Actor) editKubeadm(id string, edit func(context.Context, kubeadm.ClusterConfig, []byte) ([]byte, error)) engine.Step {
	return engine.Step{
		ID: id, Title: "Update kubeadm-config", Timeout: a.Config.Timeouts.Step,
		Do: func(ctx context.Context) error {
			return a.API.Edit(ctx, kube.KubeadmConfig, func(text []byte) ([]byte, error) {
				c, err := kubeadm.ParseClusterConfig(text)
				if err != nil {
					return nil, err
				}
				return edit(ctx, c, text)
			})
		},
	}
}

// RepointKubeadm does the same in kubeadm-config, from which upgrades and joins write the manifests.
func (a Actor) RepointKubeadm(joining, leaving []*cluster.Machine) engine.Step {
	return a.editKubeadm("etcd-endpoints", func(ctx context.Context, c kubeadm.ClusterConfig, text []byte) ([]byte, error) {
		all, err := a.members(ctx)
		want := a.EtcdServers(c.Etcd.Endpoints, all, joining, leaving)
		if err != nil || slices.Equal(want, c.Etcd.Endpoints) {
			return text, err
		}
		engine.Logf(ctx, "etcd.external.endpoints: %s", strings.Join(want, ", "))
		return kubeadm.Set(text, want, "etcd", "external", "endpoints")
	})
}

// UpdateSANs keeps kubeadm-config's names for the API servers' certificates current.
func (a Actor) UpdateSANs(t cluster.Turnover) engine.Step {
	return a.editKubeadm("sans", func(_ context.Context, c kubeadm.ClusterConfig, text []byte) ([]byte, error) {
		if want := a.SANsAfter(c.SANs, t); !slices.Equal(want, c.SANs) {
			return kubeadm.Set(text, want, "apiServer", "certSANs")
		}
		return text, nil
	})
}

// UpdateKubeadmFile brings a control plane's copy of kubeadm's configuration in line with the cluster's.
func (a Actor) UpdateKubeadmFile(m *cluster.Machine, t cluster.Turnover) engine.Step {
	var want []byte
	step := engine.Step{ID: "kubeadm-file", Title: "Update " + path.Base(host.KubeadmFile), Timeout: a.Config.Timeouts.Step, Skippable: true}
	return a.onHost(m, step,
		func(ctx context.Context, f *host.Facts) (bool, error) {
			c, err := a.ReadKubeadm(ctx)
			want = a.KubeadmFile(m, f, c, t)
			return err == nil && bytes.Equal(want, f.Files[host.KubeadmFile]), err
		},
		func(ctx context.Context, h host.Host, f *host.Facts) error {
			if f.Files[host.KubeadmFile] == nil {
				return h.Write(ctx, host.KubeadmFile, want, 0o640)
			}
			return h.Replace(ctx, host.KubeadmFile, want)
		})
}

// RecordSANs adds names to kubeadm-config, from which a joining control plane makes its certificate.
func (a Actor) RecordSANs(names []string) engine.Step {
	return a.editKubeadm("sans", func(ctx context.Context, c kubeadm.ClusterConfig, text []byte) ([]byte, error) {
		lacking := pki.Beyond(c.SANs, names)
		if len(lacking) == 0 {
			return text, nil
		}
		engine.Logf(ctx, "apiServer.certSANs: also %s", strings.Join(lacking, ", "))
		return kubeadm.Set(text, append(c.SANs, lacking...), "apiServer", "certSANs")
	})
}

// PinEtcd has kubeadm give stacked members this tag from now on. Its own, older one could not join them.
func (a Actor) PinEtcd(tag string) engine.Step {
	return a.editKubeadm("etcd-tag", func(ctx context.Context, _ kubeadm.ClusterConfig, text []byte) ([]byte, error) {
		engine.Logf(ctx, "etcd.local.imageTag: %s", tag)
		return kubeadm.Set(text, tag, "etcd", "local", "imageTag")
	})
}
