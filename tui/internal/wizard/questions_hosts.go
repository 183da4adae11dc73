package wizard

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"kwiz/engine/event"
	"kwiz/steps"
	"kwiz/steps/config"
	"kwiz/steps/op"
	"kwiz/tui/internal/describe"
	"kwiz/tui/internal/form"
)

// readNewHosts suggests the spare hosts, and keeps d.newHost up to date for the rows below.
func (d *details) readNewHosts(p op.Param, text *form.Text) reader {
	spares := d.cluster.Spares()
	for _, h := range spares {
		text.Placeholder = "type a name, or ↓ for a free host"
		cells := []string{event.Plain(h.Address), describe.Roles(h.Roles)}
		text.Suggestions = append(text.Suggestions, form.Option{Name: h.Name, Cells: cells})
	}
	return func(op.Request) ([]string, error) {
		known := slices.Concat(d.cluster.Config().Hosts, spares, []config.Host{{Name: text.Text()}})
		d.newHost = known[slices.IndexFunc(known, func(h config.Host) bool { return h.Name == text.Text() })]
		if p.IsList() {
			return strings.Fields(text.Text()), nil
		}
		return nonEmpty(text.Text()), nil
	}
}

// readAddress lets a spare host's address stand in for an empty field.
func (d *details) readAddress(text *form.Text, hint string) reader {
	return func(op.Request) ([]string, error) {
		text.Placeholder = cmp.Or(d.newHost.Address, hint)
		if _, listed := d.cluster.Config().Host(d.newHost.Name); listed {
			return nonEmpty(text.Text()), nil
		}
		return nonEmpty(cmp.Or(text.Text(), d.newHost.Address)), nil
	}
}

var roleSets = [][]string{{"worker"}, {"control-plane"}, {"control-plane", "worker"}, {"etcd"}}

// roleSetOf is the index of the set that is nearest to some roles.
func roleSetOf(roles []string) int {
	roles = slices.Compact(slices.Sorted(slices.Values(roles)))
	if len(roles) > 1 {
		roles = slices.DeleteFunc(roles, func(role string) bool { return role == string(config.Etcd) })
	}
	return max(0, slices.IndexFunc(roleSets, func(set []string) bool { return slices.Equal(set, roles) }))
}

// chooseRoles shows the roles that the new host would get, and sets the flag only where they are not the default.
func (d *details) chooseRoles(p op.Param) (form.Field, reader) {
	choice := &form.Choice{Words: []string{"worker", "control-plane", "both", "etcd"}}
	usual := roleSets[0]
	if d.cluster.Config().EtcdOnly() {
		usual = roleSets[3]
	}
	return choice, func(op.Request) ([]string, error) {
		var known []string
		for _, role := range d.newHost.Roles {
			known = append(known, string(role))
		}
		_, listed := d.cluster.Config().Host(d.newHost.Name)
		switch {
		case choice.Touched:
			return roleSets[choice.At], nil
		case len(p.Values()) > 0:
			choice.At = roleSetOf(p.Values())
			return p.Values(), nil
		case known == nil:
			known = usual
		}
		if choice.At = roleSetOf(known); listed || slices.Equal(known, usual) {
			return nil, nil
		}
		return known, nil // a spare host's
	}
}

func (d *details) pickNodes(p op.Param) (form.Field, reader) {
	picker := form.NewPickerOfOne(p.Values())
	if p.IsList() {
		picker = form.NewPicker(p.Values())
	}
	var from *steps.Overview
	return picker, func(op.Request) ([]string, error) {
		if picker.Options == nil || from != d.status {
			picker.Options, from = d.nodeOptions(p.Kind, p.Values()), d.status
		}
		return picker.Picked(), nil
	}
}

// nodeOptions lists the likeliest first: for an uncordon the cordoned, then those in trouble, then workers.
func (d *details) nodeOptions(kind op.Kind, given []string) (options []form.Option) {
	nodes := slices.Clone(d.status.Nodes)
	if kind != op.LeavingHosts { // the others are for nodes alone
		nodes = slices.DeleteFunc(nodes, func(n steps.NodeStatus) bool { return describe.OnlyEtcd(n.Roles) })
	}
	for _, name := range given { // or a mistyped one could not be unticked
		if !slices.ContainsFunc(nodes, func(n steps.NodeStatus) bool { return n.Name == name }) {
			nodes = append(nodes, steps.NodeStatus{Name: name})
		}
	}
	rank := func(n steps.NodeStatus) int {
		switch {
		case n.Cordoned && kind == op.CordonedNodes:
			return -1
		case inTrouble(n):
			return healthRank(n)
		case !slices.Contains(n.Roles, config.ControlPlane) && !slices.Contains(n.Roles, config.Etcd):
			return 10
		}
		return 11
	}
	slices.SortStableFunc(nodes, func(a, b steps.NodeStatus) int { return rank(a) - rank(b) })

	page := describe.Page{Theme: d.shell.Theme}
	for _, n := range nodes {
		cells := []string{describe.Roles(n.Roles), event.Plain(n.Kubelet), page.NodeState(n, time.Now())}
		options = append(options, form.Option{Name: n.Name, Cells: cells})
	}
	return options
}
