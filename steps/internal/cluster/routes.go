package cluster

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/url"
	"slices"
	"sync"
	"time"

	"kwiz/engine/remote"
	"kwiz/steps/config"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/lists"
)

// Route is an address at which a node looks for the API.
type Route struct {
	Node       string
	Address    string // HOST:PORT
	ServerName string // that the certificate must have
	File       string // the kubeconfig that names it; empty if only controlPlaneEndpoint does

	// Once TestEndpoint has tried it.
	Resolved []string
	Problem  error
}

// Host is the name or IP address in Address.
func (r Route) Host() string {
	name, _, _ := net.SplitHostPort(r.Address)
	return name
}

// IsLocal reports whether the route leads to a proxy or an API server on the node itself, by way of loopback.
func (r Route) IsLocal() bool { return IsLoopbackName(r.Host()) }

func newRoute(node, server, file, defaultPort string) (Route, bool) {
	u, err := url.Parse(server)
	if err != nil || u.Hostname() == "" {
		return Route{}, false
	}
	address := net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), defaultPort))
	return Route{Node: node, Address: address, ServerName: u.Hostname(), File: file}, true
}

// RouteIn reads the route in one of a host's kubeconfigs, if that is for this cluster.
func (f *Facts) RouteIn(m *Machine, file string) (Route, bool) {
	kubeconfig, err := kube.ParseKubeconfig(m.Files[file])
	if err != nil || kubeconfig.OtherCluster(f.Admin) {
		return Route{}, false
	}
	r, found := newRoute(m.Name, kubeconfig.Server(), file, "443")
	r.ServerName = cmp.Or(kubeconfig.ServerName(), r.ServerName)
	return r, found
}

// routesOf lists the kubelet's route and, on a control plane, those of admin.conf and of controlPlaneEndpoint.
// It leaves out the way to the machine's own API server, which the survey has tried.
func (f *Facts) routesOf(m *Machine) (routes []Route) {
	add := func(r Route, found bool) {
		isOwn := m.RunsAPIServer() && (r.IsLocal() || r.Address == m.APIServer().Address())
		if found && !isOwn && !slices.ContainsFunc(routes, func(o Route) bool { return o.Address == r.Address }) {
			routes = append(routes, r)
		}
	}
	add(f.RouteIn(m, host.KubeletConf))
	if m.RunsAPIServer() {
		add(f.RouteIn(m, host.AdminConf))
		add(newRoute(m.Name, "https://"+f.Kubeadm.Endpoint, "", m.APIServer().Port()))
	}
	return routes
}

// TryRoute says why the machine finds no ready API server by a route. See Inconclusive.
func (s *Survey) TryRoute(ctx context.Context, m *Machine, r Route) error {
	return s.API.Answers(ctx, kube.Server{Name: m.Name, Address: r.Address, Dial: s.Host(m).Dial}, r.ServerName)
}

// Inconclusive reports whether an error of TryRoute is SSH's, and so says nothing of the route.
func Inconclusive(err error) bool {
	ofSSH := []error{remote.ErrUnreachable, remote.ErrLost, remote.ErrLogin, remote.ErrNoTunnel}
	return slices.ContainsFunc(ofSSH, func(target error) bool { return errors.Is(err, target) })
}

// ReadWorker adds a worker to a survey that has none, for a look at the endpoint as the workers see it.
func (s *Survey) ReadWorker(ctx context.Context) {
	if len(s.Facts.Workers()) > 0 {
		return
	}
	unread := s.configured(func(h config.Host) bool {
		node, exists := s.Facts.Node(h.Name)
		return exists && node.Ready() && !node.ControlPlane && s.Facts.Machines[h.Name] == nil
	})
	s.ReadHosts(ctx, unread[:min(1, len(unread))])
}

// Workers lists the surveyed nodes that have joined, and run no API server.
func (f *Facts) Workers() []*Machine {
	return lists.Filter(f.Surveyed(), func(m *Machine) bool { return f.Joined(m) && !m.RunsAPIServer() })
}

// mostTried is how many workers try one address. A thousand at once would overload the API server behind it.
// The others count as cut off only if all of these are; their Leases tell the rest.
const mostTried = 50

// TestEndpoint tries the routes of the surveyed nodes, and notes them in the facts.
func (s *Survey) TestEndpoint(ctx context.Context) {
	f := s.Facts
	if f.APIProblem != nil {
		return
	}
	var routes []*Route
	resolvers := map[string]func() []string{} // one node resolves a name for all
	for _, m := range slices.Concat(f.Workers(), lists.Filter(f.APIServers(), f.Joined)) {
		for _, r := range f.routesOf(m) {
			routes = append(routes, &r)
			if resolvers[r.Host()] == nil {
				resolvers[r.Host()] = sync.OnceValue(func() []string { return s.Resolve(ctx, m, r.Host()) })
			}
		}
	}
	var testing sync.WaitGroup
	tried, untried := map[string][]*Route{}, []*Route(nil)
	for _, r := range routes { // all at once, since each waits for its timeout if the endpoint is down
		testing.Go(func() { r.Resolved = resolvers[r.Host()]() })
		if len(tried[r.Address]) >= mostTried && !f.Machines[r.Node].RunsAPIServer() {
			untried = append(untried, r)
			continue
		}
		tried[r.Address] = append(tried[r.Address], r)
		testing.Go(func() {
			began := time.Now()
			r.Problem = s.TryRoute(ctx, f.Machines[r.Node], *r)
			if r.Problem != nil && time.Since(began) < time.Second { // a load balancer may have other backends
				r.Problem = s.TryRoute(ctx, f.Machines[r.Node], *r)
			}
		})
	}
	testing.Wait()
	for _, r := range untried {
		works := func(other *Route) bool { return !other.Fails() && other.File == r.File }
		if sample := tried[r.Address]; !r.IsLocal() && !slices.ContainsFunc(sample, works) {
			r.Problem = sample[0].Problem
		}
	}
	f.Routes = lists.Map(routes, func(r *Route) Route { return *r })
}

// Fails reports whether the route was tried, and is known not to work.
func (r Route) Fails() bool { return r.Problem != nil && !Inconclusive(r.Problem) }

// OwnerOf finds the control plane to which all of these names and addresses belong.
// A floating address is no control plane's own.
func (f *Facts) OwnerOf(addresses []string) *Machine { return f.owners()(addresses) }

// owners is OwnerOf for the routes of many nodes.
func (f *Facts) owners() func(addresses []string) *Machine {
	controlPlanes := f.surveyed(f.IsControlPlane)
	own := lists.Map(controlPlanes, f.OwnAddresses)
	return func(addresses []string) *Machine {
		for i, m := range controlPlanes {
			if len(addresses) > 0 && len(lists.Without(addresses, own[i]...)) == 0 {
				return m
			}
		}
		return nil
	}
}

// DependOn lists the routes by which other nodes reach the API through this control plane alone.
// Those of admin.conf stand in for the workers', if no worker was read.
func (f *Facts) DependOn(m *Machine) []Route {
	files := []string{host.KubeletConf}
	if len(f.Workers()) == 0 {
		files = append(files, host.AdminConf)
	}
	ownerOf := f.owners()
	return lists.Filter(f.Routes, func(r Route) bool {
		return r.Node != m.Name && slices.Contains(files, r.File) && ownerOf(r.Resolved) == m
	})
}
