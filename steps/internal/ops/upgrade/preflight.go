package upgrade

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"sigs.k8s.io/yaml"

	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/release"
)

// Preflight is what the checks need to know of the hosts and the cluster, to tell what an upgrade would break.
type Preflight struct {
	Inspections    map[string]*host.Inspection // by host
	Keys           map[string]Keys             // by control plane
	DeprecatedAPIs []kube.DeprecatedAPI
	AllowsCgroupV1 bool   // the kubelets' configuration does
	PodsRefused    string // why kubeadm could not run its health check
	Corefile       []byte
	Unread         map[string]string // by host, what could not be read and why
}

// readPreflight reads all of it at once. What cannot be read becomes a warning.
func readPreflight(ctx context.Context, s *cluster.Survey, on []*cluster.Machine, target release.Version) Preflight {
	ctx, cancel := context.WithTimeout(ctx, s.Timeouts.Step)
	defer cancel()
	var (
		p                             Preflight
		reading                       sync.WaitGroup
		apis                          map[string][]kube.DeprecatedAPI
		keyErrs, apiErrs, inspectErrs map[string]error
	)
	reading.Go(func() {
		p.Keys, keyErrs = cluster.ReadEach(ctx, s, s.Facts.APIServers(), func(ctx context.Context, m *cluster.Machine) (Keys, error) {
			return readKeys(ctx, s, m)
		})
	})
	reading.Go(func() {
		older := lists.Filter(s.Facts.APIServers(), func(m *cluster.Machine) bool {
			return m.APIProblem == nil && m.APIServer().Version().Minor < target.Minor
		})
		apis, apiErrs = cluster.ReadEach(ctx, s, older, func(ctx context.Context, m *cluster.Machine) ([]kube.DeprecatedAPI, error) {
			return s.API.DeprecatedAPIs(ctx, s.Server(m, m.Facts))
		})
	})
	reading.Go(func() {
		var kubelet struct{ FailCgroupV1 *bool }
		text, _ := s.API.ReadIfAny(ctx, kube.KubeletConfig) // what cannot be read allows nothing
		p.AllowsCgroupV1 = yaml.Unmarshal(text, &kubelet) == nil && kubelet.FailCgroupV1 != nil && !*kubelet.FailCgroupV1
	})
	reading.Go(func() { p.PodsRefused = s.API.RefusesTrialPod(ctx) })
	reading.Go(func() { p.Corefile, _ = s.API.ReadIfAny(ctx, kube.Corefile) }) // kubeadm looks too
	p.Inspections, inspectErrs = cluster.ReadEach(ctx, s, on, func(ctx context.Context, m *cluster.Machine) (*host.Inspection, error) {
		return inspect(ctx, s, m)
	})
	reading.Wait()

	for _, name := range slices.Sorted(maps.Keys(apis)) {
		p.DeprecatedAPIs = append(p.DeprecatedAPIs, apis[name]...)
	}
	p.Unread = map[string]string{}
	note := func(what string, errs map[string]error) {
		for name, err := range errs {
			p.Unread[name] = strings.TrimPrefix(fmt.Sprintf("%s; %s: %v", p.Unread[name], what, err), "; ")
		}
	}
	note("its keys", keyErrs)
	note("the APIs in use", apiErrs)
	note("its kubelet and manifests", inspectErrs)
	return p
}

func inspect(ctx context.Context, s *cluster.Survey, m *cluster.Machine) (_ *host.Inspection, err error) {
	var (
		f        = s.Facts
		settings []byte
		etcdDir  string
	)
	if _, manifest := m.Manifest(kubeadm.APIServer); manifest != nil {
		if settings, err = f.Kubeadm.ForManifests(m.Name, m.Runtime, f.Config.Kubeadm.Patches, manifest); err != nil {
			return nil, err
		}
	}
	if f.HasStackedMember(m) {
		etcdDir = f.Kubeadm.EtcdDir
	}
	return s.Host(m).Inspect(ctx, m.Facts, settings, etcdDir)
}
