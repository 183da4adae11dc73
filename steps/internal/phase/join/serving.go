package join

import (
	"context"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/step"
)

// RequestsServingCertificate reports whether the machine's kubelet will ask the cluster for its serving certificate.
// Kubernetes approves no such request by itself, and until then the node serves no logs, exec or metrics.
func (j *Facts) RequestsServingCertificate(m *cluster.Machine) bool {
	return j.kubeletSetting(m, "rotate-server-certificates", "serverTLSBootstrap") == "true"
}

// ApproveServingCertificate waits for the kubelet's request, and for its certificate.
func ApproveServingCertificate(s *cluster.Survey, m *cluster.Machine) engine.Step {
	return engine.Step{
		ID: "serving-certificate", Title: "Approve kubelet serving CSR", Timeout: s.Timeouts.Step,
		Skippable: true, Permissions: []string{kube.ApproveCSRs},
		Done: func(ctx context.Context) (bool, error) { return s.API.ReachKubelet(ctx, m.Name) == nil, nil },
		Do: func(ctx context.Context) error {
			approve := func(ctx context.Context) error { return step.ApproveServingCSR(ctx, s, m) }
			return step.WaitForKubelet(ctx, s, m, "the serving certificate of the kubelet on "+m.Name, approve)
		},
	}
}
