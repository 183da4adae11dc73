package check

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"kwiz/engine/event"
	"kwiz/steps/internal/kube"
)

var (
	web     = podOnW1("shop", "web", corev1.PodSpec{})
	cart    = podOnW1("shop", "cart", corev1.PodSpec{})
	pinned  = podOnW1("shop", "db", corev1.PodSpec{NodeSelector: map[string]string{corev1.LabelHostname: "w1"}})
	stoic   = podOnW1("shop", "agent", corev1.PodSpec{Tolerations: []corev1.Toleration{{Operator: corev1.TolerationOpExists}}})
	scratch = func() kube.Pod {
		p := podOnW1("lab", "scratch", corev1.PodSpec{})
		p.Bare, p.EmptyDir = true, true
		return p
	}()
)

func podOnW1(namespace, name string, spec corev1.PodSpec) kube.Pod {
	spec.NodeName = "w1"
	return kube.Pod{Namespace: namespace, Name: name, UID: types.UID(name), Guarded: true, Ready: true, Object: &corev1.Pod{Spec: spec}}
}

func inTurn(w world) Findings { return Drain(w.Facts, []string{"w1", "w2"}, Consent{}, false) }

func objecting(firm bool) func(world) {
	return func(w world) {
		w.runOnW1(web)
		w.Scene.Objections = map[types.UID]kube.Objection{web.UID: {Message: "no", Firm: firm}}
	}
}

func withFullW2(w world) { w.runOnW1(web); w.node("w2").Allocatable = nil }

func withScratch(w world)   { w.runOnW1(web, scratch) }
func withDaemonSet(w world) { w.Loads["w1"] = kube.NodePods{DaemonSets: []string{"kube-system/proxy"}} }
func withNoBudget(w world)  { w.runOnW1(web, cart); w.guard("shop", "strict", 0) }

var drainStories = []story{
	{"pods behind a budget", 1, func(w world) { w.runOnW1(web); w.guard("shop", "one", 1) }, draining(Consent{}, "w1"), ""},
	{"a bare pod with data", 1, withScratch, draining(Consent{}, "w1"), "bare-pods w1; emptydir-data w1"},
	{"--force keeps the data", 1, withScratch, draining(Consent{BarePods: true}, "w1"), "emptydir-data w1"},
	{"--delete-emptydir-data keeps the pod", 1, withScratch, draining(Consent{EmptyDirData: true}, "w1"), "bare-pods w1"},
	{"a DaemonSet", 1, withDaemonSet, draining(Consent{}, "w1"), ""},
	{"a DaemonSet refused", 1, withDaemonSet, draining(Consent{RefuseDaemonSets: true}, "w1"), "daemonset-pods w1"},

	{"a budget that never allows", 1, withNoBudget, draining(Consent{}, "w1"), "budget-never shop/cart, shop/web"},
	{"--disable-eviction", 1, withNoBudget, draining(Consent{IgnoreBudgets: true}, "w1"), ""},
	{"another namespace's budget", 1, func(w world) { w.runOnW1(web); w.guard("lab", "strict", 0) }, draining(Consent{}, "w1"), ""},
	{"two budgets", 1, func(w world) {
		w.runOnW1(web)
		w.guard("shop", "one", 1)
		w.guard("shop", "two", 2)
	}, draining(Consent{}, "w1"), "budget-overlap shop/web"},

	{"a dead node with pods", 1, func(w world) { w.runOnW1(web); w.node("w1").Problem = "dead" }, draining(Consent{}, "w1"), "node-not-ready w1"},
	{"a dead node without", 1, func(w world) { withDaemonSet(w); w.node("w1").Problem = "dead" }, draining(Consent{}, "w1"), ""},
	{"the other is cordoned", 1, func(w world) { w.runOnW1(web); w.node("w2").Cordoned = true }, draining(Consent{}, "w1"), "nowhere-to-go? w1"},
	{"all workers at once", 1, func(w world) { w.runOnW1(web) }, draining(Consent{}, "w1", "w2"), "nowhere-to-go? w1"},
	{"all workers in turn", 1, func(w world) { w.runOnW1(web) }, inTurn, ""},

	{"--delete-after", 1, withNoBudget, draining(Consent{DeleteLate: true}, "w1"), "eviction-waits? shop/cart, shop/web"},
	{"a webhook denies", 1, objecting(true), draining(Consent{}, "w1"), "eviction-denied shop/web"},
	{"a webhook puts off", 1, objecting(false), draining(Consent{}, "w1"), "eviction-waits? shop/web"},
	{"a pod tolerates the cordon", 1, func(w world) { w.runOnW1(stoic) }, draining(Consent{}, "w1"), "cordon-tolerated? shop/agent"},
	{"the other is full", 1, withFullW2, draining(Consent{}, "w1"), "no-room shop/web"},
	{"the other is full, in turn", 1, withFullW2, inTurn, "pods-return? shop/web"},
	{"the other is full, but a successor joins", 1, withFullW2, func(w world) Findings {
		return Drains{Nodes: []string{"w1"}, Together: true, Succeeded: true}.Findings(w.Facts)
	}, ""},
	{"a pinned pod", 1, func(w world) { w.runOnW1(pinned) }, draining(Consent{}, "w1"), "pinned-pods shop/db"},
	{"a pinned pod, in turn", 1, func(w world) { w.runOnW1(pinned); w.guard("shop", "one", 1) }, inTurn, "pods-return? shop/db"},
	{"a pinned pod uses up its budget", 1, func(w world) { w.runOnW1(pinned, web); w.guard("shop", "one", 1) }, inTurn, "pods-return? shop/db; budget-stuck shop/web"},
	{"all workers at once, behind a budget", 1, func(w world) { w.runOnW1(cart, web); w.guard("shop", "one", 1) }, draining(Consent{}, "w1", "w2"), "nowhere-to-go? w1; budget-stuck shop/web"},
}

func TestConsentWidensOnlyToWhatWasAllowedOrShown(t *testing.T) {
	for _, c := range []struct {
		allow []string
		shown []event.Finding
		want  string
	}{
		{nil, nil, "bare-pods w1; emptydir-data w1"},
		{[]string{"swap-on"}, []event.Finding{{ID: "nowhere-to-go"}}, "bare-pods w1; emptydir-data w1"},
		{[]string{"bare-pods"}, nil, "emptydir-data w1"},
		{nil, []event.Finding{{ID: "emptydir-data"}}, "bare-pods w1"},
	} {
		load := kube.NodePods{Pods: []kube.Pod{scratch}}
		if got := summary(Losses("w1", load, Consent{}.Widen(c.allow, c.shown))); got != c.want {
			t.Errorf("with %q allowed and %v shown: got %q, want %q", c.allow, c.shown, got, c.want)
		}
	}
}
