package steps

import (
	"context"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/step"
	"kwiz/steps/op"
)

// guardMembers gives the quorum guard to each step that Disrupts its host, and has the hosts of members take turns.
// Whether a step would stop a member depends on what its host runs at that moment, whatever its roles.
func guardMembers(s *cluster.Survey, stages []op.Stage) (guarded []engine.Stage) {
	for _, stage := range stages {
		members := 0
		for _, lane := range stage.Lanes {
			m, worst := s.Facts.Machines[lane.Host], engine.Nothing
			for i, own := range lane.Steps {
				if own.Disrupts != engine.Nothing {
					lane.Steps[i].Guard, worst = withQuorumGuard(s, m, own), max(worst, own.Disrupts)
				}
			}
			if worst != engine.Nothing && s.Facts.StopsMember(m, worst) {
				members++
			}
		}
		if members > 1 { // two guards side by side would each count on the other's member
			stage.Window = op.InTurn
		}
		guarded = append(guarded, engine.Stage{
			ID: stage.ID, Title: stage.Title, Window: stage.Window, Lanes: stage.Lanes, Admit: stage.Admit,
			Background: stage.Background, Beside: stage.Beside && members == 0,
		})
	}
	return guarded
}

func withQuorumGuard(s *cluster.Survey, m *cluster.Machine, own engine.Step) func(context.Context) error {
	return func(ctx context.Context) error {
		if own.Guard != nil {
			if err := own.Guard(ctx); err != nil {
				return err
			}
		}
		return step.CanSpare(ctx, s, m, own.Disrupts)
	}
}
