package ops_test

import (
	"fmt"
	"time"

	"k8s.io/client-go/util/cert"

	"kwiz/steps/config"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/phase/inherit"
)

var addStories = []story{
	{"a worker", 3, nil, adding("w9"), ""},
	{"nodes that have joined", 3, nil, adding("cp1", "w1"), ""},
	{"an unreachable host", 3, func(w *world) { w.cutOff("cp9", errDown) }, adding("cp9"), "unreachable cp9"},
	{"a worker needs no healthy etcd", 3, func(w *world) { w.member("cp2").Problem = "down" }, adding("w9"), ""},
	{"roles swapped", 3, func(w *world) {
		w.Machines["w1"].Roles, w.Machines["cp1"].Roles = []config.Role{config.ControlPlane}, []config.Role{config.Worker}
	}, adding("cp1", "w1"), "other-role cp1; other-role w1"},

	{"a fourth voter", 3, nil, adding("cp9"), "even-voters? etcd"},
	{"two more voters", 1, nil, adding("cp8", "cp9"), ""},
	{"a voter is down", 4, func(w *world) { w.member("cp2").Problem = "down" }, adding("cp9"), "quorum etcd"},
	{"etcd cannot be read", 3, func(w *world) { w.Etcd, w.EtcdProblem = nil, errDown }, adding("cp9"), "quorum etcd"},
	{"no endpoint", 2, func(w *world) { w.Kubeadm.Endpoint = "" }, adding("cp9"), "no-endpoint prod"},
	{"a control plane over external etcd is no voter", 3, func(w *world) { w.Kubeadm.External = true }, adding("cp9"), ""},
	{"a member alone, where etcd is stacked", 3, func(w *world) { w.bare("e9") }, adding("e9"), "stacked-etcd e9"},
	{"files that each control plane has its own of", 2, func(w *world) {
		for _, name := range []string{"cp1", "cp2"} {
			w.Machines[name].Files[host.Manifests+"/vip.yaml"] = []byte(
				"spec: {containers: [{volumeMounts: [{name: v, mountPath: /v}]}], volumes: [{name: v, hostPath: {path: /etc/vip.conf}}]}")
			w.setUp(name).Files["/etc/vip.conf"] = host.File{Content: []byte(name)}
		}
		w.setUp("cp9")
	}, adding("cp9"), "missing-files cp9"},
	{"an outside balancer", 2, func(w *world) { w.Config.Hooks.Balancer = "" }, adding("cp9"), "balancer? api.example"},
	{"no way to the cluster", 3, func(w *world) { w.setUp("w9"); w.Machines["w9"].Addresses = nil }, adding("w9"), "node-address w9"},
	{"an address that it does not have", 3, func(w *world) { w.setUp("w9"); w.Machines["w9"].NodeIPs = []string{"192.0.2.99"} }, adding("w9"), "node-address w9"},
	{"settings for an old kubelet", 3, func(w *world) {
		w.setUp("w9")
		w.Config.Kubelet, w.Kubeadm.Version.Minor = config.Kubelet{"maxPods": 1}, 29
	}, adding("w9"), "kubelet-settings w9"},
	{"an API server with a proxy", 1, func(w *world) {
		w.setUp("w9")
		w.Machines["cp1"].Files[host.Manifests+"/kube-apiserver.yaml"] = []byte(
			"spec: {containers: [{name: kube-apiserver, image: api, env: [{name: https_proxy, value: 'http://p'}, {name: no_proxy, value: 192.0.2.0/28}]}]}")
	}, adding("w9"), "proxy-gap? cp1"},
	{"a silent member with its peer URL", 2, func(w *world) { w.addMember("cp9"); w.silence("cp9") }, adding("cp9"), "stale-member cp9"},
	{"a live member with its peer URL", 2, func(w *world) { w.addMember("cp9") }, adding("cp9"), "quorum cp9"},

	{"again after a worker's join failed", 3, func(w *world) { w.failJoin("w9") }, adding("w9"), ""},
	{"again after its node registered", 3, func(w *world) { w.failJoin("w1") }, adding("w1"), ""},
	{"again, its learner is no voter yet", 3, func(w *world) { w.failJoin("cp9") }, adding("cp9"), "even-voters? etcd"},
	{"again, with another still to join", 3, func(w *world) { w.failJoin("cp8") }, adding("cp8", "cp9"), ""},
	{"somebody else's learner", 2, func(w *world) { w.failJoin("cp8") }, adding("cp9"), "quorum etcd"},

	{"another machine has the name", 3, func(w *world) { w.bare("w1").MachineID = "new" }, adding("w1"), "name-taken w1"},
	{"the machine is another node", 3, func(w *world) { w.Machines["w9"].Facts = w.Machines["w1"].Facts }, adding("w9"), "already-node w9"},
	{"no machine IDs", 3, func(w *world) { w.Machines["w9"].MachineID, w.node("w1").MachineID = "", "" }, adding("w9"), ""},
	{"an earlier install", 3, func(w *world) { w.Machines["w9"].Traces = []string{"ca.crt"} }, adding("w9"), "leftovers w9"},
	{"another cluster's node", 3, func(w *world) { w.Machines["w9"].Foreign = true }, adding("w9"), "leftovers w9"},
	{"ports matter by role", 2, func(w *world) {
		w.Machines["w9"].Ports, w.Machines["cp9"].Ports = []int{22, 6443}, []int{22, 6443}
	}, adding("w9", "cp9"), "port-taken cp9"},
	{"all that is wrong, at once", 3, func(w *world) {
		w.Machines["w9"].Facts = &host.Facts{State: host.State{Addresses: []string{address("w9")}}}
		w.Machines["w9"].System = host.System{ClockAhead: -2 * time.Minute, Ports: []int{10250}}
		w.setUp("w9").Swapping = true
		w.source("w9").MirrorProblem = errDown
	}, adding("w9"), "port-taken w9; no-systemd w9; no-runtime w9; swap-on? w9; clock-skew w9; no-downloader w9; low-disk w9"},
	{"only the operator's clock is off", 1, func(w *world) {
		w.Machines["w9"].ClockAhead, w.Machines["cp1"].ClockAhead = time.Hour, time.Hour
	}, adding("w9"), ""},
	{"an API server a minor behind", 3, func(w *world) { w.serve("cp2", "v1.32.9") }, adding("w9"), "version-skew cp2"},
	{"an API server a patch behind", 3, func(w *world) { w.serve("cp2", "v1.33.1") }, adding("w9"), ""},

	{"a wrong checksum", 3, func(w *world) {
		w.source("w9").MirrorProblem = &host.CommandError{Status: 65, Cause: "wrong checksum"}
	}, adding("w9"), "wrong-checksum v1.33.4"},
	{"one mirror fails for all", 2, func(w *world) {
		w.source("w9").MirrorProblem, w.source("cp9").MirrorProblem = errDown, errDown
	}, adding("w9", "cp9"), "mirror-failed w9, cp9"},
	{"packages of the right version", 3, func(w *world) {
		w.Machines["w9"].Binaries[host.Kubelet] = host.Installed{Version: current, Manager: host.Apt}
	}, adding("w9"), ""},

	{"no kubelet-config", 3, func(w *world) { w.joins.NoKubeletConfig = true }, adding("w9"), "missing-configmap kube-system/kubelet-config"},
	{"a dry run", 3, func(w *world) { w.change.DryRun = true }, adding("w9"), "not-rehearsed? w9"},
	{"peers that differ", 2, inheriting("cp9", inherit.Settings{LeftOut: []inherit.Difference{
		{Peer: "cp1", Program: "kube-apiserver", Name: "--encryption-provider-config"}, {Peer: "cp1", Program: "kubelet", Name: "maxPods"},
	}}), adding("cp9"), "peers-differ cp9; not-inherited? cp9"},
	{"a worker's peer cannot be read", 2, inheriting("w9", inherit.Settings{Unread: map[string]error{"w1": errDown}}), adding("w9"), "unchecked? w9"},
	{
		"none of a control plane's can", 2, inheriting("cp9", inherit.Settings{Unread: map[string]error{"cp1": errDown}, Isolated: true}),
		adding("cp9"), "edits-unknown cp9",
	},
	{"a firewall", 3, func(w *world) { w.joins.ClosedRoutes = map[string][]string{"w9": {"cp1 to w9"}} }, adding("w9"), "no-route w9"},
	{"traits like the peers'", 3, withTraits(host.Traits{SELinux: true, Firewall: "ufw"}, host.Traits{SELinux: true, Firewall: "ufw"}), adding("w9"), ""},
	{"a name server on loopback", 3, withTraits(host.Traits{LoopbackResolver: true}, host.Traits{}), adding("w9"), "loopback-resolver w9"},
	{"as its peers have", 3, withTraits(host.Traits{LoopbackResolver: true}, host.Traits{LoopbackResolver: true}), adding("w9"), ""},
	{"a pod CIDR is left", 1, allocating("10.0.0.0/22"), adding("w9"), ""},
	{"but not two", 1, allocating("10.0.0.0/22"), adding("w9", "cp9"), "even-voters? etcd; fragile? etcd; no-pod-cidr w9, cp9"},
	{"a node does without one", 1, func(w *world) { allocating("10.0.0.0/23")(w); w.node("w2").PodCIDRs = nil }, adding("w9"), ""},
	{"stricter ones", 3, withTraits(host.Traits{SELinux: true, Firewall: "ufw"}, host.Traits{}), adding("w9"), "selinux-differs w9; firewall-differs w9"},
	{"laxer ones", 3, withTraits(host.Traits{}, host.Traits{Firewall: "ufw"}), adding("w9"), "less-protected? w9"},
	{"a module of the pod network", 3, withTraits(host.Traits{}, host.Traits{Loaded: []string{"vxlan"}}), adding("w9"), "missing-module w9"},
	{"no modules at all", 3, func(w *world) { w.setUp("w9"); w.joins.Traits = map[string]*host.Traits{"w9": {}} }, adding("w9"), "missing-module w9"},
	{"CNI plugins in two directories", 3, func(w *world) {
		w.setUp("w9").Containerd.Unit, w.Machines["w9"].Runtime = "containerd.service", "unix:///containerd.sock"
		peer := w.setUp("cp1")
		peer.Plugins = []string{"/a/multus", "/b/calico"}
		peer.Containerd.Effective = []byte("version = 3\nplugins.'io.containerd.cri.v1.runtime'.cni.bin_dirs = ['/a', '/b']")
	}, adding("w9"), "cni-plugin-dirs w9"},
	{"no room for binaries", 3, func(w *world) { w.source("w9").ReadOnly = []string{"/opt/bin"} }, adding("w9"), "read-only w9"},
	{"a peer certificate with its address", 2, withPeerCertificate(address("cp2")), adding("cp9"), ""},
	{"one without", 2, withPeerCertificate("cp2"), adding("cp9"), "peer-certificate cp2"},
	{"which is no matter for a worker", 2, withPeerCertificate("cp2"), adding("w9"), ""},
	{"nor for its replacement", 3, withPeerCertificate("cp2"), replacing("cp2", "cp9", false), ""},
	{"a route from its own address", 2, connectingFrom(address("cp9")), adding("cp9"), ""},
	{"a route from another", 2, connectingFrom("192.0.2.99"), adding("cp9"), "peer-certificate cp9"},
	{"a clone with a machine ID of its own", 3, func(w *world) { w.node("w1").UUID, w.Machines["w9"].UUID = "AB-1", "ab-1" }, adding("w9"), "same-uuid w9"},
}

