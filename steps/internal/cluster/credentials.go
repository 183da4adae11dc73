package cluster

import (
	"bytes"
	"context"
	"crypto/x509"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"kwiz/steps/internal/etcdconf"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/lists"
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

// ReadCredentials adds the model's, and which of them the newcomers have already.
func (s *Survey) ReadCredentials(ctx context.Context, newcomers []*Machine) (err error) {
	ctx, cancel := context.WithTimeout(ctx, s.Config.Timeouts.Step)
	defer cancel()
	model := s.Model()
	if model == nil {
		return nil
	}
	agent, err := s.Host(model).Read(ctx, model.Details.Puppet.Certificate)
	if err != nil {
		return err
	}
	s.Credentials = nil
	for _, pair := range model.Etcd().Pairs() {
		c := Credential{Pair: pair}
		if c.Like, err = pki.Parse(model.Files[pair.Certificate]); err != nil {
			return fmt.Errorf("%s on %s: %w", pair.Certificate, model.Name, err)
		}
		own, _ := pki.Parse(agent[model.Details.Puppet.Certificate])
		if c.Puppet = own != nil && bytes.Equal(own.Raw, c.Like.Raw); !c.Puppet {
			if authority, found := pki.FindAuthority(model.Files[pair.CA], c.Like, s.caKeys()); found {
				c.Authority = &authority
			}
		}
		s.Credentials = append(s.Credentials, c)
	}
	each(newcomers, func(m *Machine) {
		for _, c := range s.Credentials {
			if m.Facts != nil && !c.Puppet && c.Authority == nil {
				files, _ := s.Host(m).Read(ctx, s.Renaming(model, m).Path(c.Certificate)) // if it cannot be read, it counts as missing
				maps.Copy(m.Files, files)
			}
		}
	})
	return nil
}

// ReadCAKeys adds what lies beside the CAs under a key's name, on the members and the control planes.
func (s *Survey) ReadCAKeys(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, s.Config.Timeouts.Step)
	defer cancel()
	each(s.Surveyed(), func(m *Machine) {
		if paths := m.caKeyPaths(); len(paths) > 0 {
			m.CAKeys, m.CAKeysProblem = s.Host(m).Read(ctx, paths...)
		}
	})
}

func (m *Machine) caKeyPaths() []string {
	paths := keysBeside(slices.Concat(m.Etcd().Trust(), m.trust())...)
	if file := m.StaticPod(kubeadm.ControllerManager).Flag("cluster-signing-key-file"); file != "" {
		paths = append(paths, file)
	}
	return lists.Distinct(paths)
}

// IsEtcdCAKey reports whether a file of the machine's lies beside one of etcd's CAs.
func (m *Machine) IsEtcdCAKey(file string) bool {
	return slices.Contains(keysBeside(append(m.Etcd().Trust(), m.APIServer().Flag("etcd-cafile"))...), file)
}

// caKeys is all that ReadCAKeys has found.
func (f *Facts) caKeys() (keys [][]byte) {
	for _, m := range f.Surveyed() {
		keys = slices.AppendSeq(keys, maps.Values(m.CAKeys))
	}
	return keys
}

// keysBeside lists the names that the keys of CAs go by.
func keysBeside(cas ...string) (paths []string) {
	for _, ca := range cas {
		for _, suffix := range []string{".key", "-key.pem", ".key.pem", "_key.pem"} {
			if ca != "" {
				paths = append(paths, strings.TrimSuffix(ca, path.Ext(ca))+suffix)
			}
		}
	}
	return paths
}

// LastCAKeys lists the paths of the keys that m has, and none of the machines that stay.
func (f *Facts) LastCAKeys(m *Machine, leaving []*Machine) (paths []string) {
	if m.Foreign {
		return nil
	}
	for file, key := range m.CAKeys {
		if len(key) > 0 && !slices.ContainsFunc(f.Surveyed(), func(o *Machine) bool {
			return !slices.Contains(leaving, o) && slices.ContainsFunc(slices.Collect(maps.Values(o.CAKeys)), func(k []byte) bool { return bytes.Equal(k, key) })
		}) {
			paths = append(paths, file)
		}
	}
	slices.Sort(paths)
	return paths
}
