package member

import (
	"context"
	"path"
	"slices"
	"strings"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/etcdconf"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/pki"
)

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
	own := prefix + m.NameInInventory()
	rename := func(file string) string { return own + strings.TrimPrefix(file, prefix+other) }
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

const noCAKey = "the host has no %s, and no etcd member or control plane has the key of the CA %s"

// Check finds a new control plane that lacks its certificate for etcd, which kwiz cannot issue.
func (c *Client) Check(fs *finding.List, f *cluster.Facts, m *cluster.Machine) {
	if file := clientPair(f, m).Certificate; c.isExternal() && m.Files[file] == nil {
		fs.Add(finding.NoEtcdCA, m.Name, noCAKey, file, c.CA)
	}
}

// IssueClientCert gives a new control plane a certificate for etcd in its own name.
func IssueClientCert(s *cluster.Survey, e *Facts, client *Client, m *cluster.Machine) engine.Step {
	return engine.Step{
		ID: "etcd-client", Title: "Write etcd client certificate", Timeout: s.Timeouts.Puppet, Interruptible: true,
		Do: func(ctx context.Context) error {
			c, own := copier{s, e, m, client.template}, clientPair(s.Facts, m)
			if err := c.copyFile(ctx, own.CA); err != nil {
				return err
			}
			fix := "Give " + m.Name + " a client certificate from the etcd CA."
			if err := c.certify(ctx, client.Credential, own, nil, fix); err != nil {
				return err
			}
			return linkClient(ctx, s, m, own)
		},
	}
}

// LinkClientCert keeps a control plane's own certificate for etcd in use when kubeadm rewrites the API server's
// manifest with the paths from kubeadm-config, which are another host's.
func LinkClientCert(s *cluster.Survey, m *cluster.Machine) engine.Step {
	own := etcdconf.Pair{Certificate: m.APIServer().Flag("etcd-certfile"), Key: m.APIServer().Flag("etcd-keyfile")}
	return engine.Step{
		ID: "etcd-client", Title: "Link etcd client certificate", Timeout: s.Timeouts.Step,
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
