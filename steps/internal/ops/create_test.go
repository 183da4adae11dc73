package ops_test

import (
	"slices"

	"kwiz/steps/config"
	"kwiz/steps/internal/blueprint"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/ops/create"
	"kwiz/steps/internal/release"
)

// onlyBareHosts leaves only bare hosts: cp7 to cp9, and w9.
func (w *world) onlyBareHosts() {
	for _, name := range []string{"cp1", "w1", "w2"} {
		w.unlist(name)
	}
	w.bare("cp7")
	w.Nodes, w.Etcd, w.APIProblem = nil, nil, errDown
	for _, m := range w.Machines {
		m.NodeIPs = []string{m.Address}
	}
}

func bareAnd(mutate func(*world)) func(*world) {
	return func(w *world) { w.onlyBareHosts(); mutate(w) }
}

// creating asks behind a balancer, with a CNI plugin in place, but for what change says.
func creating(change func(*create.Bootstrap)) question {
	return func(w *world) finding.List {
		n := create.NewBootstrap(w.Facts, blueprint.Spec{Version: current, Endpoint: blueprint.Endpoint{Host: "192.0.2.100", Port: 6443}})
		n.Pods, n.Services, n.HasNetwork = subnets("10.244.0.0/16"), blueprint.Services.Or(nil, []blueprint.Family{blueprint.IPv4}), true
		if change != nil {
			change(n)
		}
		if refusal := create.CheckStart(w.Facts, n); refusal != nil {
			return refusal
		}
		if !n.Initialized {
			_ = create.Design(w.Facts, n)
			n.EndpointAddresses = slices.DeleteFunc(n.EndpointAddresses, func(a string) bool { return blueprint.FamilyOf(a) == "" })
		}
		c := w.changeOf(cluster.Names(n.Nodes()), nil, false)
		return create.Create.Check(w.Facts, create.Options{}, &create.Facts{Bootstrap: n, Change: c})
	}
}

func subnets(text string) blueprint.Subnets { s, _ := blueprint.Pods.Parse(text); return s }

func creatingAt(endpoint string) question {
	return creating(func(n *create.Bootstrap) { n.Endpoint, _ = blueprint.ParseEndpoint(endpoint) })
}

func initialized(w *world) {
	w.unlist("cp8")
	w.unlist("cp9")
	w.Machines["cp1"].Files[blueprint.MarkFile] = []byte("mark")
}

func creatingAgain(change func(*create.Bootstrap)) question {
	return creating(func(n *create.Bootstrap) { n.Spec = blueprint.Spec{}; change(n) })
}

func withMember(name string, mutate func(*cluster.Machine)) func(*world) {
	return bareAnd(func(w *world) {
		for _, name := range []string{"e1", "e2", "e3"} {
			w.bare(name).NodeIPs = []string{address(name)}
		}
		mutate(w.Machines[name])
	})
}

