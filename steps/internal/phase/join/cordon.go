package join

import (
	"bytes"
	"context"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/phase/evict"
	"kwiz/steps/internal/step"
)

// registration is the value of the kubelet's --register-with-taints.
// The flag replaces the taints in the kubelet's configuration, so it repeats those.
func (j *Facts) registration(m *cluster.Machine, taints []corev1.Taint) string {
	if len(taints) == 0 {
		return ""
	}
	var config struct{ RegisterWithTaints []corev1.Taint }
	_ = yaml.Unmarshal(j.kubeletConfigOf(m), &config) // kubeadm will name what is wrong with it
	all := append(lists.Reject(config.RegisterWithTaints, kube.Node{Taints: taints}.Has), taints...)
	return strings.Join(lists.Map(all, func(taint corev1.Taint) string { return taint.ToString() }), ",")
}

// Cordon puts a cordon in the place of the taint with which a new node has registered, since all DaemonSets tolerate
// a cordon. It takes the taint out of the kubelet's flags too, for the day that the kubelet registers again.
func Cordon(s *cluster.Survey, m *cluster.Machine) engine.Step {
	return engine.Step{
		ID: "cordon", Title: "Cordon until verified", Timeout: s.Timeouts.Ready, Permissions: []string{"patch nodes"},
		Done: func(ctx context.Context) (bool, error) {
			node, exists, err := s.API.Node(ctx, m.Name)
			return exists && !node.Has(kube.Joining), err
		},
		Do: func(ctx context.Context) error {
			var node kube.Node
			err := step.WaitForKubelet(ctx, s, m, m.Name+" to register", func(ctx context.Context) (err error) {
				var exists bool
				if node, exists, err = s.API.Node(ctx, m.Name); err == nil && !exists {
					return engine.NotYet("the Node does not exist yet")
				}
				return err
			})
			if err == nil && !node.StaysCordoned() {
				err = evict.CordonNew(ctx, s, m.Name)
			}
			if err == nil {
				err = forgetTaint(ctx, s.Host(m))
			}
			if err != nil {
				return err
			}
			return s.API.RemoveTaint(ctx, m.Name, kube.Joining)
		},
	}
}

// joiningTaint matches the taint as the last of several, or else with its flag.
var joiningTaint = regexp.MustCompile(`(,| ?--register-with-taints=)` + regexp.QuoteMeta(kube.Joining.ToString()))

func forgetTaint(ctx context.Context, h host.Host) error {
	state, err := h.ProbeState(ctx)
	if err != nil {
		return err
	}
	files, err := h.Read(ctx, append(slices.Clone(state.KubeletFiles), host.KubeletFlags)...)
	if err != nil {
		return err
	}
	for name, text := range files {
		if without := joiningTaint.ReplaceAll(text, nil); !bytes.Equal(without, text) {
			if err := h.Replace(ctx, name, without); err != nil {
				return err
			}
		}
	}
	if state.KubeletFiles != nil {
		return h.Tune(ctx, "units")
	}
	return nil
}
