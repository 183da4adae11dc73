package steps

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"kwiz/engine/event"
	"kwiz/steps/config"
	"kwiz/steps/internal/check"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/ops/node"
	"kwiz/steps/internal/ops/reconfigure"
	"kwiz/steps/op"
)

// Status is a cluster at a glance. Its JSON form is that of kwiz status --json.
type Status struct {
	Cluster      string          `json:"cluster"`
	Practice     bool            `json:"practice,omitempty"`
	Version      string          `json:"version,omitempty"`  // the version that kubeadm last set up
	Endpoint     string          `json:"endpoint,omitempty"` // where nodes reach the API
	Gauges       []event.Gauge   `json:"gauges"`
	Nodes        []NodeStatus    `json:"nodes"`
	Etcd         []MemberStatus  `json:"etcd"`
	Certificates []Certificate   `json:"certificates"` // the soonest to expire first
	Findings     []event.Finding `json:"findings"`     // the gravest first
}

// NodeStatus is a node of the cluster, a configured host, or both.
type NodeStatus struct {
	Name       string        `json:"name"`
	Address    string        `json:"address"`
	Roles      []config.Role `json:"roles"`
	Joined     bool          `json:"joined"`     // the cluster has such a node, or such a member of etcd
	Configured bool          `json:"configured"` // the configuration has such a host
	Reachable  bool          `json:"reachable"`  // over SSH
	Ready      bool          `json:"ready"`
	Cordoned   bool          `json:"cordoned"`
	Kubelet    string        `json:"kubelet,omitempty"`   // version
	APIServer  string        `json:"apiServer,omitempty"` // version, on a control plane

	Problem   string    `json:"problem,omitempty"` // why it is not Ready
	Runtime   string    `json:"runtime,omitempty"`
	OS        string    `json:"os,omitempty"`
	Kernel    string    `json:"kernel,omitempty"`
	Created   time.Time `json:"created,omitzero"`
	Pressures []string  `json:"pressures,omitempty"` // conditions such as DiskPressure
	APIDown   bool      `json:"apiDown,omitempty"`   // its API server is not ready

	// For the wizard.
	Down        bool      `json:"-"` // nothing answers at its address, and a refused login is an answer
	Unchecked   bool      `json:"-"` // SSH has not been tried yet
	Unknown     bool      `json:"-"` // the API has not told of it
	Late        bool      `json:"-"` // its kubelet has missed a heartbeat
	Stale       bool      `json:"-"` // the API has stopped telling of it
	SilentSince time.Time `json:"-"` // its API server has left a request unanswered
}

// MemberStatus is a member of etcd.
type MemberStatus struct {
	ID      string `json:"id"`
	Name    string `json:"name"`
	Host    string `json:"host,omitempty"` // the configured host that has its peer URL
	PeerURL string `json:"peerURL"`
	Version string `json:"version,omitempty"`
	Healthy bool   `json:"healthy"`
	Leader  bool   `json:"leader"`
	Learner bool   `json:"learner"`
	DBSize  int64  `json:"dbSize"` // bytes

	SilentSince time.Time `json:"-"` // it has left a request unanswered
}

// Certificate is one of a control plane's certificates.
type Certificate struct {
	Host    string    `json:"host"`
	Name    string    `json:"name"`
	Expires time.Time `json:"expires"`
}

// Status reads every host. Trouble comes as findings, of which only a cluster that
// cannot be read and a host key in doubt block; the error is ctx's.
func (c *Cluster) Status(ctx context.Context) (Status, error) {
	cfg := c.reload()
	survey := c.survey(ctx, cfg, cfg.Hosts)
	survey.TestEndpoint(ctx)
	survey.CorrectReadiness(ctx)
	return c.statusOf(survey.Facts), ctx.Err()
}

