package verify

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"time"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/lists"
)

const (
	// gracePeriod is how long a node may fail what others pass, once its CNI plugin and kube-proxy are ready.
	gracePeriod = 45 * time.Second
	// maxCandidates limits how many other nodes are tried, since each unreachable one costs a timeout.
	maxCandidates = 6
)

// comparison tests one node. It takes one other node, to have a pod to reach, and a second one once a test fails:
// only a third node tells which end of a broken connection is at fault.
type comparison struct {
	s          *cluster.Survey
	batch      string
	to         host.Destinations
	own        *testedNode
	others     []*testedNode
	candidates []string

	made         int // test pods
	compared     int // rounds
	failingSince time.Time
	findings     finding.List
}

func newComparison(ctx context.Context, s *cluster.Survey, name, batch string) (*comparison, error) {
	c := &comparison{s: s, batch: batch, candidates: candidates(s.Facts, name)}
	service, err := s.API.APIService(ctx)
	if err != nil {
		return nil, err
	}
	if c.to.Service, err = netip.ParseAddrPort(service); err != nil {
		return nil, err
	}
	c.to.ServiceName = "kubernetes.default.svc." + s.Facts.Kubeadm.Network().Domain
	node, exists, err := s.API.Node(ctx, name)
	if err != nil {
		return nil, err
	}
	if !exists {
		return nil, fmt.Errorf("there is no node %s", name)
	}
	c.own = c.testedNode(node)
	return c, nil
}

// candidates takes control planes and workers in turn, since their networks may differ.
func candidates(f *cluster.Facts, tested string) (names []string) {
	nodes := lists.Filter(f.Nodes, func(n kube.Node) bool {
		_, listed := f.Config.Host(n.Name)
		m := f.Machines[n.Name]
		return n.Name != tested && listed && (m == nil || m.Problem == nil)
	})
	isControlPlane := func(n kube.Node) bool { return n.ControlPlane }
	roles := [][]kube.Node{lists.Filter(nodes, isControlPlane), lists.Reject(nodes, isControlPlane)}
	for i := range nodes {
		for _, role := range roles {
			if i < len(role) {
				names = append(names, role[i].Name)
			}
		}
	}
	return names
}

func (c *comparison) testedNode(node kube.Node) *testedNode {
	m := c.s.Facts.Machines[node.Name]
	if m == nil {
		h, _ := c.s.Facts.Config.Host(node.Name)
		m = &cluster.Machine{Host: h}
	}
	c.made++
	pod := kube.TestPod{
		Name: fmt.Sprintf("kwiz-verify-%s-%d", c.batch, c.made), Batch: c.batch, Node: node,
		Life: c.s.Timeouts.Ready + time.Minute,
	}
	return &testedNode{s: c.s, host: c.s.Host(m), pod: pod, port: uint16(10000 + c.made), results: Results{}}
}

// recruit brings the other nodes up to a number, from those that are Ready and that no run is working on.
func (c *comparison) recruit(ctx context.Context, count int) error {
	for ; len(c.others) < count && len(c.candidates) > 0 && c.made <= maxCandidates; c.candidates = c.candidates[1:] {
		node, exists, err := c.s.API.Node(ctx, c.candidates[0])
		if err != nil {
			return err
		}
		if exists && node.Ready() && !node.TempCordoned && !node.Has(kube.Joining) {
			c.others = append(c.others, c.testedNode(node))
		}
	}
	return nil
}

func (c *comparison) all() []*testedNode { return append([]*testedNode{c.own}, c.others...) }

// each calls do for the nodes at once. It returns the tested node's error, and gives up another node that has one.
func (c *comparison) each(ctx context.Context, nodes []*testedNode, do func(*testedNode) error) error {
	errs := make([]error, len(nodes))
	cluster.Each(nodes, func(n *testedNode) { errs[slices.Index(nodes, n)] = do(n) })
	if errs[0] != nil {
		return engine.Retryable(errs[0]) // the pod may be restarting
	}
	for i, n := range nodes {
		if errs[i] != nil {
			engine.Logf(ctx, "cannot compare with %s: %v", n.name(), errs[i])
			n.close()
			c.others = lists.Without(c.others, n)
		}
	}
	if err := errors.Join(errs...); err != nil {
		return engine.NotYet("another node to compare with")
	}
	return nil
}

// round returns nil once the findings are final, and a retryable error until then.
func (c *comparison) round(ctx context.Context) error {
	comparing := c.hasFailure()
	count := 1
	if comparing {
		count = 2
	}
	if err := c.recruit(ctx, count); err != nil {
		return err
	}
	all := c.all()
	if err := c.each(ctx, all, func(n *testedNode) error { return n.start(ctx) }); err != nil {
		return err
	}
	if i := slices.IndexFunc(all, func(n *testedNode) bool { return !n.settled() }); i == 2 && c.own.running() {
		all, comparing = all[:2], false // the node may well pass before the third pod runs
	} else if i >= 0 {
		return engine.NotYet("the test pod on %s is starting", all[i].name())
	}

	tested, timeout := all[:1], time.Second // a new node often fails at first, so that try is a short one
	if comparing {
		tested, timeout = all, 3*time.Second
	}
	if err := c.each(ctx, tested, func(n *testedNode) error { return n.test(ctx, c.to, all, timeout) }); err != nil {
		return err
	}
	if !comparing && c.hasFailure() {
		return engine.NotYet("a test has failed, and is being repeated on other nodes for comparison")
	}
	return c.judge(ctx)
}

// hasFailure reports whether the node has failed a test, or lacks a pod to reach.
func (c *comparison) hasFailure() bool {
	failed := slices.ContainsFunc(slices.Collect(maps.Values(c.own.results)),
		func(err error) bool { return err != nil })
	return failed || len(c.others) > 0 && c.others[0].results[StartsPod] != nil
}

func (c *comparison) judge(ctx context.Context) error {
	others := map[string]Results{}
	for _, n := range lists.Filter(c.others, (*testedNode).settled) {
		others[n.name()] = n.results
	}
	c.findings = Judge(c.own.name(), c.own.results, others)
	c.compared++
	if !event.Blocked(c.findings) {
		if len(c.findings) > 0 && c.compared < 2 { // one lost packet on each node is no fault of the cluster's
			return engine.NotYet("%s", c.findings[0].Message)
		}
		if _, ran := c.own.results[ReachesPod]; !ran && c.own.running() && len(c.s.Facts.Nodes) > 1 {
			c.findings.Add(finding.NotVerified, c.own.name(), "no other node has run a test pod to connect to")
		}
		return nil
	}

	failure := c.findings[slices.IndexFunc(c.findings, event.Finding.Blocks)].Message
	starting, err := c.s.API.StartingAgents(ctx, c.own.name())
	if err != nil {
		return err
	}
	if len(starting) > 0 || c.failingSince.IsZero() {
		c.failingSince = time.Now()
	}
	if len(starting) > 0 {
		return engine.NotYet("%s; not ready: %s", failure, strings.Join(starting, ", "))
	}
	if time.Since(c.failingSince) < gracePeriod {
		return engine.NotYet("%s", failure)
	}
	return nil
}

func (c *comparison) close() {
	for _, n := range c.all() {
		n.close()
	}
}
