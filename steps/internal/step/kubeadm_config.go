package step

import (
	"bytes"
	"context"
	"path"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/kubeadm"
)

// EditKubeadmConfig changes the ClusterConfiguration in the API. edit gets it both parsed and as text.
func EditKubeadmConfig(s *cluster.Survey, id string,
	edit func(context.Context, kubeadm.ClusterConfig, []byte) ([]byte, error),
) engine.Step {
	return engine.Step{
		ID: id, Title: "Update kubeadm-config", Timeout: s.Timeouts.Step,
		Do: func(ctx context.Context) error {
			return s.API.Edit(ctx, kube.KubeadmConfig, func(text []byte) ([]byte, error) {
				c, err := kubeadm.ParseClusterConfig(text)
				if err != nil {
					return nil, err
				}
				return edit(ctx, c, text)
			})
		},
	}
}

// UpdateKubeadmFile brings a control plane's copy of kubeadm's configuration in line with the cluster's.
func UpdateKubeadmFile(s *cluster.Survey, m *cluster.Machine, t cluster.ControlPlaneChanges) engine.Step {
	var want []byte
	base := engine.Step{
		ID: "kubeadm-file", Title: "Update " + path.Base(host.KubeadmFile), Timeout: s.Timeouts.Step, Skippable: true,
	}
	return OnHost(s, m, base,
		func(ctx context.Context, f *host.State) (bool, error) {
			c, err := s.ReadKubeadm(ctx)
			want = s.Facts.KubeadmFile(m, f.Files, c, t)
			return err == nil && bytes.Equal(want, f.Files[host.KubeadmFile]), err
		},
		func(ctx context.Context, h host.Host, f *host.State) error {
			if f.Files[host.KubeadmFile] == nil {
				return h.Write(ctx, host.KubeadmFile, want, 0o640)
			}
			return h.Replace(ctx, host.KubeadmFile, want)
		})
}
