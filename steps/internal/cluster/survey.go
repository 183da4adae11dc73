package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/util/cert"

	"kwiz/steps/config"
	"kwiz/steps/internal/etcd"
	"kwiz/steps/internal/etcdconf"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/lists"
)

// Survey is a cluster's facts, with the clients that read them and that steps go on to use.
type Survey struct {
	Facts    *Facts
	API      *kube.Client
	Etcd     *etcd.Client
	Timeouts config.Timeouts
	Scratch  string // for every host; see host.NewScratch

	Evictions kube.Evictions // of the run

	fleet *Fleet
	probe prober
	mu    sync.RWMutex // guards the machines, which the vitals read beside the steps; see Update
	nodes nodeCache

	planned bool // see MarkNotYetCreated
	created atomic.Pointer[Survey]
}

// MarkNotYetCreated marks the survey as that of a cluster which the run is to create.
func (s *Survey) MarkNotYetCreated() {
	s.API, s.Etcd, s.Facts.Nodes, s.Facts.Etcd, s.planned = nil, nil, nil, nil, true
}

// Created stores the survey of the new or the restored cluster, which Current then returns.
func (s *Survey) Created(now *Survey) { s.created.Store(now) }

// Current is the survey to act by. It is nil for as long as a planned cluster is not yet created.
func (s *Survey) Current() *Survey {
	if now := s.created.Load(); now != nil || s.planned {
		return now
	}
	return s
}

// Update changes machines while a run is under way, as it must for a host that the run provisions.
func (s *Survey) Update(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}

// ReadProvisioned reads a machine that did not exist at the survey. No other step may be under way.
func (s *Survey) ReadProvisioned(ctx context.Context, m *Machine) error {
	fresh := Machine{Host: m.Host}
	if s.readHost(ctx, &fresh); fresh.Problem == nil {
		s.Update(func() { *m = fresh })
	}
	return fresh.Problem
}

// Reconnect reads the API and etcd again, with the credentials that the machines' files hold now.
func (s *Survey) Reconnect(ctx context.Context) {
	onHosts := s.Facts.Holder
	s.readCluster(ctx)
	s.Facts.Holder = cmp.Or(s.Facts.Holder, onHosts)
}

// HostAt is the connection to a host that need not be one of the cluster's.
func (s *Survey) HostAt(h config.Host) host.Host { return s.fleet.host(s.Facts.Config.Target(h)) }

// FirstContact logs in to such a host, and deals with its host key and its passwords.
func (s *Survey) FirstContact(ctx context.Context, h host.Host) (err error) {
	s.fleet.Asker.While(ctx, func() error {
		_, err = s.fleet.probe(ctx, h, host.Host.QuickSurvey, s.Timeouts.Step)
		return err
	})
	return err
}

var errEtcdOnly = errors.New("the configuration lists only etcd hosts")

// Survey reads the control planes and the given hosts, all at once, and then the
// API and etcd. It connects to no other host. What fails is noted in the facts.
func (f *Fleet) Survey(ctx context.Context, cfg *config.Config, hosts []config.Host) *Survey {
	return f.survey(ctx, cfg, hosts, host.Host.Survey)
}

// QuickSurvey is a Survey for work that needs only the API. It does not ask which binaries the hosts have.
func (f *Fleet) QuickSurvey(ctx context.Context, cfg *config.Config) *Survey {
	return f.survey(ctx, cfg, nil, host.Host.QuickSurvey)
}

func (f *Fleet) survey(ctx context.Context, cfg *config.Config, hosts []config.Host, probe prober) *Survey {
	f.beginSurvey()
	facts := &Facts{Time: time.Now(), Config: cfg, Machines: map[string]*Machine{}, EtcdOnly: cfg.EtcdOnly()}
	s := &Survey{Facts: facts, Timeouts: cfg.Timeouts, fleet: f, probe: probe}
	always := s.configured(func(h config.Host) bool { return facts.EtcdOnly || h.Is(config.ControlPlane) })
	s.ReadHosts(ctx, slices.Concat(hosts, always))
	s.readCluster(ctx)

	// The cluster, not the file, says which hosts are control planes.
	overlooked := s.configured(func(h config.Host) bool {
		node, _ := facts.Node(h.Name)
		return node.ControlPlane && facts.Machines[h.Name] == nil
	})
	if len(overlooked) > 0 {
		s.ReadHosts(ctx, overlooked)
		s.readCluster(ctx)
	}
	s.findHolder()
	facts.adoptKubeadmSettings()
	return s
}

// findHolder adds the locks on the hosts to the Lease. A host that was away when a run ended still has its lock.
func (s *Survey) findHolder() {
	lease := s.Facts.Holder
	for _, m := range s.Facts.Surveyed() {
		switch {
		case !m.WasRead() || m.Holder == nil:
		case m.Holder.Leased && s.Facts.APIProblem == nil && (lease == nil || lease.Run != m.Holder.Run):
			s.Facts.EndedRuns = append(s.Facts.EndedRuns, m.Holder.Run)
		case s.Facts.Holder == nil:
			s.Facts.Holder, s.Facts.HeldOnHosts = m.Holder, true
		}
	}
}

