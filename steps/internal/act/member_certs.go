package act

import (
	"context"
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

// Certify gives a new member its certificates, owned as the model's are. It
// comes after the install, which makes the owner. One that fits already stays.
func (a Actor) Certify(m, model *cluster.Machine) engine.Step {
	step := engine.Step{ID: "certificates", Title: "Write certificates", Timeout: a.Config.Timeouts.Puppet, Interruptible: true}
	return a.preparing(m, step, func(ctx context.Context, h host.Host, f *host.Facts) error {
		own := f.Etcd()
		if len(own.Pairs()) != len(a.Credentials) {
			return fmt.Errorf("%s is set up with %d certificates, and %s with %d", m.Name, len(own.Pairs()), model.Name, len(a.Credentials))
		}
		for _, file := range model.Etcd().Trust() {
			target := a.Renaming(model, m).Path(file)
			if target != m.Details.Puppet.CA && !model.Details.Puppet.Manages(file) {
				if err := a.copyFile(ctx, model, m, file); err != nil {
					return err
				}
			}
		}
		for i, pair := range own.Pairs() {
			hosts := reachedAs(own, pair)
			if a.fit(ctx, h, pair, hosts) != nil {
				if err := a.supply(ctx, m, model, a.Credentials[i], pair, hosts); err != nil {
					return err
				}
			}
			if err := a.fit(ctx, h, pair, hosts); err != nil {
				return engine.WithFix(fmt.Errorf("%s: %w", pair.Certificate, err), "Give "+m.Name+" a certificate from etcd's CA for "+strings.Join(hosts, ", ")+".")
			}
		}
		return nil
	})
}

// reachedAs lists the names and addresses that others will expect in a certificate.
func reachedAs(s etcdconf.Setup, pair etcdconf.Pair) []string {
	var urls []string
	if pair.Certificate == s.Get("cert-file") {
		urls = s.ClientURLs()
	}
	if pair.Certificate == s.Get("peer-cert-file") {
		urls = append(urls, s.PeerURLs()...)
	}
	return etcdconf.Hosts(slices.DeleteFunc(urls, func(url string) bool { return !strings.HasPrefix(url, "https:") })...)
}

func (a Actor) fit(ctx context.Context, h host.Host, pair etcdconf.Pair, hosts []string) error {
	files, err := h.Read(ctx, pair.Certificate, pair.Key, pair.CA)
	if err != nil || pair.CA == "" && files[pair.Certificate] != nil {
		return err
	}
	return pki.Fit(files[pair.Certificate], files[pair.Key], files[pair.CA], time.Now(), hosts...)
}

func (a Actor) supply(ctx context.Context, m, model *cluster.Machine, like cluster.Credential, pair etcdconf.Pair, hosts []string) (err error) {
	var certificate, key []byte
	switch agent := m.Details.Puppet; {
	case like.Authority != nil:
		renaming := a.Renaming(model, m)
		for _, name := range pki.Names(like.Like) {
			hosts = append(hosts, renaming.Words(name))
		}
		commonName := path.Base(renaming.Path(renaming.Words(like.Like.Subject.CommonName)))
		if certificate, key, err = like.Authority.Issue(like.Like, commonName, hosts, time.Now()); err != nil {
			return err
		}
		engine.Logf(ctx, "signed %s for %s", pair.Certificate, strings.Join(slices.Compact(slices.Sorted(slices.Values(hosts))), ", "))
	case like.Puppet:
		files, err := a.awaitFiles(ctx, m, "Puppet's certificate", agent.Pair, "Sign its request on the Puppet CA, then run Puppet on "+m.Name+".")
		if err != nil || pair.Certificate == agent.Certificate {
			return err
		}
		certificate, key = files[agent.Certificate], files[agent.Key]
		engine.Logf(ctx, "copied %s to %s", agent.Certificate, pair.Certificate)
	default:
		_, err := a.awaitFiles(ctx, m, "the certificate", pair, "Have etcd's CA sign one, and put it there with its key.")
		return err
	}
	if err := a.Host(m).PlaceLike(ctx, pair.Key, key, a.Host(model), like.Key); err != nil {
		return err
	}
	return a.Host(m).PlaceLike(ctx, pair.Certificate, certificate, a.Host(model), like.Certificate)
}

// awaitFiles waits for a certificate and its key, and shows what it finds in their place.
func (a Actor) awaitFiles(ctx context.Context, m *cluster.Machine, what string, pair etcdconf.Pair, fix string) (files host.Files, _ error) {
	err := engine.Await(ctx, what+" "+pair.Certificate, func(ctx context.Context) (err error) {
		if files, err = a.Host(m).Read(ctx, pair.Certificate, pair.Key); err != nil {
			return err
		}
		for _, file := range []string{pair.Certificate, pair.Key} {
			if len(files[file]) == 0 {
				seen, _ := a.Host(m).List(ctx, path.Dir(file)) // only to tell
				return engine.NotYet("no %s; %s has %v", path.Base(file), path.Dir(file), seen)
			}
		}
		return nil
	})
	return files, engine.WithFix(err, fix)
}
