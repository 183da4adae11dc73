package steps

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/engine/remote"
	"kwiz/steps/config"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/etcd"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/ops/certs"
	"kwiz/steps/internal/ops/create"
	"kwiz/steps/internal/ops/defrag"
	"kwiz/steps/internal/ops/etcdupgrade"
	"kwiz/steps/internal/ops/node"
	"kwiz/steps/internal/ops/reboot"
	"kwiz/steps/internal/ops/restore"
	"kwiz/steps/internal/ops/upgrade"
	"kwiz/steps/internal/phase/endpoint"
	"kwiz/steps/internal/phase/evict"
	"kwiz/steps/internal/phase/rolling"
	"kwiz/steps/internal/release"
	"kwiz/steps/internal/step"
	"kwiz/steps/internal/systemd"
	"kwiz/steps/op"
)

func TestNoUnblockedPlanDropsBelowQuorum(t *testing.T) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "2000", "rapid.nofailfile": "true"} {
		if f := flag.Lookup(name); f.Value.String() == f.DefValue {
			_ = f.Value.Set(value)
		}
	}
	played := map[string]int{}
	rapid.Check(t, func(t *rapid.T) {
		s := drawScenario(t)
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
	for _, kind := range finding.Kinds {
		ids = append(ids, kind.ID)
	}
	return ids
}

// scenario is a cluster as a survey would report it, beside the truth about its members.
type scenario struct {
	*cluster.Facts
	oracle
	hosts     []*cluster.Machine // those with a member
	onWorkers bool               // the members' hosts are workers, by their roles nothing else
}

var memberVersion = release.Reported("3.5.21")

func drawScenario(t *rapid.T) *scenario {
	layout := rapid.SampledFrom([]string{"stacked", "static pods", "units", "static pods on workers", "units on workers"}).Draw(t, "layout")
	s := &scenario{oracle: oracle{members: map[string]trueMember{}, retried: map[string]bool{}, stacked: layout == "stacked", staticPods: !strings.HasPrefix(layout, "units")}}
	s.onWorkers = strings.HasSuffix(layout, "on workers")
	s.Facts = &cluster.Facts{
		Config: &config.Config{Name: "prod"}, Machines: map[string]*cluster.Machine{},
		Kubeadm: kubeadm.ClusterConfig{Version: release.Reported("v1.33.4"), Endpoint: "api.example:6443", External: !s.stacked},
	}
	if !s.stacked {
		s.serve(s.machine("cp0", 100, config.ControlPlane))
	}
	// rapid favours what comes first.
	states := slices.Repeat([]string{"well"}, rapid.SampledFrom([]int{3, 5, 4, 2, 6, 1, 7}).Draw(t, "members"))
	for _, fault := range rapid.SliceOfN(rapid.SampledFrom([]string{"off", "crashed", "stale voter", "stale learner", "learner"}), 0, 3).Draw(t, "faults") {
		states[rapid.IntRange(0, len(states)-1).Draw(t, "at")] = fault
	}
	for i, state := range states {
		s.addMember(i+1, state)
	}
	if len(s.APIServers()) == 0 {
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

func (s *scenario) machine(name string, n int, role config.Role) *cluster.Machine {
	h := config.Host{Name: name, Address: fmt.Sprint("192.0.2.", n), Roles: []config.Role{role}}
	s.Config.Hosts = append(s.Config.Hosts, h)
	system := host.System{FreeBytes: 10 << 30, Systemd: true, Downloader: true}
	s.Machines[name] = &cluster.Machine{Host: h, System: system, Facts: &host.Facts{
		State: host.State{
			MachineID: name,
			Addresses: []string{h.Address},
			Runtime:   "unix:///cri.sock",
			Files:     host.Files{},
			Progress:  host.Progress{Jobs: map[host.Job]host.JobState{}},
		},
	}}
	return s.Machines[name]
}

// bare makes a host of the kind that has a member.
func (s *scenario) bare(n int) *cluster.Machine {
	if s.stacked {
		return s.machine(fmt.Sprint("cp", n), n, config.ControlPlane)
	}
	if s.onWorkers && n < 50 {
		return s.machine(fmt.Sprint("w", n), n, config.Worker)
	}
	return s.machine(fmt.Sprint("e", n), n, config.Etcd)
}

func (s *scenario) serve(m *cluster.Machine) {
	m.Files[host.KubeletConf] = []byte("kubeconfig")
	m.Files[host.Manifests+"/kube-apiserver.yaml"] = []byte("spec: {containers: [{name: kube-apiserver, image: 'api:v1.33.4'}]}")
	s.Nodes = append(s.Nodes, kube.Node{Name: m.Name, Addresses: m.Addresses, MachineID: m.MachineID, Kubelet: s.Kubeadm.Version, ControlPlane: true, Tainted: true})
}

func (s *scenario) addMember(n int, state string) {
	peer := fmt.Sprintf("https://192.0.2.%d:2380", n)
	truth := trueMember{id: uint64(n), votes: !strings.HasSuffix(state, "learner"), up: state == "well" || state == "learner"}
	member := etcd.Member{ID: truth.id, PeerURLs: []string{peer}, Learner: !truth.votes, Problem: "it does not answer"}
	if truth.up {
		member.Problem, member.Version, member.DBSize = "", memberVersion, 1<<30
	}
	if !strings.HasPrefix(state, "stale") {
		m := s.bare(n)
		member.Name, s.hosts = m.Name, append(s.hosts, m)
		s.install(m, "--name="+m.Name, "--data-dir=/var/lib/etcd", "--initial-advertise-peer-urls="+peer)
		if state == "off" {
			m.Facts, m.Problem = nil, remote.ErrUnreachable
		}
	}
	s.Etcd, s.members[member.String()] = append(s.Etcd, member), truth
}

func (s *scenario) install(m *cluster.Machine, flags ...string) {
	if s.stacked {
		s.serve(m)
	}
	if s.onWorkers {
		m.Files[host.KubeletConf], m.Traces = []byte("kubeconfig"), []string{host.KubeletConf}
		s.Nodes = append(s.Nodes, kube.Node{Name: m.Name, Addresses: m.Addresses, MachineID: m.MachineID, Kubelet: s.Kubeadm.Version})
	}
	if s.staticPods {
		m.Files[host.Manifests+"/etcd.yaml"] = fmt.Appendf(nil, "spec: {containers: [{name: etcd, image: 'etcd:%s', command: [%s]}]}", memberVersion, strings.Join(flags, ", "))
	} else {
		m.EtcdUnit = systemd.Service{Unit: "etcd.service", Program: "/opt/etcd", Command: strings.Join(flags, " "), Version: memberVersion}
	}
}

// planned checks and plans an operation on facts that were made by hand, as the runner would.
func planned[O, F any](e *op.Env, spec *op.Spec[O, F], o O, facts F) engine.Plan {
	stages := spec.Plan(e, o, facts).Stages
	return engine.Plan{Findings: spec.Check(e.Survey.Facts, o, facts), Stages: guardMembers(e.Survey, stages)}
}

// drawPlan has the operations that change or restart members, on clusters of up to seven in any state. The practice
// cluster has only three, and runs every operation in its test of the same property. There are no clients here,
// so this also shows that checks and plans do no I/O.
func (s *scenario) drawPlan(t *rapid.T) engine.Plan {
	f := s.Facts
	e := &op.Env{Config: f.Config, Survey: &cluster.Survey{Facts: f}}
	name := rapid.SampledFrom([]string{
		"add", "remove", "replace", "create", "upgrade", "reboot", "etcd upgrade", "defrag", "restore", "renew",
	}).Draw(t, "operation")
	pace := rolling.Pace{MaxUnavailable: rapid.SampledFrom([]string{"100%", "1"}).Draw(t, "pace")}
	if len(s.hosts) == 0 || s.APIProblem != nil && name != "remove" && name != "replace" {
		name = "add"
	}

	switch name {
	case "create":
		n := &create.Bootstrap{Initialized: true, First: s.APIServers()[0], Machines: s.Surveyed()}
		n.Machines = append(n.Machines, s.drawJoining(t)...)
		if refusal := create.CheckStart(f, n); refusal != nil {
			return engine.Plan{Findings: refusal}
		}
		return planned(e, create.Create, create.Options{}, &create.Facts{Bootstrap: n, Change: s.change(n.Nodes()...)})
	case "upgrade":
		o := upgrade.Options{Pace: pace}
		hop := upgrade.NewHop(f, o, release.Reported("v1.34.3"))
		return planned(e, upgrade.Upgrade, o, &upgrade.Facts{Hops: []*upgrade.Hop{hop}, Drain: new(evict.Facts)})
	case "reboot":
		nodes := lists.Distinct(rapid.SliceOfN(rapid.SampledFrom(cluster.NodeNames(f.Nodes)), 1, 4).Draw(t, "nodes"))
		facts := reboot.Facts{Drain: &evict.Facts{Nodes: nodes}}
		return planned(e, reboot.Reboot, reboot.Options{Command: "patch", Pace: pace}, facts)
	case "etcd upgrade":
		target := release.Reported("3.5.22")
		facts := etcdupgrade.Facts{Target: target, Behind: etcdupgrade.Behind(f, target)}
		return planned(e, etcdupgrade.Upgrade, etcdupgrade.Options{}, facts)
	case "defrag":
		return planned(e, defrag.Defrag, struct{}{}, defrag.Fragmented(f.Etcd))
	case "restore":
		s.restoring = true
		stages := restore.Restore.Plan(e, restore.Options{}, &restore.Facts{Cluster: f, Source: restore.Unpacked, Members: s.hosts}).Stages
		return engine.Plan{Stages: guardMembers(e.Survey, stages)}
	case "renew":
		return planned(e, certs.Renew, struct{}{}, certs.Renewal{Cluster: f, PKI: s.stalePKI()})
	}
	return s.drawChange(t, e, name)
}

func (s *scenario) endpoint() *endpoint.Facts {
	return &endpoint.Facts{Cluster: s.Facts, Addresses: []string{"192.0.2.200"}}
}

func (s *scenario) change(joining ...*cluster.Machine) *node.Change {
	c := node.NewChange(s.Facts, nil, joining...)
	c.Endpoint = s.endpoint()
	return c
}

func (s *scenario) stalePKI() (p certs.PKI) {
	for _, m := range lists.Filter(s.Surveyed(), func(m *cluster.Machine) bool { return m.Facts != nil }) {
		p.Holders = append(p.Holders, &certs.Holder{Machine: m, Stale: step.APIComponents})
	}
	return p
}

// drawJoining gives bare hosts, or members' hosts that have yet to become nodes, perhaps after a join that failed.
func (s *scenario) drawJoining(t *rapid.T) (joining []*cluster.Machine) {
	if !s.onWorkers || !rapid.Bool().Draw(t, "members join") {
		for i := range rapid.IntRange(1, 3).Draw(t, "joining") {
			joining = append(joining, s.bare(50+i))
		}
		return joining
	}
	for _, m := range lists.Filter(s.hosts, func(m *cluster.Machine) bool { return m.Facts != nil }) {
		delete(m.Files, host.KubeletConf)
		s.Nodes = lists.Reject(s.Nodes, func(n kube.Node) bool { return n.Name == m.Name })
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

func (s *scenario) drawChange(t *rapid.T, e *op.Env, name string) engine.Plan {
	c := s.change()
	if rapid.Bool().Draw(t, "stale members may go") {
		c.Allow = []string{"stale-member"}
	}
	leave := func(most int) {
		c.Departure.Dead = rapid.Bool().Draw(t, "dead")
		names := cluster.Names(s.hosts)
		if off := lists.Reject(s.hosts, (*cluster.Machine).WasRead); c.Departure.Dead && len(off) > 0 {
			names = cluster.Names(off)
		}
		c.Leaving = s.Named(rapid.SliceOfN(rapid.SampledFrom(names), 1, most).Draw(t, "leaving")...)
	}
	switch name {
	case "add":
		c.Joining = s.drawJoining(t)
	case "remove":
		leave(4)
	default:
		leave(1)
		c.Joining = []*cluster.Machine{s.bare(50)}
	}
	switch {
	case s.ReadError() != nil:
		return engine.Plan{Findings: c.CheckHosts()}
	case name == "add":
		return planned(e, node.Add, node.AddOptions{}, c)
	case name == "remove":
		return planned(e, node.Remove, node.RemoveOptions{}, c)
	}
	return planned(e, node.Replace, node.ReplaceOptions{}, c)
}
