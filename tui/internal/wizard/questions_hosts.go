package wizard

import (
	"cmp"
	"slices"
	"strings"

	"kwiz/engine/event"
	"kwiz/steps"
	"kwiz/steps/config"
	"kwiz/tui/internal/describe"
	"kwiz/tui/internal/form"
)

// noun is what the cluster's hosts are called.
func (d *details) noun() string {
	if d.etcdAlone() {
		return "member"
	}
	return "node"
}

// askNewHost puts its name after those of so many old hosts. What it returns
// is kept up to date with what is known of the host that is named.
func (d *details) askNewHost(label string, old int) (known *config.Host) {
	known = new(config.Host)
	spares := d.cluster.Spares()
	name := form.NewText(strings.Join(d.base.Names[min(old, len(d.base.Names)):], " "), "a name that is not in use")
	address := form.NewText(d.base.Address, "")
	for _, h := range spares {
		name.Placeholder = "type a name, or ↓ for a free host"
		name.Suggestions = append(name.Suggestions, form.Option{Name: h.Name, Cells: []string{event.Plain(h.Address), describe.Roles(h.Roles)}})
	}
	d.ask(func(r *steps.Request) error {
		cfg, names := d.cluster.Config(), strings.Fields(name.Text())
		r.Names, r.Address = slices.Concat(r.Names[:min(old, len(r.Names))], names), address.Text()

		// What is known of the host stands in for the fields that were left alone.
		*known, _ = cfg.Host(name.Text())
		if i := slices.IndexFunc(spares, func(h config.Host) bool { return h.Name == name.Text() }); i >= 0 && known.Name == "" {
			*known = spares[i]
			r.Address = cmp.Or(r.Address, known.Address)
		}
		if address.Placeholder = cmp.Or(known.Address, "an IP address or a host name"); known.Address == "" && cfg.Hooks.Provision != "" {
			address.Placeholder = "the provision hook makes the host"
		}

		switch {
		case len(names) == 0:
			return lack{name, "the name of the new " + d.noun()}
		case len(names) == 1 && config.CheckName(names[0]) == nil && !r.Complete(cfg):
			return lack{address, "the address of " + names[0]}
		}
		return nil
	},
		form.Row{Label: label, Field: name, Help: "the " + d.noun() + "'s name in the cluster"},
		form.Row{Label: "Address", Field: address, Help: "where SSH reaches the host", Apart: true},
	)
	return known
}

var roleSets = [][]config.Role{{config.Worker}, {config.ControlPlane}, {config.ControlPlane, config.Worker}, {config.Etcd}}

// roleSetOf is the index of the set that is nearest to some roles.
func roleSetOf(roles []config.Role) int {
	if !describe.OnlyEtcd(roles) {
		roles = slices.DeleteFunc(slices.Clone(roles), func(role config.Role) bool { return role == config.Etcd })
	}
	sorted := slices.Compact(slices.Sorted(slices.Values(roles)))
	return max(0, slices.IndexFunc(roleSets, func(set []config.Role) bool { return slices.Equal(set, sorted) }))
}

func (d *details) askRole(known *config.Host) {
	role := &form.Choice{Words: []string{"worker", "control-plane", "both", "etcd"}}
	usual := []config.Role{config.Worker}
	if d.etcdAlone() {
		usual = []config.Role{config.Etcd}
	}
	d.ask(func(r *steps.Request) error {
		_, listed := d.cluster.Config().Host(known.Name)
		roles := usual
		switch {
		case role.Touched:
			r.Roles = roleSets[role.At]
		case listed:
			roles = known.Roles
		case len(r.Roles) == 0 && !slices.Equal(known.Roles, usual): // a spare's
			r.Roles = known.Roles
		}
		if len(r.Roles) > 0 {
			roles = r.Roles
		}
		role.At = roleSetOf(roles)
		return nil
	}, form.Row{Label: "Role", Field: role, Help: "with both, a control plane also takes pods"})
}

