package check

import (
	"fmt"
	"slices"
	"time"

	"kwiz/engine/event"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/lists"
)

// CertWarning is how long before its expiry a certificate is warned of.
const CertWarning = 30 * 24 * time.Hour

// Status finds what an operator should know at a glance, the gravest first. Only a cluster that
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
	MissingMembers(&health, f)
	for _, member := range f.Stale() {
		StaleMember(&health, member)
	}
	if f.ReadError() == nil {
		Nodes(&health, f, f.Surveyed())
		Endpoint(&health, f)
		Supported(&health, f.Kubeadm.Version)
		Skew(&health, f, f.Nodes...)
		for _, node := range f.Nodes {
			if _, listed := f.Config.Host(node.Name); !listed {
				health.Add(finding.NotConfigured, node.Name, "node %s is not in kwiz's configuration", node.Name)
			}
		}
	}
	if f.Holder != nil || f.ReadInRun { // what a run under way has begun is not left unfinished
		health = lists.Reject(health, func(item event.Finding) bool { return item.ID == finding.Unfinished.ID })
	}
	fs.Advise(health)
	return GravestFirst(f, append(fs, Lock(f, nil, true)...))
}

// ControlPlanes finds trouble in the API servers, etcd and their certificates.
func ControlPlanes(fs *finding.List, f *cluster.Facts) {
	for _, m := range f.APIServers() {
		if m.APIProblem != nil {
			fs.Add(finding.APIUnhealthy, m.Name, "the API server on %s is not ready: %v", m.Name, m.APIProblem)
		}
	}
	for _, m := range f.Surveyed() {
		certificates(fs, f.Time, m)
	}
	PeerCertificates(fs, f, f.Surveyed())
	if f.EtcdProblem != nil {
		fs.Add(finding.EtcdUnhealthy, "etcd", "%v", f.EtcdProblem)
	}
	*fs = append(*fs, memberHealth(f)...)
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

// Expiry reports a host's expired and expiring certificates, each as Dated spells it.
func Expiry(fs *finding.List, name string, expired, expiring []string) {
	if expired != nil {
		fs.Add(finding.CertExpired, name, "these certificates have expired: %s", finding.Some(expired))
	}
	if expiring != nil {
		fs.Add(finding.CertExpiring, name, "these certificates expire within 30 days: %s", finding.Some(expiring))
	}
}

// Dated is a certificate's name with the day of its expiry.
func Dated(name string, end time.Time) string {
	return fmt.Sprintf("%s (%s)", name, end.UTC().Format(time.DateOnly))
}

// Lock finds another run at work on the cluster. The dead runs are the caller's own, whose lock it takes over.
// For a caller that only reads, another run is a warning.
func Lock(f *cluster.Facts, dead []string, readOnly bool) finding.List {
	if f.Holder == nil || slices.Contains(dead, f.Holder.Run) {
		return nil
	}
	kind := finding.Locked
	if readOnly {
		kind.Weight = finding.Warns
	}
	return finding.List{kind.New(f.Config.Name, "%s", f.Holder)}
}
