// Package node has kwiz node add, remove and replace. add.go, remove.go and replace.go are their runbooks.
// All three are a Change: hosts that join a cluster, and hosts that leave it.
package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"kwiz/steps/config"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/lists"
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
		Short: "Join hosts to the cluster, as nodes or as etcd members",
		Example: "  kwiz node add w4 --address 192.0.2.24\n" +
			"  kwiz node add cp4 --address 192.0.2.14 --role control-plane --yes",
		Menu: op.Menu{
			Group: "Nodes", Key: "a", Title: "Add a node",
			Summary: "Joins a host to the cluster, as a worker, a control plane or an etcd member.",
			Points: []string{
				"The host needs only SSH and systemd.",
				"The host gets the cluster's version, verified by SHA-256.",
				"A new etcd member votes only after it has caught up.",
				"The host is added to the configuration.",
			},
		},
		EtcdMenu: op.Menu{
			Group: "Members", Key: "a", Title: "Add a member",
			Summary: "Joins a host to etcd.",
			Points: []string{
				"The host is set up like the other members.",
				"The member joins as a learner, and votes only after it has caught up.",
				"The host is added to the configuration.",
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
				Usage: "worker, control-plane or etcd; " +
					"give control-plane and worker for a control plane that runs workloads",
			},
		}
	},
	Form: func(o *AddOptions, cfg *config.Config) []op.Field {
		return append(newHostFields("Name", &o.Names, &o.Address, o.Names, cfg),
			op.Field{Value: &o.Roles, Label: "Role", Help: "with both, a control plane also runs pods", Apart: true})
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
		Short:   "Drain nodes, remove them from the cluster and etcd, and reset their hosts",
		Example: "  kwiz node remove w3 --dry-run\n  kwiz node remove cp1 --dead --endpoint api.example",
		Menu: op.Menu{
			Group: "Nodes", Key: "x", Title: "Remove nodes",
			Summary: "Removes nodes from the cluster, and resets their hosts.",
			Points: []string{
				"Each node is drained first.",
				"An etcd member is removed only if etcd keeps quorum.",
				"The hosts are removed from the configuration, and can be added again.",
			},
		},
		EtcdMenu: op.Menu{
			Group: "Members", Key: "x", Title: "Remove members",
			Summary: "Removes hosts from etcd.",
			Points: []string{
				"A member is removed only if etcd keeps quorum.",
				"The member's data is moved aside, and never deleted.",
				"The hosts are removed from the configuration, and can be added again.",
			},
		},
		Lock: op.HostsAndLease, Sessions: true,
	},
	Params: func(o *RemoveOptions) []op.Param {
		names := op.Param{Arg: "NAME...", Value: &o.Names, Kind: op.LeavingHosts}
		return slices.Concat([]op.Param{names}, o.params(), o.Drain.Params())
	},
	Form: func(o *RemoveOptions, cfg *config.Config) []op.Field {
		return append([]op.Field{op.PickField(&o.Names, cfg)}, o.form("I confirm that the host is powered off", cfg)...)
	},
	Validate: func(o RemoveOptions, cfg *config.Config) error {
		return errors.Join(op.ValidateNames(o.Names), o.validate(cfg, o.Names...))
	},
	Confirm: func(o RemoveOptions, cluster string) op.Confirmation {
		if len(o.Names) == 1 {
			return op.Confirmation{Name: o.Names[0], Purpose: "remove this host"}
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
		Short: "Replace a host with a new one that gets its roles, labels and taints",
		Example: "  kwiz node replace e1 e4 --address 192.0.2.34\n" +
			"  kwiz node replace cp1 cp4 --address 192.0.2.14 --dead --yes",
		Menu: op.Menu{
			Group: "Nodes", Key: "p", Title: "Replace a node",
			Summary: "Replaces a host with a new one that gets its roles, labels and taints.",
			Points: []string{
				"The new host joins before the old host is removed.",
				"If the old host is powered off, it is removed first.",
				"If controlPlaneEndpoint is the old host's address, the endpoint moves.",
			},
		},
		EtcdMenu: op.Menu{
			Group: "Members", Key: "p", Title: "Replace a member",
			Summary: "Replaces an etcd host with a new one.",
			Points: []string{
				"The new host joins before the old host is removed.",
				"If the old host is powered off, it is removed first.",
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
			Value: &o.Names[0], Label: "Old host", Help: "↑↓ moves, space ticks the host to replace",
			Missing: "the " + op.Noun(cfg) + " to replace; space ticks it",
		}
		fresh := newHostFields("New host", &o.Names[1], &o.Address, lists.Distinct(o.Names[1:]), cfg)
		return slices.Concat([]op.Field{old}, fresh, o.form("I confirm that the old host is powered off", cfg))
	},
	Validate: func(o ReplaceOptions, cfg *config.Config) error {
		if slices.Contains(o.Names[:], "") {
			return errors.New("name the old node, then the new node")
		}
		_, err := o.host(cfg)
		return errors.Join(cmp.Or(op.ValidateNames(o.Names[:]), err), o.validate(cfg, o.Names[0]))
	},
	Confirm: func(o ReplaceOptions, _ string) op.Confirmation {
		return op.Confirmation{Name: o.Names[0], Purpose: "replace this host"}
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
