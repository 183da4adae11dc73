package endpoint

import (
	"cmp"
	"context"
	"slices"

	"kwiz/engine"
	"kwiz/steps/config"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/lists"
	"kwiz/steps/op"
)

const testID = "endpoint-answers"

// IsTest reports whether an earlier run's step is that of Test.
func IsTest(s op.PastStep) bool { return s.ID == testID }

// Test is the stage that ends any change of control planes: a node must reach the API as its kubeconfig says.
func Test(e *op.Env) op.Stage {
	planned := e.Survey
	if planned.Facts.EtcdOnly {
		return op.Stage{}
	}
	test := engine.Step{
		ID: testID, Title: "Reach the API from a node", Timeout: planned.Timeouts.Step,
		Harmless: true, Interruptible: true, Skippable: true,
		Do: func(ctx context.Context) error {
			s := planned.Current()
			if s == nil { // the run has created the cluster, and has had no need to read it
				s = e.Fleet.Survey(ctx, planned.Facts.Config, planned.Facts.Config.Hosts)
			}
			if s.API == nil {
				return s.Facts.APIProblem
			}
			w := newWitnesses(s, nil)
			err := engine.Await(ctx, "the endpoint to answer", func(ctx context.Context) error {
				route, err := w.try(ctx)
				if err == nil {
					engine.Logf(ctx, "%s reaches the API at %s", route.Node, route.Address)
				} else if owner := w.downBeforehand(ctx, route); owner != nil {
					// A repair, such as a restore, must be able to finish: the endpoint can move only after it.
					engine.Note(ctx, "Nodes still cannot reach the API: the endpoint %s is %s, which is down. "+
						"Start %[2]s again, or run `kwiz node remove %[2]s --dead`.", route.Address, owner.Name)
					return nil
				}
				return err
			})
			return engine.WithFix(err, "Check that the load balancer, the virtual IP or the DNS name points to the "+
				"current control planes. `kwiz status` tests the endpoint from every node.")
		},
	}
	return op.Once("endpoint-test", "Test the endpoint", op.LocalLane, test)
}

// maxWitnesses is how many nodes may fail to answer SSH, or to reach the API, before no further one is asked.
const maxWitnesses = 3

// witnesses are the nodes from which the endpoint is tested.
type witnesses struct {
	s                      *cluster.Survey
	workers, controlPlanes []*cluster.Machine
}

// newWitnesses puts the Ready nodes first, and among them those to which kwiz is connected already.
func newWitnesses(s *cluster.Survey, leaving []*cluster.Machine) *witnesses {
	f := s.Facts
	machines := f.Surveyed()
	for _, h := range lists.Filter(f.Config.Hosts, config.Host.HasNodeRole) {
		if f.Machines[h.Name] == nil {
			machines = append(machines, &cluster.Machine{Host: h})
		}
	}
	machines = lists.Filter(lists.Without(machines, leaving...), func(m *cluster.Machine) bool {
		return m.Problem == nil && m.Address != ""
	})
	unready := func(m *cluster.Machine) int {
		if node, exists := f.Node(m.Name); exists && node.Ready() {
			return 0
		}
		return 1
	}
	slices.SortStableFunc(machines, func(a, b *cluster.Machine) int { return cmp.Compare(unready(a), unready(b)) })
	return &witnesses{s, lists.Reject(machines, f.IsControlPlane), lists.Filter(machines, f.IsControlPlane)}
}

// try succeeds if one worker reaches the API. Control planes, whose kubelets may use their own API servers,
// are asked only if no worker can be.
func (w *witnesses) try(ctx context.Context) (cluster.Route, error) {
	route, err := w.tryFrom(ctx, w.workers, host.KubeletConf)
	if route.Node != "" {
		return route, err
	}
	w.workers = nil
	return w.tryFrom(ctx, w.controlPlanes, host.AdminConf)
}

// tryFrom returns the route that worked, or the first that did not. It is zero if no machine could be asked.
func (w *witnesses) tryFrom(ctx context.Context, machines []*cluster.Machine, file string) (cluster.Route, error) {
	var failed cluster.Route
	failure, tries := engine.NotYet("no node could run the test"), 0
	for _, m := range machines {
		if tries == maxWitnesses {
			break
		}
		state, err := w.s.Host(m).ProbeState(ctx)
		if err != nil {
			tries++
			continue
		}
		route, isNode := w.s.Facts.RouteIn(m.WithState(state), file)
		if !isNode {
			continue
		}
		if err = w.s.TryRoute(ctx, m, route); err == nil {
			return route, nil
		}
		if tries++; failed.Node == "" && !cluster.Inconclusive(err) {
			failed, failure = route, engine.NotYet("%s cannot reach the API at %s: %v", m.Name, route.Address, err)
		}
	}
	return failed, failure
}

// downBeforehand finds the control plane to which alone the route leads, if that was down before the run.
func (w *witnesses) downBeforehand(ctx context.Context, route cluster.Route) *cluster.Machine {
	isDown := func(m *cluster.Machine) bool { // if the whole API was down, the run was to bring it back
		return !cluster.Answered(m.Problem) || m.APIProblem != nil && w.s.Facts.APIProblem == nil
	}
	nodes := slices.Concat(w.workers, w.controlPlanes)
	at := slices.IndexFunc(nodes, func(m *cluster.Machine) bool { return m.Name == route.Node })
	if at < 0 || !slices.ContainsFunc(w.s.Facts.Surveyed(), isDown) {
		return nil
	}
	if owner := w.s.Facts.OwnerOf(w.s.Resolve(ctx, nodes[at], route.Host())); owner != nil && isDown(owner) {
		return owner
	}
	return nil
}
