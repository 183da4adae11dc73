package ops_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"kwiz/engine/event"
	"kwiz/engine/remote"
	"kwiz/steps/config"
	"kwiz/steps/internal/check"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/etcd"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/ops/drain"
	"kwiz/steps/internal/ops/node"
	"kwiz/steps/internal/ops/upgrade"
	"kwiz/steps/internal/phase/endpoint"
	"kwiz/steps/internal/phase/evict"
	"kwiz/steps/internal/phase/join"
	"kwiz/steps/internal/phase/member"
	"kwiz/steps/internal/phase/supply"
	"kwiz/steps/internal/release"
	"kwiz/steps/op"
)

var (
	current = release.Reported("v1.33.4")
	errDown = errors.New("it is down")
)

// world is hand-built facts: the survey, and what the operations would gather beyond it.
type world struct {
	*cluster.Facts
	change     node.Change // without its hosts, which the question names
	joins      *join.Facts
	members    *member.Facts
	endpoint   *endpoint.Facts
	upgrade    upgrade.Facts
	pods       map[string]kube.NodePods
	scheduling kube.SchedulingState
}

// newWorld is a healthy cluster behind a balancer: cp1 to cpN, w1 and w2, and the bare hosts cp8, cp9 and w9.
func newWorld(controlPlanes int) *world {
	f := &cluster.Facts{
		Time:     time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC),
		Config:   &config.Config{Name: "prod", Hooks: config.Hooks{Balancer: "tell"}},
		Machines: map[string]*cluster.Machine{},
		Kubeadm:  kubeadm.ClusterConfig{Version: current, Endpoint: "api.example:6443"},
	}
	sources := map[string]*supply.Source{}
	w := &world{
		Facts:    f,
		joins:    &join.Facts{Cluster: f, Binaries: supply.Facts{Sources: sources}, Setups: map[string]*host.Setup{}},
		members:  &member.Facts{Cluster: f, Details: map[string]host.Details{}},
		endpoint: &endpoint.Facts{Cluster: f, Addresses: []string{"192.0.2.100"}},
		upgrade:  upgrade.Facts{Binaries: supply.Facts{Sources: sources}},
		pods:     map[string]kube.NodePods{},
	}
	for i := range controlPlanes {
		w.join(w.bare(fmt.Sprint("cp", i+1)))
	}
	w.join(w.bare("w1"))
	w.join(w.bare("w2"))
	w.bare("cp8")
	w.bare("cp9")
	w.bare("w9")
	return w
}

func address(name string) string {
	return "192.0.2." + strings.NewReplacer("cp", "1", "w", "2", "e", "3").Replace(name)
}

func (w *world) bare(name string) *cluster.Machine {
	h := config.Host{Name: name, Address: address(name), Roles: []config.Role{config.Worker}}
	if strings.HasPrefix(name, "cp") {
		h.Roles = []config.Role{config.ControlPlane}
	} else if strings.HasPrefix(name, "e") {
		h.Roles = []config.Role{config.Etcd}
	}
	w.Config.Hosts = append(w.Config.Hosts, h)
	system := host.System{FreeBytes: 10 << 30, Systemd: true, Downloader: true}
	w.Machines[name] = &cluster.Machine{Host: h, System: system, Facts: &host.Facts{
		Binaries: map[host.Binary]host.Installed{},
		State: host.State{
			MachineID: "id-" + name,
			Addresses: []string{h.Address},
			Runtime:   "unix:///cri.sock",
			Files:     host.Files{},
			Progress:  host.Progress{Jobs: map[host.Job]host.JobState{}},
		},
	}}
	w.joins.Binaries.Sources[name] = new(supply.Source)
	return w.Machines[name]
}

// source is how a host gets its binaries, for a join and for an upgrade.
func (w *world) source(name string) *supply.Source { return w.joins.Binaries.Sources[name] }