func (c *Cluster) statusOf(f *cluster.Facts) Status {
	s := Status{
		Cluster: f.Config.Name, Practice: c.Practice(),
		Version: f.Kubeadm.Version.String(), Endpoint: f.Kubeadm.Endpoint,
		Nodes: nodeStatuses(f), Etcd: memberStatuses(f), Certificates: []Certificate{},
		Findings: c.Redactor().Findings(check.Status(f)),
	}
	serving := lists.Filter(f.APIServers(), func(m *cluster.Machine) bool { return m.APIProblem == nil })
	for _, m := range f.Surveyed() {
		for _, certificate := range m.Certificates {
			s.Certificates = append(s.Certificates, Certificate{m.Name, certificate.Name, certificate.Expires})
		}
	}
	slices.SortStableFunc(s.Certificates, func(a, b Certificate) int { return a.Expires.Compare(b.Expires) })
	s.Gauges = cluster.Gauges(f.Etcd, len(serving), f.Nodes)
	return s
}

func nodeStatuses(f *cluster.Facts) []NodeStatus {
	statuses := []NodeStatus{}
	for _, n := range f.Nodes {
		s := NodeStatus{Name: n.Name, Joined: true, Ready: n.Ready(), Cordoned: n.Cordoned, Kubelet: n.Kubelet.String()}
		s.Address, s.Roles = cmp.Or(n.Addresses...), cluster.RolesOf(n)
		s.Problem = n.Problem
		s.Runtime, s.OS, s.Kernel, s.Created, s.Pressures = n.Runtime, n.OS, n.Kernel, n.Created, n.Pressures
		if m := f.Machines[n.Name]; m != nil {
			s.Configured, s.Reachable, s.APIServer = true, m.Problem == nil, m.APIServer().Version().String()
			s.Down, s.APIDown = !cluster.Answered(m.Problem), m.APIProblem != nil
		}
		statuses = append(statuses, s)
	}
	for _, m := range f.Surveyed() {
		if _, joined := f.Node(m.Name); !joined {
			s := NodeStatus{Name: m.Name, Address: m.Address, Roles: m.Roles, Configured: true}
			s.Reachable, s.Down = m.Problem == nil, !cluster.Answered(m.Problem)
			s.Unknown = len(f.Nodes) == 0 && f.ReadError() != nil
			if member, isMember := f.Member(m); isMember && !m.HasNodeRole() {
				s.Joined, s.Ready, s.Unknown = true, member.Healthy(), false
			}
			statuses = append(statuses, s)
		}
	}
	return statuses
}

func memberStatuses(f *cluster.Facts) []MemberStatus {
	hosts := map[uint64]string{}
	for _, m := range f.Machines {
		if member, isMember := f.Member(m); isMember {
			hosts[member.ID] = m.Name
		}
	}
	statuses := []MemberStatus{}
	for _, m := range f.Etcd {
		statuses = append(statuses, MemberStatus{
			ID: fmt.Sprintf("%x", m.ID), Name: m.Name, Host: hosts[m.ID], PeerURL: strings.Join(m.PeerURLs, ","),
			Version: strings.TrimPrefix(m.Version.String(), "v"), DBSize: m.DBSize,
			Healthy: m.Healthy(), Leader: m.Leader, Learner: m.Learner,
		})
	}
	return statuses
}

// Check runs every preflight check on the named hosts, or on all, and changes nothing.
func (c *Cluster) Check(ctx context.Context, names ...string) ([]event.Finding, error) {
	e := &op.Env{Config: c.reload(), Fleet: c.fleet, DryRun: true}
	known := e.Config.Names()
	if unknown := lists.Without(names, known...); len(unknown) > 0 {
		return nil, op.UnknownNode(unknown[0], known)
	}
	if len(names) == 0 {
		names = known
	}
	findings, err := node.CheckAll(ctx, e, names)
	findings = slices.Concat(findings, reconfigure.CheckDrift(ctx, e, names), c.checkBackups())
	c.tellRedactor(e.Survey.Facts)
	return c.Redactor().Findings(findings), cmp.Or(err, ctx.Err())
}
