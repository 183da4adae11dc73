package step

import (
	"context"
	"slices"
	"strings"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/kube"
)

// ApproveServingCSR approves a kubelet's request for its serving certificate, if that is for the host's own names and
// addresses alone. Its error is retryable until the certificate is issued.
func ApproveServingCSR(ctx context.Context, s *cluster.Survey, m *cluster.Machine) error {
	node, _, err := s.API.Node(ctx, m.Name)
	if err != nil {
		return err
	}
	requests, err := s.API.ServingCSRs(ctx, node)
	if err != nil || slices.ContainsFunc(requests, kube.CSR.Issued) {
		return err
	} else if len(requests) == 0 {
		return engine.NotYet("the kubelet has not created a CSR")
	}
	isOwn, err := ownNames(ctx, s, m)
	if err != nil {
		return err
	}
	var seen error
	for _, r := range requests {
		switch doubt := r.Check(m.Name, isOwn); {
		case !r.Pending():
			seen = engine.NotYet("the CSR %s is approved or denied, but not signed", r.Name())
		case doubt != nil: // the cluster's own approver may know more
			seen = engine.WithFix(engine.NotYet("kwiz does not approve the CSR %s: %v", r.Name(), doubt),
				"If the request is correct for the host, run `kubectl certificate approve "+r.Name()+"`.")
		default:
			if err := s.API.Approve(ctx, r); err != nil {
				return err
			}
			engine.Logf(ctx,
				"approved the CSR %s; the CSR for the certificate's renewal will also need approval", r.Name())
			seen = engine.NotYet("the CSR %s is approved", r.Name())
		}
	}
	return seen
}

func ownNames(ctx context.Context, s *cluster.Survey, m *cluster.Machine) (isOwn func(string) bool, _ error) {
	details, err := s.Host(m).Details(ctx)
	if err != nil {
		return nil, err
	}
	state, err := s.Host(m).ProbeState(ctx)
	if err != nil {
		return nil, err
	}
	own := append([]string{m.Name, m.Address, details.Hostname, details.FQDN}, state.Addresses...)
	return func(name string) bool {
		return slices.ContainsFunc(own, func(known string) bool { return strings.EqualFold(known, name) })
	}, nil
}