// Host is the connection to a machine.
func (s *Survey) Host(m *Machine) host.Host {
	h := s.fleet.host(s.Facts.Config.Target(m.Host))
	versions, _ := s.fleet.versions.LoadOrStore(m.Name, new(host.Versions))
	h.Versions, h.Proxy, h.Scratch = versions.(*host.Versions), DownloadProxy(s.Facts.Config), s.Scratch
	return h
}

// staticPods is a *host.Facts or a *host.State.
type staticPods interface {
	StaticPod(component string) kubeadm.StaticPod
}

// Server is the API server that a machine runs, according to these facts of it.
func (s *Survey) Server(m *Machine, facts staticPods) kube.Server {
	return kube.Server{Name: m.Name, Address: facts.StaticPod(kubeadm.APIServer).Address(), Dial: s.Host(m).Dial}
}

func (s *Survey) configured(keep func(config.Host) bool) []config.Host {
	return lists.Filter(s.Facts.Config.Hosts, keep)
}

// ReadHosts adds the hosts that the survey does not have yet.
func (s *Survey) ReadHosts(ctx context.Context, hosts []config.Host) {
	var fresh []*Machine
	for _, h := range hosts {
		if s.Facts.Machines[h.Name] == nil {
			s.Facts.Machines[h.Name] = &Machine{Host: h}
			fresh = append(fresh, s.Facts.Machines[h.Name])
		}
	}
	Each(fresh, func(m *Machine) { s.readHost(ctx, m) })
}

// Peek reads hosts that the work can do without. Unlike ReadHosts, it asks nobody about their keys,
// and leaves out of the survey those that are not in it.
func (s *Survey) Peek(ctx context.Context, hosts []config.Host) []*Machine {
	machines := lists.Map(hosts,
		func(h config.Host) *Machine { return cmp.Or(s.Facts.Machines[h.Name], &Machine{Host: h}) })
	Each(machines, func(m *Machine) {
		if s.Facts.Machines[m.Name] == nil && m.Address != "" {
			s.tryHost(ctx, m)
		}
	})
	return machines
}

func (s *Survey) readHost(ctx context.Context, m *Machine) {
	if m.Address != "" {
		s.fleet.Asker.While(ctx, func() error { s.tryHost(ctx, m); return m.Problem })
	}
}

func (s *Survey) tryHost(ctx context.Context, m *Machine) {
	timeout := s.Timeouts.Step // the connection itself notices a host that has gone silent, and sooner
	found, err := s.fleet.probe(ctx, s.Host(m), s.probe, timeout)
	if m.Facts, m.System, m.Problem = found.Facts, found.System, err; m.Problem == nil {
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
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
	s.Facts.APIProblem = s.connect()
	controlPlanes := s.Facts.APIServers()
	ctx, cancel := context.WithTimeout(ctx, time.Duration(len(controlPlanes)+3)*s.Timeouts.Request)
	defer cancel()
	if s.Facts.APIProblem != nil {
		s.readEtcd(ctx)
		return
	}

	var reading errgroup.Group
	reading.Go(func() (err error) { s.Facts.Nodes, err = s.API.Nodes(ctx); return err })
	reading.Go(func() (err error) { s.Facts.Discovery, err = s.API.ReadIfAny(ctx, kube.ClusterInfo); return err })
	reading.Go(func() (err error) { s.Facts.Holder, err = s.API.Lease().Holder(ctx); return err })
	reading.Go(func() (err error) { s.Facts.Kubeadm, err = s.ReadKubeadm(ctx); return err })
	reading.Go(func() error {
		Each(controlPlanes, func(m *Machine) { m.APIProblem = s.API.Ready(ctx, s.Server(m, m.Facts)) })
		return nil
	})
	s.readEtcd(ctx)
	s.Facts.APIProblem = reading.Wait()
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
	if s.Facts.EtcdOnly {
		return errEtcdOnly
	}
	err = errors.New("no configured control plane could be read")
	for _, m := range s.Facts.Named(s.Facts.Config.Names()...) {
		if m.RunsAPIServer() && m.Jobs[host.Join] == "" {
			if s.Facts.Admin, err = kube.ParseKubeconfig(m.Files[host.AdminConf]); err == nil {
				break
			}
			err = fmt.Errorf("%s on %s: %w", host.AdminConf, m.Name, err)
		}
	}
	if err != nil {
		return err
	}
	s.Facts.MarkForeign(s.Facts.Admin)
	servers := lists.Map(s.Facts.APIServers(), func(m *Machine) kube.Server { return s.Server(m, m.Facts) })
	s.API, err = kube.Connect(s.Facts.Admin, servers, s.Timeouts.Request)
	return err
}
