package setendpoint

import (
	"cmp"
	"context"
	"maps"
	"net"
	"path"
	"slices"
	"strings"

	"kwiz/steps/internal/check"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/phase/endpoint"
	"kwiz/steps/internal/phase/kubespray"
	"kwiz/steps/internal/phase/rollout"
	"kwiz/steps/op"
)

// Facts is a move of the endpoint.
type Facts struct {
	move           endpoint.Move
	old            []string // the URLs that are to be replaced
	current        *endpoint.Facts
	rollout        rollout.Rollout
	movesKubeProxy bool

	inspections    map[string]*host.Inspection // of the nodes whose kubelets restart
	unread, cutOff map[string]error
}

func (m *Facts) hasWork(e *op.Env) bool {
	isFollowUp := func(s op.PastStep) bool { return s.ID == "kube-proxy" || s.ID == "kubeadm-file" }
	return len(m.rollout.Changes)+len(m.rollout.ConfigMaps) > 0 || e.Earlier.AnyPending(isFollowUp)
}

func gather(ctx context.Context, e *op.Env, o Options) (m *Facts, err error) {
	s := e.Read(ctx, e.Config.Hosts...)
	f := s.Facts
	if err := e.NoAPI(f.APIProblem); err != nil {
		return nil, err
	}
	name, port := o.split()
	m = &Facts{move: endpoint.Move{To: net.JoinHostPort(name, cmp.Or(port, f.APIServers()[0].APIServer().Port()))}}
	if m.current, err = endpoint.Read(ctx, s); err != nil {
		return nil, e.NoAPI(err)
	}
	m.old = oldServers(f, m.move.To)
	m.rollout = rollout.Rollout{Pace: o.Pace, Changes: map[string]rollout.Change{}}
	if m.rollout.ConfigMaps, err = m.configMaps(f); err != nil {
		return nil, err
	}

	nodes := rollout.Hosts(f, true)
	var changes map[string]rollout.Change
	changes, m.unread = cluster.ReadEach(ctx, s, nodes,
		func(ctx context.Context, node *cluster.Machine) (rollout.Change, error) {
			return m.readKubeconfigs(ctx, s, node)
		})
	maps.DeleteFunc(changes, func(_ string, c rollout.Change) bool { return len(c.Files) == 0 })
	if m.rollout.Changes = changes; !m.hasWork(e) {
		return m, nil
	}

	m.inspections, _ = cluster.ReadEach(ctx, s, f.Named(m.rollout.Restarted(rollout.Kubelet)...),
		func(ctx context.Context, node *cluster.Machine) (*host.Inspection, error) {
			return s.Host(node).Inspect(ctx, node.Facts)
		})
	// The certificate lacks the new name so far, but only one of this cluster's API servers has the usual one.
	_, m.cutOff = cluster.ReadEach(ctx, s, nodes, func(ctx context.Context, node *cluster.Machine) (any, error) {
		server := kube.Server{Name: node.Name, Address: m.move.To, Dial: s.Host(node).Dial}
		return nil, s.API.Answers(ctx, server, "kubernetes")
	})
	if old := f.Endpoint(); old != name && !cluster.IsLoopbackName(old) {
		m.current.ReadUsers(ctx, s, endpoint.Move{Lost: []string{old}})
	}
	return m, nil
}

// oldServers lists the endpoint and the API servers' own addresses, as kubeconfigs spell them.
// A node's local proxy is none of these, and stays.
func oldServers(f *cluster.Facts, to string) (urls []string) {
	addresses := []string{f.Kubeadm.Endpoint, strings.TrimPrefix(kube.ServerIn(f.Discovery), "https://")}
	for _, server := range f.APIServers() {
		port := server.APIServer().Port()
		addresses = append(addresses, server.APIServer().Address(), net.JoinHostPort(f.Endpoint(), port))
	}
	for _, address := range lists.Without(lists.Distinct(addresses), to) {
		if url := "https://" + address; !cluster.IsLoopback(url) {
			urls = append(urls, url)
		}
	}
	return urls
}

func (m *Facts) moved(kubeconfig []byte) []byte {
	for _, old := range m.old {
		kubeconfig = kube.WithServer(kubeconfig, old, "https://"+m.move.To)
	}
	return kubeconfig
}

