package ops_test

import (
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/ops/reboot"
	"kwiz/steps/internal/phase/evict"
)

func rebooting(names ...string) question {
	return func(w *world) finding.List {
		r := reboot.Facts{Drain: w.drainOf(evict.InTurn, evict.Options{}, names...), Inspections: w.upgrade.Preflight.Inspections}
		return reboot.Reboot.Check(w.Facts, reboot.Options{}, r)
	}
}

var rebootStories = []story{
	{"workers and control planes", 3, nil, rebooting("w1", "cp2", "cp3"), ""},
	{"the endpoint", 3, workersUse("cp2", nil), rebooting("cp2", "cp3"), "endpoint-away cp2"},
	{"the endpoint of two control planes", 2, workersUse("cp2", nil), rebooting("cp2"), "short-outage? cp2; endpoint-away cp2"},
	{"an endpoint that local proxies bypass", 3, onlyKubeadmUses("cp2", nil), rebooting("cp2"), ""},
	{"the only control plane", 1, workersUse("cp1", nil), rebooting("cp1", "w1"), "short-outage? cp1"},
	{"with a member down", 3, func(w *world) { w.member("cp2").Problem = "down" }, rebooting("cp1"), "quorum cp1; etcd-unhealthy cp2"},
	{"one that is not configured", 3, func(w *world) { w.unlist("w1") }, rebooting("w1"), "not-configured w1"},
	{
		"a kubelet that was started by hand", 3, starting(func(in *host.Inspection) { in.NotEnabled = []string{"kubelet"} }),
		rebooting("w1"), "kubelet-start w1",
	},
	{"its certificate is gone", 3, func(w *world) {
		starting(func(*host.Inspection) {})(w)
		w.Machines["w1"].Files[host.KubeletConf] = []byte("{current-context: c, contexts: [{name: c, context: {cluster: c, user: u}}], " +
			"clusters: [{name: c, cluster: {server: 'https://api'}}], users: [{name: u, user: {client-certificate: /pki/current.pem}}]}")
	}, rebooting("w1"), "kubelet-start w1"},
	{"a CPU manager policy as in the checkpoint", 3, withPolicy("static", "static"), rebooting("w1"), ""},
	{"another", 3, withPolicy("static", "none"), rebooting("w1"), "kubelet-start w1"},
	{"the wrong host", 3, func(w *world) { w.Machines["w1"].Foreign = true }, rebooting("w1"), "wrong-host w1"},
	{"a command that failed, and one that was accepted", 3, func(w *world) {
		w.Machines["w1"].Jobs[host.Maintenance], w.Machines["w2"].Jobs[host.Maintenance] = host.Unfinished, host.Unfinished
		w.node("w1").Changed = true
	}, rebooting("w1", "w2"), "run-unfinished w1"},
}

func starting(change func(*host.Inspection)) func(*world) {
	return func(w *world) {
		in := &host.Inspection{Files: host.Files{}}
		in.Kubelet.Command = "kubelet --config=" + host.KubeletConfig
		change(in)
		w.upgrade.Preflight.Inspections = map[string]*host.Inspection{"w1": in}
	}
}

func withPolicy(configured, noted string) func(*world) {
	return starting(func(in *host.Inspection) {
		in.Files[host.KubeletConfig] = []byte("cpuManagerPolicy: " + configured)
		in.Files[host.Checkpoints["cpuManagerPolicy"]] = []byte(`{"policyName": "` + noted + `"}`)
	})
}
