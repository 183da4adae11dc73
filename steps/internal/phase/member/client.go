package member

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/etcdconf"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/pki"
)

// Client is a control plane's certificate for an external etcd, where each has one in its own name.
type Client struct {
	Credential
	Holder *cluster.Machine
}

// namedFor is kubeadm's pair as a host would have it that has its own: node-cp2.pem, for node-cp1.pem.
// kubeadm has room for one host's paths only, and that host may be long gone.
func namedFor(name string, shared kubeadm.ExternalEtcd) (_ etcdconf.Pair, ok bool) {
	dir, base := path.Split(shared.CertFile)
	use, other, found := strings.Cut(strings.TrimSuffix(base, path.Ext(base)), "-")
	if !found || !strings.HasPrefix(shared.KeyFile, dir+use+"-"+other) {
		return etcdconf.Pair{}, false
	}
	rename := func(file string) string { return dir + use + "-" + name + strings.TrimPrefix(file, dir+use+"-"+other) }
	return etcdconf.Pair{Certificate: rename(shared.CertFile), Key: rename(shared.KeyFile), CA: shared.CAFile}, true
}

// clientPair is where m keeps its own certificate, given a ClientCredential.
func clientPair(f *cluster.Facts, m *cluster.Machine) etcdconf.Pair {
	pair, _ := namedFor(m.Name, f.Kubeadm.Etcd)
	return pair
}

// CertifyClient gives a new control plane a certificate for etcd in its own name. One that fits already stays.
func CertifyClient(s *cluster.Survey, e *Facts, client *Client, m *cluster.Machine) engine.Step {
	return engine.Step{
		ID: "etcd-client", Title: "Write its certificate for etcd", Timeout: s.Timeouts.Puppet, Interruptible: true,
		Do: func(ctx context.Context) error {
			h, own := s.Host(m), clientPair(s.Facts, m)
			if err := copyFile(ctx, s, e, client.Holder, m, own.CA); err != nil {
				return err
			}
			if verify(ctx, s, h, own, nil) != nil {
				if err := provide(ctx, s, e, m, client.Holder, client.Credential, own, nil); err != nil {
					return err
				}
			}
			if err := verify(ctx, s, h, own, nil); err != nil {
				return engine.WithFix(fmt.Errorf("%s: %w", own.Certificate, err), "Give "+m.Name+" a client's certificate from etcd's CA.")
			}
			return linkClient(ctx, s, h, own)
		},
	}
}

// LinkClient readies a control plane that has its own certificate for etcd for a manifest of kubeadm's, which names another's.
func LinkClient(s *cluster.Survey, m *cluster.Machine) engine.Step {
	own := etcdconf.Pair{Certificate: m.APIServer().Flag("etcd-certfile"), Key: m.APIServer().Flag("etcd-keyfile")}
	return engine.Step{
		ID: "etcd-client", Title: "Link its certificate for etcd", Timeout: s.Timeouts.Step,
		Do: func(ctx context.Context) error { return linkClient(ctx, s, s.Host(m), own) },
	}
}

// linkClient makes the paths in kubeadm's configuration lead to the host's own pair, unless they lead to something.
func linkClient(ctx context.Context, s *cluster.Survey, h host.Host, own etcdconf.Pair) error {
	for _, link := range [][2]string{{own.Key, s.Facts.Kubeadm.Etcd.KeyFile}, {own.Certificate, s.Facts.Kubeadm.Etcd.CertFile}} {
		if exists, err := h.Exists(ctx, link[1]); err != nil {
			return err
		} else if !exists {
			if err := h.Link(ctx, link[0], link[1]); err != nil {
				return err
			}
			engine.Logf(ctx, "%s is a link to %s", link[1], path.Base(link[0]))
		}
	}
	return nil
}

// ReadClient finds a control plane with a certificate for etcd in its own name. Without one, it returns nil.
func ReadClient(ctx context.Context, s *cluster.Survey, joining []*cluster.Machine) (*Client, error) {
	for _, peer := range s.Facts.APIServers() {
		pair, ok := namedFor(peer.Name, s.Facts.Kubeadm.Etcd)
		if !ok || slices.Contains(peer.Etcd().Pairs(), pair) {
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

// Check finds a new control plane that lacks its certificate for etcd, which kwiz cannot issue.
func (c *Client) Check(fs *finding.List, f *cluster.Facts, m *cluster.Machine) {
	if file := clientPair(f, m).Certificate; c.Authority == nil && m.Files[file] == nil {
		fs.Add(finding.NoEtcdCA, m.Name, noCAKey, file, c.CA)
	}
}

const noCAKey = "it has no %s, and the key of the CA %s is on no member or control plane"
