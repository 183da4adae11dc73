package restore

import (
	"context"
	"errors"
	"maps"
	"net"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"kwiz/engine"
	"kwiz/steps/config"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/phase/join"
	"kwiz/steps/internal/release"
	"kwiz/steps/internal/step"
	"kwiz/steps/op"
)

// registerNodes gives every host that is a node its Node.
func (r *Facts) registerNodes(s *cluster.Survey) engine.Step {
	return engine.Step{
		ID: "register", Title: "Register the missing Nodes", Timeout: s.Timeouts.Ready,
		Do: func(ctx context.Context) error {
			nodes, err := s.API.Nodes(ctx)
			if err != nil {
				return err
			}
			var registering errgroup.Group
			registering.SetLimit(op.Together)
			for _, m := range s.Facts.Named(cluster.Names(r.nodes())...) {
				if m.KubeletActive {
					registering.Go(func() error { return r.register(ctx, s, m, nodes) })
				}
			}
			return registering.Wait()
		},
	}
}

func (r *Facts) register(ctx context.Context, s *cluster.Survey, m *cluster.Machine, restored []kube.Node) error {
	saved, wasSaved := r.Record.node(m.Name)
	at := slices.IndexFunc(restored, func(n kube.Node) bool { return n.Name == m.Name })
	var node kube.Node
	if at >= 0 {
		node = restored[at]
	}
	if at < 0 || node.Created.Before(saved.Created) { // the latter was an earlier host of that name
		var err error
		if node, err = registerAgain(ctx, s, m, at >= 0); err != nil {
			return err
		}
	}
	isNew := wasSaved && node.Created.After(saved.Created)
	if !wasSaved && (m.RunsAPIServer() && !node.ControlPlane || slices.Contains(r.Record.Verify, m.Name)) {
		isNew, saved = true, SavedNode{Tainted: !m.Is(config.Worker)}
		if m.RunsAPIServer() && !node.ControlPlane {
			saved = sharedByControlPlanes(restored, saved)
		}
	}
	if !isNew {
		return nil
	}
	return describeNode(ctx, s, m, node, saved)
}

// registerAgain restarts the kubelet, which registers only as it starts.
func registerAgain(ctx context.Context, s *cluster.Survey, m *cluster.Machine, isTaken bool) (node kube.Node, _ error) {
	if isTaken {
		if err := deleteNode(ctx, s, m.Name); err != nil {
			return node, err
		}
	}
	if err := errors.Join(s.Host(m).DeleteOldBridges(ctx), s.Host(m).RestartKubelet(ctx, "")); err != nil {
		return node, err
	}
	engine.Logf(ctx, "restarted the kubelet on %s, so that it registers", m.Name)
	return node, step.WaitForKubelet(ctx, s, m, m.Name+" to register", func(ctx context.Context) (err error) {
		var exists bool
		if node, exists, err = s.API.Node(ctx, m.Name); err == nil && !exists {
			return engine.NotYet("the node has not registered")
		}
		return err
	})
}

// sharedByControlPlanes adds the labels and taints that all the old control planes have. Others, such as a zone,
// may be wrong for a new one.
func sharedByControlPlanes(restored []kube.Node, saved SavedNode) SavedNode {
	old := lists.Filter(restored, func(n kube.Node) bool { return n.ControlPlane })
	if len(old) == 0 {
		return saved
	}
	first := old[0].LabelsAndTaints()
	saved.Labels, saved.Taints, saved.Balanced = first.Labels, first.Taints, first.Balanced
	for _, n := range old {
		maps.DeleteFunc(saved.Labels, func(key, value string) bool {
			own, has := n.Labels[key]
			return !has || own != value
		})
		saved.Taints = lists.Filter(saved.Taints, n.Has)
	}
	return saved
}

// describeNode gives a Node what the kubelet does not. The pod CIDRs must be those that the host's pods have.
func describeNode(ctx context.Context, s *cluster.Survey, m *cluster.Machine, node kube.Node, saved SavedNode) error {
	if len(saved.PodCIDRs) > 0 && len(node.PodCIDRs) == 0 {
		if err := s.API.SetPodCIDRs(ctx, m.Name, saved.PodCIDRs); err != nil {
			return err
		}
	}
	if saved.Cordoned {
		if err := s.API.SetScheduling(ctx, m.Name, kube.Cordoned); err != nil {
			return err
		}
	}
	const readsAnnotation = 33 // the last minor whose kubeadm upgrade does
	if node.Kubelet.Minor <= readsAnnotation {
		if err := s.API.Annotate(ctx, m.Name, "kubeadm.alpha.kubernetes.io/cri-socket", m.Runtime); err != nil {
			return err
		}
	}
	own := kube.LabelsAndTaints{Labels: saved.Labels, Taints: saved.Taints}.With(m.Taints)
	if err := step.Run(ctx, join.SetLabelsAndTaints(s, m, own)); err != nil || !m.RunsAPIServer() || node.ControlPlane {
		return err
	}
	return s.API.MarkControlPlane(ctx, m.Name, saved.Tainted, saved.Balanced)
}

