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
	"kwiz/steps/internal/pki"
)

// Credential is one of the model member's certificates, and where a new member's like it comes from.
// With neither source, somebody else must put it on the host.
type Credential struct {
	etcdconf.Pair
	Like      *x509.Certificate
	Puppet    bool           // it is the host's certificate from Puppet, or a copy of that
	Authority *pki.Authority // the CA that signed it, with its key
}

// Certify gives a new member its certificates, owned as the model's are. It
// comes after the install, which makes the owner. One that fits already stays.
func Certify(s *cluster.Survey, e *Facts, m, template *cluster.Machine) engine.Step {
	base := engine.Step{ID: "certificates", Title: "Write certificates", Timeout: s.Timeouts.Puppet, Interruptible: true}
	return beforeStart(s, m, base, func(ctx context.Context, h host.Host, f *host.Facts) error {
		own := f.Etcd()
		if len(own.Pairs()) != len(e.Credentials) {
			return fmt.Errorf("%s is set up with %d certificates, and %s with %d", m.Name, len(own.Pairs()), template.Name, len(e.Credentials))
		}
		for _, file := range template.Etcd().Trust() {
			target := e.Renaming(template, m).Path(file)
			if target != e.Details[m.Name].Puppet.CA && !e.Details[template.Name].Puppet.Manages(file) {
				if err := copyFile(ctx, s, e, template, m, file); err != nil {
					return err
				}
			}
		}
		for i, pair := range own.Pairs() {
			hosts := reachedAs(own, pair)
			if verify(ctx, s, h, pair, hosts) != nil {
				if err := provide(ctx, s, e, m, template, e.Credentials[i], pair, hosts); err != nil {
					return err
				}
			}
			if err := verify(ctx, s, h, pair, hosts); err != nil {
				return engine.WithFix(fmt.Errorf("%s: %w", pair.Certificate, err), "Give "+m.Name+" a certificate from etcd's CA for "+strings.Join(hosts, ", ")+".")
			}
		}
		return nil
	})
}

// reachedAs lists the names and addresses that others will expect in a certificate.
func reachedAs(setup etcdconf.Setup, pair etcdconf.Pair) []string {
	var urls []string
	if pair.Certificate == setup.Get("cert-file") {
		urls = setup.ClientURLs()
	}
	if pair.Certificate == setup.Get("peer-cert-file") {
		urls = append(urls, setup.PeerURLs()...)
	}
	return etcdconf.Hosts(slices.DeleteFunc(urls, func(url string) bool { return !strings.HasPrefix(url, "https:") })...)
}

func verify(ctx context.Context, s *cluster.Survey, h host.Host, pair etcdconf.Pair, hosts []string) error {
	files, err := h.Read(ctx, pair.Certificate, pair.Key, pair.CA)
	if err != nil || pair.CA == "" && files[pair.Certificate] != nil {
		return err
	}
	return pki.Fit(files[pair.Certificate], files[pair.Key], files[pair.CA], time.Now(), hosts...)
}

func provide(ctx context.Context, s *cluster.Survey, e *Facts, m, template *cluster.Machine, like Credential, pair etcdconf.Pair, hosts []string) (err error) {
	var certificate, key []byte
	switch agent := e.Details[m.Name].Puppet; {
	case like.Authority != nil:
		renaming := e.Renaming(template, m)
		for _, name := range pki.Names(like.Like) {
			hosts = append(hosts, renaming.Words(name))
		}
		commonName := path.Base(renaming.Path(renaming.Words(like.Like.Subject.CommonName)))
		if certificate, key, err = like.Authority.Issue(like.Like, commonName, hosts, time.Now()); err != nil {
			return err
		}
		engine.Logf(ctx, "signed %s for %s", pair.Certificate, strings.Join(slices.Compact(slices.Sorted(slices.Values(hosts))), ", "))
	case like.Puppet:
		files, err := awaitFiles(ctx, s, m, "Puppet's certificate", agent.Pair, "Sign its request on the Puppet CA, then run Puppet on "+m.Name+".")
		if err != nil || pair.Certificate == agent.Certificate {
			return err
		}
		certificate, key = files[agent.Certificate], files[agent.Key]
		engine.Logf(ctx, "copied %s to %s", agent.Certificate, pair.Certificate)
	default:
		_, err := awaitFiles(ctx, s, m, "the certificate", pair, "Have etcd's CA sign one, and put it there with its key.")
		return err
	}
	if err := s.Host(m).PlaceLike(ctx, pair.Key, key, s.Host(template), like.Key); err != nil {
		return err
	}
	return s.Host(m).PlaceLike(ctx, pair.Certificate, certificate, s.Host(template), like.Certificate)
}

// awaitFiles waits for a certificate and its key, and shows what it finds in their place.
func awaitFiles(ctx context.Context, s *cluster.Survey, m *cluster.Machine, what string, pair etcdconf.Pair, fix string) (files host.Files, _ error) {
	err := engine.Await(ctx, what+" "+pair.Certificate, func(ctx context.Context) (err error) {
		if files, err = s.Host(m).Read(ctx, pair.Certificate, pair.Key); err != nil {
			return err
		}
		for _, file := range []string{pair.Certificate, pair.Key} {
			if len(files[file]) == 0 {
				seen, _ := s.Host(m).List(ctx, path.Dir(file)) // only to tell
				return engine.NotYet("no %s; %s has %v", path.Base(file), path.Dir(file), seen)
			}
		}
		return nil
	})
	return files, engine.WithFix(err, fix)
}
