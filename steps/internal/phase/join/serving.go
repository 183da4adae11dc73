package join

import (
	"context"
	"slices"
	"strings"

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

// ApproveServingCertificate approves the kubelet's request, if that is for the host's own names and addresses alone.
func ApproveServingCertificate(s *cluster.Survey, m *cluster.Machine) engine.Step {
	return engine.Step{
		ID: "serving-certificate", Title: "Approve the kubelet's serving certificate", Timeout: s.Timeouts.Step,
		Skippable: true, Permissions: []string{kube.ApproveCSRs},
		Done: func(ctx context.Context) (bool, error) { return s.API.ReachKubelet(ctx, m.Name) == nil, nil },
		Do: func(ctx context.Context) error {
			details, err := s.Host(m).Details(ctx)
			if err != nil {
				return err
			}
			state, err := s.Host(m).ProbeState(ctx)
			if err != nil {
				return err
			}
			own := append([]string{m.Name, m.Address, details.Hostname, details.FQDN}, state.Addresses...)
			isOwn := func(name string) bool {
				return slices.ContainsFunc(own, func(known string) bool { return strings.EqualFold(known, name) })
			}
			approve := func(ctx context.Context) error { return approveServing(ctx, s, m.Name, isOwn) }
			return step.WaitForKubelet(ctx, s, m, m.Name+"'s serving certificate", approve)
		},
	}
}

func approveServing(ctx context.Context, s *cluster.Survey, name string, isOwn func(string) bool) error {
	node, _, err := s.API.Node(ctx, name)
	if err != nil {
		return err
	}
	requests, err := s.API.ServingCSRs(ctx, node)
	if err != nil || slices.ContainsFunc(requests, kube.CSR.Issued) {
		return err
	}
	seen := engine.NotYet("its kubelet has made no CSR")
	for _, r := range requests {
		switch doubt := r.Check(name, isOwn); {
		case !r.Pending():
			seen = engine.NotYet("the CSR %s is decided, and not signed", r.Name())
		case doubt != nil: // the cluster's own approver may know more
			seen = engine.WithFix(engine.NotYet("kwiz does not approve the CSR %s: %v", r.Name(), doubt),
				"If that is right for the host, run kubectl certificate approve "+r.Name()+".")
		default:
			if err := s.API.Approve(ctx, r); err != nil {
				return err
			}
			engine.Logf(ctx, "approved the CSR %s; the one for its renewal will need approving too", r.Name())
			seen = engine.NotYet("the CSR %s is approved", r.Name())
		}
	}
	return seen
}
