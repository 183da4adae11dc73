package steps

import (
	"context"

	"kwiz/steps/internal/check"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/lists"
	"kwiz/steps/op"
)

// checkPermissions asks the API whether admin.conf may do what the steps will. An API that does not answer is
// the operation's own matter: some work without one.
func checkPermissions(ctx context.Context, s *cluster.Survey, lock op.Lock, stages []op.Stage) finding.List {
	if s == nil || s.API == nil || s.Facts.APIProblem != nil {
		return nil
	}
	var needed []string
	for _, stage := range stages {
		for _, lane := range stage.Lanes {
			for _, step := range lane.Steps {
				needed = append(needed, step.Permissions...)
			}
		}
	}
	if lock == op.HostsAndLease && len(needed) > 0 {
		const leases = " leases.coordination.k8s.io in kube-system"
		needed = append(needed, "create"+leases, "update"+leases, "delete"+leases)
	}
	ctx, cancel := context.WithTimeout(ctx, s.Timeouts.Step)
	defer cancel()
	denied, err := s.API.Denied(ctx, lists.Distinct(needed)...)
	return check.Permissions(s.Facts, denied, err)
}