func (w *world) join(m *cluster.Machine) {
	controlPlane := m.Is(config.ControlPlane)
	m.Files[host.KubeletConf], m.Traces = []byte("kubeconfig"), []string{host.KubeletConf}
	w.Nodes = append(w.Nodes, kube.Node{
		Name: m.Name, Addresses: []string{m.Address}, MachineID: m.MachineID, Kubelet: current, ControlPlane: controlPlane, Tainted: controlPlane,
		Labels: map[string]string{corev1.LabelHostname: m.Name}, Allocatable: corev1.ResourceList{"pods": resource.MustParse("110")},
	})
	if controlPlane {
		w.node(m.Name).Taints = []corev1.Taint{{Key: "node-role.kubernetes.io/control-plane", Effect: corev1.TaintEffectNoSchedule}}
	}
	slices.SortFunc(w.Nodes, func(a, b kube.Node) int { return strings.Compare(a.Name, b.Name) })
	if controlPlane {
		w.serve(m.Name, current.String())
		w.addMember(m.Name)
	}
}

func (w *world) serve(name, version string) {
	w.Machines[name].Files[host.Manifests+"/kube-apiserver.yaml"] = fmt.Appendf(nil, "spec: {containers: [{name: kube-apiserver, image: 'api:%s'}]}", version)
}

func (w *world) addMember(name string) *etcd.Member {
	w.Etcd = append(w.Etcd, etcd.Member{
		ID: uint64(len(w.Etcd) + 1), Name: name, PeerURLs: []string{"https://" + address(name) + ":2380"}, Version: release.Reported("3.5.21"),
	})
	return w.member(name)
}

func (w *world) member(name string) *etcd.Member {
	return &w.Etcd[slices.IndexFunc(w.Etcd, func(m etcd.Member) bool { return m.Name == name })]
}

func (w *world) node(name string) *kube.Node {
	return &w.Nodes[slices.IndexFunc(w.Nodes, func(n kube.Node) bool { return n.Name == name })]
}

func (w *world) cutOff(name string, why error) {
	w.Machines[name].Facts, w.Machines[name].Problem = nil, why
}

func (w *world) unlist(name string) {
	delete(w.Machines, name)
	w.Config.Hosts = slices.DeleteFunc(w.Config.Hosts, func(h config.Host) bool { return h.Name == name })
}

// failJoin leaves what a join does that failed before its node registered.
func (w *world) failJoin(name string) {
	m := w.Machines[name]
	m.Jobs[host.Join], m.Traces, m.Ports = host.Unfinished, []string{"ca.crt"}, []int{10250}
	if m.Is(config.ControlPlane) {
		w.addMember(name).Learner = true
		w.silence(name)
	}
}

func (w *world) silence(name string) {
	w.member(name).Problem, w.member(name).Version = "down", release.Version{}
}

func (w *world) powerOff(name string) {
	w.cutOff(name, remote.ErrUnreachable)
	w.silence(name)
}

func (w *world) runOnW1(pods ...kube.Pod) {
	w.pods["w1"], w.scheduling.Pods = kube.NodePods{Pods: pods}, pods
}

// addPDB adds a PodDisruptionBudget over all of a namespace's three healthy pods.
func (w *world) addPDB(namespace, name string, spare int32) {
	w.scheduling.PDBs = append(w.scheduling.PDBs, kube.NewPDB(&policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		Spec:       policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{}},
		Status:     policyv1.PodDisruptionBudgetStatus{ExpectedPods: 3, CurrentHealthy: 3, DesiredHealthy: 3 - spare, DisruptionsAllowed: spare},
	}))
}

func (w *world) machines(names []string) (machines []*cluster.Machine) {
	for _, name := range names {
		if w.Machines[name] == nil {
			w.Machines[name] = &cluster.Machine{Host: config.Host{Name: name}, Problem: cluster.ErrUnlisted}
		}
		machines = append(machines, w.Machines[name])
	}
	return machines
}

