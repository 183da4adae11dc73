package cluster

import (
	"context"
	"net/netip"
	"path"
	"slices"
	"strings"

	"kwiz/engine"
	"kwiz/steps/config"
	"kwiz/steps/internal/etcd"
	"kwiz/steps/internal/etcdconf"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kubeadm"
)

// External reports whether etcd's members are not kubeadm's.
func (f *Facts) External() bool { return f.EtcdOnly || f.Kubeadm.External }

// Identity is the machine's known names and addresses.
func (f *Facts) Identity(m *Machine) etcdconf.Identity {
	id := etcdconf.Identity{Name: m.Name, Hostname: m.Hostname, FQDN: m.FQDN}
	if m.WasRead() {
		id.Addresses = slices.Clone(m.Addresses)
	} else if node, exists := f.Node(m.Name); exists {
		id.Addresses = slices.Clone(node.Addresses)
	}
	// The SSH address may be a NAT's or a forwarded port's, so an IP counts only where the host could not be asked.
	ip, err := netip.ParseAddr(m.Address)
	if isName := err != nil; m.Address != "" && (isName || !m.WasRead() && !ip.IsLoopback()) {
		id.Addresses = append(id.Addresses, m.Address)
	}
	return id
}

// MemberAliases is the Identity, with the hosts in its member's URLs that no other member shares.
func (f *Facts) MemberAliases(m *Machine) etcdconf.Identity {
	id := f.Identity(m)
	own, _ := f.Member(m)
	for _, name := range etcdconf.Hosts(slices.Concat(own.PeerURLs, own.ClientURLs)...) {
		hasName := func(o etcd.Member) bool { return slices.Contains(etcdconf.Hosts(o.ClientURLs...), name) }
		if !slices.ContainsFunc(f.Etcd.Without(own), hasName) && !IsLoopbackName(name) {
			id.Addresses = append(id.Addresses, name)
		}
	}
	return id
}

// Member finds the etcd member on a machine.
func (f *Facts) Member(m *Machine) (etcd.Member, bool) { return f.MemberAmong(f.Etcd, m) }

// MemberAmong goes by the peer URL that the machine is set up with, or else by a peer URL that names it.
func (f *Facts) MemberAmong(members etcd.Members, m *Machine) (etcd.Member, bool) {
	if member, found := members.ByPeerURL(m.Etcd().PeerURLs()...); found {
		return member, true
	}
	id := f.Identity(m)
	for _, member := range members {
		if slices.ContainsFunc(etcdconf.Hosts(member.PeerURLs...), id.Is) {
			return member, true
		}
	}
	// A host that is off, and whose member is on another network, can be matched only by name.
	for _, member := range members {
		if !m.WasRead() && m.Address != "" && member.Name == m.Name && member.Version.IsZero() {
			return member, true
		}
	}
	return etcd.Member{}, false
}

// HostOf finds the machine that a member is on.
func (f *Facts) HostOf(member etcd.Member) *Machine {
	for _, m := range f.Surveyed() {
		if own, isMember := f.Member(m); isMember && own.ID == member.ID {
			return m
		}
	}
	return nil
}

// MemberHosts lists the machines that were read and run a voter, the leader's last.
func (f *Facts) MemberHosts() (hosts []*Machine) {
	var leader []*Machine
	for _, m := range f.Surveyed() {
		switch member, isMember := f.Member(m); {
		case !isMember || member.Learner || member.Name == "" || m.Etcd().Layout == "":
		case member.Leader:
			leader = append(leader, m)
		default:
			hosts = append(hosts, m)
		}
	}
	return append(hosts, leader...)
}

// NeedsMember reports whether the machine is to run an external member, and has not finished joining as one.
func (f *Facts) NeedsMember(m *Machine) bool {
	if !f.External() || !m.Is(config.Etcd) {
		return false
	}
	member, isMember := f.Member(m)
	if !m.WasRead() || !isMember || member.Learner || member.Name == "" {
		return true
	}
	reinstalled := member.Version.IsZero() && !m.EtcdActive && len(m.Etcd().PeerURLs()) == 0
	return reinstalled || m.Etcd().Layout == "" || m.Jobs[host.JoinEtcd] != ""
}

