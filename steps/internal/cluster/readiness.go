package cluster

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/lists"
)

// CorrectReadiness gives a Problem to each Node that says Ready, and whose kubelet cannot be reporting.
// The controller manager takes most of a minute to say so, and never does if it is cut off too.
func (s *Survey) CorrectReadiness(ctx context.Context) {
	f := s.Facts
	if f.APIProblem != nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, 3*s.Timeouts.Request)
	defer cancel()
	asked := time.Now()
	leases, err := s.API.NodeLeases(ctx)
	f.LeaseProblem = err
	_, expired := f.overdue(leases, asked)
	f.correctReadiness(expired, nil)
}

// overdue finds the nodes whose Lease is late, or has expired. It goes by each node's own clock, or else by a
// control plane's.
func (f *Facts) overdue(leases map[string]kube.NodeLease, now time.Time) (late, expired map[string]bool) {
	var usual time.Duration
	if servers := f.APIServers(); len(servers) > 0 {
		usual = servers[0].ClockAhead
	}
	late, expired = map[string]bool{}, map[string]bool{}
	for name, lease := range leases {
		ahead := usual
		if m := f.Machines[name]; m != nil && f.IsNode(m) {
			ahead = m.ClockAhead
		}
		if lease.End.Before(now.Add(ahead)) {
			expired[name] = true
		} else if lease.Late.Before(now.Add(ahead)) {
			late[name] = true
		}
	}
	return late, expired
}

// correctReadiness changes f.Nodes. A node that has renewed its lease since its host was read is reporting.
func (f *Facts) correctReadiness(expired, renewed map[string]bool) {
	cutOff, ownerOf := map[string]string{}, f.owners()
	for _, r := range lists.Filter(f.Routes, Route.Fails) {
		if r.File == host.KubeletConf {
			cutOff[r.Node] = "the kubelet cannot reach the API at " + r.Address
		}
		if owner := ownerOf(r.Resolved); owner != nil && !Answered(owner.Problem) {
			cutOff[owner.Name] = fmt.Sprintf("the host answers neither SSH nor at %s", r.Address)
		}
	}
	for i, node := range f.Nodes {
		var why string
		switch m := f.Machines[node.Name]; {
		case renewed[node.Name]:
		case m != nil && f.IsNode(m) && m.KubeletUnit && !m.KubeletActive:
			why = "the kubelet is not running"
		default:
			why = cutOff[node.Name]
		}
		if expired[node.Name] {
			why = cmp.Or(why, "the kubelet has stopped renewing its Lease")
		}
		if why != "" && node.Ready() {
			f.Nodes[i].Problem = why + ", although the Node object still says Ready"
		}
	}
}
