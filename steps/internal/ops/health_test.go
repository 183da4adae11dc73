package ops_test

import (
	"time"

	"kwiz/engine/remote"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
)

func certificateFor(days int) func(*world) {
	return func(w *world) {
		w.Machines["cp1"].Certificates = []cluster.Certificate{{Name: "apiserver.crt", Expires: w.Time.AddDate(0, 0, days)}}
	}
}

func unhealthy(w *world) {
	w.Machines["cp1"].APIProblem, w.member("cp2").Alarms, w.node("w1").Problem = errDown, []string{"NOSPACE"}, "dead"
}

// route is a node's way to the API by a name that leads to one host.
func route(node, file, to string, problem error) cluster.Route {
	return cluster.Route{Node: node, File: file, Address: "api.example:6443", Resolved: []string{address(to)}, Problem: problem}
}

func workersUse(name string, problem error) func(*world) {
	return func(w *world) {
		w.Routes = []cluster.Route{route("w1", host.KubeletConf, name, problem), route("w2", host.KubeletConf, name, problem)}
	}
}

func onlyKubeadmUses(name string, problem error) func(*world) {
	return func(w *world) { w.Routes = []cluster.Route{route("cp3", "", name, problem)} }
}

var healthStories = []story{
	{"all is well", 3, nil, status, ""},
	{"status only warns", 3, unhealthy, status, "etcd-alarm? cp2; api-unhealthy? cp1; node-not-ready? w1"},
	{"the endpoint is one control plane", 3, workersUse("cp1", nil), status, "single-endpoint? api.example:6443"},
	{"the endpoint is the only control plane", 1, workersUse("cp1", nil), status, ""},
	{"the endpoint is a balancer", 3, workersUse("e9", nil), status, ""},
	{"the endpoint has died", 3, func(w *world) {
		w.powerOff("cp1")
		workersUse("cp1", errDown)(w)
	}, status, "endpoint-down? api.example:6443; fragile? etcd; unreachable? cp1; etcd-unhealthy? cp1"},
	{"an endpoint that only a join needs", 3, onlyKubeadmUses("e9", errDown), checking(), "endpoint-down api.example:6443"},
	{"SSH fails during the test", 3, workersUse("e9", remote.ErrLost), status, "unchecked? w1, w2"},
	{"no quorum is why there is no API", 3, func(w *world) {
		w.silence("cp1")
		w.silence("cp2")
		w.APIProblem, w.Nodes = errDown, nil
	}, status, "quorum etcd; no-api prod; etcd-unhealthy? cp1; etcd-unhealthy? cp2"},
	{"status names the trouble with a host", 3, cutOff("w1", remote.ErrSudo), status, "no-sudo? w1"},
	{"a changed key stops even status", 3, cutOff("w1", remote.ErrChangedKey), status, "changed-host-key w1"},
	{"clocks that have gone wrong since the join", 3, func(w *world) {
		w.Machines["cp1"].ClockAhead, w.Machines["w2"].ClockAhead = time.Hour, -time.Hour
	}, status, "clock-skew? cp1; clock-skew? w2"},
	{"a node that is not configured", 3, func(w *world) { w.unlist("w2") }, status, "not-configured? w2"},
	{"why the API is down", 1, func(w *world) {
		certificateFor(-1)(w)
		w.APIProblem, w.Nodes = errDown, nil
	}, status, "no-api prod; cert-expired? cp1"},
	{"unfinished work", 3, func(w *world) {
		w.Machines["cp1"].APIOverride, w.Machines["cp2"].Jobs[host.UpgradeEtcd] = true, host.Unfinished
		w.node("w1").TempCordoned, w.Machines["w2"].Jobs[host.Join] = true, host.Unfinished
	}, status, "unfinished? cp1; unfinished? cp2; unfinished? w1; unfinished? w2"},

	{"a check blocks", 3, unhealthy, checking("w1"), "etcd-alarm cp2; api-unhealthy cp1; node-not-ready w1"},
	{"a check foresees a drain", 3, withScratch, checking("w1"), "bare-pods? w1; emptydir-data? w1"},
	{"a check foresees a join", 3, func(w *world) { w.setUp("w9").Swapping = true }, checking("w9"), "not-joined? w9; swap-on? w9"},
	{"a check of a host that is down", 3, cutOff("w9", errDown), checking("w9"), "unreachable w9; not-joined? w9"},
	{"a certificate for 30 days", 1, certificateFor(30), checking(), ""},
	{"a certificate for 29", 1, certificateFor(29), checking(), "cert-expiring? cp1"},
	{"a certificate at its end", 1, certificateFor(0), checking(), "cert-expired cp1"},
}
