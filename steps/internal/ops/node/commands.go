// Package node has kwiz node add, remove and replace. add.go, remove.go and replace.go are their runbooks.
// All three are a Change: hosts that join a cluster, and hosts that leave it.
package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"

	"kwiz/steps/config"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/phase/evict"
	"kwiz/steps/op"
)

// AddOptions are those of kwiz node add.
type AddOptions struct {
	Names   []string `json:"names,omitempty"`
	Address string   `json:"address,omitempty"`
	Roles   []string `json:"roles,omitempty"` // by default the configuration's, else worker
}

// Add joins hosts to the cluster.
var Add = &op.Spec[AddOptions, *Change]{
	Info: op.Info{
		Name:  "node add",
		Short: "Join hosts to the cluster, as nodes or as members of etcd",
		Example: "  kwiz node add w4 --address 192.0.2.24\n" +
			"  kwiz node add cp4 --address 192.0.2.14 --role control-plane --yes",
		Menu: op.Menu{
			Group: "Nodes", Title: "Add a node",
			Summary: "Joins a host to the cluster, as a worker, a control plane or a member of etcd.",
			Points: []string{
				"The host needs only SSH and systemd.",
				"It gets the cluster's version, verified by SHA-256.",
				"A member of etcd votes only once it has caught up.",
				"The configuration gains the host.",
			},
		},
		EtcdMenu: op.Menu{
			Group: "Members", Title: "Add a member", Summary: "Joins a host to etcd.",
			Points: []string{
				"It is set up as the other members are.",
				"It joins as a learner, and votes only once it has caught up.",
				"The configuration gains the host.",
			},
		},
		Lock: op.HostsAndLease, Sessions: true,
	},
	Params: func(o *AddOptions) []op.Param {
		return []op.Param{
			{Arg: "NAME...", Value: &o.Names, Kind: op.NewHosts},
			addressParam(&o.Address, "the host's"),
			{
				Flag: "role", Value: &o.Roles, Kind: op.Roles, Session: true,
				Usage: "worker, control-plane or etcd; give both for a control plane that takes workloads",
			},
		}
	},
	Form: func(o *AddOptions, cfg *config.Config) []op.Field {
		return append(newHostFields("Name", &o.Names, &o.Address, o.Names, cfg),
			op.Field{Value: &o.Roles, Label: "Role", Help: "with both, a control plane also takes pods", Apart: true})
	},
	Validate: func(o AddOptions, cfg *config.Config) error {
		_, err := o.hosts(cfg)
		return cmp.Or(op.ValidateNames(o.Names), err)
	},
	NewHosts: func(o AddOptions, cfg *config.Config) []config.Host {
		hosts, _ := o.hosts(cfg) // they have been validated
		return hosts
	},
	Gather: func(ctx context.Context, e *op.Env, o AddOptions) (*Change, error) {
		hosts, _ := o.hosts(e.Config) // they have been validated
		return gather(ctx, e, hosts, nil, Departure{})
	},
	Check: func(_ *cluster.Facts, _ AddOptions, c *Change) finding.List { return c.check() },
	Plan:  func(e *op.Env, _ AddOptions, c *Change) op.Plan { return c.plan(addRunbook(e, c)) },
}

// RemoveOptions are those of kwiz node remove.
type RemoveOptions struct {
	Names []string `json:"names,omitempty"`
	Departure
}

