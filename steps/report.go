package steps

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"al.essio.dev/pkg/shellescape"

	"kwiz/engine/event"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/etcd"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/lists"
	"kwiz/steps/op"
)

// A report says what is different, by reading the cluster again. It does not repeat what the plan promised.

// clusterState is what a report compares.
type clusterState struct {
	nodes             []kube.Node
	members           etcd.Members
	version, endpoint string
	unread            bool // the API could not be read, so there is nothing to compare the nodes with
}

// reporter notes the cluster's state ahead of a run, and returns the plan's Report.
func (c *Cluster) reporter(s *cluster.Survey, work op.Plan) func(context.Context, event.Result, bool) *event.Report {
	f := s.Facts
	before := clusterState{
		slices.Clone(f.Nodes), slices.Clone(f.Etcd), f.Kubeadm.Version.String(), f.Kubeadm.Endpoint,
		f.APIProblem != nil && s.Current() != nil,
	}
	return func(ctx context.Context, result event.Result, asPlanned bool) *event.Report {
		r := new(event.Report)
		if now := s.Current(); now != nil {
			ctx, cancel := context.WithTimeout(ctx, s.Timeouts.Request)
			defer cancel()
			r = readBack(ctx, now, before)
		}
		if result != event.Done {
			return r
		}
		if asPlanned { // the plan's word is all that there is for these
			r.Changes = append(r.Changes, work.Results...)
		}
		r.Next = slices.Concat(r.Next, c.uncordonAdvice(before, work, r.Cordoned), work.Next)
		return r
	}
}

// uncordonAdvice leaves out the nodes that somebody else has cordoned.
func (c *Cluster) uncordonAdvice(before clusterState, work op.Plan, cordoned []string) []string {
	was, worked := byName(before.nodes), map[string]bool{}
	for _, stage := range work.Stages {
		for _, host := range stage.Hosts() {
			worked[host] = true
		}
	}
	own := lists.Filter(cordoned, func(name string) bool { return worked[name] && !was[name].Cordoned })
	if len(own) == 0 {
		return nil
	}
	command := shellescape.QuoteCommand(slices.Concat(c.options.Invocation, []string{"uncordon"}, own))
	return []string{"When the maintenance is over, run `" + command + "`."}
}

func readBack(ctx context.Context, s *cluster.Survey, before clusterState) *event.Report {
	r, after := new(event.Report), before
	var (
		reading sync.WaitGroup
		etcdErr error
		apiErr  error
	)
	if s.Etcd != nil {
		reading.Go(func() { after.members, etcdErr = s.Etcd.MembersSince(ctx, before.members) })
	}
	if s.API != nil {
		reading.Go(func() { r.Pods = s.API.Moves(ctx, &s.Evictions) })
		reading.Go(func() { after.nodes, apiErr = s.API.Nodes(ctx) })
		reading.Go(func() {
			if config, err := s.ReadKubeadm(ctx); err == nil {
				after.version, after.endpoint = config.Version.String(), config.Endpoint
			}
		})
	}
	reading.Wait()

	if err := cmp.Or(apiErr, etcdErr); err != nil {
		r.Problem = err.Error()
	}
	if s.API != nil && apiErr == nil && !before.unread {
		r.Changes = slices.Concat(changed("Kubernetes", before.version, after.version),
			nodeChanges(before.nodes, after.nodes), changed("controlPlaneEndpoint", before.endpoint, after.endpoint))
	}
	if s.API != nil && apiErr == nil {
		r.Cordoned = cluster.NodeNames(lists.Filter(after.nodes, func(n kube.Node) bool { return n.Cordoned }))
	}
	if etcdErr == nil {
		r.Changes = append(r.Changes, memberChanges(before.members, after.members)...)
	}
	if before.endpoint != "" && before.endpoint != after.endpoint {
		r.Next = append(r.Next, "Point kubeconfigs outside the cluster to https://"+after.endpoint+".")
	}
	return r
}

func changed(object, from, to string) []event.Change {
	if from == to {
		return nil
	}
	return []event.Change{{Object: object, From: from, To: to}}
}

// groupedChanges gives one row to all the objects of a kind that have changed in the same way.
type groupedChanges struct {
	order []event.Change // the Object is the kind
	names map[event.Change][]string
}

func (g *groupedChanges) add(kind, name, from, to string) {
	if from == to {
		return
	}
	key := event.Change{Object: kind, From: from, To: to}
	if g.names == nil {
		g.names = map[event.Change][]string{}
	}
	if g.names[key] == nil {
		g.order = append(g.order, key)
	}
	g.names[key] = append(g.names[key], name)
}

func (g *groupedChanges) list() []event.Change {
	return lists.Map(g.order, func(c event.Change) event.Change {
		names := g.names[c]
		if c.Object == "Node" && len(names) > 1 {
			c.Object = "Nodes"
		}
		c.Object += " " + finding.Some(names)
		return c
	})
}

func byName(nodes []kube.Node) map[string]kube.Node {
	named := map[string]kube.Node{}
	for _, n := range nodes {
		named[n.Name] = n
	}
	return named
}

func nodeChanges(before, after []kube.Node) []event.Change {
	var changes groupedChanges
	was, is := byName(before), byName(after)
	for _, old := range before {
		if _, stays := is[old.Name]; !stays {
			changes.add("Node", old.Name, "", "removed")
		}
	}
	for _, n := range after {
		old, existed := was[n.Name]
		if !existed {
			roles := lists.Join(cluster.RolesOf(n), " and ")
			changes.add("Node", n.Name, "", fmt.Sprintf("joined as %s, %s, %s", roles, n.Kubelet, nodeState(n)))
			continue
		}
		if old.BootID != n.BootID {
			changes.add("Node", n.Name, "", "rebooted; now "+nodeState(n))
		} else {
			changes.add("Node", n.Name, nodeState(old), nodeState(n))
		}
		changes.add("kubelet on", n.Name, old.Kubelet.String(), n.Kubelet.String())
		changes.add("Kernel on", n.Name, old.Kernel, n.Kernel)
		changes.add("Runtime on", n.Name, old.Runtime, n.Runtime)
	}
	return changes.list()
}

func nodeState(n kube.Node) string {
	state := "Ready"
	if !n.Ready() {
		state = "NotReady"
	}
	if n.Cordoned {
		state += ", cordoned"
	}
	return state
}

func memberChanges(before, after etcd.Members) []event.Change {
	var versions groupedChanges
	for _, m := range after {
		if old, _ := before.ByID(m.ID); !old.Version.IsZero() && !m.Version.IsZero() {
			versions.add("etcd on", m.String(), old.Version.String(), m.Version.String())
		}
	}
	return append(op.MembersChange(before, after), versions.list()...)
}
