package ops_test

import (
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/release"
	"kwiz/steps/internal/signkey"
)

func halfUpgraded(w *world) {
	w.Kubeadm.Version = release.Reported("v1.34.3")
	w.serve("cp1", "v1.34.3")
}

func withKubelet(version string) func(*world) {
	return func(w *world) { w.node("w1").Kubelet = release.Reported(version) }
}

var upgradeStories = []story{
	{"the same version", 3, nil, aimingAt("v1.33.4"), ""},
	{"a patch", 3, nil, aimingAt("v1.33.10"), ""},
	{"a minor", 3, nil, aimingAt("v1.34.0"), ""},
	{"two minors", 3, nil, aimingAt("v1.35.0"), ""},
	{"a major", 3, nil, aimingAt("v2.33.4"), "version-skew v2.33.4"},
	{"a patch back", 3, nil, aimingAt("v1.33.3"), "downgrade v1.33.3"},
	{"finishing", 3, halfUpgraded, aimingAt("v1.34.3"), ""},
	{"going on without finishing", 3, halfUpgraded, aimingAt("v1.35.0"), ""},
	{"back from an apply that was cut short", 3, func(w *world) { w.serve("cp1", "v1.34.3") }, aimingAt("v1.33.4"), "downgrade v1.33.4"},
	{"an image without a version", 3, func(w *world) { w.serve("cp1", "latest") }, aimingAt("v1.34.3"), ""},
	{"a kubelet three behind", 3, withKubelet("v1.31.0"), aimingAt("v1.34.3"), ""},
	{"a kubelet four behind", 3, withKubelet("v1.30.9"), aimingAt("v1.34.3"), "version-skew w1"},
	{"a kubelet ahead", 3, withKubelet("v1.34.4"), aimingAt("v1.34.3"), "downgrade w1"},
	{"a kubelet that has not reported", 3, withKubelet(""), aimingAt("v1.34.3"), ""},

	{"a kubelet a minor ahead", 3, withKubelet("v1.34.3"), upgrading, "kubelet-skew? w1"},
	{"a kubelet out of reach behind", 3, withKubelet("v1.29.3"), upgrading, "kubelet-skew? w1"},
	{"a pool", 3, nil, goingTo("v1.34.3", "cp3", "w1"), "control-planes-first? cp1, cp2"},

	{"three control planes", 3, nil, upgrading, ""},
	{"two", 2, nil, upgrading, "short-outage? prod"},
	{"one", 1, nil, upgrading, "short-outage? prod"},
	{"two over external etcd", 2, func(w *world) { w.Kubeadm.External, w.Etcd = true, nil }, upgrading, ""},
	{"two that each run an external member", 2, func(w *world) { w.Kubeadm.External = true }, upgrading, "short-outage? etcd"},
	{"a worker with a member that etcd cannot spare", 2, func(w *world) {
		w.Kubeadm.External = true
		w.addMember("w1")
		w.member("cp2").Problem = "down"
	}, upgrading, "quorum cp1; quorum w1; etcd-unhealthy cp2"},
	{"only workers are left", 1, func(w *world) { w.Nodes = w.Nodes[1:] }, upgrading, ""},
	{"a member of three is down", 3, func(w *world) { w.member("cp2").Problem = "down" }, upgrading, "quorum cp1; quorum cp3; etcd-unhealthy cp2"},
	{"where an earlier run left a restart", 3, func(w *world) {
		w.Machines["cp2"].Jobs[host.EtcdTrial], w.Machines["cp2"].APIProblem, w.member("cp2").Problem = host.Unfinished, errDown, "down"
	}, upgrading, ""},
	{"a member is down besides", 3, func(w *world) {
		w.Machines["cp2"].APIOverride, w.member("cp2").Problem, w.member("cp3").Problem = true, "down", "down"
	}, upgrading, "quorum cp1; quorum cp2; etcd-unhealthy cp3"},
	{"a member of five is down", 5, func(w *world) { w.member("cp2").Problem = "down" }, upgrading, "etcd-unhealthy cp2"},
	{"etcd cannot be read", 3, func(w *world) { w.Etcd, w.EtcdProblem = nil, errDown }, upgrading, "quorum etcd; etcd-unhealthy etcd"},
	{"a control plane is not Ready", 3, func(w *world) { w.node("cp2").Problem = "dead" }, upgrading, "node-not-ready cp2"},
	{"a control plane is not configured", 3, func(w *world) { w.unlist("cp2") }, upgrading, "not-configured cp2"},
	{"workers out of reach", 3, func(w *world) { w.cutOff("w1", errDown); w.unlist("w2") }, upgrading, "left-behind w1; left-behind w2"},
	{"not Ready, where an earlier run stopped or not", 3, func(w *world) {
		w.node("w1").Problem, w.node("w2").Problem, w.node("w2").TempCordoned = "dead", "dead", true
	}, upgrading, "left-behind w1"},
	{"the wrong host", 3, func(w *world) { w.Machines["w1"].Foreign = true }, upgrading, "wrong-host w1"},
	{"packages", 3, func(w *world) {
		w.Machines["w1"].Binaries[host.Kubelet] = host.Installed{Version: current, Manager: host.Apt}
		w.source("w2").PackageProblem = errDown
	}, upgrading, "packaged-install w2"},
	{"their signing key", 3, func(w *world) {
		w.source("w1").Renewals, w.source("w2").SignatureProblem = []signkey.Renewal{{Fingerprint: "AB"}}, errDown
	}, upgrading, "package-key-expired? w1; package-signature w2"},
}
