package check

import (
	"errors"
	"net"
	"net/url"
	"slices"
	"strconv"

	"kwiz/engine/remote"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/etcd"
	"kwiz/steps/internal/etcdconf"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/release"
)

// external finds what stands in the way of changing the members of an external etcd.
func (fs *Findings) external(f *cluster.Facts, c Change) {
	newcomers, leavers := c.NewMembers(f), c.OldMembers(f)
	if !f.External() || len(newcomers)+len(leavers) == 0 || f.EtcdProblem != nil {
		return
	}
	for _, m := range newcomers {
		fs.newMember(f, m)
	}
	for _, m := range leavers {
		if m.Etcd().Layout != "" {
			fs.layout(m)
		}
	}
	for _, m := range f.MemberHosts() {
		if f.Config.Puppet == nil && m.Details.Puppet.Owns(m.Etcd()) {
			fs.merge(puppetOwned, m.Name, "Puppet writes etcd's settings, and would undo what kwiz does")
		}
	}
	if errors.As(f.HieraProblem, new(*remote.UnknownKeyError)) {
		fs.add(unknownHostKey, f.Config.Puppet.Host, "%v", f.HieraProblem)
	} else if f.HieraProblem != nil {
		fs.add(badHiera, f.Config.Name, "%v", f.HieraProblem)
	}
	for _, node := range f.Nodes {
		if m := f.Machines[node.Name]; node.ControlPlane && !slices.Contains(c.Leaving, m) && (m == nil || m.Problem != nil) {
			fs.merge(leftBehind, node.Name, "kwiz cannot log in to give its API server the new members")
		}
	}
	if len(f.ControlPlanes()) == 1 {
		fs.add(shortOutage, f.Config.Name, "the API will be away while its only server restarts with the new members")
	}
}

// restarts warns where members restart for their new list, and are too few to cover for each other.
func (fs *Findings) restarts(f *cluster.Facts, after etcd.Members) {
	model, was, will := f.Model(), voterIDs(f.Etcd), voterIDs(after)
	if !f.External() || model == nil || slices.Equal(was, will) {
		return
	}
	if f.ByPuppet(model) && min(len(was), len(will)) <= 2 || model.Etcd().Layout == etcdconf.StaticPod && len(will) <= 2 {
		fs.add(shortOutage, "etcd", "with two voters or one, it takes no writes while a member restarts with the new list")
	}
}

func (fs *Findings) layout(m *cluster.Machine) (known bool) {
	switch setup := m.Etcd(); {
	case setup.Layout == etcdconf.Unknown:
		fs.add(etcdLayout, m.Name, "etcd is started by a wrapper, or with a --config-file")
	case setup.DataDir() == "":
		fs.add(etcdLayout, m.Name, "etcd has no absolute data-dir")
	default:
		return true
	}
	return false
}

func (fs *Findings) newMember(f *cluster.Facts, m *cluster.Machine) {
	model := f.Model()
	switch {
	case model == nil:
		fs.add(notConfigured, "etcd", "no healthy member is on a host that kwiz can read, to copy its setup from")
		return
	case !fs.layout(model):
		return
	case f.CredentialsProblem != nil:
		fs.add(etcdLayout, model.Name, "%v", f.CredentialsProblem)
	}
	if m.Facts == nil {
		return
	}
	if !m.Systemd {
		fs.add(noSystemd, m.Name, "systemd is not running")
	}
	fs.clock(m, model)
	for _, link := range model.Etcd().PeerURLs() {
		if f.Renaming(model, m).Words(link) == link && !model.Details.Puppet.Owns(model.Etcd()) {
			fs.add(etcdLayout, model.Name, "its peer URL %s has no name or address of the host's own, so %s's cannot be told from it", link, m.Name)
		}
	}
	if member, _ := f.Member(m); m.Jobs[host.JoinEtcd] == "" && member.Version.IsZero() {
		fs.occupied(m, model)
	}
	switch model.Etcd().Layout {
	case etcdconf.Package:
		if _, found := f.PackageFor(model, m.Details.Candidates); !m.Details.Apt {
			fs.add(etcdVersion, m.Name, "the members have Debian's package, and this host has no apt")
		} else if !found && len(m.Details.Candidates) > 0 && m.Etcd().Layout != etcdconf.Package {
			fs.add(etcdVersion, m.Name, "apt offers etcd-server %s: %v", some(m.Details.Candidates), f.Etcd.CanRun(host.PackageVersion(m.Details.Candidates[0])))
		}
		fs.nextMinor(f.Etcd, f.JoiningVersion(m), model)
	case etcdconf.StaticPod:
		if m.Runtime == "" {
			fs.add(noRuntime, m.Name, "no container runtime is listening")
		}
	}
	fs.certifiable(f, m, model)
}

// occupied finds an etcd, or another program, where the new member is to be.
func (fs *Findings) occupied(m, model *cluster.Machine) {
	own := m.Etcd()
	switch running := m.EtcdActive || m.Files[host.Manifests+"/etcd.yaml"] != nil; {
	case running && len(own.PeerURLs()) == 0:
		fs.add(strayEtcd, m.Name, "it runs an etcd of its own on localhost, as Debian's package starts one")
	case running:
		fs.add(leftovers, m.Name, "it runs an etcd that is no member of this cluster")
	default:
		for _, link := range slices.Concat(model.Etcd().ClientURLs(), model.Etcd().PeerURLs()) {
			if u, err := url.Parse(link); err == nil {
				_, text, _ := net.SplitHostPort(u.Host)
				if port, _ := strconv.Atoi(text); slices.Contains(m.Ports, port) {
					fs.add(portTaken, m.Name, "port %d is in use", port)
				}
			}
		}
	}
}

func (fs *Findings) certifiable(f *cluster.Facts, m, model *cluster.Machine) {
	if !m.Details.Puppet.Installed() && (f.ByPuppet(model) || slices.ContainsFunc(f.Credentials, func(c cluster.Credential) bool { return c.Puppet })) {
		fs.add(noPuppet, m.Name, "the members have their settings or certificates from Puppet, and this host has no agent")
	}
	for _, c := range f.Credentials {
		own := f.Renaming(model, m).Path(c.Certificate)
		if c.Authority == nil && !c.Puppet && m.Files[own] == nil && !model.Details.Puppet.Manages(c.Certificate) {
			fs.add(noEtcdCA, m.Name, "it has no %s, and the key of the CA %s is on no member or control plane", own, c.CA)
		}
	}
}

// nextMinor finds what keeps version v from running with these members, and with the machine's settings.
func (fs *Findings) nextMinor(members etcd.Members, v release.Version, m *cluster.Machine) {
	oldest := members.Oldest()
	if v.Minor <= oldest.Minor {
		return
	}
	for _, dropped := range release.EtcdMinors[v.Minor].Removed {
		if given := m.Etcd().Given(dropped); given != nil {
			fs.merge(etcdVersion, m.Name, "etcd %s does not start with %s", v, some(given))
		}
	}
	if v.Minor == 5 && slices.ContainsFunc(members, func(m etcd.Member) bool { return m.Auth }) {
		fs.add(etcdVersion, "etcd", "with authentication on, members of 3.4 and 3.5 cannot run together")
	}
	if advised := release.EtcdMinors[v.Minor].AdvisedPeer; oldest.Compare(advised) < 0 && members.CanRun(v) == nil {
		fs.add(etcdAdvised, "etcd", "etcd's guide asks for %s before %s, and a member runs %s", advised, v, oldest)
	}
}
