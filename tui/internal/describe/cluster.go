package describe

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"al.essio.dev/pkg/shellescape"

	"kwiz/engine/event"
	"kwiz/steps"
	"kwiz/steps/config"
	"kwiz/tui/internal/look"
)

// Status is a whole cluster: its gravest finding, one table below the other, and then the other findings.
func (p Page) Status(s steps.Status, now time.Time) []string {
	first := min(1, len(s.Findings))
	parts := [][]string{p.Summary(s), p.Findings(s.Findings[:first])}
	tables := [][]string{p.Nodes(s.Nodes, now), p.Members(s.Etcd, now), p.Certificates(s.Certificates, now)}
	for _, table := range tables {
		if len(table) > 1 { // more than its headings
			parts = append(parts, table)
		}
	}
	return look.Paragraphs(append(parts, p.Findings(s.Findings[first:]))...)
}

// Summary sums up a cluster in two lines.
func (p Page) Summary(s steps.Status) []string {
	return []string{
		p.Banner(s.Cluster, s.Practice, look.Dotted(s.Version, s.Endpoint)),
		look.Dotted(p.Gauges(s.Gauges), p.FindingTotal(s.Findings)),
	}
}

// Hosts is a table of configured hosts.
func (p Page) Hosts(hosts []config.Host) []string {
	table := [][]string{p.headings("NAME", "ADDRESS", "ROLES", "")}
	for _, h := range hosts {
		var labels []string
		for _, key := range slices.Sorted(maps.Keys(h.Labels)) {
			labels = append(labels, key+"="+h.Labels[key])
			table[0][3] = p.Dim.Render("LABELS")
		}
		row := []string{cell(h.Name), cell(h.Address), Roles(h.Roles), event.Plain(strings.Join(labels, ","))}
		table = append(table, row)
	}
	return look.Columns(table)
}

// OnlyEtcd reports whether these are the roles of a host that is no node.
func OnlyEtcd(roles []config.Role) bool { return slices.Equal(roles, []config.Role{config.Etcd}) }

// Kind is the heading for these rows: "Node", or "Host" if some run only etcd.
func Kind(nodes []steps.NodeStatus) string {
	if slices.ContainsFunc(nodes, func(n steps.NodeStatus) bool { return OnlyEtcd(n.Roles) }) {
		return "Host"
	}
	return "Node"
}

// Nodes is a table of nodes, and of etcd's hosts. The API server's version shows only where it is not the
// kubelet's, as in the middle of an upgrade. A wide screen gets more columns.
func (p Page) Nodes(nodes []steps.NodeStatus, now time.Time) []string {
	const usual, version = 5, 3
	headings := p.headings(strings.ToUpper(Kind(nodes)), "STATUS", "ROLES", "VERSION", "ADDRESS",
		"AGE", "RUNTIME", "OS", "KERNEL")
	table := [][]string{headings}
	for _, n := range nodes {
		version, age := cell(n.Kubelet), "-"
		if n.APIServer != "" && n.APIServer != n.Kubelet {
			version += p.Warn.Render(" (API " + event.Plain(n.APIServer) + ")")
		}
		if !n.Created.IsZero() {
			age = look.Age(now.Sub(n.Created))
		}
		row := []string{p.name(n.Name), p.NodeState(n, now), Roles(n.Roles), version, cell(n.Address)}
		table = append(table, append(row, age, cell(n.Runtime), cell(n.OS), cell(n.Kernel)))
	}
	columns := len(headings)
	if !slices.ContainsFunc(nodes, func(n steps.NodeStatus) bool { return n.Kubelet != "" || n.APIServer != "" }) {
		for i := range table {
			table[i][version] = ""
		}
		columns = usual
	}
	if p.Width == look.Unbounded {
		columns = usual
	}
	return look.Columns(look.Leading(table, columns, usual-1, p.Width))
}

