package cluster

import (
	"path"
	"slices"
	"strings"

	"kwiz/engine"
	"kwiz/steps/internal/etcdconf"
	"kwiz/steps/internal/kubeadm"
)

// RunsMember reports whether etcd has a member on the machine. Where etcd cannot be read, its setup has to tell.
func (f *Facts) RunsMember(m *Machine) bool {
	_, isMember := f.Member(m)
	return isMember || f.EtcdProblem != nil && m.Etcd().Layout != ""
}

// MayRunMember reports whether it is worth asking etcd about the machine: it was a member, or is set up as one.
func (f *Facts) MayRunMember(m *Machine) bool { return f.RunsMember(m) || m.Etcd().Layout != "" }

// StopsMember reports whether a disruption on the machine would stop a member.
func (f *Facts) StopsMember(m *Machine, d engine.Disruption) bool {
	return f.RunsMember(m) && m.MemberStopsWith(d)
}

// MemberStopsWith reports whether a member on the machine would stop. Only one that systemd runs itself needs no runtime.
func (m *Machine) MemberStopsWith(d engine.Disruption) bool {
	layout := m.Etcd().Layout
	return d == engine.WholeHost || d == engine.StaticPods && layout != etcdconf.Package && layout != etcdconf.Binaries
}

// ResetDestroysMember reports whether kubeadm reset would take the manifest, certificates or data of a member on the machine.
func (f *Facts) ResetDestroysMember(m *Machine) bool {
	if !f.External() || m.StaticPod(kubeadm.Etcd).Exists() {
		return true
	}
	files := m.Etcd().Trust()
	for _, pair := range m.Etcd().Pairs() {
		files = append(files, pair.Certificate, pair.Key)
	}
	wiped := func(file string) bool {
		return strings.HasPrefix(file, "/etc/kubernetes/") || strings.HasPrefix(file, path.Clean(f.Kubeadm.CertsDir)+"/")
	}
	return m.Etcd().Layout == "" || slices.ContainsFunc(files, wiped)
}
