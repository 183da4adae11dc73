package join

import (
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"kwiz/engine"
	"kwiz/steps/config"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/kube"
)

// HasLabelsAndTaints reports whether a node has its host's labels and what it inherits, and takes workloads if it is a worker.
func HasLabelsAndTaints(node kube.Node, h config.Host, inherited kube.LabelsAndTaints) bool {
	return len(missingLabels(node, h, inherited)) == 0 && (!node.Tainted || !h.Is(config.Worker)) &&
		!slices.ContainsFunc(inherited.Taints, func(t corev1.Taint) bool { return !node.Has(t) })
}

// missingLabels lets a label that the node has from its kubelet or its cloud, such as its zone, outrank an inherited one.
func missingLabels(node kube.Node, h config.Host, inherited kube.LabelsAndTaints) map[string]string {
	missing := map[string]string{}
	maps.Copy(missing, inherited.Labels)
	maps.DeleteFunc(missing, func(key, _ string) bool { _, has := node.Labels[key]; return has })
	maps.Copy(missing, h.Labels)
	maps.DeleteFunc(missing, func(key, want string) bool { value, has := node.Labels[key]; return has && value == want })
	return missing
}

// SetLabelsAndTaints gives a node its labels and taints, and takes the control-plane taint off one that is a worker too.
func SetLabelsAndTaints(s *cluster.Survey, m *cluster.Machine, inherited kube.LabelsAndTaints) engine.Step {
	var node kube.Node
	return engine.Step{
		ID: "label", Title: "Set labels and taints", Timeout: s.Timeouts.Step, Skippable: true,
		Done: func(ctx context.Context) (_ bool, err error) {
			node, _, err = s.API.Node(ctx, m.Name)
			return HasLabelsAndTaints(node, m.Host, inherited), err
		},
		Do: func(ctx context.Context) error {
			if m.Is(config.Worker) && node.Tainted {
				if err := s.API.Untaint(ctx, m.Name); err != nil {
					return err
				}
			}
			if len(inherited.Taints) > 0 {
				if err := s.API.Taint(ctx, m.Name, inherited.Taints...); err != nil {
					return err
				}
			}
			return s.API.Label(ctx, m.Name, missingLabels(node, m.Host, inherited))
		},
	}
}
