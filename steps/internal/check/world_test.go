package check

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

	"kwiz/engine/remote"
	"kwiz/steps/config"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/etcd"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/release"
)

var (
	current = release.Reported("v1.33.4")
	errDown = errors.New("it is down")
)

// world is hand-built facts, with shorthand for spoiling them and for asking the checks.
type world struct{ *cluster.Facts }

// newWorld is a healthy cluster behind a balancer: cp1 to cpN, w1 and w2, and the bare hosts cp8, cp9 and w9.
func newWorld(planes int) world {
	w := world{&cluster.Facts{
		Time: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC), Config: &config.Config{Name: "prod", Hooks: config.Hooks{Balancer: "tell"}},
		Machines: map[string]*cluster.Machine{}, Loads: map[string]kube.NodePods{},
		Kubeadm: kubeadm.ClusterConfig{Version: current, Endpoint: "api.example:6443"}, EndpointAddresses: []string{"192.0.2.100"},
	}}
	for i := range planes {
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

func (w world) bare(name string) *cluster.Machine {
	h := config.Host{Name: name, Address: address(name), Roles: []config.Role{config.Worker}}
	if strings.HasPrefix(name, "cp") {
		h.Roles = []config.Role{config.ControlPlane}
	} else if strings.HasPrefix(name, "e") {
		h.Roles = []config.Role{config.Etcd}
	}
	w.Config.Hosts = append(w.Config.Hosts, h)
	w.Machines[name] = &cluster.Machine{Host: h, Facts: &host.Facts{
		MachineID: "id-" + name, Addresses: []string{h.Address}, FreeBytes: 10 << 30, Systemd: true, Downloader: true, Runtime: "unix:///cri.sock",
		Programs: map[host.Program]host.Installed{}, Jobs: map[host.Job]host.JobState{}, Files: host.Files{},
	}}
	return w.Machines[name]
}

func (w world) join(m *cluster.Machine) {
	plane := m.Is(config.ControlPlane)
	m.Files[host.KubeletConf], m.Traces = []byte("kubeconfig"), []string{host.KubeletConf}
	w.Nodes = append(w.Nodes, kube.Node{
		Name: m.Name, Addresses: []string{m.Address}, MachineID: m.MachineID, Kubelet: current, ControlPlane: plane, Tainted: plane,
		Labels: map[string]string{corev1.LabelHostname: m.Name}, Allocatable: corev1.ResourceList{"pods": resource.MustParse("110")},
	})
	if plane {
		w.node(m.Name).Taints = []corev1.Taint{{Key: "node-role.kubernetes.io/control-plane", Effect: corev1.TaintEffectNoSchedule}}
	}
	slices.SortFunc(w.Nodes, func(a, b kube.Node) int { return strings.Compare(a.Name, b.Name) })
	if plane {
		w.serve(m.Name, current.String())
		w.enrol(m.Name)
	}
}

func (w world) serve(name, version string) {
	w.Machines[name].Files[host.Manifests+"/kube-apiserver.yaml"] = fmt.Appendf(nil, "spec: {containers: [{name: kube-apiserver, image: 'api:%s'}]}", version)
}

func (w world) enrol(name string) *etcd.Member {
	w.Etcd = append(w.Etcd, etcd.Member{
		ID: uint64(len(w.Etcd) + 1), Name: name, PeerURLs: []string{"https://" + address(name) + ":2380"}, Version: release.Reported("3.5.21"),
	})
	return w.member(name)
}

func (w world) member(name string) *etcd.Member {
	return &w.Etcd[slices.IndexFunc(w.Etcd, func(m etcd.Member) bool { return m.Name == name })]
}

func (w world) node(name string) *kube.Node {
	return &w.Nodes[slices.IndexFunc(w.Nodes, func(n kube.Node) bool { return n.Name == name })]
}

func (w world) cutOff(name string, why error) {
	w.Machines[name].Facts, w.Machines[name].Problem = nil, why
}

func (w world) unlist(name string) {
	delete(w.Machines, name)
	w.Config.Hosts = slices.DeleteFunc(w.Config.Hosts, func(h config.Host) bool { return h.Name == name })
}

// failJoin leaves what a join does that failed before its node registered.
func (w world) failJoin(name string) {
	m := w.Machines[name]
	m.Jobs[host.Join], m.Traces, m.Ports = host.Unfinished, []string{"ca.crt"}, []int{10250}
	if m.Is(config.ControlPlane) {
		w.enrol(name).Learner = true
		w.silence(name)
	}
}

func (w world) silence(name string) {
	w.member(name).Problem, w.member(name).Version = "down", release.Version{}
}

func (w world) powerOff(name string) {
	w.cutOff(name, remote.ErrUnreachable)
	w.silence(name)
}

func (w world) runOnW1(pods ...kube.Pod) {
	w.Loads["w1"], w.Scene.Pods = kube.NodePods{Pods: pods}, pods
}

// guard adds a budget over all of a namespace's three healthy pods.
func (w world) guard(namespace, name string, spare int32) {
	w.Scene.Budgets = append(w.Scene.Budgets, kube.NewBudget(&policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		Spec:       policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{}},
		Status:     policyv1.PodDisruptionBudgetStatus{ExpectedPods: 3, CurrentHealthy: 3, DesiredHealthy: 3 - spare, DisruptionsAllowed: spare},
	}))
}

func (w world) machines(names []string) (machines []*cluster.Machine) {
	for _, name := range names {
		if w.Machines[name] == nil {
			w.Machines[name] = &cluster.Machine{Host: config.Host{Name: name}, Problem: cluster.ErrUnlisted}
		}
		machines = append(machines, w.Machines[name])
	}
	return machines
}

// A question is a check, with its request.
type question func(world) Findings

func adding(names ...string) question {
	return func(w world) Findings { return Change{Joining: w.machines(names)}.Findings(w.Facts) }
}

func removing(names ...string) question {
	return func(w world) Findings { return Change{Leaving: w.machines(names)}.Findings(w.Facts) }
}

func burying(names ...string) question {
	return func(w world) Findings { return Change{Leaving: w.machines(names), Dead: true}.Findings(w.Facts) }
}

func replacing(old, fresh string, dead bool) question {
	return func(w world) Findings {
		return Change{Leaving: w.machines([]string{old}), Joining: w.machines([]string{fresh}), Dead: dead}.Findings(w.Facts)
	}
}

func draining(consent Consent, names ...string) question {
	return func(w world) Findings { return Drain(w.Facts, names, consent, true) }
}

func aimingAt(version string) question {
	return func(w world) Findings {
		return Skew(w.Facts, release.Reported(version), func(string) bool { return true })
	}
}

func reaching(names ...string) question {
	return func(w world) Findings { return Reach(w.Facts, names...) }
}

func checking(names ...string) question {
	return func(w world) Findings { return Everything(w.Facts, w.machines(names)) }
}

func upgrading(w world) Findings { return Upgrade(w.Facts, release.Reported("v1.34.3"), w.Nodes) }

// glancing leaves out the bare hosts, of which it would only say that they have not joined.
func glancing(w world) Findings {
	w.unlist("cp8")
	w.unlist("cp9")
	w.unlist("w9")
	return Status(w.Facts)
}
