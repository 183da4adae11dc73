package check

import (
	"fmt"
	"time"

	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/host"
)

const CertWarning = 30 * 24 * time.Hour

// Status finds what an operator should know at a glance. Only a cluster that
// cannot be read, or a host key in doubt, blocks.
func Status(f *cluster.Facts) finding.List {
	var health finding.List
	fs := finding.List{}
	for _, item := range Reach(f) {
		if item.ID != finding.PeerUnreachable.ID {
			fs = append(fs, item)
		} else {
			problem := f.Machines[item.Object].Problem
			health.Add(ReachKind(problem), item.Object, "%v", problem)
		}
	}
	ControlPlanes(&health, f)
	for _, member := range f.Stale() {
		StaleMember(&health, member)
	}
	if f.ReadError() == nil {
		for _, m := range f.Surveyed() {
			Node(&health, f, m)
		}
		for _, node := range f.Nodes {
			if _, listed := f.Config.Host(node.Name); !listed {
				health.Add(finding.NotConfigured, node.Name, "the configuration does not say how to reach this node")
			}
		}
	}
	fs.Advise(health)
	return append(fs, Lock(f, nil, true)...)
}

func Node(fs *finding.List, f *cluster.Facts, m *cluster.Machine) {
	node, exists := f.Node(m.Name)
	switch {
	case !exists && m.HasNodeRole():
		fs.Add(finding.NotJoined, m.Name, "it is in the configuration, but not in the cluster")
	case exists && !node.Ready():
		fs.Add(finding.NodeNotReady, m.Name, "%s", node.Problem)
	}
	Identity(fs, f, m)
	switch {
	case node.TempCordoned:
		fs.Add(finding.Unfinished, m.Name, "a run of kwiz has cordoned it for the time being")
	case m.Facts == nil:
	case m.APIOverride || m.Upgrading():
		fs.Add(finding.Unfinished, m.Name, "its upgrade has not finished")
	case m.Restore.Hash != "":
		fs.Add(finding.Unfinished, m.Name, "the restore of a snapshot has not finished")
	case m.Jobs[host.Join] != "" || m.Jobs[host.JoinEtcd] != "":
		fs.Add(finding.Unfinished, m.Name, "its join has not finished")
	}
}

// ControlPlanes finds trouble in the API servers, etcd and their certificates.
func ControlPlanes(fs *finding.List, f *cluster.Facts) {
	for _, m := range f.APIServers() {
		if m.APIProblem != nil {
			fs.Add(finding.APIUnhealthy, m.Name, "its API server is not ready: %v", m.APIProblem)
		}
	}
	for _, m := range f.Surveyed() {
		certificates(fs, f.Time, m)
	}
	PeerCertificates(fs, f, f.Surveyed())
	Etcd(fs, f)
}

func Etcd(fs *finding.List, f *cluster.Facts) {
	if f.EtcdProblem != nil {
		fs.Add(finding.EtcdUnhealthy, "etcd", "%v", f.EtcdProblem)
	}
	for _, member := range f.Etcd {
		if !member.Healthy() {
			fs.Add(finding.EtcdUnhealthy, member.String(), "this etcd member is not healthy: %s", member.Problem)
		}
		if len(member.Alarms) > 0 {
			fs.Add(finding.EtcdAlarm, member.String(), "%s", finding.Some(member.Alarms))
		}
	}
}

func certificates(fs *finding.List, now time.Time, m *cluster.Machine) {
	var expired, expiring []string
	for _, c := range m.Certificates {
		if left := c.Expires.Sub(now); left <= 0 {
			expired = append(expired, Dated(c.Name, c.Expires))
		} else if left < CertWarning {
			expiring = append(expiring, Dated(c.Name, c.Expires))
		}
	}
	Expiry(fs, m.Name, expired, expiring)
}

func Expiry(fs *finding.List, name string, expired, expiring []string) {
	if expired != nil {
		fs.Add(finding.CertExpired, name, "expired: %s", finding.Some(expired))
	}
	if expiring != nil {
		fs.Add(finding.CertExpiring, name, "expiring within 30 days: %s", finding.Some(expiring))
	}
}

func Dated(name string, end time.Time) string {
	return fmt.Sprintf("%s (%s)", name, end.UTC().Format(time.DateOnly))
}

// EtcdWarnings finds the unhealthy members and the alarms, for work that goes on in spite of them.
func EtcdWarnings(f *cluster.Facts) (fs finding.List) {
	var health finding.List
	if f.EtcdProblem == nil {
		Etcd(&health, f)
	}
	fs.Advise(health)
	return fs
}
