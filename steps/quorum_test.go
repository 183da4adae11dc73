package steps

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/engine/remote"
	"kwiz/steps/config"
	"kwiz/steps/internal/act"
	"kwiz/steps/internal/check"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/etcd"
	"kwiz/steps/internal/etcdconf"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/release"
)

func TestNoUnblockedPlanDropsBelowQuorum(t *testing.T) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "2000", "rapid.nofailfile": "true"} {
		if f := flag.Lookup(name); f.Value.String() == f.DefValue {
			_ = f.Value.Set(value)
		}
	}
	played := map[string]int{}
	rapid.Check(t, func(t *rapid.T) {
		s := drawScene(t)
		s.played = played
		if plan := s.drawPlan(t); !event.Blocked(event.Allow(plan.Findings, everyFinding())) {
			if err := s.judge(plan); err != nil {
				t.Fatal(err)
			}
		}
	})
	t.Log(played)
	for _, id := range []string{
		"remove-member", "stale", "add-learner", "promote", "join", "initial-cluster", "upgrade-etcd", "defragment",
		"restart-kubelet", "run", "reboot", "stop", "restart-kubelet on a worker", "reboot on a worker", "join on a worker",
	} {
		if played[id] == 0 {
			t.Errorf("no plan that could run had the step %s", id)
		}
	}
}

// everyFinding is what the most reckless operator allows.
func everyFinding() (ids []string) {
	for _, kind := range check.Kinds {
		ids = append(ids, kind.ID)
	}
	return ids
}

// scene is a cluster as a survey would report it, beside the truth about its members.
type scene struct {
	*cluster.Facts
	oracle
	hosts     machines // those with a member
	onWorkers bool     // the members' hosts are workers, by their roles nothing else
}

var sceneEtcd = release.Reported("3.5.21")

func drawScene(t *rapid.T) *scene {
	layout := rapid.SampledFrom([]string{"stacked", "static pods", "units", "static pods on workers", "units on workers"}).Draw(t, "layout")
	s := &scene{oracle: oracle{seats: map[string]seat{}, retried: map[string]bool{}, stacked: layout == "stacked", staticPods: !strings.HasPrefix(layout, "units")}}
	s.onWorkers = strings.HasSuffix(layout, "on workers")
	s.Facts = &cluster.Facts{
		Config: &config.Config{Name: "prod"}, Machines: map[string]*cluster.Machine{}, EndpointAddresses: []string{"192.0.2.200"},
		Kubeadm: kubeadm.ClusterConfig{Version: release.Reported("v1.33.4"), Endpoint: "api.example:6443", External: !s.stacked},
	}
	if !s.stacked {
		s.serve(s.machine("cp0", 100, config.ControlPlane))
	}
	// rapid favours what comes first.
	fates := slices.Repeat([]string{"well"}, rapid.SampledFrom([]int{3, 5, 4, 2, 6, 1, 7}).Draw(t, "members"))
	for _, fault := range rapid.SliceOfN(rapid.SampledFrom([]string{"off", "crashed", "stale voter", "stale learner", "learner"}), 0, 3).Draw(t, "faults") {
		fates[rapid.IntRange(0, len(fates)-1).Draw(t, "at")] = fault
	}
	for i, fate := range fates {
		s.seat(i+1, fate)
	}
	if len(s.ControlPlanes()) == 0 {
		s.APIProblem = remote.ErrUnreachable
	}
	for i, member := range s.Etcd {
		if member.Healthy() && !s.quorate() {
			s.Etcd[i].Problem = "it has no leader"
		}
	}
	if i := rapid.IntRange(0, len(s.Etcd)-1).Draw(t, "leader"); s.Etcd[i].Healthy() && !s.Etcd[i].Learner {
		s.Etcd[i].Leader = true
	}
	return s
}

func (s *scene) machine(name string, n int, role config.Role) *cluster.Machine {
	h := config.Host{Name: name, Address: fmt.Sprint("192.0.2.", n), Roles: []config.Role{role}}
	s.Config.Hosts = append(s.Config.Hosts, h)
	s.Machines[name] = &cluster.Machine{Host: h, Facts: &host.Facts{
		MachineID: name, Addresses: []string{h.Address}, FreeBytes: 10 << 30, Systemd: true, Downloader: true, Runtime: "unix:///cri.sock", Files: host.Files{},
		Jobs: map[host.Job]host.JobState{},
	}}
	return s.Machines[name]
}

