package cluster

import (
	"context"
	"fmt"
)

// Again is a new survey, in which some machines were read again. Its clients have the credentials that the machines
// have now, and have asked nothing yet, since neither etcd nor the API may be up: see Reconnect. s stays as it is.
func (s *Survey) Again(ctx context.Context, changed []*Machine) (*Survey, error) {
	facts := *s.Facts
	facts.Machines = map[string]*Machine{}
	for name, m := range s.Facts.Machines {
		facts.Machines[name] = new(*m)
	}
	now := &Survey{Facts: &facts, Timeouts: s.Timeouts, fleet: s.fleet, probe: s.probe}
	changed = facts.Named(Names(changed)...)
	Each(changed, func(m *Machine) { now.tryHost(ctx, m) })
	for _, m := range changed {
		if m.Problem != nil {
			return nil, fmt.Errorf("%s: %w", m.Name, m.Problem)
		}
	}
	if err := now.connect(); err != nil && len(facts.APIServers()) > 0 {
		return nil, err
	}
	return now, now.connectEtcd()
}