var createStories = []story{
	{"bare hosts", 1, (*world).onlyBareHosts, creating(nil), ""},
	{"an old etcd", 1, withMember("e1", func(*cluster.Machine) {}), creating(func(n *create.Bootstrap) { n.EtcdVersion = release.Reported("3.5.21") }), "etcd-floor? etcd"},
	{"a host is off", 1, bareAnd(func(w *world) { w.cutOff("w9", errDown) }), creating(nil), "unreachable w9"},
	{"somebody's cluster", 1, nil, creating(nil), "cluster-exists prod"},
	{"kwiz's own cluster", 1, initialized, creatingAgain(func(*create.Bootstrap) {}), ""},
	{"its own at another version", 1, initialized, creatingAgain(func(n *create.Bootstrap) { n.Version = release.Reported("1.34.3") }), "created-otherwise prod"},
	{"its own without encryption", 1, initialized, creatingAgain(func(n *create.Bootstrap) { n.Encrypt = true }), "created-otherwise prod"},
	{"an earlier install", 1, bareAnd(func(w *world) { w.Machines["w9"].Traces = []string{host.KubeletConf} }), creating(nil), "leftovers w9"},
	{"a failed join to another cluster", 1, bareAnd(func(w *world) { w.failJoin("cp8") }), creating(nil), "leftovers cp8"},
	{"its own failed init", 1, bareAnd(func(w *world) {
		w.failJoin("cp8")
		w.Machines["cp8"].Files[blueprint.MarkFile] = []byte("mark")
	}), creating(nil), ""},
	{"an etcd in the way", 1, withMember("e2", func(m *cluster.Machine) { m.EtcdUnit.Unit = "etcd.service" }), creating(nil), "leftovers e2"},
	{"its own member", 1, withMember("e2", func(m *cluster.Machine) {
		m.EtcdUnit.Unit, m.Jobs[host.JoinEtcd] = "etcd.service", host.Unfinished
	}), creating(nil), ""},
	{"the data of a member that failed to join elsewhere", 1, withMember("e2", func(m *cluster.Machine) {
		m.Traces, m.Jobs[host.JoinEtcd] = []string{"/var/lib/etcd/member"}, host.Unfinished
	}), creating(nil), "leftovers e2"},
	{"a port is taken", 1, bareAnd(func(w *world) { w.Machines["cp9"].Ports = []int{2380} }), creating(nil), "port-taken cp9"},
	{"clones", 1, bareAnd(func(w *world) { w.Machines["cp7"].MachineID = "id-cp8" }), creating(nil), "already-node cp7"},
	{"two control planes", 1, bareAnd(func(w *world) { w.unlist("cp7") }), creating(nil), "even-voters? etcd; fragile? etcd"},
	{"no network", 1, (*world).onlyBareHosts, creating(func(n *create.Bootstrap) { n.HasNetwork = false }), "no-network? prod"},
	{"hosts within the pods' range", 1, (*world).onlyBareHosts, creating(func(n *create.Bootstrap) { n.Pods = subnets("192.0.0.0/16") }), "bad-subnet cp8, cp9, w9, cp7"},
	{"a range for two nodes", 1, (*world).onlyBareHosts, creating(func(n *create.Bootstrap) { n.Pods = subnets("10.0.0.0/23") }), "bad-subnet 10.0.0.0/23"},
	{"dual stack on hosts without IPv6", 1, (*world).onlyBareHosts, creating(func(n *create.Bootstrap) {
		n.Pods, n.Services = subnets("10.0.0.0/16,fd00::/56"), nil
	}), "bad-subnet cp8, cp9, w9, cp7"},
	{"the default endpoint", 1, (*world).onlyBareHosts, creatingAt(""), "single-endpoint? 192.0.2.18:6443"},
	{"an endpoint on a later control plane", 1, (*world).onlyBareHosts, creatingAt("192.0.2.19"), "bad-endpoint 192.0.2.19:6443"},
	{"an endpoint on loopback", 1, (*world).onlyBareHosts, creatingAt("127.0.0.1"), "bad-endpoint 127.0.0.1:6443"},
	{"an endpoint without an address", 1, (*world).onlyBareHosts, creatingAt("api.example"), "bad-endpoint api.example:6443"},
	{"a balancer that no hook tells", 1, bareAnd(func(w *world) { w.Config.Hooks = config.Hooks{} }), creating(nil), "balancer? 192.0.2.100:6443"},
	{"old certificates", 1, (*world).onlyBareHosts, creating(func(n *create.Bootstrap) { n.OldKeys.Dir, n.OldKeysOn = "/etc/kubernetes/ssl", n.First }), "old-certificates cp8"},
	{
		"old certificates without their CA", 1, bareAnd(func(w *world) { w.Machines["cp9"].Files["/etc/kubernetes/ssl/apiserver.pem"] = []byte("old") }),
		creating(nil), "old-certificates-unfit cp9",
	},
}