// Remove takes hosts out of the cluster.
var Remove = &op.Spec[RemoveOptions, *Change]{
	Info: op.Info{
		Name:    "node remove",
		Short:   "Drain nodes, take them out of the cluster and etcd, and reset their hosts",
		Example: "  kwiz node remove w3 --dry-run\n  kwiz node remove cp1 --dead --endpoint api.example",
		Menu: op.Menu{
			Group: "Nodes", Title: "Remove nodes", Summary: "Takes nodes out of the cluster, and resets their hosts.",
			Points: []string{
				"Each is drained first.",
				"A member leaves etcd only if quorum holds without it.",
				"The configuration loses the hosts. They can be added again.",
			},
		},
		EtcdMenu: op.Menu{
			Group: "Members", Title: "Remove members", Summary: "Takes hosts out of etcd.",
			Points: []string{
				"A member leaves only if quorum holds without it.",
				"Its data is moved aside, and never deleted.",
				"The configuration loses the hosts. They can be added again.",
			},
		},
		Lock: op.HostsAndLease, Sessions: true,
	},
	Params: func(o *RemoveOptions) []op.Param {
		names := op.Param{Arg: "NAME...", Value: &o.Names, Kind: op.LeavingHosts}
		return slices.Concat([]op.Param{names}, o.params(), o.Drain.Params())
	},
	Form: func(o *RemoveOptions, cfg *config.Config) []op.Field {
		return append([]op.Field{op.PickField(&o.Names, cfg)}, o.form("the host is off", cfg)...)
	},
	Validate: func(o RemoveOptions, cfg *config.Config) error {
		return errors.Join(op.ValidateNames(o.Names), o.validate(cfg, o.Names...))
	},
	Confirm: func(o RemoveOptions, cluster string) op.Confirmation {
		if len(o.Names) == 1 {
			return op.Confirmation{Name: o.Names[0], Purpose: "remove it"}
		}
		return op.Confirmation{Name: cluster, Purpose: fmt.Sprintf("remove %d nodes from this cluster", len(o.Names))}
	},
	Gather: func(ctx context.Context, e *op.Env, o RemoveOptions) (*Change, error) {
		return gather(ctx, e, nil, o.Names, o.Departure)
	},
	Check: func(_ *cluster.Facts, _ RemoveOptions, c *Change) finding.List { return c.check() },
	Plan:  func(e *op.Env, _ RemoveOptions, c *Change) op.Plan { return c.plan(removeRunbook(e, c)) },
}

// ReplaceOptions are those of kwiz node replace.
type ReplaceOptions struct {
	Names   [2]string `json:"names"` // the old host, then the new one
	Address string    `json:"address,omitempty"`
	Departure
}

// Replace puts a new host in the place of an old one.
var Replace = &op.Spec[ReplaceOptions, *Change]{
	Info: op.Info{
		Name:  "node replace",
		Short: "Put a new host in the place of an old one, with its roles, labels and taints",
		Example: "  kwiz node replace e1 e4 --address 192.0.2.34\n" +
			"  kwiz node replace cp1 cp4 --address 192.0.2.14 --dead --yes",
		Menu: op.Menu{
			Group: "Nodes", Title: "Replace a node",
			Summary: "Puts a new host in the place of an old one, with its roles, labels and taints.",
			Points: []string{
				"The new host joins before the old one leaves.",
				"If the old host is off, it is taken out first.",
				"An endpoint that is the old host's address is moved.",
			},
		},
		EtcdMenu: op.Menu{
			Group: "Members", Title: "Replace a member", Summary: "Puts a new host in the place of an old one.",
			Points: []string{
				"The new host joins before the old one leaves.",
				"If the old host is off, it is taken out first.",
			},
		},
		Lock: op.HostsAndLease, Sessions: true,
	},
	Params: func(o *ReplaceOptions) []op.Param {
		names := []op.Param{
			{Arg: "OLD", Value: &o.Names[0], Kind: op.LeavingHosts},
			{Arg: "NEW", Value: &o.Names[1], Kind: op.NewHosts},
		}
		address := addressParam(&o.Address, "the new host's")
		return slices.Concat(names, o.params(), []op.Param{address}, o.Drain.Params())
	},
	Form: func(o *ReplaceOptions, cfg *config.Config) []op.Field {
		old := op.Field{
			Value: &o.Names[0], Label: "Old", Help: "↑↓ moves, space ticks the one that leaves",
			Missing: "the " + op.Noun(cfg) + " to replace; space ticks it",
		}
		fresh := newHostFields("New", &o.Names[1], &o.Address, lists.Distinct(o.Names[1:]), cfg)
		return slices.Concat([]op.Field{old}, fresh, o.form("the old host is off", cfg))
	},
	Validate: func(o ReplaceOptions, cfg *config.Config) error {
		if slices.Contains(o.Names[:], "") {
			return errors.New("name the old node, then the new one")
		}
		_, err := o.host(cfg)
		return errors.Join(cmp.Or(op.ValidateNames(o.Names[:]), err), o.validate(cfg, o.Names[0]))
	},
	Confirm: func(o ReplaceOptions, _ string) op.Confirmation {
		return op.Confirmation{Name: o.Names[0], Purpose: "replace it"}
	},
	NewHosts: func(o ReplaceOptions, cfg *config.Config) []config.Host {
		fresh, _ := o.host(cfg) // it has been validated
		return []config.Host{fresh}
	},
	Gather: func(ctx context.Context, e *op.Env, o ReplaceOptions) (*Change, error) {
		fresh, _ := o.host(e.Config) // it has been validated
		return gather(ctx, e, []config.Host{fresh}, o.Names[:1], o.Departure)
	},
	Check: func(_ *cluster.Facts, _ ReplaceOptions, c *Change) finding.List { return c.check() },
	Plan:  func(e *op.Env, _ ReplaceOptions, c *Change) op.Plan { return c.plan(replaceRunbook(e, c)) },
}

