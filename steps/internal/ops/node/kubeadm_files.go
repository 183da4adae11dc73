package node

import (
	"bytes"
	"context"
	"slices"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/step"
	"kwiz/steps/op"
)

// updateKubeadmFiles comes after all that changes kubeadm's configuration in the cluster.
func updateKubeadmFiles(e *op.Env, c *Change) (stages []op.Stage) {
	s, f, t, members := e.Survey, c.Cluster, c.turnover(), c.changingMembers()
	if f.Standalone || len(t.Joining)+len(t.Leaving)+len(members) == 0 {
		return nil
	}
	if !slices.Equal(f.SANsAfter(f.Kubeadm.SANs, t), f.Kubeadm.SANs) {
		stages = append(stages, op.Once("kubeadm-sans", "The API servers' names", op.LocalLane, updateSANs(s, t)))
	}
	changing := len(members)+len(t.Leaving) > 0 || slices.ContainsFunc(t.Joining, f.NeedsNode)
	controlPlanes := lists.Without(lists.Distinct(slices.Concat(f.APIServers(), t.Joining)), c.Leaving...)
	outdated := lists.Filter(controlPlanes, func(m *cluster.Machine) bool {
		if !m.WasRead() {
			return f.Peer(m).Files[host.KubeadmFile] != nil
		}
		want := f.KubeadmFile(m, m.Facts, f.Kubeadm, t)
		return want != nil && (changing || !bytes.Equal(want, m.Files[host.KubeadmFile]))
	})
	update := func(m *cluster.Machine) engine.Step { return step.UpdateKubeadmFile(s, m, t) }
	return append(stages, op.Each("kubeadm-files", "kubeadm's files", op.Together, outdated, update))
}

// updateSANs keeps kubeadm-config's names for the API servers' certificates current.
func updateSANs(s *cluster.Survey, t cluster.Turnover) engine.Step {
	return step.EditKubeadmConfig(s, "sans", func(_ context.Context, c kubeadm.ClusterConfig, text []byte) ([]byte, error) {
		if want := s.Facts.SANsAfter(c.SANs, t); !slices.Equal(want, c.SANs) {
			return kubeadm.Set(text, want, "apiServer", "certSANs")
		}
		return text, nil
	})
}
