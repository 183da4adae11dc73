package steps

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/steps/config"
	"kwiz/steps/internal/act"
	"kwiz/steps/internal/blueprint"
	"kwiz/steps/internal/check"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/kube"
)

// creation is a change in which every host joins, to a cluster that may be yet to be made.
type creation struct {
	change
	founding   *cluster.Founding
	networked  bool   // the network's objects are there
	kubeconfig string // the file, if it is yet to be written
	overwrite  bool   // another is in its place, which is a finding
}

func createRunbook(c creation) [][]engine.Stage {
	return [][]engine.Stage{
		c.prepareFirst(),
		c.foundEtcd(),
		c.kubeadmInit(),
		c.joinAll(),
		c.awaitAll(),
		c.enterBalancerAsJoined(),
		c.updateNoProxy(),
		c.finish(),
	}
}

func (c *Cluster) create(ctx context.Context, cfg *config.Config, r Request) (act.Actor, engine.Plan, error) {
	if c.options.Served && r.Create.namesFiles() {
		return act.Actor{}, engine.Plan{}, usagef("a policy, a manifest or a kubeconfig would be a file of the server's, and cannot be named over SSH")
	}
	wish, _ := r.Create.wish(cfg) // it has been validated
	if err := r.Create.readInto(&wish); err != nil {
		return act.Actor{}, engine.Plan{}, err
	}
	inTheWay, err := readLocal(r.Create.Kubeconfig, maxKubeconfig)
	exists := err == nil
	if !exists && !errors.Is(err, fs.ErrNotExist) {
		return act.Actor{}, engine.Plan{}, usagef("--kubeconfig: %q: %w", r.Create.Kubeconfig, err)
	}

	a := c.survey(ctx, cfg, cfg.Hosts)
	n := a.ReadFounding(ctx, wish)
	if !n.Reached() || n.Taken || n.Founded && a.Blind() != nil {
		return a, engine.Plan{Findings: check.Create(a.Facts, n, r.Allow)}, nil
	}
	cr := creation{change: change{Actor: a, request: r, Change: check.Change{Joining: n.Nodes(), Allow: r.Allow}}, founding: n, kubeconfig: r.Create.Kubeconfig, overwrite: exists}
	if n.Founded {
		cr.study(ctx)
		cr.networked, _ = a.API.HasAll(ctx, n.Network) // if that cannot be told, they are applied again
		if old, err := kube.ParseKubeconfig(inTheWay); err == nil && len(old.CA()) > 0 && !old.OtherCluster(a.Admin) {
			cr.kubeconfig, exists = "", false
		}
	} else {
		if err := a.Foresee(ctx, n); err != nil {
			return a, engine.Plan{}, UsageError{err}
		}
		a.AskMirror(ctx, cr.Joining, n.Version, r.DryRun)
		a.ReadSetups(ctx, cr.Joining)
		cr.Actor = a.Expecting(func(ctx context.Context) (act.Actor, error) { return c.meetNewborn(ctx, a.Config) })
	}
	return cr.Actor, engine.Plan{
		Title:    "create " + a.Kubeadm.Version.String(),
		Findings: append(check.Create(a.Facts, n, r.Allow), when(exists, check.KubeconfigExists(cr.kubeconfig)...)...),
		Preview:  event.Preview{Edits: append(cr.foundingEdits(), cr.hostEdits()...)},
		Stages:   slices.Concat(createRunbook(cr)...),
		Inputs: map[string]string{
			"the network's manifest": digest(fmt.Sprintf("%#v", wish.Network)), "the audit policy": digest(wish.AuditPolicy),
		},
	}, nil
}

// meetNewborn surveys the cluster that kubeadm init has just made, as node add would.
func (c *Cluster) meetNewborn(ctx context.Context, cfg *config.Config) (a act.Actor, err error) {
	_ = engine.During(ctx, "the new cluster to be read", func() error {
		a = c.survey(ctx, cfg, cfg.Hosts)
		if err = cmp.Or(a.APIProblem, a.EtcdProblem); err == nil {
			a.ReadSetups(ctx, only(a.Surveyed(), a.NeedsNode))
			err = a.APIProblem
		}
		return nil
	})
	for _, m := range a.Surveyed() {
		if problem := cmp.Or(m.Problem, m.SetupProblem); problem != nil {
			err = fmt.Errorf("%s: %w", m.Name, problem)
		}
	}
	return a, engine.Retryable(err)
}

// foundingEdits shows all that kubeadm and etcd will be told, defaults included.
func (c creation) foundingEdits() (edits []event.Edit) {
	n := c.founding
	if n.Founded {
		return nil
	}
	show := func(file string, lines []string) {
		edit := event.Edit{File: file}
		for _, line := range lines {
			edit.Diff = append(edit.Diff, "+"+line)
		}
		edits = append(edits, edit)
	}
	input, _ := c.InitInput(n, c.Config.Kubeadm, n.Founder.Runtime, "") // the step will say what is wrong with it
	show("kubeadm's configuration on "+n.Founder.Name, strings.Split(strings.TrimSpace(string(input)), "\n"))
	if n.Members != nil {
		show(blueprint.EtcdSettings+" on "+n.Members[0].Name+", and its like on the other members", n.Members[0].AsMember().Settings(n.Roll()))
	}
	return edits
}
