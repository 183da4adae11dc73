package ops_test

import (
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/localproxy"
	"kwiz/steps/internal/release"
)

// addingByTemplate keeps the findings about what a new node copies from a template node.
func addingByTemplate(name string) question {
	return only(adding(name), finding.NoLocalProxy, finding.NoEtcdCA, finding.LeftBehind)
}

func (w *world) proxyOnLoopback() {
	w.joins.KubeProxyIsLocal, w.joins.ProxiedNodes = true, []string{"w1", "w2"}
}

func keepingAddons(from, to string) question {
	return func(w *world) finding.List {
		w.Kubeadm.Version, w.upgrade.Addons.Skipped = release.Reported(from), []string{kubeadm.CoreDNS}
		return only(goingTo(to), finding.OwnAddons)(w)
	}
}

var templateStories = []story{
	{"no worker to copy a proxy from", 3, (*world).proxyOnLoopback, addingByTemplate("w9"), "no-local-proxy w9"},
	{"one that has a proxy", 3, func(w *world) {
		w.proxyOnLoopback()
		w.joins.WorkerTemplate, w.joins.LocalProxies = w.Machines["w1"], map[string]*localproxy.Proxy{"w1": {}}
	}, addingByTemplate("w9"), ""},
	{"a proxy that would miss a new control plane", 3, func(w *world) { w.proxyOnLoopback(); w.cutOff("w2", errDown) }, addingByTemplate("cp9"), "left-behind w2"},
	{"a kubeadm on the way that cannot skip add-ons", 3, nil, keepingAddons("v1.30.2", "v1.32.0"), "own-addons prod"},
	{"one that can", 3, nil, keepingAddons("v1.31.2", "v1.32.0"), ""},
}
