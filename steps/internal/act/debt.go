package act

import (
	"context"
	"fmt"
	"strings"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/kubeadm"
)

// What a run can owe. These names are in journals, and never change.
const (
	cordonDebt  = "cordon"  // of a node
	steerDebt   = "steer"   // pods away from a node
	tokenDebt   = "token"   // by its ID
	detourDebt  = "detour"  // of a host's kubelet
	learnerDebt = "learner" // that a host's join may leave in etcd
	hieraDebt   = "hiera"   // a host's entries there
	restoreDebt = "restore" // what is stopped on a host
	stagedDebt  = "staged"  // a snapshot that is unpacked on a host
)

// A cleanup undoes one kind of temporary change. remains asks the cluster whether the change is still there.
type cleanup struct {
	undo    func(context.Context) error
	remains func(context.Context) (bool, error)
}

// CleanUp does a cleanup, and succeeds only if the cluster then shows the change undone.
func (a Actor) CleanUp(ctx context.Context, debt event.Cleanup) error {
	a, created := a.current()
	if !created {
		return nil // it is an earlier run's, on a cluster that is gone
	}
	c, known := a.cleanupFor(debt)
	if !known || strings.Contains(debt.Object, event.Redacted) {
		return fmt.Errorf("cannot do the cleanup %q: the cluster or the host is unreachable; see kwiz status", debt.Title)
	}
	if err := c.undo(ctx); err != nil {
		return err
	}
	if remains, err := c.remains(ctx); err != nil || !remains {
		return err
	}
	return engine.NotYet("the cleanup %q has had no effect", debt.Title)
}

func (a Actor) cleanupFor(debt event.Cleanup) (_ cleanup, known bool) {
	name, m := debt.Object, a.Machines[debt.Object]
	nodeShows := func(shows func(kube.Node) bool) func(context.Context) (bool, error) {
		return func(ctx context.Context) (bool, error) {
			node, _, err := a.API.Node(ctx, name)
			return shows(node), err
		}
	}
	hostShows := func(shows func(*host.Facts) bool) func(context.Context) (bool, error) {
		return func(ctx context.Context) (bool, error) {
			f, err := a.Host(m).QuickProbe(ctx)
			return err == nil && shows(f), err
		}
	}

	switch debt.Kind {
	case cordonDebt:
		return cleanup{
			func(ctx context.Context) error { return a.liftCordon(ctx, name) },
			nodeShows(func(n kube.Node) bool { return n.TempCordoned }),
		}, a.API != nil
	case steerDebt:
		return cleanup{
			func(ctx context.Context) error { return a.API.RemoveTaint(ctx, name, kube.PendingMaintenance) },
			nodeShows(func(n kube.Node) bool { return n.Has(kube.PendingMaintenance) }),
		}, a.API != nil
	case tokenDebt:
		return cleanup{
			func(ctx context.Context) error { return a.API.DeleteToken(ctx, name) },
			func(ctx context.Context) (bool, error) { return a.API.HasToken(ctx, name) },
		}, a.API != nil
	case detourDebt:
		return cleanup{
			func(ctx context.Context) error { return a.endDetour(ctx, m) },
			hostShows(func(f *host.Facts) bool { return f.APIOverride }),
		}, m != nil
	case learnerDebt:
		return cleanup{
			func(ctx context.Context) error { return a.dropLearner(ctx, m) },
			func(ctx context.Context) (bool, error) { _, own, _, err := a.member(ctx, m); return own.Learner, err },
		}, m != nil
	case hieraDebt:
		return cleanup{
			func(ctx context.Context) error { return a.dropFromHiera(ctx, m) },
			func(ctx context.Context) (bool, error) { return a.strayInHiera(ctx, m) },
		}, m != nil && a.HasHiera()
	case restoreDebt:
		return cleanup{
			func(ctx context.Context) error { return a.undoRestore(ctx, m, a.restart) },
			hostShows(func(f *host.Facts) bool { return f.Files[host.Parked+"/"+kubeadm.APIServer+".yaml"] != nil }),
		}, m != nil
	case stagedDebt:
		return cleanup{
			func(ctx context.Context) error { return a.undoRestore(ctx, m, a.unstage) },
			hostShows(func(f *host.Facts) bool { return f.Restore.Hash != "" }),
		}, m != nil
	}
	return cleanup{}, false
}

// Repay is CleanUp as a step, for a debt that an earlier run left.
func (a Actor) Repay(debt event.Cleanup) engine.Step {
	return engine.Step{
		ID: debt.Kind + "-" + debt.Object, Title: debt.Title, Timeout: a.Config.Timeouts.Step,
		Done: func(ctx context.Context) (bool, error) { return !engine.HasCleanup(ctx, debt), nil },
		Do: func(ctx context.Context) error {
			if err := a.CleanUp(ctx, debt); err != nil {
				return err
			}
			engine.DropCleanup(ctx, debt)
			return nil
		},
	}
}

// CloseRun is all that is left of an earlier run whose work is done. Running it takes that run's lock, and ends its story.
func (a Actor) CloseRun(run string) engine.Step {
	return engine.Step{
		ID: "close", Title: "Close run " + run, Timeout: a.Config.Timeouts.Step,
		Done: func(context.Context) (bool, error) { return true, nil },
	}
}
