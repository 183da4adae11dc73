package steps

import (
	"context"
	"slices"

	"kwiz/engine/event"
	"kwiz/steps/config"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/ops/backup"
	"kwiz/steps/internal/ops/certs"
	"kwiz/steps/internal/ops/cordon"
	"kwiz/steps/internal/ops/create"
	"kwiz/steps/internal/ops/defrag"
	"kwiz/steps/internal/ops/drain"
	"kwiz/steps/internal/ops/etcdupgrade"
	"kwiz/steps/internal/ops/kubeconfig"
	"kwiz/steps/internal/ops/node"
	"kwiz/steps/internal/ops/reboot"
	"kwiz/steps/internal/ops/reconfigure"
	"kwiz/steps/internal/ops/restore"
	"kwiz/steps/internal/ops/setendpoint"
	"kwiz/steps/internal/ops/snapshot"
	"kwiz/steps/internal/ops/upgrade"
	"kwiz/steps/internal/ops/verifynode"
	"kwiz/steps/op"
)

// Operations is every operation, in the order of the menu. Commands, forms, completion, sessions,
// hooks and resume know of an operation only through this list, and so do the tests that cover all of them.
var Operations = []op.Operation{
	node.Add,
	node.Remove,
	node.Replace,
	drain.Drain,
	cordon.Cordon,
	drain.Uncordon,
	reboot.Reboot,
	verifynode.Verify,
	upgrade.Upgrade,
	reconfigure.Apply,
	reconfigure.Adopt,
	setendpoint.Set,
	backup.Create,
	restore.Recover,
	snapshot.Snapshot,
	restore.Restore,
	etcdupgrade.Upgrade,
	defrag.Defrag,
	certs.Renew,
	certs.AddSAN,
	create.Create,
	kubeconfig.Write,
}

// Allowable lists the IDs of the findings that a request can override.
func Allowable() (ids []string) {
	for _, kind := range finding.Kinds {
		if kind.Weight == finding.Blocks {
			ids = append(ids, kind.ID)
		}
	}
	return ids
}

// IsProblem reports whether such a finding means that something is broken, even where it blocks nothing.
func IsProblem(f event.Finding) bool {
	return slices.ContainsFunc(finding.Kinds, func(k finding.Kind) bool {
		return k.ID == f.ID && k.Weight != finding.Warns
	})
}

// Upgrades lists the versions that the mirror offers. It is empty if the cluster or the mirror does not answer.
func (c *Cluster) Upgrades(ctx context.Context) []string {
	if s := c.survey(ctx, c.reload(), nil); s.Facts.APIProblem == nil {
		return upgrade.Offered(ctx, s)
	}
	return nil
}

// LoadConfig reads a kwiz.yaml, whose hooks may name any of the Operations.
func LoadConfig(path string) (*config.Config, error) {
	return config.Load(path, lists.Map(Operations, func(o op.Operation) string { return o.New().Name() })...)
}

// Operations is for the wizard's menu.
func (c *Cluster) Operations() []op.Operation { return Operations }
