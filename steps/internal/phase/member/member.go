// Package member adds members to an external etcd, and updates whatever lists them. step.RemoveMember removes one.
package member

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"

	"kwiz/engine/event"
	"kwiz/engine/remote"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/etcd"
	"kwiz/steps/internal/etcdconf"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/pki"
)

// Facts is what a change of members needs to know.
type Facts struct {
	Cluster     *cluster.Facts
	Details     map[string]host.Details // by host
	Hiera       []byte                  // the file, if there is one
	Credentials []Credential            // the template member's
	Unreadable  finding.List            // a finding for each of these that could not be read
}

// Read reads Hiera, the members' hosts, and the hosts that are to join or leave.
func (e *Facts) Read(ctx context.Context, s *cluster.Survey, changing []*cluster.Machine) {
	f := s.Facts
	s.ReadEtcdAuth(ctx)
	s.ReadEtcdHosts(ctx)
	hosts := slices.Concat(changing, f.MemberHosts())
	if f.Config.Puppet != nil {
		hosts = append(hosts, f.APIServers()...)
	}
	e.Details = s.ReadDetails(ctx, lists.Distinct(hosts))
	if !HasHiera(f) {
		return
	}
	var err error
	if e.Hiera, err = readHiera(ctx, s); errors.As(err, new(*remote.UnknownKeyError)) {
		e.Unreadable.Add(finding.UnknownHostKey, f.Config.Puppet.Host, "%v", err)
	} else if err != nil {
		e.Unreadable.Add(finding.BadHiera, f.Config.Name, "%v", err)
	}
}

// ReadFor finds out who can issue the certificates of the joining members, and names those members.
func (e *Facts) ReadFor(ctx context.Context, s *cluster.Survey, joining []*cluster.Machine, keys cluster.CAKeys) {
	template := s.Facts.TemplateMember()
	if template == nil {
		return
	}
	// A retry, for a host that the run has provisioned, reads them again.
	e.Unreadable = lists.Reject(e.Unreadable, func(f event.Finding) bool { return f.ID == finding.EtcdLayout.ID })
	var err error
	if e.Credentials, err = e.readCredentials(ctx, s, template, keys); err != nil {
		e.Unreadable.Add(finding.EtcdLayout, template.Name, "%v", err)
	}
	for _, c := range lists.Filter(e.Credentials, Credential.isExternal) {
		lookFor(ctx, s, joining, func(m *cluster.Machine) string { return e.renaming(template, m).Path(c.Certificate) })
	}
	e.nameMembers(template, joining)
}

func (e *Facts) readCredentials(
	ctx context.Context, s *cluster.Survey, template *cluster.Machine, keys cluster.CAKeys,
) (all []Credential, _ error) {
	ctx, cancel := context.WithTimeout(ctx, s.Timeouts.Step)
	defer cancel()
	agentFile := template.Puppet.Certificate
	files, err := s.Host(template).Read(ctx, agentFile)
	if err != nil {
		return nil, err
	}
	agent, _ := pki.Parse(files[agentFile]) // nil without Puppet
	for _, pair := range template.Etcd().Pairs() {
		like, err := pki.Parse(template.Files[pair.Certificate])
		if err != nil {
			return all, fmt.Errorf("%s on %s: %w", pair.Certificate, template.Name, err)
		}
		c := Credential{Pair: pair, Like: like, Puppet: like.Equal(agent)}
		if authority, found := pki.FindAuthority(template.Files[pair.CA], like, keys.All()); found && !c.Puppet {
			c.Authority = &authority
		}
		all = append(all, c)
	}
	return all, nil
}

// lookFor adds a file to the facts of each machine that has it. A file that cannot be read counts as missing.
func lookFor(ctx context.Context, s *cluster.Survey, on []*cluster.Machine, file func(*cluster.Machine) string) {
	found, _ := cluster.ReadEach(ctx, s, on, func(ctx context.Context, m *cluster.Machine) (host.Files, error) {
		return s.Host(m).Read(ctx, file(m))
	})
	for name, files := range found {
		s.Update(func() { maps.Copy(s.Facts.Machines[name].Files, files) })
	}
}

// ByPuppet reports whether kwiz leaves the settings of members like the template to Puppet.
func (e *Facts) ByPuppet(template *cluster.Machine) bool {
	return e.Cluster.Config.Puppet != nil && template.Puppet.Owns(template.Etcd())
}

// renaming turns the template's names and paths into those of m.
func (e *Facts) renaming(template, m *cluster.Machine) etcdconf.Renaming {
	r := etcdconf.Between(e.Cluster.Identity(template), e.Cluster.Identity(m))
	// kubespray names the files after the inventory, and only then gives a host that name.
	if name := template.NameInInventory(); e.Cluster.Config.Inventory || e.Cluster.ByKubespray() {
		if !slices.Contains(etcdconf.Hosts(template.Etcd().PeerURLs()...), name) {
			r[name] = m.NameInInventory()
		}
	}
	if from, to := template.Puppet, m.Puppet; from.Installed() && to.Installed() {
		r[from.Certificate], r[from.Key], r[from.CA] = to.Certificate, to.Key, to.CA
	}
	return r
}

// memberName is m's EtcdName, or else the same kind of host name as the template member has, or else m's own name.
func (e *Facts) memberName(template, m *cluster.Machine) string {
	return cmp.Or(m.EtcdName, e.renaming(template, m)[template.Etcd().Name()], m.Name)
}

var numbered = regexp.MustCompile(`^(.*\D)(\d{1,6})$`)

// nameMembers sets the EtcdName of each joining host. Where the members are numbered, as etcd1 to etcd3, a host
// without a name gets the next number. So does a host whose name is taken, as a name given by position may be.
func (e *Facts) nameMembers(template *cluster.Machine, joining []*cluster.Machine) {
	taken := lists.Map(e.Cluster.Etcd, func(member etcd.Member) string { return member.Name })
	like := template.Etcd().Name()
	series := numbered.FindStringSubmatch(like)
	for _, m := range joining {
		own, _ := e.Cluster.Member(m)
		name := e.memberName(template, m)
		// A machine that is yet to be provisioned has no host names, so its renaming says nothing.
		afterHost := e.renaming(template, m)[like] != "" || like == template.Name
		switch {
		case own.Name != "" && own.Name != name:
			m.EtcdName = own.Name
		case own.Name != "" || series == nil:
		case m.EtcdName == "" && !afterHost, slices.Contains(taken, name):
			m.EtcdName = fmt.Sprintf("%s%0*d", series[1], len(series[2]), highestNumber(series[1], taken)+1)
		}
		taken = append(taken, e.memberName(template, m))
	}
}

func highestNumber(stem string, names []string) (highest int) {
	for _, name := range names {
		if parts := numbered.FindStringSubmatch(name); parts != nil && parts[1] == stem {
			number, _ := strconv.Atoi(parts[2])
			highest = max(highest, number)
		}
	}
	return highest
}
