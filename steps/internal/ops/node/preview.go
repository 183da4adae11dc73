package node

import (
	"bytes"
	"slices"

	"kwiz/engine/event"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/etcd"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/phase/join"
	"kwiz/steps/internal/phase/kubespray"
	"kwiz/steps/internal/phase/member"
	"kwiz/steps/internal/prepare"
	"kwiz/steps/op"
)

// plan adds the preview: etcd's members, the hosts' files and Hiera as they will be, and where the pods will go.
func (c *Change) plan(stages []op.Stage) op.Plan {
	f, p := c.Cluster, event.Preview{Edits: c.HostEdits(), Forecast: c.Drain.Preview()}
	after, _ := c.membersAfter()
	if !slices.EqualFunc(f.Etcd, after, func(a, b etcd.Member) bool { return a.ID == b.ID }) {
		p.Members = op.Membership(f.Etcd, after)
	}
	if text, err := c.hieraAfter(); err == nil && !bytes.Equal(text, c.Members.Hiera) { // an error is a finding
		diff := member.HieraDiff(c.Members.Hiera, text)
		p.Edits = append(p.Edits, event.Edit{File: f.Config.Puppet.Hiera, Diff: diff})
	}
	p.Summary = c.summary(after)
	return op.Plan{Stages: stages, Preview: p, Affects: c.puppetHosts(), Next: c.next()}
}

func (c *Change) hieraAfter() ([]byte, error) {
	if c.Members.Hiera == nil {
		return nil, nil
	}
	return c.Members.HieraAfter(c.newExternalMembers(), c.oldMembers())
}

// HostEdits shows each file that is to be written, once for all the hosts that get the same.
func (c *Change) HostEdits() (edits []event.Edit) {
	show := func(m *cluster.Machine, files []prepare.File) {
		for _, file := range files {
			edits = op.WithEdit(edits, file.Path, m.Name, file.Shown)
		}
	}
	for _, m := range c.pendingNodes() {
		for _, task := range c.JoinFacts.Preparation(m) {
			show(m, task.Files)
		}
		share := c.JoinFacts.MissingFromPeers(m, c.JoinFacts.State(m))
		show(m, slices.Concat(share.Files, share.Pods, c.JoinFacts.Inherited[m.Name].Preview()))
	}
	for _, m := range lists.Filter(c.remaining(), c.Cluster.Joined) {
		show(m, c.noProxyFiles(m, m.Facts))
		show(m, kubespray.AllowListFiles(c.Cluster, &m.State, c.Joining, c.Leaving))
	}
	for _, m := range c.remaining() {
		if m.WasRead() && !c.Cluster.EtcdOnly {
			show(m, c.templateFiles(m))
		}
	}
	return edits
}

// templateFiles are the kubelet's files that a host copies from its template node, and those of its local proxy.
func (c *Change) templateFiles(m *cluster.Machine) (files []prepare.File) {
	j, t := c.JoinFacts, c.controlPlanes()
	if slices.Contains(c.Joining, m) && m.HasNodeRole() {
		if kubelet, own := j.Kubelet(m, m.Facts, c.taints(m)); own && !c.Cluster.Joined(m) {
			files = kubelet.Task(j.KubeletFiles[m.Name]).Files
		}
		if j.LacksProxy(m) {
			return append(files, j.LocalProxyFiles(m, t.Joining)...)
		}
	}
	if proxy := j.LocalProxies[m.Name]; proxy != nil {
		_, diff, _ := join.UpdateProxy(c.Cluster, *proxy, t) // the step reports the error
		files = append(files, prepare.File{Path: proxy.File, Shown: diff})
	}
	return files
}
