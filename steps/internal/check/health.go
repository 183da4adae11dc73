package check

import (
	"slices"
	"time"

	"kwiz/engine/event"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
)

const certWarning = 30 * 24 * time.Hour

// Status finds what an operator should know at a glance. Only a cluster that
// cannot be read, or a host key in doubt, blocks.
func Status(f *cluster.Facts) Findings {
	var health Findings
	fs := Findings{}
	for _, finding := range Reach(f) {
		if finding.ID != peerUnreachable.ID {
			fs = append(fs, finding)
		} else {
			problem := f.Machines[finding.Object].Problem
			health.add(reachKind(problem), finding.Object, "%v", problem)
		}
	}
	health.controlPlanes(f)
	for _, member := range f.Stale() {
		health.stale(member)
	}
	if f.Blind() == nil {
		for _, m := range f.Surveyed() {
			health.node(f, m)
		}
		for _, node := range f.Nodes {
			if _, listed := f.Config.Host(node.Name); !listed {
				health.add(notConfigured, node.Name, "the configuration does not say how to reach this node")
			}
		}
	}
	fs.advise(health)
	return append(fs, Lock(f, nil, true)...)
}

// Everything runs every check that applies to the machines: on those that have
// joined, health and what a drain would meet; on the others, what a join would.
func Everything(f *cluster.Facts, machines []*cluster.Machine) Findings {
	var names []string
	for _, m := range machines {
		names = append(names, m.Name)
	}
	fs := append(Reach(f, names...), Lock(f, nil, true)...)
	fs.controlPlanes(f)
	if f.Blind() != nil {
		return fs
	}
	var joining []*cluster.Machine
	var nodes []string
	for _, m := range machines {
		if _, exists := f.Node(m.Name); m.Facts != nil && (!exists && m.IsKubernetes() || f.NeedsMember(m)) {
			joining = append(joining, m)
		}
		fs.node(f, m)
		if _, exists := f.Node(m.Name); exists {
			nodes = append(nodes, m.Name)
			fs.advise(Losses(m.Name, f.Loads[m.Name], Consent{}))
		}
	}
	fs.advise(slices.DeleteFunc(Drains{Nodes: nodes}.obstacles(f), func(f event.Finding) bool { return !f.Blocks() }))
	for _, finding := range (Change{Joining: joining}).Findings(f) {
		// A warning about the cluster, such as an even count, is of a change that nobody has asked for.
		ofHost := slices.ContainsFunc(joining, func(m *cluster.Machine) bool { return m.Name == finding.Object })
		if !slices.Contains(fs, finding) && (finding.Blocks() || ofHost) {
			fs = append(fs, finding)
		}
	}
	return fs
}

func (fs *Findings) node(f *cluster.Facts, m *cluster.Machine) {
	node, exists := f.Node(m.Name)
	switch {
	case !exists && m.IsKubernetes():
		fs.add(notJoined, m.Name, "it is in the configuration, but not in the cluster")
	case exists && !node.Ready():
		fs.add(nodeNotReady, m.Name, "%s", node.Problem)
	}
	fs.identity(f, m)
	switch {
	case node.TempCordoned:
		fs.add(unfinished, m.Name, "a run of kwiz has cordoned it for the time being")
	case m.Facts == nil:
	case m.APIOverride || m.Upgrading():
		fs.add(unfinished, m.Name, "its upgrade has not finished")
	case m.Restore.Hash != "":
		fs.add(unfinished, m.Name, "the restore of a snapshot has not finished")
	case m.Jobs[host.Join] != "" || m.Jobs[host.JoinEtcd] != "":
		fs.add(unfinished, m.Name, "its join has not finished")
	}
}

// controlPlanes finds trouble in the API servers, etcd and their certificates.
func (fs *Findings) controlPlanes(f *cluster.Facts) {
	for _, m := range f.ControlPlanes() {
		if m.APIProblem != nil {
			fs.add(apiUnhealthy, m.Name, "its API server is not ready: %v", m.APIProblem)
		}
	}
	for _, m := range f.Surveyed() {
		fs.certificates(f.Time, m)
	}
	fs.peerCertificates(f, f.Surveyed())
	fs.etcd(f)
}

func (fs *Findings) etcd(f *cluster.Facts) {
	if f.EtcdProblem != nil {
		fs.add(etcdUnhealthy, "etcd", "%v", f.EtcdProblem)
	}
	for _, member := range f.Etcd {
		if !member.Healthy() {
			fs.add(etcdUnhealthy, member.String(), "this etcd member is not healthy: %s", member.Problem)
		}
		if len(member.Alarms) > 0 {
			fs.add(etcdAlarm, member.String(), "%s", some(member.Alarms))
		}
	}
}

func (fs *Findings) certificates(now time.Time, m *cluster.Machine) {
	var expired, expiring []string
	for _, c := range m.Certificates {
		if left := c.Expires.Sub(now); left <= 0 {
			expired = append(expired, dated(c.Name, c.Expires))
		} else if left < certWarning {
			expiring = append(expiring, dated(c.Name, c.Expires))
		}
	}
	fs.expiry(m.Name, expired, expiring)
}

func (fs *Findings) expiry(name string, expired, expiring []string) {
	if expired != nil {
		fs.add(certExpired, name, "expired: %s", some(expired))
	}
	if expiring != nil {
		fs.add(certExpiring, name, "expiring within 30 days: %s", some(expiring))
	}
}