// deleteNodes deletes those whose hosts are gone, so that their pods start elsewhere.
func (r *Facts) deleteNodes(s *cluster.Survey) engine.Step {
	return engine.Step{
		ID: "delete", Title: "Delete the Nodes of lost hosts", Timeout: s.Timeouts.Ready,
		Do: func(ctx context.Context) error {
			nodes, err := s.API.Nodes(ctx)
			if err != nil {
				return err
			}
			var deleting errgroup.Group
			deleting.SetLimit(op.Together)
			for _, node := range nodes {
				deleting.Go(func() error {
					if !r.mayBeGone(node.Name) {
						return nil
					}
					if r.Record.Nodes == nil && r.Cluster.Machines[node.Name] == nil && r.kubeletAnswers(ctx, s, node) {
						engine.Note(ctx, "The node %s runs, and is not in the configuration. "+
							"Check that its kubelet reaches the API at %s.", node.Name, r.Record.Endpoint)
						return nil
					}
					return deleteNode(ctx, s, node.Name)
				})
			}
			return deleting.Wait()
		},
	}
}

// mayBeGone goes by the Nodes from before the restore, or else by the hosts. One that does not answer may come back.
func (r *Facts) mayBeGone(name string) bool {
	m := r.Cluster.Machines[name]
	if _, wasSaved := r.Record.node(name); wasSaved || slices.Contains(r.nodes(), m) {
		return false
	}
	return r.Record.Nodes != nil || m == nil || m.WasRead() && !m.HasKubelet()
}

// kubeletAnswers is true unless a control plane finds the node's port closed or silent, or another host's.
func (r *Facts) kubeletAnswers(ctx context.Context, s *cluster.Survey, node kube.Node) bool {
	return slices.ContainsFunc(node.Addresses, func(address string) bool {
		hasIt := func(m *cluster.Machine) bool { return m.WasRead() && m.HasAddress(address) }
		if slices.ContainsFunc(s.Facts.Surveyed(), hasIt) {
			return false
		}
		ctx, cancel := context.WithTimeout(ctx, s.Timeouts.Request)
		defer cancel()
		conn, err := s.Host(r.Servers[0]).Dial(ctx, net.JoinHostPort(address, "10250"))
		if err == nil {
			_ = conn.Close()
		}
		return err == nil || cluster.Inconclusive(err)
	})
}

func deleteNode(ctx context.Context, s *cluster.Survey, name string) error {
	pods, err := s.API.ForgetPods(ctx, name)
	if err != nil {
		return err
	}
	engine.Logf(ctx, "deleting the Node %s, and its %s", name, op.Count(len(pods), "pod"))
	return s.API.DeleteNode(ctx, name) // a finalizer has to wait for the controllers
}

// shouldReport is false for a node that was down before the run.
func (r *Facts) shouldReport(m *cluster.Machine) bool {
	saved, wasSaved := r.Record.node(m.Name)
	return (m.KubeletActive || slices.Contains(r.Servers, m)) && (!wasSaved || saved.Ready)
}

// awaitNode asks for a heartbeat, since the Node is Ready in the snapshot whatever its kubelet does.
func (r *Facts) awaitNode(s *cluster.Survey, m *cluster.Machine) engine.Step {
	wait := step.Wait(s, "ready", "Wait until Ready", func(ctx context.Context) error {
		began := kube.Heartbeat{Last: r.Cluster.Time.Add(m.ClockAhead - time.Second)}
		if err := step.WaitForHeartbeat(ctx, s, m, m.Name+" to report", began); err != nil {
			return err
		}
		return step.WaitForKubelet(ctx, s, m, m.Name+" to be Ready", func(ctx context.Context) error {
			return step.NodeReadiness(ctx, s, m.Name, release.Version{})
		})
	})
	wait.Skippable = true
	return wait
}
