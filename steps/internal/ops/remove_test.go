package ops_test

import (
	"kwiz/engine/remote"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/ops/node"
)

var keepalived = host.Holders{Services: []string{"keepalived.service"}}

// floating runs the holders on the hosts, and gives the first of them the endpoint's address.
func floating(holders host.Holders, names ...string) func(*world) {
	return func(w *world) {
		w.Machines[names[0]].Addresses = append(w.Machines[names[0]].Addresses, w.endpoint.Addresses...)
		w.endpoint.Holders = map[string]host.Holders{}
		for _, name := range names {
			w.endpoint.Holders[name] = holders
		}
	}
}

func ciliumUsesCP2(w *world) {
	w.endpoint.Addresses = []string{address("cp2")}
	w.endpoint.Users = []kube.Mention{{Object: "DaemonSet kube-system/cilium", Places: []string{"KUBERNETES_SERVICE_HOST"}}}
}

func onW1(mounts []host.Mount, volumes ...kube.LocalVolume) func(*world) {
	return func(w *world) {
		w.change.Volumes = node.Volumes{
			Mounts: map[string][]host.Mount{"w1": mounts}, Local: map[string][]kube.LocalVolume{"w1": volumes},
		}
	}
}

var removeStories = []story{
	{"a worker", 1, nil, removing("w1"), ""},
	{"a worker needs no etcd", 3, func(w *world) { w.Etcd, w.EtcdProblem = nil, errDown }, removing("w1"), ""},
	{"a host that the hook has destroyed", 3, func(w *world) {
		w.Config.Hooks.Deprovision = "destroy"
		w.cutOff("w9", remote.ErrUnreachable)
	}, removing("w9"), ""},
	{"a host that never joined", 3, nil, removing("cp9"), ""},
	{"a node that is not configured", 3, func(w *world) { w.unlist("w1") }, removing("w1"), "not-configured w1"},

	{"the address of another node", 3, func(w *world) { w.Machines["w1"].Facts = w.Machines["w2"].Facts }, removing("w1"), "wrong-host w1"},
	{"a node under another name", 3, func(w *world) { w.Machines["w9"].Facts = w.Machines["w2"].Facts }, removing("w9"), "wrong-host w9"},
	{"no machine IDs", 3, func(w *world) { w.Machines["w9"].MachineID, w.node("w1").MachineID = "", "" }, removing("w9"), ""},
	{"no machine IDs, and a node's address", 3, func(w *world) {
		w.Machines["w9"].MachineID, w.node("w1").MachineID, w.Machines["w9"].Addresses = "", "", []string{address("w1")}
	}, removing("w9"), "wrong-host w9"},

	{"one of three", 3, nil, removing("cp3"), "even-voters? etcd; fragile? etcd"},
	{"two of three", 3, nil, removing("cp2", "cp3"), "fragile? etcd"},
	{"the last", 1, nil, removing("cp1"), "last-control-plane cp1; quorum cp1"},
	{"all at once", 2, nil, removing("cp1", "cp2"), "last-control-plane cp1; quorum cp2"},
	{"the dead one of three", 3, func(w *world) { w.member("cp2").Problem = "down" }, removing("cp2"), "even-voters? etcd; fragile? etcd"},
	{"a live one beside a dead one", 3, func(w *world) { w.member("cp2").Problem = "down" }, removing("cp3"), "quorum cp3"},
	{"the dead one first", 3, func(w *world) { w.member("cp2").Problem = "down" }, removing("cp2", "cp3"), "fragile? etcd"},
	{"the second is one too many", 4, func(w *world) { w.member("cp1").Problem = "down" }, removing("cp4", "cp3"), "quorum cp3"},
	{"the dead one of two", 2, func(w *world) { w.member("cp2").Problem = "down" }, removing("cp2"), "quorum cp2"},
	{"a learner is no voter", 2, func(w *world) { w.failJoin("cp9") }, removing("cp9"), ""},
	{"etcd cannot be read", 3, func(w *world) { w.Etcd, w.EtcdProblem = nil, errDown }, removing("cp3"), "quorum etcd"},
	{"a control plane over external etcd is no voter", 3, external(), removing("w1", "cp3"), ""},

	{"its keys cannot be read", 4, func(w *world) { w.change.CAKeyProblems = map[string]error{"cp2": errDown} }, removing("cp2"), "last-ca-key cp2"},
	{"Calico uses its member", 4, func(w *world) {
		w.change.EtcdClients = map[string][]kube.Setting{"cp2": {{Namespace: "kube-system", Name: "calico-config", Key: "etcd_endpoints"}}}
	}, removing("cp2"), "etcd-client kube-system/calico-config"},

	{"the only API server that serves", 2, func(w *world) { w.Machines["cp1"].APIProblem = errDown }, removing("cp2"), "api-unhealthy cp1; fragile? etcd"},
	{"one of two that serve", 4, func(w *world) { w.Machines["cp1"].APIProblem = errDown }, removing("cp2"), ""},
	{"the only one that kwiz reaches", 2, func(w *world) { w.cutOff("cp1", errDown) }, removing("cp2"), "peer-unreachable? cp1; no-api prod; fragile? etcd"},

	{"the endpoint's host", 4, func(w *world) { w.endpoint.Addresses = []string{address("cp2")} }, removing("cp2"), "endpoint-moves? api.example"},
	{"the endpoint is its name, which it takes for loopback", 4, func(w *world) {
		w.Kubeadm.Endpoint, w.endpoint.Addresses = "cp1:6443", []string{"127.0.1.1"}
	}, removing("cp1"), "endpoint-moves? cp1"},
	{"one of the endpoint's hosts", 4, func(w *world) { w.endpoint.Addresses = []string{address("cp1"), address("cp2")} }, removing("cp2"), ""},
	{"all of the endpoint's hosts", 5, func(w *world) {
		w.endpoint.Addresses = []string{address("cp1"), address("cp2")}
	}, removing("cp1", "cp2"), "endpoint-moves? api.example"},
	{"the holder of a floating endpoint", 4, floating(keepalived, "cp2", "cp3"), removing("cp2"), ""},
	{"a floating endpoint that nothing else would take", 4, floating(keepalived, "cp2"), removing("cp2"), "endpoint-stuck cp2"},
	{"all that could hold the floating endpoint", 5, floating(keepalived, "cp2", "cp3"), removing("cp2", "cp3"), "endpoint-stuck cp2"},
	{"the endpoint is a second address of the host", 4, floating(host.Holders{}, "cp2"), removing("cp2"), "endpoint-stuck cp2"},
	{"a second address, and another endpoint", 4, func(w *world) {
		floating(host.Holders{}, "cp2")(w)
		w.change.Departure.Endpoint = "lb.example"
	}, removing("cp2"), "endpoint-moves? api.example"},
	{"a worker that holds the endpoint", 3, floating(keepalived, "w1"), removing("w1"), "endpoint-stuck w1"},
	{"a workload with the old endpoint", 4, ciliumUsesCP2, removing("cp2"), "endpoint-moves? api.example; endpoint-in-use DaemonSet kube-system/cilium"},
	{"a workload with the dead endpoint", 4, func(w *world) {
		ciliumUsesCP2(w)
		w.powerOff("cp2")
	}, removingDead("cp2"), "endpoint-moves? api.example; endpoint-in-use? DaemonSet kube-system/cilium"},
	{"a node that cannot follow the endpoint", 4, func(w *world) {
		w.endpoint.Addresses = []string{address("cp2")}
		w.unlist("w2")
	}, removing("cp2"), "endpoint-moves? api.example; left-behind w2"},

	{"a mounted volume", 1, onW1([]host.Mount{{Path: "/var/lib/kubelet/plugins/a"}}), removing("w1"), "mounted-volume? w1"},
	{"a busy one", 1, onW1([]host.Mount{{Path: "/var/lib/kubelet/plugins/a", Users: []string{"rsync"}}}), removing("w1"), "busy-mount w1"},
	{"a local volume", 1, onW1(nil, kube.LocalVolume{Name: "a", Path: "/srv/a"}), removing("w1"), "local-volume? w1"},
	{"a path that any node may have", 1, onW1(nil, kube.LocalVolume{Name: "a", Path: "/srv/a", Anywhere: true}), removing("w1"), ""},
	{"a volume in the kubelet's directory", 1, onW1(nil, kube.LocalVolume{Name: "a", Path: "/var/lib/kubelet/a"}), removing("w1"), "volume-deleted w1"},
	{
		"a disk that is mounted there", 1, onW1([]host.Mount{{Path: "/var/lib/kubelet/a"}}, kube.LocalVolume{Name: "a", Path: "/var/lib/kubelet/a"}),
		removing("w1"), "mounted-volume? w1; local-volume? w1",
	},
	{"a claimed volume on a host that is to be destroyed", 1, func(w *world) {
		onW1(nil, kube.LocalVolume{Name: "a", Claim: "db/data-0"})(w)
		w.Config.Hooks.Deprovision = "destroy"
	}, removing("w1"), "volume-deleted w1"},

	{"off, without --dead", 4, func(w *world) { w.powerOff("cp2") }, removing("cp2"), "unreachable cp2"},
	{"dead", 4, func(w *world) { w.powerOff("cp2") }, removingDead("cp2"), ""},
	{"dead, and the others' API is down", 4, func(w *world) { w.powerOff("cp2"); w.APIProblem = errDown }, removingDead("cp2"), "no-api prod"},
	{"dead, and the only control plane", 1, func(w *world) { w.powerOff("cp1"); w.APIProblem = errDown }, removingDead("cp1"), "unreachable cp1"},
	{"dead, and not configured", 3, func(w *world) { w.unlist("w1") }, removingDead("w1"), ""},
	{"dead, but it answers SSH", 3, nil, removingDead("w1"), "not-dead w1"},
	{"dead, but it refuses the login", 3, cutOff("w1", remote.ErrLogin), removingDead("w1"), "not-dead w1"},
	{"dead, but its member answers", 4, cutOff("cp2", remote.ErrUnreachable), removingDead("cp2"), "not-dead cp2"},
	{"dead, but it renews its lease", 1, func(w *world) {
		w.cutOff("w1", remote.ErrUnreachable)
		w.change.SignsOfLife = map[string]string{"w1": "it has renewed its lease"}
	}, removingDead("w1"), "not-dead w1"},
}

var replaceStories = []story{
	{"a worker", 3, nil, replacing("w1", "w9", false), ""},
	{"one of three", 3, nil, replacing("cp1", "cp9", false), ""},
	{"the only control plane", 1, nil, replacing("cp1", "cp9", false), "fragile? etcd"},
	{"the new host gets the pod that holds the endpoint", 1, floating(host.Holders{Pods: []string{"kube-vip"}}, "cp1"), replacing("cp1", "cp9", false), "fragile? etcd"},
	{"but not the service", 1, floating(keepalived, "cp1"), replacing("cp1", "cp9", false), "endpoint-stuck cp1; fragile? etcd"},
	{"the dead one of three", 3, func(w *world) { w.powerOff("cp1") }, replacing("cp1", "cp9", true), ""},
	{"a silent member must leave first", 3, func(w *world) { w.silence("cp1") }, replacing("cp1", "cp9", false), "quorum etcd"},
	{"one of two that are dead", 5, func(w *world) {
		w.powerOff("cp1")
		w.powerOff("cp2")
	}, replacing("cp1", "cp9", true), "peer-unreachable? cp2; quorum etcd"},
}