// A question is a check, with its request.
type question func(*world) finding.List

// only keeps the findings of some kinds.
func only(ask question, kinds ...finding.Kind) question {
	return func(w *world) finding.List {
		return lists.Filter(ask(w), func(f event.Finding) bool {
			return slices.ContainsFunc(kinds, func(k finding.Kind) bool { return k.ID == f.ID })
		})
	}
}

func (w *world) changeOf(joining, leaving []string, dead bool) *node.Change {
	for _, m := range w.Machines { // as join.Facts.ReadSetups does
		m.RoutedIPs = join.RoutedIPs(w.Facts, m, w.joins.Setups[m.Name])
	}
	c := w.change
	c.Cluster, c.JoinFacts, c.Members, c.Endpoint, c.Drain = w.Facts, w.joins, w.members, w.endpoint, new(evict.Facts)
	c.Joining, c.Leaving, c.Departure.Dead = w.machines(joining), w.machines(leaving), dead
	return &c
}

func (w *world) drainOf(mode evict.Mode, o evict.Options, names ...string) *evict.Facts {
	d := &evict.Facts{Nodes: names, Mode: mode, Pods: w.pods}
	return d.Forecast(w.Facts, w.scheduling, o)
}

func adding(names ...string) question {
	return func(w *world) finding.List {
		return node.Add.Check(w.Facts, node.AddOptions{}, w.changeOf(names, nil, false))
	}
}

func removing(names ...string) question {
	return func(w *world) finding.List {
		return node.Remove.Check(w.Facts, node.RemoveOptions{}, w.changeOf(nil, names, false))
	}
}

func removingDead(names ...string) question {
	return func(w *world) finding.List {
		return node.Remove.Check(w.Facts, node.RemoveOptions{}, w.changeOf(nil, names, true))
	}
}

func replacing(old, fresh string, dead bool) question {
	return func(w *world) finding.List {
		return node.Replace.Check(w.Facts, node.ReplaceOptions{}, w.changeOf([]string{fresh}, []string{old}, dead))
	}
}

func draining(o evict.Options, names ...string) question {
	return func(w *world) finding.List {
		return drain.Drain.Check(w.Facts, drain.Options{}, w.drainOf(evict.Together, o, names...))
	}
}

func aimingAt(version string) question {
	return func(w *world) finding.List {
		return upgrade.CheckSkew(w.Facts, release.Reported(version), func(string) bool { return true })
	}
}

// goingTo is an upgrade that has yet to finish any node. With names, the operator has chosen only those nodes.
func goingTo(version string, names ...string) question {
	return func(w *world) finding.List {
		o := upgrade.Options{Selection: op.Selection{Names: names}}
		nodes := lists.Filter(w.Nodes, func(n kube.Node) bool { return n.ControlPlane || o.Has(n) })
		w.upgrade.Hops = []*upgrade.Hop{{Target: release.Reported(version), Nodes: nodes, ControlPlanes: w.APIServers(), Config: w.Kubeadm}}
		w.upgrade.Drain = new(evict.Facts)
		return upgrade.Upgrade.Check(w.Facts, o, &w.upgrade)
	}
}

var upgrading = goingTo("v1.34.3")

func reaching(names ...string) question {
	return func(w *world) finding.List { return check.Reach(w.Facts, names...) }
}

// checking is kwiz check.
func checking(names ...string) question {
	return func(w *world) finding.List {
		c := w.changeOf(names, nil, false)
		nodes := lists.Filter(names, func(name string) bool { _, exists := w.Node(name); return exists })
		c.Drain = w.drainOf(evict.InTurn, evict.Options{}, nodes...)
		return c.CheckAll()
	}
}

// status is kwiz status. It leaves out the bare hosts, of which it would only say that they have not joined.
func status(w *world) finding.List {
	w.unlist("cp8")
	w.unlist("cp9")
	w.unlist("w9")
	return check.Status(w.Facts)
}
