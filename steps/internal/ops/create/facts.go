package create

import (
	"context"
	"errors"
	"io/fs"
	"strings"

	"kwiz/engine/event"
	"kwiz/steps/internal/blueprint"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/ops/node"
	"kwiz/steps/op"
)

// Facts is how far the creation has come. It is a change in which every host joins.
type Facts struct {
	Bootstrap *Bootstrap
	Change    *node.Change

	NetworkApplied   bool // the CNI plugin's objects are there
	KubeconfigSaved  bool // the file of --kubeconfig is this cluster's already
	KubeconfigExists bool // another file is in its place
}

func gather(ctx context.Context, e *op.Env, o Options) (*Facts, error) {
	spec, _ := o.spec(e.Config) // it has been validated
	if err := o.readInto(&spec); err != nil {
		return nil, err
	}
	saved, err := readLocal(o.Kubeconfig, maxKubeconfig)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, op.Usagef("--kubeconfig: %q: %w", o.Kubeconfig, err)
	}
	c := &Facts{KubeconfigExists: err == nil}

	s := e.Read(ctx, e.Config.Hosts...)
	n := readBootstrap(ctx, s, spec)
	c.Bootstrap, c.Change = n, node.NewChange(s.Facts, e.Allow, n.Nodes()...)
	if fs := CheckStart(s.Facts, n); fs != nil {
		return nil, op.Refusal(fs)
	}
	if !n.Initialized {
		if err := planCluster(ctx, s, n); err != nil {
			return nil, op.UsageError{Err: err}
		}
		c.Change.Nodes.Binaries.Ask(ctx, s, n.Nodes(), n.Version, e.DryRun)
		return c, c.Change.Nodes.ReadSetups(ctx, s, n.Nodes())
	}
	if err := c.Change.Read(ctx, e); err != nil {
		return nil, err
	}
	c.NetworkApplied, _ = s.API.HasAll(ctx, n.Network) // if that cannot be told, they are applied again
	if old, err := kube.ParseKubeconfig(saved); err == nil && len(old.CA()) > 0 && !old.OtherCluster(s.Facts.Admin) {
		c.KubeconfigSaved, c.KubeconfigExists = true, false
	}
	return c, nil
}

// preview shows all that kubeadm and etcd will be told, defaults included, and the files that the hosts get.
func (c *Facts) preview() (p event.Preview) {
	f, n := c.Change.Cluster, c.Bootstrap
	show := func(file string, lines []string) {
		p.Edits = append(p.Edits, event.Edit{File: file, Diff: lists.Map(lines, func(line string) string { return "+" + line })})
	}
	if !n.Initialized {
		input, _ := initInput(f, n, f.Config.Kubeadm, n.First.Runtime, "") // the step will say what is wrong with it
		show("kubeadm's configuration on "+n.First.Name, strings.Split(strings.TrimSpace(string(input)), "\n"))
	}
	if !n.Initialized && n.Members != nil {
		first := n.Members[0]
		show(blueprint.EtcdSettings+" on "+first.Name+", and its like on the other members", asMember(first).Settings(n.etcdMembers()))
	}
	p.Edits = append(p.Edits, c.Change.HostEdits()...)
	return p
}
