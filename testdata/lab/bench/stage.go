package bench

import (
	"context"
	"slices"
	"time"

	"kwiz/testdata/lab"
	"kwiz/testdata/lab/probe"
	"kwiz/testdata/lab/runbook"
)

var layout = lab.HA

// stage puts the lab in the same state before every run of an operation, whoever ran last.
type stage struct {
	lab  *lab.Lab
	last operation
}

func (s *stage) set(ctx context.Context, op operation) error {
	if op.bare {
		s.last = op
		return s.start(ctx, lab.Bare)
	}
	if err := s.undoLast(ctx); err != nil {
		return err
	}
	s.last = op
	if err := s.lab.SetWebPlain(ctx, op.plainWeb); err != nil { // before a node joins that is to be empty
		return err
	}
	for _, h := range op.joined {
		if err := runbook.Add(ctx, s.lab, h); err != nil {
			return err
		}
	}
	members := slices.Concat(layout.Members(), op.joined)
	if err := s.lab.WriteConfig(layout, members); err != nil {
		return err
	}
	if err := s.lab.DeleteJoinSecrets(ctx); err != nil {
		return err
	}
	if err := s.lab.AwaitHealthy(ctx, layout, members); err != nil {
		return err
	}
	if op.movesWeb {
		return s.lab.SpreadWeb(ctx, layout.Workers)
	}
	return s.lab.AwaitWeb(ctx)
}

func (s *stage) undoLast(ctx context.Context) error {
	switch {
	case s.lab == nil || s.last.oneWay:
		return s.restart(ctx)
	case s.last.spare != "":
		return s.makeBare(ctx, s.last.spare)
	default:
		_, err := s.lab.Kubectl(ctx, "uncordon", "--selector=kubernetes.io/hostname") // every node
		return err
	}
}

func (s *stage) restart(ctx context.Context) error {
	if err := s.start(ctx, layout); err != nil {
		return err
	}
	return s.lab.DeployWeb(ctx)
}

func (s *stage) start(ctx context.Context, layout lab.Layout) (err error) {
	if err := s.close(); err != nil {
		return err
	}
	s.lab, err = lab.Start(ctx, layout)
	return err
}

// measure runs an operation under the probe. A new cluster is only timed, and must then prove healthy.
func (s *stage) measure(ctx context.Context, op operation, run func() error) (probe.Report, error) {
	if !op.bare {
		return probe.During(ctx, s.lab, layout.ControlPlanes, run)
	}
	began := time.Now()
	err := run()
	report := probe.Report{Elapsed: time.Since(began), FewestReady: probe.Unseen}
	if err == nil {
		err = s.lab.FetchKubeconfig(ctx, layout.ControlPlanes[0])
	}
	if err == nil {
		err = s.lab.AwaitHealthy(ctx, layout, layout.Nodes())
	}
	return report, err
}

func (s *stage) makeBare(ctx context.Context, h lab.Host) error {
	nodes, err := s.lab.Nodes(ctx)
	if err != nil {
		return err
	}
	if _, joined := nodes[h]; joined {
		if err := s.lab.AwaitHealthy(ctx, layout, []lab.Host{h}); err != nil {
			return err
		}
		if err := runbook.Remove(ctx, s.lab, h); err != nil {
			return err
		}
	}
	return s.lab.Wipe(ctx, h)
}

func (s *stage) close() error {
	if s.lab == nil {
		return nil
	}
	defer func() { s.lab = nil }()
	return s.lab.Close()
}
