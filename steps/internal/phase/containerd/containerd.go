// Package containerd replaces the nodes' containerd with an upstream release, while each is drained.
package containerd

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"kwiz/engine/event"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/phase/kubespray"
	"kwiz/steps/internal/release"
	"kwiz/steps/op"
)

// Facts is what is left of a replacement. The zero value is none.
type Facts struct {
	Version   release.Version
	Machines  []*cluster.Machine
	Inventory kubespray.Version

	nodes    []kube.Node // all that take part
	verdicts finding.List
	edits    []event.Edit
}

// Running is the version of a node's containerd. It is zero for another runtime.
func Running(node kube.Node) (v release.Version) {
	if version, isContainerd := strings.CutPrefix(node.Runtime, "containerd://"); isContainerd {
		// as in 1.6.20~ds1
		_, _ = fmt.Sscanf(strings.TrimPrefix(version, "v"), "%d.%d.%d", &v.Major, &v.Minor, &v.Patch)
	}
	return v
}

// Read finds which of the nodes need version v, and tries it on the first of them. The run tries it on every other.
func Read(ctx context.Context, e *op.Env, v release.Version, nodes []kube.Node) (c Facts) {
	s, f := e.Survey, e.Survey.Facts
	c.Version, c.nodes = v, nodes
	var having []*cluster.Machine
	for _, node := range nodes {
		m := f.Machines[node.Name]
		if m == nil || !m.WasRead() || Running(node).IsZero() || Running(node).Compare(v) > 0 {
			continue
		}
		if having = append(having, m); Running(node) != v || m.Jobs[host.RuntimeTrial] != "" {
			c.Machines = append(c.Machines, m)
		}
	}
	c.Inventory = kubespray.ReadVersion(f, "containerd_version", v, having)
	if len(c.Machines) == 0 {
		return c
	}

	sample := c.Machines[0]
	ctx, cancel := context.WithTimeout(ctx, s.Timeouts.Download)
	defer cancel()
	defer e.IsolateDownloads()(ctx, sample)
	next, err := prepareHost(ctx, s, sample, v)
	if c.verdicts = next.check(sample.Name, v); err != nil {
		c.verdicts.Add(finding.DownloadFailed, sample.Name, "kwiz cannot try containerd %s: %v", v, err)
	}
	c.edits = next.edits(sample.Name)
	return c
}

// Has reports whether the named node gets the new containerd.
func (c Facts) Has(name string) bool {
	return slices.ContainsFunc(c.Machines, func(m *cluster.Machine) bool { return m.Name == name })
}

// Check reports on the nodes' runtimes, and on the sample.
func (c Facts) Check() (fs finding.List) {
	for _, node := range c.nodes {
		if now := Running(node); now.IsZero() {
			fs.Merge(finding.OtherRuntime, node.Name, "the node runs %s, not containerd", node.Runtime)
		} else if now.Compare(c.Version) > 0 {
			kind := finding.Downgrade
			kind.Fix = "Set --containerd to that version or a later one: kwiz does not downgrade."
			fs.Merge(kind, node.Name, "containerd is already at %s", now)
		}
	}
	return slices.Concat(fs, c.verdicts, c.Inventory.Check())
}

// Summary is the row for containerd, if it changes.
func (c Facts) Summary() []event.Change {
	if len(c.Machines) == 0 {
		return c.Inventory.Summary()
	}
	now := lists.Map(lists.Filter(c.nodes, func(n kube.Node) bool { return c.Has(n.Name) }), Running)
	to := fmt.Sprintf("%s on %s, after a drain", c.Version, op.Count(len(c.Machines), "node"))
	return []event.Change{{Object: "containerd", From: release.Join(now), To: to}}
}

// Preview shows the files that change on the sample, and in the inventory.
func (c Facts) Preview() []event.Edit { return slices.Concat(c.edits, c.Inventory.Preview()) }
