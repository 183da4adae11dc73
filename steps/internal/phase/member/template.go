package member

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/etcdconf"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/release"
)

// ByPuppet reports whether kwiz is to leave the settings of members like this one to Puppet.
func (e *Facts) ByPuppet(template *cluster.Machine) bool {
	return e.Cluster.Config.Puppet != nil && e.Details[template.Name].Puppet.Owns(template.Etcd())
}

// Renaming turns the model's names and paths into those of m.
func (e *Facts) Renaming(template, m *cluster.Machine) etcdconf.Renaming {
	r := etcdconf.Between(e.Cluster.Identity(template), e.Cluster.Identity(m))
	if from, to := e.Details[template.Name].Puppet, e.Details[m.Name].Puppet; from.Installed() && to.Installed() {
		r[from.Certificate], r[from.Key], r[from.CA] = to.Certificate, to.Key, to.CA
	}
	return r
}

// MemberName is what m's member is called: as NameMembers has it, or after its host as the model's is, or else as its host.
func (e *Facts) MemberName(template, m *cluster.Machine) string {
	return cmp.Or(m.EtcdName, e.Renaming(template, m)[template.Etcd().Name()], m.Name)
}

var numbered = regexp.MustCompile(`^(.*\D)(\d{1,6})$`)

// nameMembers settles the EtcdName of each newcomer. Where the members are numbered, as etcd1 to etcd3, one
// without a name gets the next number. So does one whose name is taken, as one that goes by position may be.
func (e *Facts) nameMembers(newcomers []*cluster.Machine) {
	template := e.Cluster.TemplateMember()
	if template == nil {
		return
	}
	var taken []string
	for _, member := range e.Cluster.Etcd {
		taken = append(taken, member.Name)
	}
	series := numbered.FindStringSubmatch(template.Etcd().Name())
	for _, m := range newcomers {
		own, _ := e.Cluster.Member(m)
		// A machine that is yet to be made has no names to put in the place of the model's.
		afterHost := e.Renaming(template, m)[template.Etcd().Name()] != "" || template.Etcd().Name() == template.Name
		switch {
		case own.Name != "" && own.Name != e.MemberName(template, m):
			m.EtcdName = own.Name
		case own.Name != "" || series == nil:
		case m.EtcdName == "" && !afterHost, slices.Contains(taken, e.MemberName(template, m)):
			m.EtcdName = nextOf(series[1], len(series[2]), taken)
		}
		taken = append(taken, e.MemberName(template, m))
	}
}

func nextOf(stem string, digits int, taken []string) string {
	last := 0
	for _, name := range taken {
		if parts := numbered.FindStringSubmatch(name); parts != nil && parts[1] == stem {
			number, _ := strconv.Atoi(parts[2])
			last = max(last, number)
		}
	}
	return fmt.Sprintf("%s%0*d", stem, digits, last+1)
}

// packageFor chooses among apt's versions of etcd-server: the model's own, else one of its minor, else any that fits.
func packageFor(f *cluster.Facts, template *cluster.Machine, candidates []string) (string, bool) {
	want, _ := f.Member(template)
	for _, fits := range []func(release.Version) bool{
		func(v release.Version) bool { return v == want.Version },
		func(v release.Version) bool { return v.Minor == want.Version.Minor },
		func(v release.Version) bool { return f.Etcd.CanRun(v) == nil },
	} {
		if at := slices.IndexFunc(candidates, func(c string) bool { return fits(host.PackageVersion(c)) }); at >= 0 {
			return candidates[at], true
		}
	}
	return "", false
}

// JoiningVersion is the release that m's member will run, as far as can be told before it is installed.
func (e *Facts) JoiningVersion(m *cluster.Machine) release.Version {
	template := e.Cluster.TemplateMember()
	if template == nil {
		return release.Version{}
	}
	if own := m.Etcd(); template.Etcd().Layout == etcdconf.Package {
		if chosen, found := packageFor(e.Cluster, template, e.Details[m.Name].Candidates); own.Layout == etcdconf.Package && e.Cluster.Etcd.CanRun(own.Version) == nil {
			return own.Version
		} else if found {
			return host.PackageVersion(chosen)
		}
	}
	member, _ := e.Cluster.Member(template)
	return member.Version
}
