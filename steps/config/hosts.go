package config

import (
	"slices"

	"kwiz/steps/internal/lists"
)

// HasNodeRole reports whether the host's roles make it a node of Kubernetes.
func (h Host) HasNodeRole() bool { return h.Is(Worker) || h.Is(ControlPlane) }

// EtcdOnly reports whether no host is a node, so that there is no API to read.
func (c *Config) EtcdOnly() bool { return !slices.ContainsFunc(c.Hosts, Host.HasNodeRole) }

// Names lists the hosts' names.
func (c *Config) Names() []string { return lists.Map(c.Hosts, func(h Host) string { return h.Name }) }

// Named lists the hosts that have one of the names.
func (c *Config) Named(names ...string) []Host {
	return lists.Filter(c.Hosts, func(h Host) bool { return slices.Contains(names, h.Name) })
}

// WithRole lists the hosts that have a role.
func (c *Config) WithRole(role Role) []Host {
	return lists.Filter(c.Hosts, func(h Host) bool { return h.Is(role) })
}