// Stale lists the members that do not answer and that nothing will bring back: left by
// an earlier try on one of the joining hosts, never started, or on no host that anybody knows.
func (f *Facts) Stale(joining ...*Machine) (stale etcd.Members) {
	for _, member := range f.Etcd {
		m := f.HostOf(member)
		switch {
		case !member.Version.IsZero() || member.Healthy():
		case m != nil && m.WasRead() && (m.Jobs[host.Join] != "" || m.Jobs[host.JoinEtcd] != ""): // its join removes it
		case member.Name == "", slices.Contains(joining, m), m == nil && !f.isKnown(member):
			stale = append(stale, member)
		}
	}
	return stale
}

// isKnown reports whether a member is on a configured host or a node, which need not have been surveyed.
func (f *Facts) isKnown(member etcd.Member) bool {
	hosts := slices.Clone(f.Config.Hosts)
	for _, node := range f.Nodes {
		hosts = append(hosts, config.Host{Name: node.Name})
	}
	return slices.ContainsFunc(hosts, func(h config.Host) bool {
		_, on := f.MemberAmong(etcd.Members{member}, &Machine{Host: h})
		return on
	})
}

// TemplateMember finds the member that a new one is copied from: the newest of the healthy.
func (f *Facts) TemplateMember() (template *Machine) {
	var best etcd.Member
	for _, m := range f.MemberHosts() {
		member, _ := f.Member(m)
		isNewest := template == nil || member.Version.Compare(best.Version) > 0
		if member.Healthy() && m.Jobs[host.JoinEtcd] == "" && isNewest {
			template, best = m, member
		}
	}
	return template
}

// ReadEtcdHosts adds the hosts that are configured for etcd, or that a member's peer URL names.
func (s *Survey) ReadEtcdHosts(ctx context.Context) {
	s.ReadHosts(ctx, s.configured(func(h config.Host) bool {
		_, isMember := s.Facts.Member(&Machine{Host: h})
		return isMember || h.Is(config.Etcd)
	}))
}

// ReadEtcdAuth asks the members of etcd 3.4 whether authentication is enabled. Later minors say so in the survey.
func (s *Survey) ReadEtcdAuth(ctx context.Context) {
	for i, member := range s.Facts.Etcd {
		if member.Healthy() && member.Version.Minor == 4 && !member.Auth {
			s.Facts.Etcd[i].Auth = s.Etcd.AuthEnabled(ctx, member)
		}
	}
}

// RunsMember reports whether etcd has a member on the machine. If etcd cannot be read, the host's files decide.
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

// MemberStopsWith reports whether a member on the machine would stop.
// A member that systemd runs itself survives a restart of the static pods.
func (m *Machine) MemberStopsWith(d engine.Disruption) bool {
	bySystemd := m.Etcd().Layout == etcdconf.Package || m.Etcd().Layout == etcdconf.Binaries
	return d == engine.WholeHost || d == engine.StaticPods && !bySystemd
}

// ResetDestroysMember reports whether kubeadm reset would delete a member's manifest, certificates or data.
func (f *Facts) ResetDestroysMember(m *Machine) bool {
	if !f.External() || m.StaticPod(kubeadm.Etcd).Exists() {
		return true
	}
	files := m.Etcd().Trust()
	for _, pair := range m.Etcd().Pairs() {
		files = append(files, pair.Certificate, pair.Key)
	}
	certsDir := path.Clean(f.Kubeadm.CertsDir) + "/"
	wiped := func(file string) bool {
		return strings.HasPrefix(file, "/etc/kubernetes/") || strings.HasPrefix(file, certsDir)
	}
	return m.Etcd().Layout == "" || slices.ContainsFunc(files, wiped)
}
