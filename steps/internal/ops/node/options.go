package node

import (
	"errors"
	"fmt"
	"net"
	"slices"

	"kwiz/steps/config"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/phase/evict"
	"kwiz/steps/op"
)

func addressParam(address *string, whose string) op.Param {
	usage := whose + " `ADDRESS`, unless the configuration has it"
	return op.Param{Flag: "address", Value: address, Kind: op.Address, Session: true, Usage: usage}
}

// newHostFields ask for the names of new hosts, and for the address of one that the configuration does not have.
func newHostFields(label string, value any, address *string, names []string, cfg *config.Config) []op.Field {
	where := op.Field{Value: address, Label: "Address", Help: "the address for SSH", Apart: true}
	where.Hint = "an IP address or a host name"
	unlisted := lists.Without(names, cfg.Names()...)
	if cfg.Hooks.Provision != "" {
		where.Hint = "the provision hook creates the host"
	} else if len(unlisted) > 0 && config.CheckName(unlisted[0]) == nil {
		where.Missing = "the address of " + unlisted[0]
	}
	return []op.Field{{
		Value: value, Label: label, Help: "the " + op.Noun(cfg) + "'s name in the cluster", Apart: true,
		Hint: "a name that is not in use", Missing: "the name of the new " + op.Noun(cfg),
	}, where}
}

func (o AddOptions) hosts(cfg *config.Config) (hosts []config.Host, _ error) {
	var roles []config.Role
	for _, text := range o.Roles {
		role, err := config.ParseRole(text)
		if err != nil {
			return nil, err
		}
		roles = append(roles, role)
	}
	if o.Address != "" && len(o.Names) > 1 {
		return nil, errors.New(
			"--address works for one node only; to add several nodes, list them in the configuration")
	}
	for _, name := range o.Names {
		h, err := newHost(cfg, config.Host{Name: name, Address: o.Address, Roles: roles})
		if err != nil {
			return nil, err
		}
		hosts = append(hosts, h)
	}
	return hosts, nil
}

// host is the new host. Unless the configuration lists it, it gets the old host's SSH settings.
func (o ReplaceOptions) host(cfg *config.Config) (config.Host, error) {
	old, _ := cfg.Host(o.Names[0])
	return newHost(cfg, config.Host{Name: o.Names[1], Address: o.Address, SSH: old.SSH})
}

// newHost merges the request with the configuration. A host that a hook is to provision has no address.
func newHost(cfg *config.Config, asked config.Host) (config.Host, error) {
	if err := config.CheckAddress(asked.Address); asked.Address != "" && err != nil {
		return asked, err
	}
	h, listed := cfg.Host(asked.Name)
	switch {
	case !listed:
		h = asked
		h.Roles = []config.Role{config.Worker}
		if cfg.EtcdOnly() {
			h.Roles = []config.Role{config.Etcd}
		}
	case asked.Address != "" && asked.Address != h.Address:
		return h, fmt.Errorf("%s is in the configuration with the address %s, not %s", h.Name, h.Address, asked.Address)
	}
	if len(asked.Roles) > 0 {
		h.Roles = slices.Compact(slices.Sorted(slices.Values(asked.Roles)))
	}
	h = cfg.Inherit(h)
	if h.Address == "" && cfg.Hooks.Provision == "" {
		return h, fmt.Errorf("%s is not in the configuration: give its --address", h.Name)
	}
	for _, other := range cfg.Hosts {
		if other.Name != h.Name && other.Address == h.Address && cfg.Target(other).Port == cfg.Target(h).Port {
			return h, fmt.Errorf("%s is already the address of %s", h.Address, other.Name)
		}
	}
	return h, nil
}

// Departure is how hosts leave.
type Departure struct {
	Dead     bool          `json:"dead,omitempty"`     // the operator vouches that they are off
	Endpoint string        `json:"endpoint,omitempty"` // HOST[:PORT] at which nodes are to reach the API
	Drain    evict.Options `json:"drain,omitzero"`
}

func (d *Departure) params() []op.Param {
	return []op.Param{
		{
			Flag: "dead", Value: &d.Dead, Kind: op.Dead, Session: true,
			Usage: "declare that the host is powered off; refused if the host shows any sign of life",
		},
		{
			Flag: "endpoint", Value: &d.Endpoint, Session: true,
			Usage: "the new controlPlaneEndpoint, as `HOST[:PORT]` (default a remaining control plane)",
		},
	}
}

func (d *Departure) form(off string, cfg *config.Config) []op.Field {
	dead := op.Field{
		Value: &d.Dead, Label: "Dead", Help: "--dead: kwiz refuses if the host still answers", Hint: off, Apart: true,
	}
	if cfg.EtcdOnly() { // there is no endpoint, and nothing to drain
		return []op.Field{dead}
	}
	return append([]op.Field{dead, {
		Value: &d.Endpoint, Label: "Endpoint", Help: "the new controlPlaneEndpoint, as HOST[:PORT]",
		Hint: "if it must move: a remaining control plane",
	}}, d.Drain.Form(cfg)...)
}

func (d Departure) validate(cfg *config.Config, leaving ...string) error {
	if err := op.ValidateEndpoint(d.Endpoint); err != nil {
		return err
	}
	name, _, err := net.SplitHostPort(d.Endpoint)
	if err != nil {
		name = d.Endpoint
	}
	isEndpoint := func(h config.Host) bool { return name == h.Address || name == h.Name }
	if name != "" && slices.ContainsFunc(cfg.Named(leaving...), isEndpoint) {
		return fmt.Errorf("--endpoint: %s is the host that is being removed", name)
	}
	return d.Drain.Validate(cfg)
}
