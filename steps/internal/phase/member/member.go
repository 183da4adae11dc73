// Package member adds members to an external etcd and removes them, with all that lists them: the API servers,
// kubeadm-config and Puppet's Hiera. A new member is set up as a copy of a template member, one that runs already.
package member

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"kwiz/engine/remote"
	"kwiz/steps/internal/cluster"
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
	Unreadable  finding.List            // what of these could not be read
}

// Read reads the hosts of the members, of those that are to come or go, and Hiera.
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

// ReadFor reads where the certificates of new members can come from, and names the members.
func (e *Facts) ReadFor(ctx context.Context, s *cluster.Survey, joining []*cluster.Machine, keys cluster.CAKeys) {
	template := s.Facts.TemplateMember()
	if template == nil {
		return
	}
	if err := e.readCredentials(ctx, s, template, keys); err != nil {
		e.Unreadable.Add(finding.EtcdLayout, template.Name, "%v", err)
	}
	for _, c := range lists.Filter(e.Credentials, Credential.isForeign) {
		lookFor(ctx, s, joining, func(m *cluster.Machine) string { return e.Renaming(template, m).Path(c.Certificate) })
	}
	e.nameMembers(joining)
}

func (e *Facts) readCredentials(ctx context.Context, s *cluster.Survey, template *cluster.Machine, keys cluster.CAKeys) error {
	ctx, cancel := context.WithTimeout(ctx, s.Timeouts.Step)
	defer cancel()
	puppets := e.Details[template.Name].Puppet.Certificate
	agent, err := s.Host(template).Read(ctx, puppets)
	if err != nil {
		return err
	}
	own, _ := pki.Parse(agent[puppets])
	e.Credentials = nil
	for _, pair := range template.Etcd().Pairs() {
		c := Credential{Pair: pair}
		if c.Like, err = pki.Parse(template.Files[pair.Certificate]); err != nil {
			return fmt.Errorf("%s on %s: %w", pair.Certificate, template.Name, err)
		}
		c.Puppet = own != nil && own.Equal(c.Like)
		if authority, found := pki.FindAuthority(template.Files[pair.CA], c.Like, keys.All()); found && !c.Puppet {
			c.Authority = &authority
		}
		e.Credentials = append(e.Credentials, c)
	}
	return nil
}

// isForeign reports whether somebody other than kwiz and Puppet must issue the certificate.
func (c Credential) isForeign() bool { return !c.Puppet && c.Authority == nil }

// lookFor adds a certificate to each machine's files, if it has that. One that cannot be read counts as missing.
func lookFor(ctx context.Context, s *cluster.Survey, on []*cluster.Machine, file func(*cluster.Machine) string) {
	found, _ := cluster.ReadEach(ctx, s, on, func(ctx context.Context, m *cluster.Machine) (host.Files, error) {
		return s.Host(m).Read(ctx, file(m))
	})
	for name, files := range found {
		s.Update(func() { maps.Copy(s.Facts.Machines[name].Files, files) })
	}
}
