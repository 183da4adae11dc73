package ops_test

import (
	"fmt"
	"slices"
	"testing"

	"kwiz/engine/event"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/ops/upgrade"
	"kwiz/steps/internal/phase/drift"
	"kwiz/steps/internal/phase/validate"
	"kwiz/steps/internal/release"
)

// inspected reads a stock cluster's preflight, and then changes it.
func inspected(mutate func(*world)) func(*world) {
	return func(w *world) {
		w.upgrade.Preflight = upgrade.Preflight{Inspections: map[string]*host.Inspection{}, Unread: map[string]string{}}
		for _, m := range w.Machines {
			w.upgrade.Preflight.Inspections[m.Name] = new(host.Inspection)
			m.Binaries[host.Kubeadm] = host.Installed{Version: current, Path: "/usr/bin/kubeadm"}
		}
		for i := range w.Etcd {
			w.Etcd[i].Version = release.Reported("3.5.26")
		}
		mutate(w)
	}
}

func (w *world) inspection(name string) *host.Inspection {
	return w.upgrade.Preflight.Inspections[name]
}

// besidesNetwork leaves out what every new minor is warned of.
func besidesNetwork(version string) question {
	return func(w *world) finding.List {
		fs := goingTo(version)(w)
		return slices.DeleteFunc(fs, func(f event.Finding) bool { return f.ID == finding.NetworkPlugin.ID })
	}
}

// withHop is a patch of which the target's programs, on w1, have said something.
func withHop(change func(*upgrade.Hop)) question {
	return func(w *world) finding.List {
		goingTo("v1.33.5")(w)
		hop := w.upgrade.Hops[0]
		hop.Samples, hop.Kubelets = w.Named("w1"), w.Named("w1", "w2")
		change(hop)
		return upgrade.Upgrade.Check(w.Facts, upgrade.Options{}, &w.upgrade)
	}
}

func refusing(program string, refusal validate.Refusal) question {
	return withHop(func(hop *upgrade.Hop) {
		hop.Verdicts = map[string]upgrade.Verdict{"w1": {Refusals: map[string][]validate.Refusal{program: {refusal}}}}
	})
}

func dryRunFailing(err error) question {
	return withHop(func(hop *upgrade.Hop) { hop.Verdicts = map[string]upgrade.Verdict{"w1": {DryRun: err}} })
}

func movingEtcd(from, to string, noPatch error) question {
	return withHop(func(hop *upgrade.Hop) {
		hop.Etcd = upgrade.EtcdPlan{From: release.Reported(from), To: release.Reported(to), PatchError: noPatch}
	})
}

// differing gives each of the hosts a file with one setting that is not kubeadm's.
func differing(file drift.File, outcome drift.Outcome, names ...string) func(*world) {
	return inspected(func(w *world) {
		file.Changes = drift.Changes{{Path: drift.Path{"command", "--profiling"}, Live: []any{"--profiling=false"}, Outcome: outcome, Why: "no"}}
		w.upgrade.Drift.Nodes = map[string]*drift.Node{}
		for _, name := range names {
			w.upgrade.Drift.Nodes[name] = &drift.Node{Files: []*drift.File{&file}}
		}
	})
}

var apiManifest = drift.File{Path: host.Manifests + "/kube-apiserver.yaml"}

func withCorefile(text string) func(*world) {
	return inspected(func(w *world) { w.upgrade.Preflight.Corefile = []byte(text) })
}

func withRuntime(runtime string) func(*world) {
	return inspected(func(w *world) { w.node("w1").Runtime = runtime })
}

func onCgroupV1(allowed bool, ignored ...string) func(*world) {
	return inspected(func(w *world) {
		w.inspection("w1").CgroupV1, w.Config.Kubeadm.IgnorePreflightErrors = true, ignored
		w.upgrade.Preflight.KubeletConfig = fmt.Appendf(nil, "failCgroupV1: %t", !allowed)
	})
}

// withOwnKubeletFile has w1's kubelet read a file that says the opposite of the ConfigMap.
func withOwnKubeletFile(allowed bool) func(*world) {
	return func(w *world) {
		onCgroupV1(!allowed, "SystemVerification")(w)
		const file = "/etc/kubernetes/kubelet-config.yaml"
		m := w.Machines["w1"]
		m.KubeletFiles = []string{file}
		m.Files[file] = fmt.Appendf(nil, "{kind: KubeletConfiguration, failCgroupV1: %t}", !allowed)
	}
}

func withEtcd(version, pinned string) func(*world) {
	return inspected(func(w *world) { w.member("cp2").Version, w.Kubeadm.EtcdTag = release.Reported(version), pinned })
}

