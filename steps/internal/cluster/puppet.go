package cluster

import (
	"context"
	"errors"

	"kwiz/steps/internal/host"
	"kwiz/steps/internal/lists"
)

// HasAgent reports whether the host has answered, and has Puppet installed.
func (m *Machine) HasAgent() bool { return m.WasRead() && m.HasPuppet }

// Agent is the machine's Puppet agent. Asking it is slow, so the answer is kept as the machine's Puppet.
func (s *Survey) Agent(ctx context.Context, m *Machine) (agent host.Puppet, err error) {
	if s.Update(func() { agent = m.Puppet }); agent.Installed() {
		return agent, nil
	}
	if agent, err = s.Host(m).Puppet(ctx); err == nil {
		s.Update(func() { m.Puppet = agent })
	}
	return agent, err
}

// IsBrokenAgent reports whether an error of Agent is Puppet's own, rather than the connection's.
func IsBrokenAgent(err error) bool { return errors.As(err, new(*host.CommandError)) }

// Catalogs is the cached Puppet catalogs of hosts, and why some could not be read.
type Catalogs struct {
	ByHost map[string]host.Catalog
	Unread map[string]error
}

// ReadCatalogs adds the catalogs that c lacks. It asks nothing of a host without Puppet.
func (s *Survey) ReadCatalogs(ctx context.Context, c *Catalogs, on []*Machine) {
	if c.ByHost == nil {
		*c = Catalogs{map[string]host.Catalog{}, map[string]error{}}
	}
	on = lists.Filter(on, func(m *Machine) bool { _, known := c.ByHost[m.Name]; return m.HasAgent() && !known })
	read, errs := ReadEach(ctx, s, on, func(ctx context.Context, m *Machine) (host.Catalog, error) {
		agent, err := s.Agent(ctx, m)
		if err != nil {
			return nil, err
		}
		return s.Host(m).PuppetCatalog(ctx, agent)
	})
	for _, m := range on {
		c.ByHost[m.Name], c.Unread[m.Name] = read[m.Name], errs[m.Name]
	}
}
