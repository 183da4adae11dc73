package steps

import (
	"bytes"
	"slices"
	"strings"

	"kwiz/engine/event"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/etcd"
	"kwiz/steps/internal/prepare"
)

// preview shows the members, the hosts' files and Hiera as they will be. An edit that cannot be made becomes the HieraProblem.
func (c change) preview() (p event.Preview) {
	if after, _ := c.Members(c.Facts); !slices.EqualFunc(c.Etcd, after, func(a, b etcd.Member) bool { return a.ID == b.ID }) {
		p.Members = membership(c.Etcd, after)
	}
	if p.Edits = c.hostEdits(); c.Hiera == nil {
		return p
	}
	text, err := c.Hiera, error(nil)
	for _, m := range only(c.Joining, c.NeedsMember) {
		if err == nil && m.Facts != nil {
			text, err = c.HieraWith(text, m)
		}
	}
	for _, m := range c.OldMembers(c.Facts) {
		if err == nil {
			text, err = c.HieraWithout(text, m)
		}
	}
	if c.HieraProblem = err; err == nil && !bytes.Equal(text, c.Hiera) {
		p.Edits = append(p.Edits, event.Edit{File: c.Config.Puppet.Hiera, Diff: cluster.HieraDiff(c.Hiera, text)})
	}
	return p
}

// membership gives the lead to a successor if the leader leaves.
func membership(before, after etcd.Members) *event.Membership {
	quorum := func(members etcd.Members) event.Quorum {
		q := event.Quorum{Survives: members.Survives()}
		leader, _ := members.Leader()
		for _, m := range members {
			q.Members = append(q.Members, event.Member{
				Name: m.String(), Version: m.Version.String(), Healthy: m.Healthy(), Leader: m.ID == leader.ID && members.HasQuorum(), Learner: m.Learner,
			})
		}
		return q
	}
	return &event.Membership{Before: quorum(before), After: quorum(after)}
}

// withEdit adds an edit on a host. Hosts with the same one share it.
func withEdit(edits []event.Edit, what, host string, diff []string) []event.Edit {
	at := slices.IndexFunc(edits, func(e event.Edit) bool { return strings.HasPrefix(e.File, what+" on ") && slices.Equal(e.Diff, diff) })
	if at < 0 {
		return append(edits, when(len(diff) > 0, event.Edit{File: what + " on " + host, Diff: diff})...)
	}
	edits[at].File += ", " + host
	return edits
}

// hostEdits shows each file that is to be written, once for all the hosts that get the same.
func (c change) hostEdits() (edits []event.Edit) {
	show := func(m *cluster.Machine, files []prepare.File) {
		for _, file := range files {
			edits = withEdit(edits, file.Path, m.Name, file.Shown)
		}
	}
	for _, m := range only(c.Joining, c.NeedsNode) {
		for _, task := range c.Preparation(m) {
			show(m, task.Files)
		}
		share := c.Share(m, m.Prepared())
		show(m, slices.Concat(share.Files, share.Pods))
	}
	for _, m := range c.staying() {
		show(m, c.reexempt(m, m.Facts))
	}
	for _, m := range c.Surveyed() {
		show(m, c.patternFiles(m))
	}
	return edits
}

// patternFiles are those that the stages above write on a machine, for the review.
func (c change) patternFiles(m *cluster.Machine) (files []prepare.File) {
	t := c.turnover()
	if c.Standalone || m.Facts == nil || slices.Contains(c.Leaving, m) {
		return nil
	}
	if slices.Contains(c.Joining, m) && m.IsKubernetes() {
		if kubelet, own := c.Kubelet(m, m.Facts, c.inherited.With(m.Taints).Taints); own && !c.Joined(m) {
			files = kubelet.Task(m.KubeletHas).Files
		}
		if c.lacksProxy(m) {
			return append(files, c.LocalProxyFiles(m, t.Joining)...)
		}
	}
	if m.LocalProxy != nil {
		_, diff, _ := c.Relist(*m.LocalProxy, t.Joining, t.Leaving) // its step says what is wrong
		files = append(files, when(diff != nil, prepare.File{Path: m.LocalProxy.File, Shown: diff})...)
	}
	return files
}
