package cluster

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"kwiz/steps/internal/etcd"
	"kwiz/steps/internal/etcdconf"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/release"
)

// Model finds the member that a new one is copied from: the newest of the healthy.
func (f *Facts) Model() (model *Machine) {
	var best etcd.Member
	for _, m := range f.MemberHosts() {
		member, _ := f.Member(m)
		if member.Healthy() && m.Jobs[host.JoinEtcd] == "" && (model == nil || member.Version.Compare(best.Version) > 0) {
			model, best = m, member
		}
	}
	return model
}

// ByPuppet reports whether kwiz is to leave the settings of members like this one to Puppet.
func (f *Facts) ByPuppet(model *Machine) bool {
	return f.Config.Puppet != nil && model.Details.Puppet.Owns(model.Etcd())
}

// Renaming turns the model's names and paths into those of m.
func (f *Facts) Renaming(model, m *Machine) etcdconf.Renaming {
	r := etcdconf.Between(f.Identity(model), f.Identity(m))
	if from, to := model.Details.Puppet, m.Details.Puppet; from.Installed() && to.Installed() {
		r[from.Certificate], r[from.Key], r[from.CA] = to.Certificate, to.Key, to.CA
	}
	return r
}

// MemberName is what m's member is called: as NameMembers has it, or after its host as the model's is, or else as its host.
func (f *Facts) MemberName(model, m *Machine) string {
	return cmp.Or(m.EtcdName, f.Renaming(model, m)[model.Etcd().Name()], m.Name)
}

var numbered = regexp.MustCompile(`^(.*\D)(\d{1,6})$`)

// NameMembers settles the EtcdName of each newcomer. Where the members are numbered, as etcd1 to etcd3, one
// without a name gets the next number. So does one whose name is taken, as one that goes by position may be.
func (f *Facts) NameMembers(newcomers []*Machine) {
	model := f.Model()
	if model == nil {
		return
	}
	var taken []string
	for _, member := range f.Etcd {
		taken = append(taken, member.Name)
	}
	series := numbered.FindStringSubmatch(model.Etcd().Name())
	for _, m := range newcomers {
		own, _ := f.Member(m)
		// A machine that is yet to be made has no names to put in the place of the model's.
		afterHost := f.Renaming(model, m)[model.Etcd().Name()] != "" || model.Etcd().Name() == model.Name
		switch {
		case own.Name != "" && own.Name != f.MemberName(model, m):
			m.EtcdName = own.Name
		case own.Name != "" || series == nil:
		case m.EtcdName == "" && !afterHost, slices.Contains(taken, f.MemberName(model, m)):
			m.EtcdName = nextOf(series[1], len(series[2]), taken)
		}
		taken = append(taken, f.MemberName(model, m))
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

// PackageFor chooses among apt's versions of etcd-server: the model's own, else one of its minor, else any that fits.
func (f *Facts) PackageFor(model *Machine, candidates []string) (string, bool) {
	want, _ := f.Member(model)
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
func (f *Facts) JoiningVersion(m *Machine) release.Version {
	model := f.Model()
	if model == nil {
		return release.Version{}
	}
	if own := m.Etcd(); model.Etcd().Layout == etcdconf.Package {
		if chosen, found := f.PackageFor(model, m.Details.Candidates); own.Layout == etcdconf.Package && f.Etcd.CanRun(own.Version) == nil {
			return own.Version
		} else if found {
			return host.PackageVersion(chosen)
		}
	}
	member, _ := f.Member(model)
	return member.Version
}
