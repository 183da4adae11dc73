package check

import (
	"errors"
	"slices"

	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/kube"
)

// leaving finds what stands in the way of taking the nodes out.
func (fs *Findings) leaving(f *cluster.Facts, c Change) {
	var planes []*cluster.Machine
	for _, m := range c.Leaving {
		node, exists := f.Node(m.Name)
		switch member, _ := f.Member(m); {
		case c.Dead && cluster.Answered(m.Problem):
			fs.add(notDead, m.Name, "it answers SSH")
		case c.Dead && !member.Version.IsZero():
			fs.add(notDead, m.Name, "its etcd member answers")
		case !c.Dead && errors.Is(m.Problem, cluster.ErrUnlisted):
			fs.add(notConfigured, m.Name, "%v, so it cannot be reset", m.Problem)
		}
		fs.identity(f, m)
		fs.lastKeys(f, c, m)
		fs.etcdClients(f, c, m)
		if other, found := otherNode(f, m); found && !exists {
			fs.add(wrongHost, m.Name, "the machine at %s is the node %s", m.Address, other.Name)
		}
		if node.ControlPlane || m.APIServer().Exists() {
			planes = append(planes, m)
		}
	}
	if planes == nil {
		return
	}
	staying := func(n kube.Node) bool { return n.ControlPlane && !slices.Contains(planes, f.Machines[n.Name]) }
	replaced := !c.Dead && slices.ContainsFunc(c.Joining, (*cluster.Machine).IsPlane)
	if !replaced && !slices.ContainsFunc(f.Nodes, staying) {
		fs.add(lastControlPlane, planes[0].Name, "the cluster would have no control plane left")
		return
	}
	if !replaced {
		fs.apiWithout(f, planes)
	}
	fs.endpoint(f, c)
}

// etcdClients finds others than the API servers that use the machine's member, such as Calico. A dead one they have lost already.
func (fs *Findings) etcdClients(f *cluster.Facts, c Change, m *cluster.Machine) {
	var found Findings
	for _, setting := range f.EtcdClients[m.Name] {
		found.add(etcdClient, setting.String(), "%s in this ConfigMap names the etcd member on %s, which leaves", setting.Key, m.Name)
	}
	if c.Dead {
		fs.advise(found)
	} else {
		*fs = append(*fs, found...)
	}
}

// lastKeys finds a CA's key that might leave the cluster with the machine.
func (fs *Findings) lastKeys(f *cluster.Facts, c Change, m *cluster.Machine) {
	if m.CAKeysProblem != nil {
		fs.add(lastCAKey, m.Name, "it may have the only copy of a CA's key, and its keys cannot be read: %v", m.CAKeysProblem)
	}
	for _, file := range f.LastCAKeys(m, c.Leaving) {
		if c.KeyKeeper(f, m, file) == nil && f.Standalone { // elsewhere, that no control plane stays is a finding
			fs.add(lastCAKey, m.Name, "it has the only copy of %s, and kwiz reaches no host that stays and could keep it", file)
		}
	}
}

// KeyKeeper is the host that gets a key of the leaving machine: a member for that of an external etcd, else a control plane.
func (c Change) KeyKeeper(f *cluster.Facts, m *cluster.Machine, file string) *cluster.Machine {
	var members, planes []*cluster.Machine
	for _, o := range slices.Concat(f.MemberHosts(), f.ControlPlanes(), c.Joining) {
		joins := slices.Contains(c.Joining, o)
		if slices.Contains(c.Leaving, o) {
			continue
		}
		if slices.Contains(f.MemberHosts(), o) || joins && f.NeedsMember(o) {
			members = append(members, o)
		}
		if slices.Contains(f.ControlPlanes(), o) || joins && o.IsPlane() {
			planes = append(planes, o)
		}
	}
	if f.External() && m.IsEtcdCAKey(file) && len(members) > 0 {
		return members[len(members)-1]
	}
	if len(planes) > 0 {
		return planes[0]
	}
	return nil
}

// NotDead is the finding of a host that was watched, and showed a sign of life.
func NotDead(name, sign string) Findings {
	var fs Findings
	fs.add(notDead, name, "%s", sign)
	return fs
}

// endpoint tells of a move, and finds the nodes that could not follow it.
func (fs *Findings) endpoint(f *cluster.Facts, c Change) {
	mv, needed := f.Move(c.Leaving, c.Joining, c.Endpoint)
	switch {
	case !needed:
		return
	case mv.To != "":
		fs.add(endpointMoves, f.Endpoint(), "the nodes will reach the API at %s", mv.To)
	case mv.Heir != nil:
		fs.add(endpointMoves, f.Endpoint(), "the nodes will reach the API at %s's address", mv.Heir.Name)
	default:
		fs.add(noAPI, f.Config.Name, "no control plane that stays is fit to become the endpoint")
	}
	for _, node := range f.Nodes {
		if m := f.Machines[node.Name]; !slices.Contains(c.Leaving, m) && (m == nil || m.Problem != nil) {
			fs.merge(leftBehind, node.Name, "kwiz cannot log in to give it the new endpoint, without which it loses the cluster")
		}
	}
}

// apiWithout finds that no API server would serve once the control planes have left, not even the rest of the run.
func (fs *Findings) apiWithout(f *cluster.Facts, leaving []*cluster.Machine) {
	staying := slices.DeleteFunc(f.ControlPlanes(), func(m *cluster.Machine) bool { return slices.Contains(leaving, m) })
	if len(staying) == 0 {
		fs.add(noAPI, f.Config.Name, "kwiz reaches none of the control planes that stay")
	}
	if !slices.ContainsFunc(staying, func(m *cluster.Machine) bool { return m.APIProblem == nil }) {
		for _, m := range staying {
			fs.add(apiUnhealthy, m.Name, "its API server is to carry on, and is not ready: %v", m.APIProblem)
		}
	}
}
