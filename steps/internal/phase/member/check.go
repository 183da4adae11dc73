package member

import (
	"net"
	"net/url"
	"slices"
	"strconv"

	"kwiz/steps/internal/check"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/etcd"
	"kwiz/steps/internal/etcdconf"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/release"
)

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

func CheckNew(fs *finding.List, f *cluster.Facts, e *Facts, m *cluster.Machine) {
	template := f.TemplateMember()
	switch {
	case template == nil:
		fs.Add(finding.NotConfigured, "etcd", "no healthy member is on a host that kwiz can read, to copy its setup from")
		return
	case !CheckLayout(fs, template):
		return
	}
	if m.Facts == nil {
		return
	}
	if !m.Systemd {
		fs.Add(finding.NoSystemd, m.Name, "systemd is not running")
	}
	check.Clock(fs, m, template)
	for _, link := range template.Etcd().PeerURLs() {
		if e.Renaming(template, m).Words(link) == link && !e.Details[template.Name].Puppet.Owns(template.Etcd()) {
			fs.Add(finding.EtcdLayout, template.Name, "its peer URL %s has no name or address of the host's own, so %s's cannot be told from it", link, m.Name)
		}
	}
	if member, _ := f.Member(m); m.Jobs[host.JoinEtcd] == "" && member.Version.IsZero() {
		checkOccupied(fs, m, template)
	}
	switch template.Etcd().Layout {
	case etcdconf.Package:
		if _, found := packageFor(f, template, e.Details[m.Name].Candidates); !e.Details[m.Name].Apt {
			fs.Add(finding.EtcdVersion, m.Name, "the members have Debian's package, and this host has no apt")
		} else if !found && len(e.Details[m.Name].Candidates) > 0 && m.Etcd().Layout != etcdconf.Package {
			fs.Add(finding.EtcdVersion, m.Name, "apt offers etcd-server %s: %v", finding.Some(e.Details[m.Name].Candidates), f.Etcd.CanRun(host.PackageVersion(e.Details[m.Name].Candidates[0])))
		}
		CheckNextMinor(fs, f.Etcd, e.JoiningVersion(m), template)
	case etcdconf.StaticPod:
		if m.Runtime == "" {
			fs.Add(finding.NoRuntime, m.Name, "no container runtime is listening")
		}
	}
	checkCertificates(fs, f, e, m, template)
}

// checkOccupied finds an etcd, or another program, where the new member is to be.
func checkOccupied(fs *finding.List, m, template *cluster.Machine) {
	own := m.Etcd()
	switch running := m.EtcdActive || m.Files[host.Manifests+"/etcd.yaml"] != nil; {
	case running && len(own.PeerURLs()) == 0:
		fs.Add(finding.StrayEtcd, m.Name, "it runs an etcd of its own on localhost, as Debian's package starts one")
	case running:
		fs.Add(finding.Leftovers, m.Name, "it runs an etcd that is no member of this cluster")
	default:
		for _, link := range slices.Concat(template.Etcd().ClientURLs(), template.Etcd().PeerURLs()) {
			if u, err := url.Parse(link); err == nil {
				_, text, _ := net.SplitHostPort(u.Host)
				if port, _ := strconv.Atoi(text); slices.Contains(m.Ports, port) {
					fs.Add(finding.PortTaken, m.Name, "port %d is in use", port)
				}
			}
		}
	}
}

func checkCertificates(fs *finding.List, f *cluster.Facts, e *Facts, m, template *cluster.Machine) {
	if !e.Details[m.Name].Puppet.Installed() && (e.ByPuppet(template) || slices.ContainsFunc(e.Credentials, func(c Credential) bool { return c.Puppet })) {
		fs.Add(finding.NoPuppet, m.Name, "the members have their settings or certificates from Puppet, and this host has no agent")
	}
	for _, c := range e.Credentials {
		own := e.Renaming(template, m).Path(c.Certificate)
		if c.isForeign() && m.Files[own] == nil && !e.Details[template.Name].Puppet.Manages(c.Certificate) {
			fs.Add(finding.NoEtcdCA, m.Name, noCAKey, own, c.CA)
		}
	}
}

// CheckNextMinor finds what keeps version v from running with these members, and with the machine's settings.
func CheckNextMinor(fs *finding.List, members etcd.Members, v release.Version, m *cluster.Machine) {
	oldest := members.Oldest()
	if v.Minor <= oldest.Minor {
		return
	}
	for _, dropped := range release.EtcdMinors[v.Minor].Removed {
		if given := m.Etcd().Given(dropped); given != nil {
			fs.Merge(finding.EtcdVersion, m.Name, "etcd %s does not start with %s", v, finding.Some(given))
		}
	}
	if v.Minor == 5 && slices.ContainsFunc(members, func(m etcd.Member) bool { return m.Auth }) {
		fs.Add(finding.EtcdVersion, "etcd", "with authentication on, members of 3.4 and 3.5 cannot run together")
	}
	if advised := release.EtcdMinors[v.Minor].AdvisedPeer; oldest.Compare(advised) < 0 && members.CanRun(v) == nil {
		fs.Add(finding.EtcdAdvised, "etcd", "etcd's guide asks for %s before %s, and a member runs %s", advised, v, oldest)
	}
}
