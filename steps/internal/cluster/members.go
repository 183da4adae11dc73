package cluster

import (
	"context"
	"net/netip"
	"slices"

	"kwiz/steps/config"
	"kwiz/steps/internal/etcd"
	"kwiz/steps/internal/etcdconf"
	"kwiz/steps/internal/host"
)

// External reports whether etcd's members are not kubeadm's.
func (f *Facts) External() bool { return f.Standalone || f.Kubeadm.External }

// Identity is all that the machine goes by, as far as is known.
func (f *Facts) Identity(m *Machine) etcdconf.Identity {
	id := etcdconf.Identity{Name: m.Name, Hostname: m.Hostname, FQDN: m.FQDN}
	if m.Facts != nil {
		id.Addresses = slices.Clone(m.Addresses)
	} else if node, exists := f.Node(m.Name); exists {
		id.Addresses = slices.Clone(node.Addresses)
	}
	// An address that the host does not have leads to it from here, and perhaps to others from elsewhere.
	if ip, err := netip.ParseAddr(m.Address); m.Address != "" && (err != nil || m.Facts == nil && !ip.IsLoopback()) {
		id.Addresses = append(id.Addresses, m.Address)
	}
	return id
}

// MemberAliases is the Identity with whatever else the machine's member is reached as.
func (f *Facts) MemberAliases(m *Machine) etcdconf.Identity {
	id := f.Identity(m)
	own, _ := f.Member(m)
	for _, name := range etcdconf.Hosts(slices.Concat(own.PeerURLs, own.ClientURLs)...) {
		shared := slices.ContainsFunc(f.Etcd.Without(own), func(o etcd.Member) bool { return slices.Contains(etcdconf.Hosts(o.ClientURLs...), name) })
		if ip, _ := netip.ParseAddr(name); !shared && name != "localhost" && !ip.IsLoopback() {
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
	// Of a host that is off, and whose member is on another network, only the name is left to go by.
	for _, member := range members {
		if m.Facts == nil && m.Address != "" && member.Name == m.Name && member.Version.IsZero() {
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
	return m.Facts == nil || !isMember || member.Learner || member.Name == "" || m.Etcd().Layout == "" ||
		m.Jobs[host.JoinEtcd] != "" || member.Version.IsZero() && !m.EtcdActive && len(m.Etcd().PeerURLs()) == 0
}

// Stale lists the members that do not answer and that nothing will bring back: left by
// an earlier try on one of the newcomers, never started, or on no host that anybody knows.
func (f *Facts) Stale(newcomers ...*Machine) (stale etcd.Members) {
	for _, member := range f.Etcd {
		m := f.HostOf(member)
		switch {
		case !member.Version.IsZero() || member.Healthy():
		case m != nil && m.Facts != nil && (m.Jobs[host.Join] != "" || m.Jobs[host.JoinEtcd] != ""): // its own join deals with it
		case member.Name == "", slices.Contains(newcomers, m), m == nil && !f.isKnown(member):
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
		if member.Healthy() && m.Jobs[host.JoinEtcd] == "" && (template == nil || member.Version.Compare(best.Version) > 0) {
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

// ReadEtcdAuth adds whether members of 3.4 ask for users, which a certificate for etcd's root does not notice.
func (s *Survey) ReadEtcdAuth(ctx context.Context) {
	for i, member := range s.Facts.Etcd {
		if member.Healthy() && member.Version.Minor == 4 && !member.Auth {
			s.Facts.Etcd[i].Auth = s.Etcd.AuthEnabled(ctx, member)
		}
	}
}
