package member

import (
	"context"
	"crypto/x509"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/etcdconf"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/pki"
	"kwiz/steps/internal/prepare"
	"kwiz/steps/internal/step"
)

// Credential is one of a template host's certificates, and who issues the same for a joining host.
type Credential struct {
	etcdconf.Pair
	Like      *x509.Certificate
	Puppet    bool           // it is the host's certificate from Puppet, or a copy of that
	Authority *pki.Authority // the CA that signed it, with its key
}

// isExternal reports whether somebody other than kwiz and Puppet must put the certificate on a joining host.
func (c Credential) isExternal() bool { return !c.Puppet && c.Authority == nil }

// Certify gives a new member its certificates, with the owners that the template's have.
// It runs after the install, which creates those users.
func Certify(s *cluster.Survey, e *Facts, m, template *cluster.Machine) engine.Step {
	c := copier{s, e, m, template}
	base := engine.Step{ID: "certificates", Title: "Write certificates", Timeout: s.Timeouts.Puppet}
	base.Interruptible = true
	return beforeStart(s, m, base, func(ctx context.Context, _ host.Host, f *host.Facts) error {
		own := f.Etcd()
		if has, want := len(own.Pairs()), len(e.Credentials); has != want {
			return fmt.Errorf("%s is set up with %d certificates, and %s with %d", m.Name, has, template.Name, want)
		}
		for _, file := range template.Etcd().Trust() {
			if c.renaming().Path(file) == m.Puppet.CA || template.Puppet.Manages(file) {
				continue
			}
			if err := c.copyFile(ctx, file); err != nil {
				return err
			}
		}
		for i, pair := range own.Pairs() {
			sans := requiredSANs(own, pair)
			fix := "Give " + m.Name + " a certificate from the etcd CA with the SANs " + strings.Join(sans, ", ") + "."
			if err := c.certify(ctx, e.Credentials[i], pair, sans, fix); err != nil {
				return err
			}
		}
		return c.copyNamedFiles(ctx, own)
	})
}

// copyNamedFiles copies what the member's settings name besides its certificates, such as the keys for tokens.
func (c copier) copyNamedFiles(ctx context.Context, own etcdconf.Setup) error {
	if c.e.ByPuppet(c.template) {
		return nil
	}
	texts := lists.Map(own.Files, func(f etcdconf.File) []byte { return []byte(f.Text) })
	return step.CopyLacked(ctx, c.s, c.template, c.m, prepare.PathsIn(texts...))
}

// requiredSANs lists the names and addresses that clients and peers will expect in a certificate.
func requiredSANs(setup etcdconf.Setup, pair etcdconf.Pair) []string {
	var urls []string
	if pair.Certificate == setup.Get("cert-file") {
		urls = setup.ClientURLs()
	}
	if pair.Certificate == setup.Get("peer-cert-file") {
		urls = append(urls, setup.PeerURLs()...)
	}
	return etcdconf.Hosts(lists.Filter(urls, func(url string) bool { return strings.HasPrefix(url, "https:") })...)
}

// certify provides a certificate and its key, unless the joining host has a valid pair already.
func (c copier) certify(ctx context.Context, like Credential, pair etcdconf.Pair, sans []string, fix string) error {
	verify := func() error {
		files, err := c.s.Host(c.m).Read(ctx, pair.Certificate, pair.Key, pair.CA)
		if err != nil || pair.CA == "" && files[pair.Certificate] != nil {
			return err
		}
		return pki.Fit(files[pair.Certificate], files[pair.Key], files[pair.CA], time.Now(), sans...)
	}
	if verify() == nil {
		return nil
	}
	if err := c.provide(ctx, like, pair, sans); err != nil {
		return err
	}
	if err := verify(); err != nil {
		return engine.WithFix(fmt.Errorf("%s: %w", pair.Certificate, err), fix)
	}
	return nil
}

// provide signs a certificate, or copies Puppet's, or else waits for the operator to bring one.
func (c copier) provide(ctx context.Context, like Credential, pair etcdconf.Pair, sans []string) (err error) {
	var certificate, key []byte
	switch agent := c.m.Puppet; {
	case like.Authority != nil:
		sans = slices.Concat(sans, c.namesLike(like.Like))
		commonName := c.subjectLike(like.Like)
		if certificate, key, err = like.Authority.Issue(like.Like, commonName, sans, time.Now()); err != nil {
			return err
		}
		slices.Sort(sans)
		engine.Logf(ctx, "signed %s for %s", pair.Certificate, strings.Join(slices.Compact(sans), ", "))
	case like.Puppet:
		files, err := awaitPair(ctx, c.s.Host(c.m), "Puppet's certificate", agent.Pair)
		if err != nil || pair.Certificate == agent.Certificate {
			return engine.WithFix(err,
				"Sign the certificate request of "+c.m.Name+" on the Puppet CA, then run Puppet on "+c.m.Name+".")
		}
		certificate, key = files[agent.Certificate], files[agent.Key]
		engine.Logf(ctx, "copied %s to %s", agent.Certificate, pair.Certificate)
	default:
		_, err := awaitPair(ctx, c.s.Host(c.m), "the certificate", pair)
		return engine.WithFix(err,
			"Get a certificate signed by the etcd CA, and put the certificate and its key on "+c.m.Name+".")
	}
	if err := c.write(ctx, pair.Key, key, like.Key); err != nil {
		return err
	}
	return c.write(ctx, pair.Certificate, certificate, like.Certificate)
}

// namesLike gives a certificate's SANs for the joining host. Where a certificate names every member, as kubespray's
// do, the joining host is added. Otherwise it takes the place of the template.
func (c copier) namesLike(like *x509.Certificate) []string {
	f, names := c.s.Facts, pki.Names(like)
	renamed := lists.Map(names, c.renaming().Words)
	isUnnamed := func(m *cluster.Machine) bool { return !slices.ContainsFunc(names, f.Identity(m).Is) }
	// Older certificates lack the members that have joined since, so one other member is enough.
	others := lists.Reject(lists.Without(f.MemberHosts(), c.template, c.m), isUnnamed)
	if len(others) == 0 {
		return renamed
	}
	for _, m := range lists.Filter(f.MemberHosts(), isUnnamed) {
		renamed = append(renamed, f.Aliases(m)...)
	}
	return slices.Concat(names, renamed)
}

// subjectLike gives a certificate's common name for the joining host. The template may use another host's certificate.
func (c copier) subjectLike(like *x509.Certificate) string {
	subject := like.Subject.CommonName
	for _, owner := range lists.Without(append([]*cluster.Machine{c.template}, c.s.Facts.Surveyed()...), c.m) {
		r := c.e.renaming(owner, c.m)
		if renamed := path.Base(r.Path(r.Words(subject))); renamed != path.Base(subject) {
			return renamed
		}
	}
	return subject
}

// awaitPair waits for a certificate and its key, and meanwhile shows what their directory holds.
func awaitPair(ctx context.Context, h host.Host, what string, pair etcdconf.Pair) (files host.Files, _ error) {
	err := engine.Await(ctx, what+" "+pair.Certificate, func(ctx context.Context) (err error) {
		if files, err = h.Read(ctx, pair.Certificate, pair.Key); err != nil {
			return err
		}
		for _, file := range []string{pair.Certificate, pair.Key} {
			if len(files[file]) == 0 {
				seen, _ := h.List(ctx, path.Dir(file)) // only for the message
				return engine.NotYet("no %s; %s has %v", path.Base(file), path.Dir(file), seen)
			}
		}
		return nil
	})
	return files, err
}
