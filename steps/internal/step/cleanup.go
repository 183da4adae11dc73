package step

import (
	"context"
	"fmt"
	"strings"
	"time"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
)

// Cleanup undoes one kind of temporary change, such as a cordon. A step calls Add before it makes the change.
// Unless a step calls Drop, the runner undoes the change when the run ends, or when a later run continues it.
type Cleanup struct {
	Kind      string // journals keep it, so it never changes
	Title     string // with %s for the object
	OnHost    bool   // the object is a host that was surveyed; otherwise it is in the API
	NoCluster bool   // it is due also where the cluster is gone, or not yet created
	Restarts  bool   // Undo restarts components and waits for them
	Undo      Undo
	Remains   func(ctx context.Context, s *cluster.Survey, object string) (bool, error) // asks the cluster after Undo
}

// Undo must be safe to repeat, and to call for a change that was never made.
type Undo func(ctx context.Context, s *cluster.Survey, object string) error

var cleanups = map[string]Cleanup{}

// DefineCleanup makes a kind known to CleanUp. Call it only to initialize a package's variable.
func DefineCleanup(c Cleanup) Cleanup {
	cleanups[c.Kind] = c
	return c
}

func (c Cleanup) of(object string) event.Cleanup {
	return event.Cleanup{Kind: c.Kind, Object: object, Title: fmt.Sprintf(c.Title, object)}
}

// Add records the cleanup in the journal. On an error, the change must not be made.
func (c Cleanup) Add(ctx context.Context, object string) error {
	return engine.AddCleanup(ctx, c.of(object))
}

// Drop records that the change has been undone, or made for good.
func (c Cleanup) Drop(ctx context.Context, object string) { engine.DropCleanup(ctx, c.of(object)) }

// IsPending reports whether this run, or the one that it continues, has added the cleanup.
func (c Cleanup) IsPending(ctx context.Context, object string) bool {
	return engine.HasCleanup(ctx, c.of(object))
}

// NodeShows is a Remains that looks at a Node.
func NodeShows(shows func(kube.Node) bool) func(context.Context, *cluster.Survey, string) (bool, error) {
	return func(ctx context.Context, s *cluster.Survey, name string) (bool, error) {
		node, _, err := s.API.Node(ctx, name)
		return shows(node), err
	}
}

// HostShows is a Remains that looks at a host.
func HostShows[T host.Probed](shows func(*T) bool) func(context.Context, *cluster.Survey, string) (bool, error) {
	return func(ctx context.Context, s *cluster.Survey, name string) (bool, error) {
		f, err := host.Probe[T](ctx, s.Host(s.Facts.Machines[name]))
		return err == nil && shows(f), err
	}
}

// HostsOf lists the hosts that the cleanups are on.
func HostsOf(due []event.Cleanup) (names []string) {
	for _, c := range due {
		if cleanups[c.Kind].OnHost {
			names = append(names, c.Object)
		}
	}
	return names
}

// CleanupTimeout is how long a recorded cleanup may take.
func CleanupTimeout(s *cluster.Survey, due event.Cleanup) time.Duration {
	if cleanups[due.Kind].Restarts {
		return s.Timeouts.Step + 2*s.Timeouts.Ready
	}
	return s.Timeouts.Step
}

// CleanUp does a recorded cleanup, and succeeds only if the cluster then shows the change undone.
func CleanUp(ctx context.Context, s *cluster.Survey, due event.Cleanup) error {
	c, known := cleanups[due.Kind]
	if !c.NoCluster {
		if s = s.Current(); s == nil {
			return nil // it is an earlier run's, on a cluster that is gone
		}
	}
	reachable := s.API != nil
	if c.OnHost {
		reachable = s.Facts.Machines[due.Object] != nil
	}
	if !known || !reachable || strings.Contains(due.Object, event.Redacted) {
		return fmt.Errorf(
			"cannot do the cleanup %q: the cluster or the host is unreachable; run kwiz status", due.Title)
	}
	if err := c.Undo(ctx, s, due.Object); err != nil {
		return err
	}
	if remains, err := c.Remains(ctx, s, due.Object); err != nil || !remains {
		return err
	}
	return engine.NotYet("the cleanup %q has had no effect", due.Title)
}
