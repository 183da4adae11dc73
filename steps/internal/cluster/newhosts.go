package cluster

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"kwiz/engine"
	"kwiz/engine/remote"
	"kwiz/steps/config"
	"kwiz/steps/internal/lists"
)

// AwaitLogins waits for the hosts that are to join, if their sshd is up but denies the login: cloud-init may
// have yet to add the user or the key. It reports whether the survey is out of date, since one has answered otherwise.
//
// A host that is in the cluster already is not awaited. Nor is any, if the cluster itself cannot be read.
func (s *Survey) AwaitLogins(ctx context.Context, joining []config.Host) bool {
	f := s.Facts
	machines := lists.Map(joining, func(h config.Host) *Machine { return f.Machines[h.Name] })
	if f.ReadError() != nil && len(lists.Without(f.Surveyed(), machines...)) > 0 {
		return false
	}
	late := lists.Filter(machines, func(m *Machine) bool {
		_, isNode := f.Node(m.Name)
		return errors.Is(m.Problem, remote.ErrDenied) && !isNode
	})
	ctx, cancel := context.WithTimeout(ctx, s.Timeouts.NewHost)
	defer cancel()
	var changed atomic.Bool
	Each(late, func(m *Machine) {
		waiting, over := context.WithCancel(ctx)
		defer over()
		s.fleet.Waits.Show(waiting, fmt.Sprintf("%s to accept the login (up to %s; the host may still be booting): %v",
			m.Name, s.Timeouts.NewHost, m.Problem))
		_ = engine.Await(ctx, m.Name, func(ctx context.Context) error { return StillStarting(s.Host(m).Connect(ctx)) })
		if ctx.Err() == nil {
			changed.Store(true)
		}
	})
	return changed.Load()
}

// StillStarting makes a denied login retryable, for a machine that was only just made.
func StillStarting(err error) error {
	if errors.Is(err, remote.ErrDenied) {
		return engine.Retryable(err)
	}
	return err
}