func withPeerCertificate(name string) func(*world) {
	return func(w *world) {
		files := w.Machines["cp2"].Files
		files[host.Manifests+"/etcd.yaml"] = []byte("spec: {containers: [{name: etcd, image: 'etcd:3.5.21-0', command: [etcd, --peer-cert-file=/peer.crt]}]}")
		files["/peer.crt"], _, _ = cert.GenerateSelfSignedCertKey(name, nil, nil)
	}
}

func inheriting(name string, settings inherit.Settings) func(*world) {
	return func(w *world) { w.joins.Inherited = map[string]inherit.Settings{name: settings} }
}

func allocating(whole string) func(*world) {
	return func(w *world) {
		w.Machines["cp1"].Files[host.Manifests+"/kube-controller-manager.yaml"] = []byte("spec: {containers: [{name: kube-controller-manager, " +
			"image: manager, command: [--allocate-node-cidrs=true, --cluster-cidr=" + whole + "]}]}")
		for i := range w.Nodes {
			w.Nodes[i].PodCIDRs = []string{fmt.Sprintf("10.0.%d.0/24", i)}
		}
	}
}

func withTraits(own, peers host.Traits) func(*world) {
	return func(w *world) {
		w.setUp("w9")
		own.Available = []string{"overlay", "br_netfilter"}
		w.joins.Traits = map[string]*host.Traits{"w9": &own, "cp1": &peers}
	}
}

func connectingFrom(source string) func(*world) {
	return func(w *world) { w.setUp("cp9").Routes = map[string]string{address("cp1"): source} }
}

func (w *world) setUp(name string) *host.Setup {
	w.joins.Setups[name] = &host.Setup{Binaries: map[string]string{"ip": "/sbin/ip"}, Files: map[string]host.File{}}
	return w.joins.Setups[name]
}
