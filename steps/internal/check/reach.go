package check

import (
	"errors"
	"slices"

	"kwiz/engine/event"
	"kwiz/engine/remote"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
)

// Reach finds the hosts that could not be read, and whether the API could.
// Only those that the request needs are in its way, unless a host's key is in doubt.
func Reach(f *cluster.Facts, needed ...string) Findings {
	// Without the API, every control plane that failed is part of the reason.
	blind := f.Blind() != nil && len(f.ControlPlanes()) == 0
	fs := hosts(f, blind, needed...)
	switch {
	case f.Blind() == nil || blind && event.Blocked(fs):
	case f.Standalone:
		fs.add(noEtcd, f.Config.Name, "etcd cannot be read: %v", f.EtcdProblem)
	default:
		fs.add(noAPI, f.Config.Name, "the Kubernetes API cannot be read: %v%s", f.APIProblem, atWork(f))
	}
	fs.blameExpiry(f)
	return fs
}

// ReachAPI is Reach for work that makes no sense without Kubernetes.
func ReachAPI(f *cluster.Facts) Findings {
	fs := Reach(f)
	if f.Standalone {
		fs.add(noAPI, f.Config.Name, "%v", f.APIProblem)
	}
	return fs
}

// atWork tells of the likeliest reason for an API that is away.
func atWork(f *cluster.Facts) string {
	for _, m := range f.ControlPlanes() {
		if m.Jobs[host.Upgrade] == host.Running || m.Jobs[host.UpgradeEtcd] == host.Running {
			return "; kubeadm is restarting it on " + m.Name + ", so try again in a minute"
		}
	}
	return ""
}

func hosts(f *cluster.Facts, all bool, needed ...string) (fs Findings) {
	for _, m := range f.Surveyed() {
		switch kind := reachKind(m.Problem); {
		case m.Problem == nil || errors.Is(m.Problem, cluster.ErrUnlisted):
		case all && kind == unreachable: // --dead would not help
			kind.Fix = "kwiz needs one control plane to read the cluster. Check the host's address, and that it is up and answers SSH."
			fs.add(kind, m.Name, "%v", m.Problem)
		case all || kind == unknownHostKey || kind == changedHostKey || slices.Contains(needed, m.Name):
			fs.add(kind, m.Name, "%v", m.Problem)
		default:
			fs.add(peerUnreachable, m.Name, "%v", m.Problem)
		}
	}
	return fs
}

func reachKind(problem error) Kind {
	switch {
	case errors.As(problem, new(*remote.UnknownKeyError)):
		return unknownHostKey
	case errors.Is(problem, remote.ErrChangedKey):
		return changedHostKey
	case errors.Is(problem, remote.ErrLogin):
		return loginFailed
	case errors.Is(problem, remote.ErrSudo):
		return noSudo
	}
	return unreachable
}

// ReachEtcd is Reach for work that needs etcd, and no API.
func ReachEtcd(f *cluster.Facts) Findings {
	fs := hosts(f, f.EtcdProblem != nil)
	if f.EtcdProblem != nil {
		fs.add(noEtcd, f.Config.Name, "etcd cannot be read: %v", f.EtcdProblem)
	}
	return fs
}
