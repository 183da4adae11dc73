// Package rebuild works out the files that put a blank host in the place of a control plane or of a member of etcd.
// They are the old host's, so that no setting is lost, with the new host's names, addresses and certificates.
// It does no I/O.
package rebuild

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"time"

	"kwiz/steps/internal/archive"
	"kwiz/steps/internal/etcd"
	"kwiz/steps/internal/etcdconf"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/pki"
)

// Host is a blank host, and the old hosts whose place it takes.
type Host struct {
	etcdconf.Identity // with the addresses that it may use, the preferred one first

	ControlPlane *archive.Host // nil unless it is to become one
	Etcd         *archive.Host // nil unless it is to get a member
	MemberName   string

	Provided map[string][]byte // by path, certificates and keys for what kwiz cannot sign
}

// Cluster is what the hosts that are rebuilt have in common.
type Cluster struct {
	Hosts    []*Host
	Members  etcd.Members      // all, those that were not lost too
	Endpoint string            // HOST:PORT
	Lost     []string          // the names and addresses that lead to no control plane any more
	Renamed  etcdconf.Renaming // the Successors of an earlier run, whose hosts may be blank no more
	Ring     pki.Ring
	Now      time.Time
}

// Templates lists the old hosts, the control plane first.
func (h *Host) Templates() []*archive.Host {
	return lists.Distinct([]*archive.Host{h.ControlPlane, h.Etcd})
}

// Member is the member that the host will run.
func (h *Host) Member() etcd.Member {
	rename := h.renaming(h.Etcd).Words
	old := h.Etcd.Member
	return etcd.Member{
		Name: h.MemberName, PeerURLs: lists.Map(old.PeerURLs, rename), ClientURLs: lists.Map(old.ClientURLs, rename),
	}
}

// NameMember gives the member its host's name if the old one had that, or else the old name if that is free.
func (h *Host) NameMember(taken []string) {
	old := h.Etcd.Member.Name
	if h.MemberName = cmp.Or(h.MemberName, h.renaming(h.Etcd)[old], old); slices.Contains(taken, h.MemberName) {
		h.MemberName = h.Name
	}
}

// NodeIPs are the addresses by which the cluster will know the host: one of each family, the API server's first.
func (h *Host) NodeIPs() (ips []string) {
	for _, address := range lists.Distinct(lists.Map(h.Templates()[0].Addresses, h.addressFor)) {
		sameFamily := func(ip string) bool { return strings.Contains(ip, ":") == strings.Contains(address, ":") }
		if !slices.ContainsFunc(ips, sameFamily) {
			ips = append(ips, address)
		}
	}
	return ips
}

// renaming turns an old host's names and addresses into those of h.
func (h *Host) renaming(old *archive.Host) etcdconf.Renaming {
	fqdn := cmp.Or(h.FQDN, h.Hostname)
	if _, domain, found := strings.Cut(old.FQDN, "."); found && !strings.Contains(fqdn, ".") {
		fqdn += "." + domain // a blank host may not know its domain yet
	}
	r := etcdconf.Between(etcdconf.Identity{Name: old.Name, Hostname: old.Hostname, FQDN: old.FQDN},
		etcdconf.Identity{Name: h.Name, Hostname: h.Hostname, FQDN: fqdn})
	if old.Hostname == old.Name { // certificates and flags mean the node by it
		r[old.Name] = h.Name
	}
	for _, address := range old.Addresses {
		if own := h.addressFor(address); own != "" {
			r[address] = own
		}
	}
	return r
}

// addressFor is the same address if the host has it, or else one on the same network, or else the preferred one.
func (h *Host) addressFor(old string) string {
	was, _ := netip.ParseAddr(old)
	for _, bits := range []int{was.BitLen(), was.BitLen() * 3 / 4, was.BitLen() / 2, 0} {
		for _, address := range h.Addresses {
			if ip, err := netip.ParseAddr(address); err == nil && netip.PrefixFrom(was, bits).Contains(ip) {
				return address
			}
		}
	}
	return ""
}

// Successors turns the names and addresses of lost hosts into those of the hosts that take their places.
func (c Cluster) Successors() etcdconf.Renaming {
	r := etcdconf.Renaming{}
	for _, peer := range slices.Backward(c.Hosts) {
		for _, template := range peer.Templates() {
			maps.Copy(r, peer.renaming(template))
		}
	}
	maps.Copy(r, c.Renamed)
	maps.DeleteFunc(r, func(name, _ string) bool { return !slices.Contains(c.Lost, name) })
	return r
}

// renamingFor also renames the other lost hosts, which a certificate or a list may name.
func (c Cluster) renamingFor(h *Host, old *archive.Host) etcdconf.Renaming {
	r := c.Successors()
	maps.Copy(r, h.renaming(old))
	return r
}
