package describe

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"kwiz/engine/event"
	"kwiz/steps"
	"kwiz/tui/internal/look"
)

// Node is what a node runs, its conditions, and what its pods request.
func (p Page) Node(n steps.NodeStatus, d steps.NodeDetails, now time.Time) []string {
	rows := []string{p.label("status") + p.NodeState(n, now)}
	if n.Problem != "" {
		why := strings.TrimSuffix(n.Problem, ".") + ". The rest is as the kubelet last reported it."
		rows = append(rows, look.Hang(p.label("cause"), p.Bad, why, p.Width)...)
	}
	for _, fact := range [][2]string{
		{"roles", look.Dotted(Roles(n.Roles), n.Address)},
		{"kubelet", look.Dotted(n.Kubelet, n.Runtime)},
		{"OS", n.OS},
		{"kernel", n.Kernel},
		{"taints", strings.Join(d.Taints, ", ")},
	} {
		rows = append(rows, p.field(fact[0], fact[1])...)
	}
	return look.Paragraphs(rows, p.conditions(d.Conditions, now), p.requests(d.Resources))
}

// conditions gives a row to each bad one, with its message. The others share a few rows.
func (p Page) conditions(conditions []steps.NodeCondition, now time.Time) (rows []string) {
	var others []string
	indent := p.label("")
	for _, c := range conditions {
		text := event.Plain(c.Type + "=" + c.Status)
		if !c.Bad {
			others = append(others, text)
			continue
		}
		if !c.Since.IsZero() {
			text += " for " + look.Age(now.Sub(c.Since))
		}
		rows = append(rows, look.Hang(indent, p.Bad, "✗ "+text+": "+c.Message, p.Width)...)
	}
	for _, row := range look.Flow(others, "  ", p.Width-len(indent)) {
		rows = append(rows, indent+row)
	}
	if len(rows) > 0 {
		rows[0] = p.label("conditions") + strings.TrimPrefix(rows[0], indent)
	}
	return rows
}

func (p Page) requests(resources []steps.NodeResource) []string {
	var table [][]string
	label := "requests"
	for _, r := range resources {
		amount := func(n int64) string { return strconv.FormatInt(n, 10) }
		switch r.Name {
		case "cpu":
			amount = func(n int64) string { return humanize.Ftoa(float64(n) / 1000) }
		case "memory":
			amount = func(n int64) string { return humanize.IBytes(uint64(max(0, n))) }
		}
		percent, style := r.Requested*100/max(1, r.Allocatable), p.Accent
		if nearlyFull := int64(90); percent >= nearlyFull {
			style = p.Warn
		}
		table = append(table, []string{
			p.label(label) + r.Name, p.Progress(look.ThinBar, style, float64(r.Requested), float64(r.Allocatable), 10),
			fmt.Sprintf("%3d%%", percent), amount(r.Requested) + " of " + amount(r.Allocatable) + " allocatable",
		})
		label = ""
	}
	return look.Columns(table)
}

// NodePods is a table of a node's pods. A narrow page drops columns, and no part of a name.
func (p Page) NodePods(pods []steps.NodePod, now time.Time) []string {
	if len(pods) == 0 {
		return p.Aside("No pods.")
	}
	table := [][]string{p.headings("POD", "STATUS", "READY", "RESTARTS", "AGE")}
	for _, pod := range pods {
		status := cell(pod.Status)
		if pod.Bad {
			status = p.Bad.Render("✗ " + status)
		}
		age := look.Age(now.Sub(pod.Created))
		table = append(table, []string{cell(pod.Name), status, pod.Ready, strconv.Itoa(pod.Restarts), age})
	}
	return look.Columns(look.Leading(table, len(table[0]), 2, p.Width))
}

// NodeEvents lists a node's recent events.
func (p Page) NodeEvents(events []steps.NodeEvent, now time.Time) []string {
	if len(events) == 0 {
		return p.Aside("No recent events.")
	}
	var rows []string
	for _, e := range events {
		label, style := look.Pad(p.Dim.Render(look.Age(now.Sub(e.Time))+" ago"), len("119m ago ")), p.Text
		if e.Warning {
			label, style = label+p.Warn.Render("! "), p.Warn
		}
		rows = append(rows, look.Hang(label, style, e.Reason+": "+e.Message, p.Width)...)
	}
	return rows
}
