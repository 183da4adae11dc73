package cluster

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/util/cert"

	"kwiz/steps/config"
	"kwiz/steps/internal/etcd"
	"kwiz/steps/internal/etcdconf"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/mirror"
)

// fanOut bounds how many hosts or nodes are asked at once.
const fanOut = 64

// Survey is a cluster's facts, with the clients that read them and that steps go on to use.
type Survey struct {
	*Facts
	API        *kube.Client
	EtcdClient *etcd.Client
	fleet      *Fleet
	versions   sync.Map // by host
	depot      mirror.Cache

	mu sync.RWMutex // for those who read machines beside the steps; see Meet

	probe prober
	roll  roll
}

var errStandalone = errors.New("the configuration lists only hosts of etcd")

// Survey reads the control planes and the given hosts, all at once, and then the
// API and etcd. It connects to no other host. What fails is noted in the facts.
func (f *Fleet) Survey(ctx context.Context, cfg *config.Config, hosts []config.Host) *Survey {
	return f.survey(ctx, cfg, hosts, host.Host.Probe)
}

// Glance is a quicker Survey, for work that needs only the API. It does not know which programs the hosts have.
func (f *Fleet) Glance(ctx context.Context, cfg *config.Config) *Survey {
	return f.survey(ctx, cfg, nil, host.Host.QuickProbe)
}

func (f *Fleet) survey(ctx context.Context, cfg *config.Config, hosts []config.Host, probe prober) *Survey {
	f.forgetUnknownKeys()
	s := &Survey{Facts: &Facts{Time: time.Now(), Config: cfg, Machines: map[string]*Machine{}}, fleet: f, probe: probe}
	s.Standalone = len(s.configured(IsKubernetes)) == 0
	s.readHosts(ctx, slices.Concat(hosts, s.configured(func(h config.Host) bool { return s.Standalone || h.Is(config.ControlPlane) })))
	s.readCluster(ctx)

	// The cluster, not the file, says which hosts are control planes.
	overlooked := s.configured(func(h config.Host) bool {
		node, _ := s.Node(h.Name)
		return node.ControlPlane && s.Machines[h.Name] == nil
	})
	if len(overlooked) > 0 {
		s.readHosts(ctx, overlooked)
		s.readCluster(ctx)
	}
	s.findHolder()
	return s
}

// findHolder adds the locks on the hosts to the Lease. A host that was away when a run ended still has its lock.
func (s *Survey) findHolder() {
	lease := s.Holder
	for _, m := range s.Surveyed() {
		switch {
		case m.Facts == nil || m.Holder == nil:
		case m.Holder.Leased && s.APIProblem == nil && (lease == nil || lease.Run != m.Holder.Run):
			s.EndedRuns = append(s.EndedRuns, m.Holder.Run)
		case s.Holder == nil:
			s.Holder = m.Holder
		}
	}
}

// Meet reads a machine that has been made since the survey, and fills it in. No other step may be under way.
func (s *Survey) Meet(ctx context.Context, m *Machine) error {
	met := Machine{Host: m.Host}
	if s.readHost(ctx, &met); met.Problem == nil {
		met.Details, met.Problem = s.Host(m).Details(ctx)
	}
	if met.Problem == nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		*m = met
	}
	return met.Problem
}

// Locate gives a machine that has just been made its address.
func (s *Survey) Locate(m *Machine, address string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	m.Address = address
}

// Host is the way to a machine.
func (s *Survey) Host(m *Machine) host.Host {
	h := s.fleet.host(s.Config.Target(m.Host))
	versions, _ := s.versions.LoadOrStore(m.Name, new(host.Versions))
	h.Versions, h.Proxy = versions.(*host.Versions), downloadProxy(s.Config)
	return h
}

// Server is the API server that a machine runs, according to these facts of it.
func (s *Survey) Server(m *Machine, facts *host.Facts) kube.Server {
	return kube.Server{Name: m.Name, Address: facts.StaticPod(kubeadm.APIServer).Address(), Dial: s.Host(m).Dial}
}

func (s *Survey) configured(keep func(config.Host) bool) []config.Host {
	return slices.DeleteFunc(slices.Clone(s.Config.Hosts), func(h config.Host) bool { return !keep(h) })
}

func (s *Survey) readHosts(ctx context.Context, hosts []config.Host) {
	var fresh []*Machine
	for _, h := range hosts {
		if s.Machines[h.Name] == nil {
			s.Machines[h.Name] = &Machine{Host: h}
			fresh = append(fresh, s.Machines[h.Name])
		}
	}
	each(fresh, func(m *Machine) { s.readHost(ctx, m) })
}

func (s *Survey) readHost(ctx context.Context, m *Machine) {
	if m.Address != "" {
		s.fleet.Asker.While(ctx, func() error { s.tryHost(ctx, m); return m.Problem })
	}
}

