package cluster

import (
	"bytes"
	"context"
	"maps"
	"path"
	"slices"
	"strings"

	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/lists"
)

// CAKeyPaths lists where the machine may have the keys of its CAs.
func (m *Machine) CAKeyPaths() []string {
	paths := KeysBeside(slices.Concat(m.Etcd().Trust(), m.Trust())...)
	if file := m.StaticPod(kubeadm.ControllerManager).Flag("cluster-signing-key-file"); file != "" {
		paths = append(paths, file)
	}
	return lists.Distinct(paths)
}

// IsEtcdCAKey reports whether a file on the machine is named like the key of one of etcd's CAs.
func (m *Machine) IsEtcdCAKey(file string) bool {
	return slices.Contains(KeysBeside(append(m.Etcd().Trust(), m.APIServer().Flag("etcd-cafile"))...), file)
}

// KeysBeside lists the usual paths of the keys that belong to these CA certificates.
func KeysBeside(cas ...string) (paths []string) {
	for _, ca := range cas {
		for _, suffix := range []string{".key", "-key.pem", ".key.pem", "_key.pem"} {
			if ca != "" {
				paths = append(paths, strings.TrimSuffix(ca, path.Ext(ca))+suffix)
			}
		}
	}
	return paths
}

// Trust lists the files of the CAs that the machine's servers check certificates against.
func (m *Machine) Trust() []string {
	api := m.APIServer()
	files := []string{api.Flag("client-ca-file"), api.Flag("requestheader-client-ca-file"), api.Flag("etcd-cafile")}
	for _, pair := range m.Etcd().Pairs() {
		files = append(files, pair.CA)
	}
	slices.Sort(files)
	return lists.Distinct(files)
}

// CAKeys holds, by host, the files that lie beside the CAs under the name of a key.
type CAKeys map[string]host.Files

// ReadCAKeys reads them off the members and the control planes. The errors are by host.
func (s *Survey) ReadCAKeys(ctx context.Context) (CAKeys, map[string]error) {
	holders := lists.Filter(s.Facts.Surveyed(), func(m *Machine) bool { return len(m.CAKeyPaths()) > 0 })
	return ReadEach(ctx, s, holders, func(ctx context.Context, m *Machine) (host.Files, error) {
		return s.Host(m).Read(ctx, m.CAKeyPaths()...)
	})
}

// All lists the keys of all hosts.
func (k CAKeys) All() (keys [][]byte) {
	for _, files := range k {
		keys = slices.AppendSeq(keys, maps.Values(files))
	}
	return keys
}

// OnlyOn lists the paths of the keys that m has, and no machine that stays.
func (k CAKeys) OnlyOn(m *Machine, leaving []*Machine) (paths []string) {
	staying := maps.Clone(k)
	for _, gone := range leaving {
		delete(staying, gone.Name)
	}
	for file, key := range k[m.Name] {
		copied := slices.ContainsFunc(staying.All(), func(other []byte) bool { return bytes.Equal(other, key) })
		if len(key) > 0 && !copied && !m.Foreign {
			paths = append(paths, file)
		}
	}
	slices.Sort(paths)
	return paths
}
