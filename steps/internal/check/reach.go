// Package check holds the checks that several operations share. They are functions of facts, and do no I/O.
package check

import (
	"errors"
	"slices"

	"kwiz/engine/event"
	"kwiz/engine/remote"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/finding"
)

// Reach finds the hosts that could not be read, and whether the API could.
// Only the needed hosts block, and those whose host key is in doubt.
func Reach(f *cluster.Facts, needed ...string) finding.List {
	// Without the API, every control plane that failed is part of the reason.
	noControlPlane := f.ReadError() != nil && len(f.APIServers()) == 0
	fs := Hosts(f, noControlPlane, needed...)
	switch {
	case f.ReadError() == nil || noControlPlane && event.Blocked(fs):
	case f.EtcdOnly:
		fs.Add(finding.NoEtcd, f.Config.Name, "etcd cannot be read: %v", f.EtcdProblem)
	case f.EtcdProblem == nil && len(f.Etcd) > 0 && !f.Etcd.HasQuorum():
		kind := finding.NoAPI
		kind.Fix = finding.NoEtcd.Fix
		fs.Add(kind, f.Config.Name, "the Kubernetes API cannot be read while etcd has no quorum: %v", f.APIProblem)
	default:
		fs.Add(finding.NoAPI, f.Config.Name, "the Kubernetes API cannot be read: %v%s", f.APIProblem, upgradeHint(f))
	}
	suggestRenewal(fs, f)
	return fs
}

// ReachAPI is Reach for work that makes no sense without Kubernetes.
func ReachAPI(f *cluster.Facts) finding.List {
	fs := Reach(f)
	if f.EtcdOnly {
		fs.Add(finding.NoAPI, f.Config.Name, "%v", f.APIProblem)
	}
	return fs
}

// upgradeHint tells of an unfinished upgrade, the likeliest reason for an API that does not answer.
func upgradeHint(f *cluster.Facts) string {
	for _, m := range f.APIServers() {
		if m.Upgrading() {
			return "; an upgrade may be restarting the API server on " + m.Name + ", so try again in a minute"
		}
	}
	return ""
}

// Hosts finds the hosts that could not be read. With all, each of them blocks.
func Hosts(f *cluster.Facts, all bool, needed ...string) (fs finding.List) {
	for _, m := range f.Surveyed() {
		switch kind := ReachKind(m.Problem); {
		case m.Problem == nil || errors.Is(m.Problem, cluster.ErrUnlisted):
		case all && kind == finding.Unreachable: // --dead would not help
			kind.Fix = "Check the host's address, and that the host is up and answers SSH: " +
				"kwiz needs one control plane to read the cluster."
			fs.Add(kind, m.Name, "%v", m.Problem)
		case all || kind == finding.UnknownHostKey || kind == finding.ChangedHostKey || slices.Contains(needed, m.Name):
			fs.Add(kind, m.Name, "%v", m.Problem)
		default:
			fs.Add(finding.PeerUnreachable, m.Name, "%v", m.Problem)
		}
	}
	return fs
}

// onHost gives a kind the fix for a host. One that does not answer has no log to read.
func onHost(kind finding.Kind, m *cluster.Machine) finding.Kind {
	if errors.Is(m.Problem, remote.ErrUnreachable) {
		kind.Fix = "Check the power and the network of " + m.Name + ", which does not answer SSH either."
	}
	return kind.On(m.Name)
}

// ReachKind is the kind of finding for the error of a host that could not be read.
func ReachKind(problem error) finding.Kind {
	switch {
	case errors.As(problem, new(*remote.UnknownKeyError)):
		return finding.UnknownHostKey
	case errors.Is(problem, remote.ErrChangedKey):
		return finding.ChangedHostKey
	case errors.Is(problem, remote.ErrLogin):
		return finding.LoginFailed
	case errors.Is(problem, remote.ErrSudo):
		return finding.NoSudo
	}
	return finding.Unreachable
}

// ReachEtcd is Reach for work that needs etcd, and no API.
func ReachEtcd(f *cluster.Facts) finding.List {
	fs := Hosts(f, f.EtcdProblem != nil)
	if f.EtcdProblem != nil {
		fs.Add(finding.NoEtcd, f.Config.Name, "etcd cannot be read: %v", f.EtcdProblem)
	}
	return fs
}

// suggestRenewal changes the fix for a cluster that cannot be read, if one of its certificates has expired.
func suggestRenewal(fs finding.List, f *cluster.Facts) {
	expired := slices.ContainsFunc(f.Surveyed(), func(m *cluster.Machine) bool {
		return slices.ContainsFunc(m.Certificates, func(c cluster.Certificate) bool { return !c.Expires.After(f.Time) })
	})
	for i, item := range fs {
		if expired && (item.ID == finding.NoAPI.ID || item.ID == finding.NoEtcd.ID) {
			fs[i].Fix = "Renew the expired certificates: run `kwiz certs renew`, which works without the API and etcd."
		}
	}
}