// bare makes a host of the kind that has a member.
func (s *scene) bare(n int) *cluster.Machine {
	if s.stacked {
		return s.machine(fmt.Sprint("cp", n), n, config.ControlPlane)
	}
	if s.onWorkers && n < 50 {
		return s.machine(fmt.Sprint("w", n), n, config.Worker)
	}
	return s.machine(fmt.Sprint("e", n), n, config.Etcd)
}

func (s *scene) serve(m *cluster.Machine) {
	m.Files[host.KubeletConf] = []byte("kubeconfig")
	m.Files[host.Manifests+"/kube-apiserver.yaml"] = []byte("spec: {containers: [{name: kube-apiserver, image: 'api:v1.33.4'}]}")
	s.Nodes = append(s.Nodes, kube.Node{Name: m.Name, Addresses: m.Addresses, MachineID: m.MachineID, Kubelet: s.Kubeadm.Version, ControlPlane: true, Tainted: true})
}

func (s *scene) seat(n int, fate string) {
	peer := fmt.Sprintf("https://192.0.2.%d:2380", n)
	truth := seat{id: uint64(n), votes: !strings.HasSuffix(fate, "learner"), up: fate == "well" || fate == "learner"}
	member := etcd.Member{ID: truth.id, PeerURLs: []string{peer}, Learner: !truth.votes, Problem: "it does not answer"}
	if truth.up {
		member.Problem, member.Version, member.DBSize = "", sceneEtcd, 1<<30
	}
	if !strings.HasPrefix(fate, "stale") {
		m := s.bare(n)
		member.Name, s.hosts = m.Name, append(s.hosts, m)
		s.install(m, "--name="+m.Name, "--data-dir=/var/lib/etcd", "--initial-advertise-peer-urls="+peer)
		if fate == "off" {
			m.Facts, m.Problem = nil, remote.ErrUnreachable
		}
	}
	s.Etcd, s.seats[member.String()] = append(s.Etcd, member), truth
}

func (s *scene) install(m *cluster.Machine, flags ...string) {
	if s.stacked {
		s.serve(m)
	}
	if s.onWorkers {
		m.Files[host.KubeletConf], m.Traces = []byte("kubeconfig"), []string{host.KubeletConf}
		s.Nodes = append(s.Nodes, kube.Node{Name: m.Name, Addresses: m.Addresses, MachineID: m.MachineID, Kubelet: s.Kubeadm.Version})
	}
	if s.staticPods {
		m.Files[host.Manifests+"/etcd.yaml"] = fmt.Appendf(nil, "spec: {containers: [{name: etcd, image: 'etcd:%s', command: [%s]}]}", sceneEtcd, strings.Join(flags, ", "))
	} else {
		m.EtcdUnit = etcdconf.Service{Unit: "etcd.service", Program: "/opt/etcd", Command: strings.Join(flags, " "), Version: sceneEtcd}
	}
}

