package cluster

import (
	"context"
	"maps"
	"path"
	"slices"
	"strings"

	"kwiz/steps/internal/etcdconf"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/pki"
)

// ClientCredential is a control plane's certificate for an external etcd, where each has one in its own name.
type ClientCredential struct {
	Credential
	Holder *Machine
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

// ClientPair is where m keeps its own certificate, given a ClientCredential.
func (f *Facts) ClientPair(m *Machine) etcdconf.Pair {
	pair, _ := namedFor(m.Name, f.Kubeadm.Etcd)
	return pair
}

// ReadClientCredential adds one, if a control plane has such a certificate, and whether the newcomers have theirs.
func (s *Survey) ReadClientCredential(ctx context.Context, newcomers []*Machine) error {
	for _, peer := range s.ControlPlanes() {
		pair, ok := namedFor(peer.Name, s.Kubeadm.Etcd)
		if !ok || slices.Contains(peer.Etcd().Pairs(), pair) {
			continue
		}
		reading, cancel := context.WithTimeout(ctx, s.Config.Timeouts.Step)
		files, err := s.Host(peer).Read(reading, pair.Certificate, pair.CA)
		if cancel(); err != nil {
			return err
		}
		if like, err := pki.Parse(files[pair.Certificate]); err == nil {
			s.Client = &ClientCredential{Credential{Pair: pair, Like: like}, peer}
			s.findClientAuthority(ctx, files[pair.CA], newcomers)
			return nil
		}
	}
	return nil
}

func (s *Survey) findClientAuthority(ctx context.Context, ca []byte, newcomers []*Machine) {
	s.ReadEtcdHosts(ctx)
	s.ReadCAKeys(ctx)
	if authority, found := pki.FindAuthority(ca, s.Client.Like, s.caKeys()); found {
		s.Client.Authority = &authority
		return
	}
	ctx, cancel := context.WithTimeout(ctx, s.Config.Timeouts.Step)
	defer cancel()
	each(newcomers, func(m *Machine) {
		if m.Facts != nil {
			files, _ := s.Host(m).Read(ctx, s.ClientPair(m).Certificate) // if it cannot be read, it counts as missing
			maps.Copy(m.Files, files)
		}
	})
}