func (s *Survey) tryHost(ctx context.Context, m *Machine) {
	ctx, cancel := context.WithTimeout(ctx, 3*s.Config.Timeouts.Connect)
	defer cancel()
	if m.Facts, m.Problem = s.fleet.probe(ctx, s.Host(m), s.probe); m.Problem == nil {
		m.Problem = s.readCertificates(ctx, m)
	}
	if m.Problem != nil {
		m.Facts = nil
	}
}

// readCertificates also adds the credentials for etcd, the API server's or the member's, to the machine's files.
func (s *Survey) readCertificates(ctx context.Context, m *Machine) error {
	var paths []string
	api, setup := m.APIServer(), m.Etcd()
	dir := path.Dir(api.Flag("client-ca-file"))
	if api.Exists() {
		paths = []string{dir, api.Flag("etcd-cafile"), api.Flag("etcd-certfile"), api.Flag("etcd-keyfile")}
	}
	if !api.Exists() || setup.Layout != etcdconf.StaticPod {
		for _, pair := range setup.Pairs() {
			paths = append(paths, pair.Certificate, pair.Key, pair.CA)
		}
	}
	if paths == nil {
		return nil
	}
	files, err := s.Host(m).Read(ctx, paths...)
	if err != nil {
		return err
	}
	note := func(name string, pem []byte) {
		if chain, err := cert.ParseCertsPEM(pem); err == nil {
			m.Certificates = append(m.Certificates, Certificate{name, chain[0].NotAfter})
		}
	}
	for file, content := range files {
		m.Files[file] = content
		note(strings.TrimPrefix(file, dir+"/"), content)
	}
	if admin, err := kube.ParseKubeconfig(m.Files[host.AdminConf]); err == nil {
		note(path.Base(host.AdminConf), admin.Certificate())
	}
	slices.SortFunc(m.Certificates, func(a, b Certificate) int { return strings.Compare(a.Name, b.Name) })
	return nil
}

func (s *Survey) readCluster(ctx context.Context) {
	s.APIProblem = s.connect()
	planes := s.ControlPlanes()
	ctx, cancel := context.WithTimeout(ctx, time.Duration(len(planes)+3)*s.Config.Timeouts.Request)
	defer cancel()
	if s.APIProblem != nil {
		s.readEtcd(ctx)
		return
	}

	var reading errgroup.Group
	reading.Go(func() (err error) { s.Nodes, err = s.API.Nodes(ctx); return err })
	reading.Go(func() (err error) { s.Discovery, err = s.API.ReadIfAny(ctx, kube.ClusterInfo); return err })
	reading.Go(func() (err error) { s.Holder, err = s.API.Lease().Holder(ctx); return err })
	reading.Go(func() (err error) { s.Kubeadm, err = s.ReadKubeadm(ctx); return err })
	reading.Go(func() error {
		each(planes, func(m *Machine) { m.APIProblem = s.API.Ready(ctx, s.Server(m, m.Facts)) })
		return nil
	})
	s.readEtcd(ctx)
	s.APIProblem = reading.Wait()
}

// ReadKubeadm reads kubeadm's configuration as it is now.
func (s *Survey) ReadKubeadm(ctx context.Context) (kubeadm.ClusterConfig, error) {
	text, err := s.API.Read(ctx, kube.KubeadmConfig)
	if err != nil {
		return kubeadm.ClusterConfig{}, err
	}
	return kubeadm.ParseClusterConfig(text)
}

// connect takes the admin's credentials from the first control plane in the
// configuration that has them. That one also decides which cluster this is.
func (s *Survey) connect() (err error) {
	if s.Standalone {
		return errStandalone
	}
	err = errors.New("no configured control plane could be read")
	for _, h := range s.Config.Hosts {
		if m := s.Machines[h.Name]; m != nil && m.APIServer().Exists() && m.Jobs[host.Join] == "" {
			if s.Admin, err = kube.ParseKubeconfig(m.Files[host.AdminConf]); err == nil {
				break
			}
			err = fmt.Errorf("%s on %s: %w", host.AdminConf, m.Name, err)
		}
	}
	if err != nil {
		return err
	}
	for _, m := range s.Machines {
		if m.Facts != nil {
			kubelet, err := kube.ParseKubeconfig(m.Files[host.KubeletConf])
			m.Foreign = err == nil && kubelet.OtherCluster(s.Admin)
		}
	}
	var servers []kube.Server
	for _, m := range s.ControlPlanes() {
		servers = append(servers, s.Server(m, m.Facts))
	}
	s.API, err = kube.Connect(s.Admin, servers, s.Config.Timeouts.Request)
	return err
}

func each[T any](items []T, do func(T)) {
	var group errgroup.Group
	group.SetLimit(fanOut)
	for _, item := range items {
		group.Go(func() error { do(item); return nil })
	}
	_ = group.Wait()
}
