package steps

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"kwiz/engine/remote"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/kube"
)

// Overview is a cluster's Status as it is now, with the age of whatever in it is not live.
type Overview struct {
	Status
	Address        string // the endpoint, or what stands in for it; empty if unknown
	FaultTolerance int    // of etcd; negative without a quorum
	Run            *Run   // the run that has the cluster locked, on whichever machine

	Unreadable bool      // neither the API answers nor, without one, etcd
	Surveying  bool      // hosts are being read over SSH
	Surveys    int       // counts those that were asked for; until the first, there are no findings and no members
	HostsRead  time.Time // for all that only SSH tells, such as certificates
	NodesLost  time.Time // since when the nodes are not live; zero while they are
	EtcdLost   time.Time // likewise, for the list of members

	UnknownKeys map[string]*remote.UnknownKeyError
	Secrets     []*remote.SecretError
}

// Run is a run that is under way.
type Run struct {
	ID, Title, Operator string
	Since               time.Time
}

// NodeDetails is what kubectl describe node tells. Its parts have the types below.
type NodeDetails = kube.NodeDetails

// NodeCondition is one of a Node's conditions.
type NodeCondition = kube.NodeCondition

// NodeResource is what a node's pods request of one resource.
type NodeResource = kube.NodeResource

// NodePod is a pod on a node.
type NodePod = kube.NodePod

// NodeEvent is an Event about a Node.
type NodeEvent = kube.NodeEvent

// Watch follows a cluster, until the context that it was started with ends.
type Watch interface {
	// Now is the overview. Before any host has answered, it has the configuration's hosts.
	Now() Overview
	// Changed signals that Now has something new.
	Changed() <-chan struct{}
	// Refresh reads every host again.
	Refresh()
	// Node reads the details of one node.
	Node(ctx context.Context, name string) (NodeDetails, error)
}

// Watch starts to follow the cluster, and returns at once.
func (c *Cluster) Watch(ctx context.Context) Watch { return watch{c, c.fleet.Watch(ctx, c.reload)} }

type watch struct {
	c *Cluster
	*cluster.Watch
}

func (w watch) Changed() <-chan struct{} { return w.Watch.Changed }

func (w watch) Node(ctx context.Context, name string) (NodeDetails, error) {
	api := w.API()
	if api == nil {
		return NodeDetails{}, errors.New("no control plane has answered")
	}
	ctx, cancel := context.WithTimeout(ctx, 2*w.c.Config().Timeouts.Request)
	defer cancel()
	d, err := api.NodeDetails(ctx, name)
	for i, e := range d.Events {
		d.Events[i].Message = w.c.Redactor().Text(e.Message)
	}
	return d, err
}

func (w watch) Now() Overview {
	v := w.View()
	o := Overview{
		Surveying: v.Surveying, Surveys: v.Surveys, HostsRead: v.HostsRead,
		NodesLost: v.NodesLost, EtcdLost: v.EtcdLost, UnknownKeys: v.UnknownKeys, Secrets: v.Secrets,
	}
	f := v.Facts
	if f == nil {
		f = &cluster.Facts{Config: w.c.Config()}
	}
	if h := f.Holder; h != nil {
		o.Run = &Run{h.Run, h.Operation, h.Operator, h.Since}
	}
	if o.Address = f.EndpointAddress(); v.Surveys == 0 {
		o.Status = w.beforeSurvey(f)
		return o
	}

	w.c.tellRedactor(f)
	o.Status, o.FaultTolerance, o.Unreadable = w.c.statusOf(f), f.Etcd.Survives(), f.ReadError() != nil
	if !v.NodesLost.IsZero() {
		cluster.MarkUnknown(o.Gauges, "nodes")
	}
	if len(v.SilentServers) > 0 {
		cluster.MarkUnknown(o.Gauges, "API")
	}
	if len(v.SilentMembers) > 0 {
		cluster.MarkUnknown(o.Gauges, "etcd")
	}
	for i, n := range o.Nodes {
		o.Nodes[i].SilentSince, o.Nodes[i].Late = v.SilentServers[n.Name], v.Late[n.Name]
		o.Nodes[i].Stale = n.Kubelet != "" && !v.NodesLost.IsZero()
		if !n.Configured { // it may have been added since the last survey
			_, listed := f.Config.Host(n.Name)
			o.Nodes[i].Configured, o.Nodes[i].Unchecked = listed, listed
		}
	}
	for id, since := range v.SilentMembers {
		if i := slices.IndexFunc(o.Etcd, func(m MemberStatus) bool { return m.ID == fmt.Sprintf("%x", id) }); i >= 0 {
			o.Etcd[i].SilentSince = since
		}
	}
	return o
}

// beforeSurvey has the nodes that the API has told of, or else the configuration's hosts.
func (w watch) beforeSurvey(f *cluster.Facts) Status {
	s := Status{Cluster: f.Config.Name, Practice: w.c.Practice(), Nodes: nodeStatuses(&cluster.Facts{Nodes: f.Nodes})}
	for i := range s.Nodes {
		s.Nodes[i].Configured, s.Nodes[i].Unchecked = true, true
	}
	for _, h := range f.Config.Hosts {
		if _, joined := f.Node(h.Name); !joined {
			s.Nodes = append(s.Nodes, NodeStatus{
				Name: h.Name, Address: h.Address, Roles: h.Roles, Configured: true, Unchecked: true, Unknown: true,
			})
		}
	}
	return s
}