// configMaps has kubeadm-config last: for as long as that has the old endpoint, a later run knows what to replace.
func (m *Facts) configMaps(f *cluster.Facts) ([]rollout.ConfigMap, error) {
	proxy := rollout.ConfigMap{Setting: kube.ProxyConfig, From: m.current.ProxyConfig}
	proxy.To = m.moved(proxy.From)
	m.movesKubeProxy = len(rollout.ConfigMaps(proxy)) > 0
	change := kubeadm.Document{"kind": kubeadm.ClusterKind, "controlPlaneEndpoint": m.move.To}
	text, err := change.Apply(f.Kubeadm.Text())
	return rollout.ConfigMaps(
		rollout.ConfigMap{Setting: kube.ClusterInfo, From: f.Discovery, To: m.moved(f.Discovery)}, proxy,
		rollout.ConfigMap{Setting: kube.KubeadmConfig, From: f.Kubeadm.Text(), To: text}), err
}

// readers has the programs that read a kubeconfig when they start, by its name.
var readers = map[string]string{
	"kubelet.conf":            rollout.Kubelet,
	"controller-manager.conf": kubeadm.ControllerManager, "scheduler.conf": kubeadm.Scheduler,
}

// readKubeconfigs leaves a control plane's components with the host's own API server, as kubeadm sets them up.
func (m *Facts) readKubeconfigs(ctx context.Context, s *cluster.Survey, node *cluster.Machine,
) (c rollout.Change, _ error) {
	var names []string
	for _, r := range node.References {
		isLocal := node.RunsAPIServer() && r.Server == "https://"+node.APIServer().Address()
		if slices.Contains(m.old, r.Server) && (!isLocal || readers[path.Base(r.File)] == "") {
			names = append(names, r.File)
		}
	}
	if len(names) == 0 {
		return c, nil
	}
	files, err := s.Host(node).Read(ctx, lists.Distinct(names)...)
	for name, text := range files {
		c.Set(name, m.moved(text), lists.Distinct([]string{readers[path.Base(name)]})...)
	}
	return c, err
}

func checkMove(f *cluster.Facts, _ Options, m *Facts) finding.List {
	fs := rollout.CheckHosts(f, true)
	for _, name := range slices.Sorted(maps.Keys(m.unread)) {
		fs.Merge(finding.LeftBehind, name, "kwiz cannot read the node's kubeconfigs: %v", m.unread[name])
	}
	if m.cutOff == nil { // there is nothing to do
		return fs
	}
	for _, name := range slices.Sorted(maps.Keys(m.cutOff)) {
		kind := finding.EndpointDown
		kind.Fix = "Set up the load balancer or the virtual IP first. It must pass TCP through to the API servers."
		if cluster.Inconclusive(m.cutOff[name]) {
			kind = finding.Unchecked
		}
		fs.Merge(kind, name, "the node reaches none of this cluster's API servers at %s: %v", m.move.To, m.cutOff[name])
	}
	for _, name := range slices.Sorted(maps.Keys(m.inspections)) {
		in := m.inspections[name]
		check.KubeletStart(&fs, f, f.Machines[name], in, in.Files[host.KubeletConfig])
	}
	name, _, _ := net.SplitHostPort(m.move.To)
	if owner := f.OwnerOf([]string{name}); owner != nil {
		kind := finding.SingleEndpoint
		kind.Fix = "To survive the loss of that host, use a load balancer or a virtual IP."
		fs.Add(kind, m.move.To, "the new endpoint is the address of %s alone", owner.Name)
	}
	var users finding.List
	for _, user := range m.current.Users {
		kind := finding.EndpointInUse
		kind.Fix = "Give the object the new endpoint before you take the old one away."
		users.Add(kind, user.Object, "this object has the old API address in %s, which kwiz does not change",
			finding.Some(user.Places))
	}
	fs.Advise(users)
	kubespray.CheckReverts(&fs, f, "loadbalancer_apiserver", "controlPlaneEndpoint")
	check.ControlPlanes(&fs, f)
	for _, found := range m.rollout.Check(f) {
		fs.MergeDiff(found, nil)
	}
	return fs
}