// NodeState is a node's health as a mark and a few words.
func (p Page) NodeState(n steps.NodeStatus, now time.Time) string {
	well, unwell := "● Ready", "✗ NotReady"
	if OnlyEtcd(n.Roles) {
		well, unwell = "● healthy", "✗ down"
	}
	var state string
	switch {
	case n.Unknown:
		state = p.Dim.Render("? unknown")
	case !n.Joined:
		state = p.Dim.Render("○ not joined")
	case !n.Ready:
		state = p.Bad.Render(unwell)
	case n.Stale:
		state = p.Warn.Render("? was Ready")
	case n.Late:
		state = p.Warn.Render("? no heartbeat")
	case n.APIDown || n.Down:
		state = p.Warn.Render("!" + strings.TrimPrefix(well, "●"))
	case !n.SilentSince.IsZero():
		state = p.Warn.Render("?" + strings.TrimPrefix(well, "●"))
	default:
		state = p.Good.Render(well)
	}
	if n.Cordoned {
		state += p.Warn.Render(", cordoned")
	}
	for _, pressure := range n.Pressures {
		state += p.Warn.Render(", " + event.Plain(pressure))
	}
	switch {
	case !n.Configured:
		state += p.Warn.Render(", not in config")
	case !n.Reachable && !n.Unchecked:
		state += p.Bad.Render(", no SSH")
	case n.APIDown:
		state += p.Bad.Render(", API down")
	case !n.SilentSince.IsZero():
		state += p.Warn.Render(", API " + silence(n.SilentSince, now))
	}
	return state
}

func silence(since, now time.Time) string {
	return "silent " + look.Age(max(time.Second, now.Sub(since)))
}

// Members is a table of etcd's members.
func (p Page) Members(members []steps.MemberStatus, now time.Time) []string {
	table := [][]string{p.headings("MEMBER", "STATUS", "ROLE", "VERSION", "DB SIZE")}
	for _, m := range members {
		state, role, dbSize := p.Good.Render("● healthy"), "voter", "-"
		switch {
		case !m.Healthy && m.Version != "": // it answers
			state = p.Bad.Render("✗ unhealthy")
		case !m.Healthy:
			state = p.Bad.Render("✗ down")
		case !m.SilentSince.IsZero():
			state = p.Warn.Render("? " + silence(m.SilentSince, now))
		}
		switch {
		case m.Leader:
			role = p.Accent.Bold(true).Render("leader")
		case m.Learner:
			role = p.Warn.Render("learner")
		}
		if m.DBSize > 0 {
			dbSize = size(m.DBSize)
		}
		name := p.name(cmp.Or(m.Name, m.Host, m.PeerURL))
		table = append(table, []string{name, state, role, cell(m.Version), dbSize})
	}
	return look.Columns(table)
}

// Certificates is a table of each host's first certificate to expire.
func (p Page) Certificates(soonestFirst []steps.Certificate, now time.Time) []string {
	first := map[string]steps.Certificate{}
	for _, c := range slices.Backward(soonestFirst) {
		first[c.Host] = c
	}
	table := [][]string{p.headings("HOST", "EXPIRES", "DATE", "SOONEST")}
	for _, host := range slices.Sorted(maps.Keys(first)) {
		c := first[host]
		date := c.Expires.UTC().Format(time.DateOnly)
		table = append(table, []string{p.name(host), p.expiry(c.Expires.Sub(now)), date, cell(c.Name)})
	}
	if narrow := 50; p.Width < narrow {
		for i := range table {
			table[i] = slices.Delete(table[i], 2, 3) // the date says no more than the days
		}
	}
	return look.Columns(table)
}

func (p Page) expiry(left time.Duration) string {
	const day, soon = 24 * time.Hour, 30
	days := int(left / day)
	switch {
	case left <= 0:
		return p.Bad.Render("✗ expired")
	case days < soon:
		return p.Warn.Render(fmt.Sprintf("! in %dd", days))
	}
	return fmt.Sprintf("in %dd", days)
}

// Roles lists a host's roles.
func Roles(roles []config.Role) string {
	names := make([]string, len(roles))
	for i, role := range roles {
		names[i] = string(role)
	}
	return cell(strings.Join(names, ","))
}

func (p Page) headings(names ...string) []string {
	for i, name := range names {
		if name != "" {
			names[i] = p.Dim.Render(name)
		}
	}
	return names
}

func cell(text string) string { return cmp.Or(event.Plain(text), "-") }

// name is the cell that begins a table's row.
func (p Page) name(text string) string { return p.Strong.Render(cell(text)) }

