package upgrade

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
	AllowsCgroupV1 bool   // the kubelets have failCgroupV1: false
	PodsRefused    string // why kubeadm could not run its health check
	Corefile       []byte
	Unread         map[string]string // by host, what could not be read and why
}

// readPreflight reads all of it at once. What cannot be read of a host becomes a warning.
func readPreflight(ctx context.Context, s *cluster.Survey, on []*cluster.Machine, target release.Version) Preflight {
	ctx, cancel := context.WithTimeout(ctx, s.Timeouts.Step)
	defer cancel()
	older := lists.Filter(s.Facts.APIServers(), func(m *cluster.Machine) bool {
		return m.APIProblem == nil && m.APIServer().Version().Minor < target.Minor
	})
	readAPIs := func(ctx context.Context, m *cluster.Machine) ([]kube.DeprecatedAPI, error) {
		return s.API.DeprecatedAPIs(ctx, s.Server(m, m.Facts))
	}
	var (
		p                             = Preflight{Unread: map[string]string{}}
		reading                       sync.WaitGroup
		apis                          map[string][]kube.DeprecatedAPI
		keyErrs, apiErrs, inspectErrs map[string]error
	)
	reading.Go(func() { p.Keys, keyErrs = cluster.ReadEach(ctx, s, s.Facts.APIServers(), keyReader(s)) })
	reading.Go(func() { p.Inspections, inspectErrs = cluster.ReadEach(ctx, s, on, inspector(s)) })
	reading.Go(func() { apis, apiErrs = cluster.ReadEach(ctx, s, older, readAPIs) })
	reading.Go(func() { p.PodsRefused = s.API.RefusesTrialPod(ctx) })
	reading.Go(func() { p.Corefile, _ = s.API.ReadIfAny(ctx, kube.Corefile) }) // kubeadm checks it too
	reading.Go(func() {
		kubelet := struct{ FailCgroupV1 bool }{true}
		text, _ := s.API.ReadIfAny(ctx, kube.KubeletConfig) // what cannot be read allows nothing
		p.AllowsCgroupV1 = yaml.Unmarshal(text, &kubelet) == nil && !kubelet.FailCgroupV1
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
	note("its kubelet and manifests", inspectErrs)
	return p
}

// inspector reads a host's kubelet flags and free space, and has its kubeadm render the stock manifests.
func inspector(s *cluster.Survey) cluster.Reader[*host.Inspection] {
	return func(ctx context.Context, m *cluster.Machine) (_ *host.Inspection, err error) {
		f, etcdDir := s.Facts, ""
		if f.HasStackedMember(m) {
			etcdDir = f.Kubeadm.EtcdDir
		}
		var settings []byte
		if _, manifest := m.Manifest(kubeadm.APIServer); manifest != nil {
			settings, err = f.Kubeadm.ForManifests(m.Name, m.Runtime, f.Config.Kubeadm.Patches, manifest)
			if err != nil {
				return nil, err
			}
		}
		return s.Host(m).Inspect(ctx, m.Facts, settings, etcdDir)
	}
}

// Keys holds, by path, a digest of each CA and service account key that a control plane has.
type Keys map[string][sha256.Size]byte

// keyReader leaves out the client certificate for an external etcd, since each host may have its own.
func keyReader(s *cluster.Survey) cluster.Reader[Keys] {
	client := s.Facts.Kubeadm.Etcd
	paths := slices.DeleteFunc(s.Facts.Kubeadm.SharedKeys(), func(file string) bool {
		return path.Clean(file) == path.Clean(client.CertFile) || path.Clean(file) == path.Clean(client.KeyFile)
	})
	return func(ctx context.Context, m *cluster.Machine) (Keys, error) {
		files, err := s.Host(m).Read(ctx, paths...)
		keys := Keys{}
		for file, content := range files {
			keys[file] = sha256.Sum256(decodePEM(content))
		}
		return keys, err
	}
}

// decodePEM is what PEM holds, whatever its line endings and comments.
func decodePEM(text []byte) (content []byte) {
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		content = append(content, block.Bytes...)
	}
	if content == nil {
		return text
	}
	return content
}

// Addons says which of kubeadm's add-ons an upgrade must keep kubeadm away from.
type Addons struct {
	Skipped []string // their phases
	// RetagProxy is set for a kube-proxy that uses a local proxy as its API server, which kubeadm would undo.
	RetagProxy bool
}

// readAddons asks the API whether something else manages DNS, and where kube-proxy looks for the API.
func readAddons(ctx context.Context, s *cluster.Survey) (a Addons, _ error) {
	ctx, cancel := context.WithTimeout(ctx, s.Timeouts.Step)
	defer cancel()
	managedDNS, err := s.API.DNSIsManaged(ctx)
	if err != nil {
		return a, err
	}
	proxyConfig, err := s.API.ReadIfAny(ctx, kube.ProxyConfig)
	if err != nil {
		return a, err
	}

	skipped := slices.Clone(s.Facts.Kubeadm.Disabled)
	for _, m := range s.Facts.APIServers() {
		skipped = append(skipped, kubeadm.ParseFile(m.Files[host.KubeadmFile]).Skipped()...)
	}
	skips := func(phase string) bool { return slices.Contains(skipped, phase) || slices.Contains(skipped, "addon") }
	if managedDNS || skips(kubeadm.CoreDNS) {
		a.Skipped = append(a.Skipped, kubeadm.CoreDNS)
	}
	server, endpoint := kube.ServerIn(proxyConfig), "https://"+s.Facts.Kubeadm.Endpoint
	a.RetagProxy = !skips(kubeadm.KubeProxy) && cluster.IsLoopback(server) && server != endpoint
	if a.RetagProxy || skips(kubeadm.KubeProxy) && len(proxyConfig) > 0 {
		a.Skipped = append(a.Skipped, kubeadm.KubeProxy)
	}
	return a, nil
}