// askNodes asks by label if that is how the command line chose them.
func (d *details) askNodes() {
	if d.base.Selector != "" {
		field := form.NewText(d.base.Selector, "a label selector")
		d.ask(func(r *steps.Request) error {
			if r.Selector = field.Text(); r.Selector == "" {
				return lack{field, "a label selector for the nodes"}
			}
			return nil
		}, form.Row{Label: "Nodes", Field: field, Help: "a label selector, such as pool=a"})
		return
	}
	label := "Nodes"
	if d.etcdAlone() {
		label = "Members"
	}
	row := form.Row{Label: label, Help: "↑↓ moves, space ticks"}
	d.askToPick(form.NewPicker(d.base.Names), d.base.Names, "at least one "+d.noun()+"; space ticks it", row)
}

func (d *details) askOldNode() {
	given := d.base.Names[:min(1, len(d.base.Names))]
	row := form.Row{Label: "Old", Help: "↑↓ moves, space ticks the one that leaves"}
	d.askToPick(form.NewPickerOfOne(given), given, "the "+d.noun()+" to replace; space ticks it", row)
}

func (d *details) askToPick(picker *form.Picker, given []string, lacking string, row form.Row) {
	var from *steps.Status
	row.Field = picker
	d.ask(func(r *steps.Request) error {
		if picker.Options == nil || from != d.status {
			picker.Options, from = d.nodeOptions(given), d.status
		}
		if r.Names = picker.Picked(); len(r.Names) == 0 {
			return lack{picker, lacking}
		}
		return nil
	}, row)
}

// nodeOptions lists the likeliest first: workers, and for an uncordon the
// cordoned. Until the cluster has answered they are the configuration's hosts.
func (d *details) nodeOptions(given []string) (options []form.Option) {
	var nodes []steps.NodeStatus
	if d.status != nil {
		nodes = slices.Clone(d.status.Nodes)
	} else {
		for _, h := range d.cluster.Config().Hosts {
			nodes = append(nodes, steps.NodeStatus{Name: h.Name, Roles: h.Roles})
		}
	}
	if d.base.Operation != steps.RemoveNode && d.base.Operation != steps.ReplaceNode { // the others are for nodes alone
		nodes = slices.DeleteFunc(nodes, func(n steps.NodeStatus) bool { return describe.OnlyEtcd(n.Roles) })
	}
	for _, name := range given { // or a mistyped one could not be unticked
		if !slices.ContainsFunc(nodes, func(n steps.NodeStatus) bool { return n.Name == name }) {
			nodes = append(nodes, steps.NodeStatus{Name: name})
		}
	}
	rank := func(n steps.NodeStatus) int {
		switch {
		case n.Cordoned && d.base.Operation == steps.Uncordon:
			return 0
		case !slices.Contains(n.Roles, config.ControlPlane) && !slices.Contains(n.Roles, config.Etcd):
			return 1
		}
		return 2
	}
	slices.SortStableFunc(nodes, func(a, b steps.NodeStatus) int { return rank(a) - rank(b) })

	page := describe.Page{Theme: d.shell.Theme}
	for _, n := range nodes {
		option := form.Option{Name: n.Name, Cells: []string{describe.Roles(n.Roles)}}
		if d.status != nil {
			option.Cells = append(option.Cells, event.Plain(n.Kubelet), page.NodeState(n))
		}
		options = append(options, option)
	}
	return options
}

// askDeparture asks how hosts leave. Of etcd alone there is no endpoint, and nothing to drain.
func (d *details) askDeparture(off string) {
	dead, endpoint := &form.Switch{Text: off, On: d.base.Dead}, form.NewText(d.base.Endpoint, "as it is, or else a control plane that stays")
	rows := []form.Row{{Label: "Dead", Field: dead, Help: "--dead: refused at any sign of life"}}
	if !d.etcdAlone() {
		rows = append(rows, form.Row{Label: "Endpoint", Field: endpoint, Help: "HOST[:PORT] at which nodes are to reach the API"})
	}
	d.ask(func(r *steps.Request) error {
		r.Dead, r.Endpoint = dead.On, endpoint.Text()
		return nil
	}, rows...)
	if !d.etcdAlone() {
		d.askDrainOptions()
	}
}
