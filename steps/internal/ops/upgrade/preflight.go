package upgrade

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"

	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/prepare"
	"kwiz/steps/internal/release"
)

// Preflight is what the checks need to know of the hosts and the cluster, to tell what an upgrade would break.
type Preflight struct {
	Inspections    map[string]*host.Inspection // by host
	Stock          map[string]host.Rendering   // by control plane: its manifests as its kubeadm would write them
	Keys           map[string]Keys             // by control plane
	DeprecatedAPIs []kube.DeprecatedAPI
	KubeletConfig  []byte // in the ConfigMap
	Sandbox        string // the image in a control plane's containerd
	PodsRefused    string // why kubeadm could not run its health check
	Corefile       []byte
	Unread         map[string]string // by host, what could not be read and why
}

// readPreflight reads all of it at once. What cannot be read of a host becomes a warning.
func readPreflight(ctx context.Context, s *cluster.Survey, on []*cluster.Machine, target release.Version,
) (Preflight, error) {
	ctx, cancel := context.WithTimeout(ctx, s.Timeouts.Step)
	defer cancel()
	older := lists.Filter(s.Facts.APIServers(), func(m *cluster.Machine) bool {
		return m.APIProblem == nil && m.APIServer().Version().Minor < target.Minor
	})
	controlPlanes := lists.Filter(on, (*cluster.Machine).RunsAPIServer)
	readAPIs := func(ctx context.Context, m *cluster.Machine) ([]kube.DeprecatedAPI, error) {
		return s.API.DeprecatedAPIs(ctx, s.Server(m, m.Facts))
	}
	var (
		p                                        = Preflight{Unread: map[string]string{}}
		reading                                  sync.WaitGroup
		apis                                     map[string][]kube.DeprecatedAPI
		keyErrs, apiErrs, inspectErrs, stockErrs map[string]error
		configErr                                error
	)
	reading.Go(func() { p.Keys, keyErrs = cluster.ReadEach(ctx, s, s.Facts.APIServers(), keyReader(s)) })
	reading.Go(func() { p.Inspections, inspectErrs = cluster.ReadEach(ctx, s, on, inspector(s)) })
	reading.Go(func() { apis, apiErrs = cluster.ReadEach(ctx, s, older, readAPIs) })
	reading.Go(func() { p.PodsRefused = s.API.RefusesTrialPod(ctx) })
	reading.Go(func() { p.Corefile, _ = s.API.ReadIfAny(ctx, kube.Corefile) }) // kubeadm checks it too
	reading.Go(func() { p.KubeletConfig, configErr = s.API.ReadIfAny(ctx, kube.KubeletConfig) })
	reading.Go(func() { p.Stock, stockErrs = cluster.ReadEach(ctx, s, controlPlanes, stockManifests(s)) })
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
	note("its keys", keyErrs)
	note("the APIs in use", apiErrs)
	note("its kubelet", inspectErrs)
	note("its manifests", stockErrs)
	return p, configErr
}

// inspector reads how a host starts its kubelet and how much room it has.
func inspector(s *cluster.Survey) cluster.Reader[*host.Inspection] {
	return func(ctx context.Context, m *cluster.Machine) (*host.Inspection, error) {
		return s.Host(m).Inspect(ctx, m.Facts)
	}
}

// stockManifests has a control plane's own kubeadm render the manifests, at the version that they have.
func stockManifests(s *cluster.Survey) cluster.Reader[host.Rendering] {
	return func(ctx context.Context, m *cluster.Machine) (host.Rendering, error) {
		f := s.Facts
		config, err := configFor(f, m, f.Kubeadm, cmp.Or(m.APIServer().Version(), f.Kubeadm.Version))
		if err != nil {
			return host.Rendering{}, err
		}
		return s.Host(m).Render(ctx, m.Path(host.Kubeadm), config, manifestParts(f, m)...)
	}
}

// configFor is the configuration from which the kubeadm of version v would write the machine's files.
func configFor(f *cluster.Facts, m *cluster.Machine, c kubeadm.ClusterConfig, v release.Version) ([]byte, error) {
	_, apiServer := m.Manifest(kubeadm.APIServer)
	if apiServer == nil { // kubeadm wants an API server's address, though a worker's files have none
		_, apiServer = f.Peer(m).Manifest(kubeadm.APIServer)
	}
	return c.ForNode(m.Name, m.Runtime, f.Config.Kubeadm.Patches, apiServer, v)
}

func manifestParts(f *cluster.Facts, m *cluster.Machine) []host.Part {
	if f.HasStackedMember(m) {
		return []host.Part{host.ControlPlaneManifests, host.EtcdManifest}
	}
	return []host.Part{host.ControlPlaneManifests}
}