// drawPlan draws from the very list that kwiz plans by, so that a new operation fails here until it has a case.
func (s *scene) drawPlan(t *rapid.T) engine.Plan {
	a := act.Actor{Survey: &cluster.Survey{Facts: s.Facts}}
	operations := slices.Sorted(maps.Keys(new(Cluster).planners()))
	r := Request{Operation: rapid.SampledFrom(operations).Draw(t, "operation")}
	r.Pace.MaxUnavailable = rapid.SampledFrom([]string{"100%", "1"}).Draw(t, "pace")
	if len(s.hosts) == 0 || s.APIProblem != nil && r.Operation != RemoveNode && r.Operation != ReplaceNode {
		r.Operation = AddNode
	}

	var plan engine.Plan
	switch r.Operation {
	case AddNode, RemoveNode, ReplaceNode:
		plan = s.drawChange(t, a, r)
	case Create:
		n := &cluster.Founding{Founded: true, Founder: s.ControlPlanes()[0], Machines: s.Surveyed()}
		n.Machines = append(n.Machines, s.drawJoining(t)...)
		if !n.Reached() {
			return engine.Plan{Findings: check.Create(s.Facts, n, nil)}
		}
		c := creation{change: change{Actor: a, Change: check.Change{Joining: n.Nodes()}}, founding: n}
		plan = engine.Plan{Findings: check.Create(s.Facts, n, nil), Stages: slices.Concat(createRunbook(c)...)}
	case Upgrade:
		target := release.Reported("v1.34.3")
		plan = planUpgrade(a, r, []hop{outstanding(s.Facts, r, target)})
	case RebootNode:
		r.Command = "patch"
		plan = planReboot(a, r, lists.Distinct(rapid.SliceOfN(rapid.SampledFrom(nodeNames(s.Facts)), 1, 4).Draw(t, "nodes")))
	case Drain:
		r.Names = nodeNames(s.Facts)
		plan = planDrain(a, r)
	case Uncordon:
		plan = planUncordon(a, nodeNames(s.Facts))
	case EtcdUpgrade:
		plan = planEtcdUpgrade(a, release.Reported("3.5.22"))
	case Defrag:
		plan = planDefrag(a)
	case Snapshot:
		plan = planSnapshot(a, "etcd.db", false)
	case Restore:
		plan = planRestore(a, s.hosts, act.Restoring{}, false)
		s.restoring = true
	case RenewCerts:
		plan = renewal{Actor: a, PKI: s.stalePKI()}.plan()
	case AddSAN:
		plan = planSANs(a, s.stalePKI(), []string{"api.example.com"})
	default:
		t.Fatalf("%s has no case here", r.Operation)
	}
	a.GuardMembers(&plan)
	return plan
}

func (s *scene) stalePKI() (p cluster.PKI) {
	for _, m := range only(s.Surveyed(), func(m *cluster.Machine) bool { return m.Facts != nil }) {
		p.Holders = append(p.Holders, &cluster.Holder{Machine: m, Stale: cluster.Restartable})
	}
	return p
}

// drawJoining gives bare hosts, or members' hosts that have yet to become nodes, perhaps after a join that failed.
func (s *scene) drawJoining(t *rapid.T) (joining machines) {
	if !s.onWorkers || !rapid.Bool().Draw(t, "members join") {
		for i := range rapid.IntRange(1, 3).Draw(t, "joining") {
			joining = append(joining, s.bare(50+i))
		}
		return joining
	}
	for _, m := range only(s.hosts, func(m *cluster.Machine) bool { return m.Facts != nil }) {
		delete(m.Files, host.KubeletConf)
		s.Nodes = except(s.Nodes, func(n kube.Node) bool { return n.Name == m.Name })
		switch rapid.SampledFrom([]string{"clean", "clean", "clean", "failed", "leftovers"}).Draw(t, "its last join") {
		case "clean":
			m.Traces = nil
		case "failed":
			m.Jobs[host.Join], s.retried[m.Name] = host.Unfinished, true
		}
		joining = append(joining, m)
	}
	return joining
}

func (s *scene) drawChange(t *rapid.T, a act.Actor, r Request) engine.Plan {
	c := change{Actor: a}
	c.Allow = when(rapid.Bool().Draw(t, "stale members may go"), "stale-member")
	leave := func(most int) {
		c.Dead = rapid.Bool().Draw(t, "dead")
		var names []string
		for _, m := range s.hosts {
			names = append(names, m.Name)
		}
		if off := only(names, func(name string) bool { return s.Machines[name].Problem != nil }); c.Dead && len(off) > 0 {
			names = off
		}
		c.Leaving = machinesNamed(s.Facts, lists.Distinct(rapid.SliceOfN(rapid.SampledFrom(names), 1, most).Draw(t, "leaving")))
	}
	switch r.Operation {
	case AddNode:
		c.Joining = s.drawJoining(t)
		return c.plan(addRunbook)
	case RemoveNode:
		leave(4)
		return c.plan(removeRunbook)
	}
	leave(1)
	if c.Joining = (machines{s.bare(50)}); c.Dead {
		return c.plan(replaceDeadRunbook)
	}
	return c.plan(replaceRunbook)
}