var (
	usingBeta = inspected(func(w *world) {
		api := kube.DeprecatedAPI{Name: "example/v1beta1/things", Removed: release.Reported("1.35.0")}
		w.upgrade.Preflight.DeprecatedAPIs = []kube.DeprecatedAPI{api, api}
	})
	tight = inspected(func(w *world) { w.Machines["w1"].FreeBytes = 3 << 29 })
)

var preflightStories = []story{
	{"a stock cluster, a patch", 3, inspected(func(*world) {}), goingTo("v1.33.5"), ""},
	{"a stock cluster, two minors", 3, inspected(func(*world) {}), goingTo("v1.35.0"), "network-plugin? prod"},

	{"edits", 3, differing(apiManifest, drift.Kept, "cp1", "cp3"), goingTo("v1.33.5"), "edits-kept? cp1, cp3"},
	{"a pending change", 3, differing(apiManifest, drift.Pending, "cp1"), goingTo("v1.33.5"), "change-pending? cp1"},
	{"an edit that cannot be kept", 3, differing(apiManifest, drift.Lost, "cp1"), goingTo("v1.33.5"), "manifest-edited cp1"},
	{"one of a kubelet's", 3, differing(drift.File{Path: host.KubeletConfig}, drift.Lost, "w1"), goingTo("v1.33.5"), "kubelet-edited w1"},
	{"edits, seen by the next kubeadm", 3, differing(drift.File{Unsure: true}, drift.Kept, "cp1"), goingTo("v1.33.5"), "manifest-unsure? cp1"},
	{"kubeadm writes no manifests", 3, inspected(func(w *world) { w.upgrade.Drift.Unread = map[string]error{"cp2": errDown} }), goingTo("v1.33.5"), "edits-unknown cp2"},
	{"an add-on that is kept", 3, inspected(func(w *world) {
		w.upgrade.Addons.Findings.Add(finding.AddonKept, "kube-system/kube-proxy", "it has been deleted")
	}), goingTo("v1.33.5"), "addon-kept? kube-system/kube-proxy"},
	{"a dry run that kubeadm fails", 3, inspected(func(*world) {}), dryRunFailing(&host.CommandError{Cause: "no"}), "rehearsal-failed w1"},
	{"one that is cut off", 3, inspected(func(*world) {}), dryRunFailing(errDown), "unchecked? w1"},
	{"a host that only the run rehearses", 3, inspected(func(w *world) { w.upgrade.DryRun = true }), withHop(func(hop *upgrade.Hop) {
		hop.Machines, hop.Verdicts = hop.Kubelets, map[string]upgrade.Verdict{"w1": {}}
	}), "not-rehearsed? w2"},
	{"something cannot be read", 3, inspected(func(w *world) { w.upgrade.Preflight.Unread["cp1"] = "its keys" }), goingTo("v1.33.5"), "unchecked? cp1"},

	{"a flag that the kubelet refuses", 3, inspected(func(*world) {}), refusing("kubelet", validate.Refusal{Setting: "old", IsFlag: true}), "kubelet-flag w1, w2"},
	{"a feature gate that it refuses", 3, inspected(func(*world) {}), refusing("kubelet", validate.Refusal{Setting: "Old"}), "setting-refused w1"},
	{"an API that goes later", 3, usingBeta, besidesNetwork("v1.34.3"), ""},
	{"an API that goes", 3, usingBeta, besidesNetwork("v1.35.0"), "removed-api example/v1beta1/things"},

	{"cgroup v1 before v1.35", 3, onCgroupV1(false), besidesNetwork("v1.34.3"), ""},
	{"cgroup v1 that only the kubelet takes", 3, onCgroupV1(true), besidesNetwork("v1.35.0"), "cgroup-v1 w1"},
	{"cgroup v1 that only kubeadm takes", 3, onCgroupV1(false, "all"), besidesNetwork("v1.35.0"), "cgroup-v1 w1"},
	{"cgroup v1 that both take", 3, onCgroupV1(true, "SystemVerification"), besidesNetwork("v1.35.0"), ""},
	{"cgroup v1 that the kubelet's own file takes", 3, withOwnKubeletFile(true), besidesNetwork("v1.35.0"), ""},
	{"cgroup v1 that only the ConfigMap takes", 3, withOwnKubeletFile(false), besidesNetwork("v1.35.0"), "cgroup-v1 w1"},

	{"etcd below the floor, and a patch for it", 3, withEtcd("3.5.21", ""), movingEtcd("3.5.21", "3.6.5", nil), ""},
	{"no image of that patch", 3, withEtcd("3.5.21", ""), movingEtcd("3.5.21", "3.6.5", errDown), "etcd-floor etcd"},
	{"etcd by two minors", 3, withEtcd("3.5.32", ""), movingEtcd("3.5.32", "3.7.0", nil), "etcd-version etcd"},
	{"an image that is missing", 3, inspected(func(*world) {}), withHop(func(hop *upgrade.Hop) { hop.PullError = errDown }), "image-pull w1"},
	{"etcd that stays at 3.5", 3, withEtcd("3.5.24", "3.5.24-0"), besidesNetwork("v1.34.3"), ""},
	{"etcd that stays too old", 3, withEtcd("3.5.9", "3.5.9-0"), besidesNetwork("v1.34.3"), "etcd-floor? etcd"},

	{"containerd 1.6 at v1.34", 3, withRuntime("containerd://1.6.20~ds1"), besidesNetwork("v1.34.3"), ""},
	{"containerd 1.6 at v1.35", 3, withRuntime("containerd://1.6.20~ds1"), besidesNetwork("v1.35.0"), "runtime-behind? w1"},
	{"containerd 1.7 at v1.38", 3, withRuntime("containerd://1.7.28"), besidesNetwork("v1.38.0"), "unsupported-version v1.38.0; runtime-too-old w1"},
	{"containerd 2 at v1.38", 3, withRuntime("containerd://2.1.5"), besidesNetwork("v1.38.0"), "unsupported-version v1.38.0"},
	{"CRI-O of the old minor", 3, withRuntime("cri-o://1.33.2"), besidesNetwork("v1.34.3"), "runtime-behind? w1"},

	{"room for one minor", 3, tight, besidesNetwork("v1.34.3"), ""},
	{"no room for two", 3, tight, besidesNetwork("v1.35.0"), "low-disk w1"},
	{"no room for the binaries", 3, inspected(func(w *world) { w.inspection("w2").FreeForBinaries = 1 << 20 }), goingTo("v1.33.5"), "low-disk w2"},

	{"one key differs, and one is missing", 3, inspected(func(w *world) {
		w.upgrade.Preflight.Keys = map[string]upgrade.Keys{"cp1": {"sa.key": {1}}, "cp2": {"sa.key": {1}, "ca.key": {3}}, "cp3": {"sa.key": {2}, "ca.key": {3}}}
	}), goingTo("v1.33.5"), "keys-differ cp3"},

	{"a backup among the manifests", 3, inspected(func(w *world) {
		files := w.Machines["cp2"].Files
		files[host.Manifests+"/kube-apiserver.yaml.bak"] = files[host.Manifests+"/kube-apiserver.yaml"]
	}), besidesNetwork("v1.33.5"), "stray-manifest cp2"},
	{"a kubelet that has only just stopped", 3, inspected(func(w *world) { w.Machines["cp2"].KubeletUnit = true }), besidesNetwork("v1.33.5"), "node-not-ready cp2"},
	{"a quota of no pods", 3, inspected(func(w *world) { w.upgrade.Preflight.PodsRefused = "exceeded quota" }), besidesNetwork("v1.33.5"), "pods-refused kube-system"},
	{"a quota, with the check turned off", 3, inspected(func(w *world) {
		w.upgrade.Preflight.PodsRefused, w.Config.Kubeadm.IgnorePreflightErrors = "exceeded quota", []string{"createjob"}
	}), besidesNetwork("v1.33.5"), ""},
	{"a plugin of the operator's", 3, withCorefile(".:53 {\n errors\n grpc . 192.0.2.1\n}\n"), besidesNetwork("v1.34.3"), "custom-corefile kube-system/coredns"},
	{"the same, in a patch", 3, withCorefile(". {\ngrpc\n}"), besidesNetwork("v1.33.5"), "custom-corefile? kube-system/coredns"},
	{"one that kubeadm is to overlook", 3, inspected(func(w *world) {
		w.upgrade.Preflight.Corefile, w.Config.Kubeadm.IgnorePreflightErrors = []byte(". {\ngrpc\n}"), []string{"all"}
	}), besidesNetwork("v1.34.3"), "custom-corefile? kube-system/coredns"},
	{"a plugin's own settings", 3, withCorefile(".:53 {\n health {\n lameduck 5s\n }\n # grpc\n}\n"), besidesNetwork("v1.33.5"), ""},
}

func TestAnEditComesWithItsDiff(t *testing.T) {
	fs := story{controlPlanes: 3, mutate: differing(apiManifest, drift.Lost, "cp1"), ask: goingTo("v1.33.5")}.findings()
	if want := "- --profiling=false"; len(fs) != 1 || fs[0].Diff != want {
		t.Errorf("got %+v, want the diff %q", fs, want)
	}
}
