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

// HasLabelsAndTaints reports whether SetLabelsAndTaints has nothing to do.
func HasLabelsAndTaints(node kube.Node, h config.Host, inherited kube.LabelsAndTaints) bool {
	return !isExcluded(node, inherited) && len(missingLabels(node, h, inherited)) == 0 &&
		(!node.Tainted || !h.Is(config.Worker)) &&
		!slices.ContainsFunc(inherited.Taints, func(t corev1.Taint) bool { return !node.Has(t) })
}

// isExcluded reports whether a control plane has kubeadm's label against load balancers, or will, unlike its peers.
func isExcluded(node kube.Node, inherited kube.LabelsAndTaints) bool {
	return inherited.Balanced && !node.IsBalanced()
}

// missingLabels does not replace a label from the kubelet or the cloud, such as the zone, with an inherited one.
func missingLabels(node kube.Node, h config.Host, inherited kube.LabelsAndTaints) map[string]string {
	missing := map[string]string{}
	maps.Copy(missing, inherited.Labels)
	maps.Copy(missing, h.Labels)
	for key, value := range node.Labels {
		if want, configured := h.Labels[key]; !configured || value == want {
			delete(missing, key)
		}
	}
	return missing
}

// SetLabelsAndTaints gives a node its labels and taints, and takes the control-plane taint off a worker.
func SetLabelsAndTaints(s *cluster.Survey, m *cluster.Machine, inherited kube.LabelsAndTaints) engine.Step {
	var node kube.Node
	return engine.Step{
		ID: "label", Title: "Set labels and taints", Timeout: s.Timeouts.Step, Skippable: true,
		Permissions: []string{"patch nodes"},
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
			if isExcluded(node, inherited) {
				if err := s.API.RemoveLabel(ctx, m.Name, kube.NoBalancer); err != nil {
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
