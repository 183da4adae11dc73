package reconfigure

import (
	"context"
	"slices"
	"strings"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/lists"
	"kwiz/steps/op"
)

// planApply is kwiz config apply. The hosts' programs have validated their new settings by now.
func planApply(e *op.Env, o Options, a *Facts) op.Plan {
	s := e.Survey
	var stages []op.Stage
	rewrites := a.encryption != nil && len(a.encryption.Rewritten()) > 0
	if rewrites || len(a.rollout.Restarted(kubeadm.Etcd)) > 0 {
		stages = append(stages, e.AutoSnapshot())
	}
	// Control planes one at a time, then the workers, and the ConfigMaps last. A failure rolls all of it back.
	stages = append(stages, a.rollout.Stages(e)...)
	if len(a.unlisted) > 0 {
		stages = append(stages, op.Once("list-files", "Record the copied files", op.LocalLane,
			listFiles(s, a.unlisted)))
	}
	// Every API server can read with the new encryption key by now, so one after another may write with it.
	for _, stage := range a.newKey.Stages(e) {
		stage.ID, stage.Title = stage.ID+"@new-key", stage.Title+" · new key"
		stages = append(stages, stage)
	}
	if rewrites {
		stages = append(stages, a.encryption.Rewrite(s))
	}

	plan := op.Plan{Stages: stages, Results: a.results(), Next: a.next()}
	plan.Preview = event.Preview{Summary: a.summary(s.Facts, o), Edits: a.edits(), Forecast: a.rollout.Drain.Preview()}
	plan.Inputs = map[string]string{"the files to apply": op.Digest(a.Update, a.copies)}
	return plan
}

// listFiles has later control planes get the files, also those that no flag names.
func listFiles(s *cluster.Survey, files []string) engine.Step {
	return engine.Step{
		ID: "list-files", Title: "Record files for new control planes", Timeout: s.Timeouts.Step,
		Do: func(ctx context.Context) error {
			listed, err := s.API.ReadIfAny(ctx, kube.ControlPlaneFiles)
			if err != nil {
				return err
			}
			all := lists.Distinct(slices.Concat(strings.Fields(string(listed)), files))
			return s.API.Write(ctx, kube.ControlPlaneFiles, strings.Join(all, "\n")+"\n")
		},
	}
}