// NodeGroups is a table with a row for all the nodes of one state, role and version, in the order in which they come.
func (p Page) NodeGroups(nodes []steps.NodeStatus, now time.Time) []string {
	type likeness struct{ state, roles, version string }
	var groups []likeness
	names := map[likeness][]string{}
	for _, n := range nodes {
		group := likeness{p.NodeState(n, now), Roles(n.Roles), cell(n.Kubelet)}
		names[group] = append(names[group], cell(n.Name))
		if len(names[group]) == 1 {
			groups = append(groups, group)
		}
	}
	table := [][]string{p.headings("NODES", "STATUS", "ROLES", "VERSION", "")}
	for _, g := range groups {
		span := names[g][0]
		if last := len(names[g]) - 1; last > 0 {
			span += " … " + names[g][last]
		}
		count := p.Strong.Render(strconv.Itoa(len(names[g])) + " ×")
		table = append(table, []string{count, g.state, g.roles, g.version, span})
	}
	return look.Columns(table)
}

// Certs is a table of every certificate, the names that each API server answers to, and the findings.
func (p Page) Certs(s steps.CertsStatus, now time.Time) []string {
	table, names := [][]string{p.headings("HOST", "EXPIRES", "DATE", "FILE")}, []string(nil)
	for _, c := range s.Certificates {
		file := cell(strings.TrimPrefix(c.File, "/etc/kubernetes/"))
		switch {
		case c.User == "ca":
			file += p.Dim.Render(" (CA)")
		case c.Stale:
			file += p.Warn.Render(" (not in use until a restart)")
		case !c.Renewable:
			file += p.Dim.Render(" (kwiz cannot sign it)")
		}
		expiry, date := p.expiry(c.Expires.Sub(now)), c.Expires.UTC().Format(time.DateOnly)
		table = append(table, []string{p.name(c.Host), expiry, date, file})
		if c.Serves != "" && c.User == "kube-apiserver" {
			label := p.name(c.Host) + p.Dim.Render(" API server SANs: ")
			names = append(names, look.Hang(label, p.Text, strings.Join(c.SANs, ", "), p.Width)...)
		}
	}
	banner := []string{p.Banner(s.Cluster, s.Practice, "certificates")}
	return look.Paragraphs(banner, look.Columns(table), names, p.Findings(s.Findings))
}

// Adopted is a cluster that has been discovered, and what became of its configuration.
func (p Page) Adopted(d steps.Discovery, written string, invocation []string) []string {
	outcome := p.Say("Nothing was written.")
	if written != "" {
		next := shellescape.QuoteCommand(append(slices.Clone(invocation), "status"))
		label := p.Good.Bold(true).Render("✓ Wrote "+event.Plain(written)) + " · "
		outcome = look.Hang(label, p.Text, "next: "+event.Plain(next), p.Width)
	}
	if d.Config == nil {
		return look.Paragraphs(p.Findings(d.Findings), outcome)
	}
	banner := []string{p.Banner(d.Config.Name, false, Shape(d))}
	return look.Paragraphs(banner, p.Discovered(d), p.Findings(d.Findings), outcome)
}

// Shape is a discovered cluster in a few words.
func Shape(d steps.Discovery) string {
	etcd := ""
	switch {
	case d.Members > 0 && d.External:
		etcd = look.Count(d.Members, "external etcd member")
	case d.Members > 0:
		etcd = look.Count(d.Members, "stacked etcd member")
	}
	return event.Plain(look.Dotted(d.Version, d.Endpoint, etcd))
}

// Discovered is a table of the hosts that were found and, if it was tried, how SSH to each went.
func (p Page) Discovered(d steps.Discovery) []string {
	if d.Problems == nil {
		return p.Hosts(d.Config.Hosts)
	}
	table := [][]string{p.headings("HOST", "SSH", "ROLES", "ADDRESS")}
	for _, h := range d.Config.Hosts {
		state := p.Good.Render("✓ works")
		if d.Problems[h.Name] != "" {
			state = p.Bad.Render("✗ fails")
		}
		table = append(table, []string{p.name(h.Name), state, Roles(h.Roles), cell(h.Address)})
	}
	return look.Columns(table)
}
