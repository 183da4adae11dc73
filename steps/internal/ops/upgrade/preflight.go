package upgrade

import (
	"context"
	"fmt"
	"strings"
	"sync"

	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/phase/drift"
	"kwiz/steps/internal/prepare"
)

// Preflight is what the checks need to know of the hosts and the cluster, to tell what an upgrade would break.
type Preflight struct {
	Inspections    map[string]*host.Inspection // by host
	Keys           map[string]Keys             // by control plane
	DeprecatedAPIs []kube.DeprecatedAPI
	KubeletConfig  []byte // in the ConfigMap
	Sandbox        string // the image in a control plane's containerd
	PodsRefused    string // why kubeadm could not run its health check
	Corefile       []byte
	Unread         map[string]string // by host, what could not be read and why
}

// readPreflight reads it, and the Drift, all at once. What cannot be read of a host becomes a finding.
func (u *Facts) readPreflight(ctx context.Context, s *cluster.Survey, configMaps drift.ConfigMaps) error {
	ctx, cancel := context.WithTimeout(ctx, s.Timeouts.Step)
	defer cancel()
	on, target := u.lastHop().Machines, u.lastHop().Target
	older := lists.Filter(s.Facts.APIServers(), func(m *cluster.Machine) bool {
		return m.APIProblem == nil && m.APIServer().Version().Minor < target.Minor
	})
	readAPIs := func(ctx context.Context, m *cluster.Machine) ([]kube.DeprecatedAPI, error) {
		return s.API.DeprecatedAPIs(ctx, s.Server(m, m.Facts))
	}
	u.Preflight = Preflight{KubeletConfig: configMaps.Kubelet, Unread: map[string]string{}}
	var (
		p                = &u.Preflight
		reading          sync.WaitGroup
		apis             map[string][]kube.DeprecatedAPI
		keyErrs, apiErrs map[string]error
		corefileErr      error
	)
	reading.Go(func() { p.Keys, keyErrs = cluster.ReadEach(ctx, s, s.Facts.APIServers(), keyReader(s)) })
	reading.Go(func() { p.Inspections = u.readDrift(ctx, s, on, configMaps) })
	reading.Go(func() { apis, apiErrs = cluster.ReadEach(ctx, s, older, readAPIs) })
	reading.Go(func() { p.PodsRefused = s.API.RefusesTrialPod(ctx) })
	reading.Go(func() { p.Corefile, corefileErr = s.API.ReadIfAny(ctx, kube.Corefile) })
	reading.Go(func() {
		if setup, err := s.Host(on[0]).Setup(ctx, nil, nil); err == nil { // it is only shown
			p.Sandbox = prepare.Sandbox(setup)
		}
	})
	reading.Wait()

	for _, m := range older {
		p.DeprecatedAPIs = append(p.DeprecatedAPIs, apis[m.Name]...)
	}
	note := func(what string, errs map[string]error) {
		for name, err := range errs {
			p.Unread[name] = strings.TrimPrefix(fmt.Sprintf("%s; %s: %v", p.Unread[name], what, err), "; ")
		}
	}
	note("the host's keys", keyErrs)
	note("the APIs in use", apiErrs)
	return corefileErr
}