func addressParam(address *string, whose string) op.Param {
	usage := whose + " `ADDRESS`, unless the configuration has it"
	return op.Param{Flag: "address", Value: address, Kind: op.Address, Session: true, Usage: usage}
}

// newHostFields ask for the names of new hosts, and for the address of one that the configuration does not have.
func newHostFields(label string, value any, address *string, names []string, cfg *config.Config) []op.Field {
	where := op.Field{Value: address, Label: "Address", Help: "where SSH reaches the host", Apart: true}
	where.Hint = "an IP address or a host name"
	unlisted := lists.Without(names, cfg.Names()...)
	if cfg.Hooks.Provision != "" {
		where.Hint = "the provision hook makes the host"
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
		return nil, errors.New("--address fits one node only; to add several, list them in the configuration")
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
			Flag: "dead", Value: &d.Dead, Session: true,
			Usage: "vouch that the host is off; refused if it shows any sign of life",
		},
		{
			Flag: "endpoint", Value: &d.Endpoint, Session: true,
			Usage: "the `HOST[:PORT]` at which nodes are to reach the API (default a control plane that stays)",
		},
	}
}

func (d *Departure) form(off string, cfg *config.Config) []op.Field {
	dead := op.Field{Value: &d.Dead, Label: "Dead", Help: "--dead: refused at any sign of life", Hint: off, Apart: true}
	if cfg.EtcdOnly() { // there is no endpoint, and nothing to drain
		return []op.Field{dead}
	}
	return append([]op.Field{dead, {
		Value: &d.Endpoint, Label: "Endpoint", Help: "HOST[:PORT] at which nodes are to reach the API",
		Hint: "as it is, or else a control plane that stays",
	}}, d.Drain.Form(cfg)...)
}

func (d Departure) validate(cfg *config.Config, leaving ...string) error {
	name, port, err := net.SplitHostPort(d.Endpoint)
	if err != nil {
		name, port = d.Endpoint, "1"
	}
	number, err := strconv.ParseUint(port, 10, 16)
	isEndpoint := func(h config.Host) bool { return name == h.Address || name == h.Name }
	switch {
	case d.Endpoint == "":
	case err != nil || number == 0 || config.CheckAddress(name) != nil:
		return fmt.Errorf("--endpoint: %q is not HOST or HOST:PORT", d.Endpoint)
	case slices.ContainsFunc(cfg.Named(leaving...), isEndpoint):
		return fmt.Errorf("--endpoint: %s is the host that leaves", name)
	}
	return d.Drain.Validate(cfg)
}
