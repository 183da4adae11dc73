package endpoint

import (
	"context"
	"errors"
	"slices"
	"strings"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/step"
)

// shared lists the endpoint's addresses that are no node's own: those of a load balancer, and floating ones.
func (e *Facts) shared() []string {
	return lists.Reject(e.Addresses, func(address string) bool {
		isNodes := func(n kube.Node) bool { return slices.Contains(n.Addresses, address) }
		isLoopback := cluster.IsLoopbackName(address)
		return isLoopback || e.Cluster.OwnerOf([]string{address}) != nil ||
			slices.ContainsFunc(e.Cluster.Nodes, isNodes)
	})
}

// Floating lists the endpoint's addresses that the machine holds, and that are not its own.
func (e *Facts) Floating(m *cluster.Machine) []string {
	if !m.WasRead() {
		return nil
	}
	return lists.Filter(e.shared(), m.HasAddress)
}

// floatingNames is what a holder may be set up with: an address, or the endpoint's name.
func (e *Facts) floatingNames() []string {
	if len(e.shared()) == 0 {
		return nil
	}
	return lists.Distinct(append(e.shared(), e.Cluster.Endpoint()))
}

// ReadHolders finds what holds a floating endpoint on the leaving machines. If one of them has the address now,
// it also finds what could take it on the other hosts.
func (e *Facts) ReadHolders(ctx context.Context, s *cluster.Survey, leaving []*cluster.Machine) {
	names := e.floatingNames()
	if names == nil {
		return
	}
	asked := leaving
	if slices.ContainsFunc(leaving, func(m *cluster.Machine) bool { return len(e.Floating(m)) > 0 }) {
		s.ReadHosts(ctx, s.Facts.Config.Hosts)
		asked = s.Facts.Surveyed()
	}
	read := func(ctx context.Context, m *cluster.Machine) (host.Holders, error) {
		return s.Host(m).Holders(ctx, names)
	}
	e.Holders, e.HolderProblems = cluster.ReadEach(ctx, s, asked, read)
}

// Stuck says why the floating address that the machine holds would not move to another host. It is empty if it would.
func (e *Facts) Stuck(m *cluster.Machine, leaving, joining []*cluster.Machine) (why string) {
	standsBy := func(other *cluster.Machine) bool { return len(e.Holders[other.Name].All()) > 0 }
	switch own := e.Holders[m.Name]; {
	case len(e.Floating(m)) == 0:
	case len(own.All()) == 0:
		return "kwiz finds no pod or service on the host that manages the address"
	case len(own.Pods) > 0 && len(joining) > 0: // a new node gets its peers' static pods and DaemonSets
	case !slices.ContainsFunc(lists.Without(e.Cluster.Surveyed(), leaving...), standsBy):
		return "no remaining host runs anything like " + strings.Join(own.All(), " or ") + " to take over the address"
	}
	return ""
}

// Serves reports whether nodes may reach the API through the machine, by a load balancer or a floating address.
func (e *Facts) Serves(m *cluster.Machine) bool {
	return len(e.Holders[m.Name].All())+len(e.Floating(m)) > 0 || m.RunsAPIServer() && len(e.shared()) > 0
}

// HandOver takes a leaving machine out of the endpoint, while it can still come back: it stops what holds a floating
// address, and the API server. Unless a node then reaches the API without the machine, it starts them again.
// A floating address must be gone from the machine, unless the nodes no longer use it.
func (e *Facts) HandOver(s *cluster.Survey, m *cluster.Machine, leaving []*cluster.Machine, release bool) engine.Step {
	holders := e.Holders[m.Name]
	title := "Hand over the endpoint"
	if names := holders.All(); names != nil {
		title = "Hand over the endpoint: stop " + strings.Join(names, " and ")
	}
	return engine.Step{
		ID: "hand-over", Title: title, Timeout: s.Timeouts.Ready,
		Do: func(ctx context.Context) error {
			if err := step.WithdrawCleanup.Add(ctx, m.Name); err != nil {
				return err
			}
			if m.RunsAPIServer() {
				defer step.ShortenOutage(ctx, s, m)()
			}
			err := s.Host(m).Withdraw(ctx, e.floatingNames(), release)
			if err == nil {
				err = e.awaitHandOver(ctx, s, m, leaving)
			}
			if err != nil && ctx.Err() == nil { // the nodes must not be cut off while an operator reads the prompt
				if undone := step.EndWithdrawal(ctx, s, m); undone != nil {
					return errors.Join(err, undone)
				}
				engine.Logf(ctx, "restarted everything that was stopped on %s", m.Name)
			}
			if err == nil && holders.Services != nil {
				engine.Note(ctx, "On %s, kwiz has stopped and disabled %s.", m.Name,
					strings.Join(holders.Services, ", "))
			}
			return err
		},
	}
}

func (e *Facts) awaitHandOver(ctx context.Context, s *cluster.Survey, m *cluster.Machine, leaving []*cluster.Machine,
) error {
	h := s.Host(m)
	if m.RunsAPIServer() { // it serves on for its --shutdown-delay-duration, and answers its requests in flight
		if err := step.WaitForExit(ctx, h, kubeadm.APIServer); err != nil {
			return err
		}
		step.MoveControllers(ctx, s, m)
	}

	// By default this is less than the 50 s after which nodes that are cut off are marked not ready.
	ctx, cancel := context.WithTimeout(ctx, 8*s.Timeouts.Request)
	defer cancel()
	w := newWitnesses(s, leaving)
	err := engine.Await(ctx, "the endpoint to answer without "+m.Name, func(ctx context.Context) error {
		route, err := w.try(ctx)
		if err != nil {
			return err
		}
		now, err := h.ProbeState(ctx)
		if err != nil {
			return err
		}
		if held := e.Floating(m.WithState(now)); len(held) > 0 && route.Host() == e.Cluster.Endpoint() {
			return engine.NotYet("%s still has %s", m.Name, strings.Join(held, ", "))
		}
		engine.Logf(ctx, "%s reaches the API at %s", route.Node, route.Address)
		return nil
	})
	return engine.WithFix(err, "Point the load balancer or the virtual IP at a remaining control plane, "+
		"then run `kwiz resume`. If the failover is slow, raise timeouts.request.")
}
