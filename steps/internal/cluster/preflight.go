package cluster

import (
	"context"
	"crypto/sha256"
	"encoding/pem"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"

	"sigs.k8s.io/yaml"

	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/release"
)

// Preflight is what an upgrade needs to know of the cluster, besides each machine's Inspection.
type Preflight struct {
	Keys           map[string]Keys // by control plane
	DeprecatedAPIs []kube.DeprecatedAPI
	AllowsCgroupV1 bool   // the kubelets' configuration does
	PodsRefused    string // why kubeadm could not run its health check
	Corefile       []byte
	Unread         map[string]string // by host, what could not be read and why
}

// Keys holds, by path, a digest of each CA and service account key that a control plane has.
type Keys map[string][sha256.Size]byte

// ReadPreflight adds, all at once, what the checks need ahead of an upgrade of the machines to target.
func (s *Survey) ReadPreflight(ctx context.Context, machines []*Machine, target release.Version) {
	if len(machines) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, s.Config.Timeouts.Step)
	defer cancel()
	var (
		mu      sync.Mutex
		reading sync.WaitGroup
	)
	p := &Preflight{Keys: map[string]Keys{}, Unread: map[string]string{}}
	note := func(m *Machine, what string, err error, keep func()) {
		mu.Lock()
		defer mu.Unlock()
		if err == nil {
			keep()
		} else {
			p.Unread[m.Name] = strings.TrimPrefix(fmt.Sprintf("%s; %s: %v", p.Unread[m.Name], what, err), "; ")
		}
	}
	for _, m := range s.ControlPlanes() {
		reading.Go(func() {
			keys, err := s.ReadKeys(ctx, m)
			note(m, "its keys", err, func() { p.Keys[m.Name] = keys })
		})
		if m.APIProblem == nil && m.APIServer().Version().Minor < target.Minor {
			reading.Go(func() {
				apis, err := s.API.DeprecatedAPIs(ctx, s.Server(m, m.Facts))
				note(m, "the APIs in use", err, func() { p.DeprecatedAPIs = append(p.DeprecatedAPIs, apis...) })
			})
		}
	}
	reading.Go(func() {
		var kubelet struct{ FailCgroupV1 *bool }
		text, _ := s.API.ReadIfAny(ctx, kube.KubeletConfig) // what cannot be read allows nothing
		p.AllowsCgroupV1 = yaml.Unmarshal(text, &kubelet) == nil && kubelet.FailCgroupV1 != nil && !*kubelet.FailCgroupV1
	})
	reading.Go(func() { p.PodsRefused = s.API.RefusesTrialPod(ctx) })
	reading.Go(func() { p.Corefile, _ = s.API.ReadIfAny(ctx, kube.Corefile) }) // kubeadm looks too
	each(machines, func(m *Machine) { note(m, "its kubelet and manifests", s.inspect(ctx, m), func() {}) })
	reading.Wait()
	s.Preflight = p
}

func (s *Survey) inspect(ctx context.Context, m *Machine) (err error) {
	var (
		config  []byte
		etcdDir string
	)
	if m.Facts == nil {
		return nil
	}
	if _, manifest := m.Manifest(kubeadm.APIServer); manifest != nil {
		if config, err = s.Kubeadm.ForManifests(m.Name, m.Runtime, s.Config.Kubeadm.Patches, manifest); err != nil {
			return err
		}
	}
	if s.HasStackedMember(m) {
		etcdDir = s.Kubeadm.EtcdDir
	}
	m.Inspection, err = s.Host(m).Inspect(ctx, m.Facts, config, etcdDir)
	return err
}

// ReadKeys reads a control plane's as they are now.
func (s *Survey) ReadKeys(ctx context.Context, m *Machine) (Keys, error) {
	// Each host may have its own certificate for an external etcd.
	paths := slices.DeleteFunc(s.Kubeadm.SharedKeys(), func(file string) bool {
		return path.Clean(file) == path.Clean(s.Kubeadm.Etcd.CertFile) || path.Clean(file) == path.Clean(s.Kubeadm.Etcd.KeyFile)
	})
	files, err := s.Host(m).Read(ctx, paths...)
	keys := Keys{}
	for file, content := range files {
		keys[file] = sha256.Sum256(unwrapped(content))
	}
	return keys, err
}

// unwrapped is what PEM holds, whatever its line endings and comments.
func unwrapped(text []byte) (content []byte) {
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		content = append(content, block.Bytes...)
	}
	if content == nil {
		return text
	}
	return content
}
