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
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/pki"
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
			if c.renaming().Path(file) == e.Details[m.Name].Puppet.CA || e.Details[template.Name].Puppet.Manages(file) {
				continue
			}
			if err := c.copyFile(ctx, file); err != nil {
				return err
			}
		}
		for i, pair := range own.Pairs() {
			sans := requiredSANs(own, pair)
			fix := "Give " + m.Name + " a certificate from etcd's CA for " + strings.Join(sans, ", ") + "."
			if err := c.certify(ctx, e.Credentials[i], pair, sans, fix); err != nil {
				return err
			}
		}
		return nil
	})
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
	switch agent := c.e.Details[c.m.Name].Puppet; {
	case like.Authority != nil:
		r := c.renaming()
		sans = slices.Concat(sans, lists.Map(pki.Names(like.Like), r.Words))
		commonName := path.Base(r.Path(r.Words(like.Like.Subject.CommonName)))
		if certificate, key, err = like.Authority.Issue(like.Like, commonName, sans, time.Now()); err != nil {
			return err
		}
		slices.Sort(sans)
		engine.Logf(ctx, "signed %s for %s", pair.Certificate, strings.Join(slices.Compact(sans), ", "))
	case like.Puppet:
		files, err := awaitPair(ctx, c.s.Host(c.m), "Puppet's certificate", agent.Pair)
		if err != nil || pair.Certificate == agent.Certificate {
			return engine.WithFix(err, "Sign its request on the Puppet CA, then run Puppet on "+c.m.Name+".")
		}
		certificate, key = files[agent.Certificate], files[agent.Key]
		engine.Logf(ctx, "copied %s to %s", agent.Certificate, pair.Certificate)
	default:
		_, err := awaitPair(ctx, c.s.Host(c.m), "the certificate", pair)
		return engine.WithFix(err, "Have etcd's CA sign one, and put it there with its key.")
	}
	if err := c.write(ctx, pair.Key, key, like.Key); err != nil {
		return err
	}
	return c.write(ctx, pair.Certificate, certificate, like.Certificate)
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

// Client is a control plane's client certificate for an external etcd, where each has one in its own name.
type Client struct {
	Credential
	template *cluster.Machine
}

// clientPair is where m would keep such a certificate: node-cp2.pem, if kubeadm-config has node-cp1.pem. kubeadm-config
// has room for one host's paths only, and that host may be long gone. The pair is zero if those paths name no host.
func clientPair(f *cluster.Facts, m *cluster.Machine) etcdconf.Pair {
	shared := f.Kubeadm.Etcd
	dir, base := path.Split(shared.CertFile)
	use, other, found := strings.Cut(strings.TrimSuffix(base, path.Ext(base)), "-")
	prefix := dir + use + "-"
	if !found || !strings.HasPrefix(shared.KeyFile, prefix+other) {
		return etcdconf.Pair{}
	}
	rename := func(file string) string { return prefix + m.Name + strings.TrimPrefix(file, prefix+other) }
	return etcdconf.Pair{Certificate: rename(shared.CertFile), Key: rename(shared.KeyFile), CA: shared.CAFile}
}

// ReadClient finds a control plane with a certificate for etcd in its own name. Without one, it returns nil.
func ReadClient(ctx context.Context, s *cluster.Survey, joining []*cluster.Machine) (*Client, error) {
	for _, peer := range s.Facts.APIServers() {
		pair := clientPair(s.Facts, peer)
		if pair.Certificate == "" || slices.Contains(peer.Etcd().Pairs(), pair) {
			continue
		}
		reading, cancel := context.WithTimeout(ctx, s.Timeouts.Step)
		files, err := s.Host(peer).Read(reading, pair.Certificate, pair.CA)
		cancel()
		if err != nil {
			return nil, err
		}
		like, err := pki.Parse(files[pair.Certificate])
		if err != nil {
			continue
		}
		client := &Client{Credential{Pair: pair, Like: like}, peer}
		s.ReadEtcdHosts(ctx)
		keys, _ := s.ReadCAKeys(ctx) // a key that cannot be read counts as missing
		if authority, found := pki.FindAuthority(files[pair.CA], like, keys.All()); found {
			client.Authority = &authority
		} else {
			lookFor(ctx, s, joining, func(m *cluster.Machine) string { return clientPair(s.Facts, m).Certificate })
		}
		return client, nil
	}
	return nil, nil
}

const noCAKey = "it has no %s, and the key of the CA %s is on no member or control plane"

// Check finds a new control plane that lacks its certificate for etcd, which kwiz cannot issue.
func (c *Client) Check(fs *finding.List, f *cluster.Facts, m *cluster.Machine) {
	if file := clientPair(f, m).Certificate; c.isExternal() && m.Files[file] == nil {
		fs.Add(finding.NoEtcdCA, m.Name, noCAKey, file, c.CA)
	}
}

// CertifyClient gives a new control plane a certificate for etcd in its own name.
func CertifyClient(s *cluster.Survey, e *Facts, client *Client, m *cluster.Machine) engine.Step {
	return engine.Step{
		ID: "etcd-client", Title: "Write its certificate for etcd", Timeout: s.Timeouts.Puppet, Interruptible: true,
		Do: func(ctx context.Context) error {
			c, own := copier{s, e, m, client.template}, clientPair(s.Facts, m)
			if err := c.copyFile(ctx, own.CA); err != nil {
				return err
			}
			fix := "Give " + m.Name + " a client's certificate from etcd's CA."
			if err := c.certify(ctx, client.Credential, own, nil, fix); err != nil {
				return err
			}
			return linkClient(ctx, s, m, own)
		},
	}
}

// LinkClient keeps a control plane's own certificate for etcd in use when kubeadm rewrites the API server's
// manifest with the paths from kubeadm-config, which are another host's.
func LinkClient(s *cluster.Survey, m *cluster.Machine) engine.Step {
	own := etcdconf.Pair{Certificate: m.APIServer().Flag("etcd-certfile"), Key: m.APIServer().Flag("etcd-keyfile")}
	return engine.Step{
		ID: "etcd-client", Title: "Link its certificate for etcd", Timeout: s.Timeouts.Step,
		Do: func(ctx context.Context) error { return linkClient(ctx, s, m, own) },
	}
}

// linkClient makes the paths in kubeadm-config links to the host's own pair, unless those paths exist.
func linkClient(ctx context.Context, s *cluster.Survey, m *cluster.Machine, own etcdconf.Pair) error {
	link := func(target, name string) error {
		if exists, err := s.Host(m).Exists(ctx, name); err != nil || exists {
			return err
		}
		if err := s.Host(m).Link(ctx, target, name); err != nil {
			return err
		}
		engine.Logf(ctx, "%s is a link to %s", name, path.Base(target))
		return nil
	}
	if err := link(own.Key, s.Facts.Kubeadm.Etcd.KeyFile); err != nil {
		return err
	}
	return link(own.Certificate, s.Facts.Kubeadm.Etcd.CertFile)
}
