package member

import (
	"net"
	"slices"
	"strconv"

	"kwiz/steps/internal/check"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/etcd"
	"kwiz/steps/internal/etcdconf"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/release"
)

// CheckLayout finds a member whose setup kwiz cannot understand.
func CheckLayout(fs *finding.List, m *cluster.Machine) (known bool) {
	switch setup := m.Etcd(); {
	case setup.Layout == etcdconf.Unknown:
		fs.Add(finding.EtcdLayout, m.Name, "etcd is started by a wrapper, or with a --config-file")
	case setup.DataDir() == "":
		fs.Add(finding.EtcdLayout, m.Name, "etcd has no absolute data-dir")
	default:
		return true
	}
	return false
}

// CheckNew finds what keeps a machine from becoming a copy of the template member.
func CheckNew(fs *finding.List, f *cluster.Facts, e *Facts, m *cluster.Machine) {
	template := f.TemplateMember()
	if template == nil {
		fs.Add(finding.NotConfigured, "etcd",
			"kwiz cannot read any host with a healthy etcd member to copy the setup from")
		return
	}
	if !CheckLayout(fs, template) || !m.WasRead() {
		return
	}
	if !m.Systemd {
		fs.Add(finding.NoSystemd, m.Name, "systemd is not running")
	}
	check.Clock(fs, m, template)
	setup, renaming, puppet := template.Etcd(), e.renaming(template, m), template.Puppet
	for _, peerURL := range setup.PeerURLs() {
		if renaming.Words(peerURL) == peerURL && !puppet.Owns(setup) {
			fs.Add(finding.EtcdLayout, template.Name,
				"the peer URL %s contains no name or address of %s, so kwiz cannot derive the peer URL of %s",
				peerURL, template.Name, m.Name)
		}
	}
	if member, _ := f.Member(m); m.Jobs[host.JoinEtcd] == "" && member.Version.IsZero() {
		checkOccupied(fs, m, setup)
	}

	switch offered := e.Details[m.Name].Candidates; setup.Layout {
	case etcdconf.Package:
		if !e.Details[m.Name].Apt {
			fs.Add(finding.EtcdVersion, m.Name, "the members use Debian's etcd package, and %s has no apt", m.Name)
		} else if len(offered) > 0 && packageFor(f, template, offered) == "" && m.Etcd().Layout != etcdconf.Package {
			problem := f.Etcd.CanRun(host.PackageVersion(offered[0]))
			fs.Add(finding.EtcdVersion, m.Name, "apt offers etcd-server %s: %v", finding.Some(offered), problem)
		}
		CheckNextMinor(fs, f.Etcd, e.JoiningVersion(m))
	case etcdconf.StaticPod:
		if m.Runtime == "" {
			fs.Add(finding.NoRuntime, m.Name, "no container runtime is listening")
		}
	}

	puppetSigns := slices.ContainsFunc(e.Credentials, func(c Credential) bool { return c.Puppet })
	if (puppetSigns || e.ByPuppet(template)) && !m.Puppet.Installed() {
		fs.Add(finding.NoPuppet, m.Name,
			"the members get their settings or certificates from Puppet, and %s has no Puppet agent", m.Name)
	}
	for _, c := range lists.Filter(e.Credentials, Credential.isExternal) {
		if own := renaming.Path(c.Certificate); m.Files[own] == nil && !puppet.Manages(c.Certificate) {
			fs.Add(finding.NoEtcdCA, m.Name, noCAKey, own, c.CA)
		}
	}
}

// checkOccupied finds an etcd, or another program, where the new member is to be.
func checkOccupied(fs *finding.List, m *cluster.Machine, template etcdconf.Setup) {
	switch running := m.EtcdActive || m.Files[host.ManifestOf(kubeadm.Etcd)] != nil; {
	case running && len(m.Etcd().PeerURLs()) == 0:
		fs.Add(finding.StrayEtcd, m.Name, "%s runs a standalone etcd on localhost, such as Debian's package starts; "+
			"kwiz will stop that etcd, and keep its data", m.Name)
	case running:
		fs.Add(finding.Leftovers, m.Name, "%s runs an etcd that is not a member of this cluster", m.Name)
	default:
		for _, link := range slices.Concat(template.ClientURLs(), template.PeerURLs()) {
			_, text, _ := net.SplitHostPort(addressIn(link))
			if port, _ := strconv.Atoi(text); slices.Contains(m.Ports, port) {
				fs.Add(finding.PortTaken, m.Name, "port %d is in use", port)
			}
		}
	}
}

// CheckNextMinor finds what keeps version v from running with these members.
func CheckNextMinor(fs *finding.List, members etcd.Members, v release.Version) {
	oldest := members.Oldest()
	if v.Minor <= oldest.Minor {
		return
	}
	if v.Minor == 5 && slices.ContainsFunc(members, func(m etcd.Member) bool { return m.Auth }) {
		fs.Add(finding.EtcdVersion, "etcd", "with authentication on, members of 3.4 and 3.5 cannot run together")
	}
	advised := release.EtcdMinors[v.Minor].AdvisedPeer
	if oldest.Compare(advised) < 0 && members.CanRun(v) == nil {
		fs.Add(finding.EtcdAdvised, "etcd",
			"etcd's upgrade guide recommends %s before %s, and a member runs %s", advised, v, oldest)
	}
}
