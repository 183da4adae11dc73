package practice

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/steps/config"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/pki"
	"kwiz/steps/op"
)

func replace(old, fresh string) op.Request {
	return on("node replace", old, fresh, "--address="+addresses[fresh])
}

func dead(request op.Request) op.Request {
	request = with(request, "--dead")
	return request
}

// references lists every server that a kubeconfig or a ConfigMap names, on the hosts that are on.
func (r *rig) references() []string {
	cluster, _ := r.clusterConfig()
	servers := []string{"https://" + cluster.Endpoint, kube.ServerIn(r.api.Get(kube.ClusterInfo)), kube.ServerIn(r.api.Get(kube.ProxyConfig))}
	r.locked(func() {
		for _, m := range r.machines {
			for _, name := range []string{host.AdminConf, host.KubeletConf} {
				if m.files[name] != nil && !m.off {
					servers = append(servers, kube.ServerIn(m.files[name]))
				}
			}
		}
	})
	return slices.Compact(slices.Sorted(slices.Values(servers)))
}

// movedTo checks that everything reaches the API at a machine, and that nothing names cp1 any more.
func (r *rig) movedTo(name string) {
	r.Helper()
	address := r.machine(name).address
	want := "https://" + address + ":6443"
	if got := r.references(); !slices.Equal(got, []string{want}) {
		r.Errorf("the servers are %v, want %s alone", got, want)
	}
	if got := kube.ServerIn([]byte(r.api.Snapshot().ProxyConfig)); got != want {
		r.Errorf("kube-proxy was restarted with %q, want %s", got, want)
	}
	for _, voter := range r.etcd.Voters() {
		certificate, err := pki.Parse(r.machine(voter).file(pkiDir + "apiserver.crt"))
		if err != nil {
			r.Fatal(err)
		}
		if names := pki.Names(certificate); slices.Contains(names, "10.77.0.11") || voter == name && !slices.Contains(names, address) {
			r.Errorf("%s's certificate is for %v", voter, names)
		}
	}
}

func TestRemovingTheFirstControlPlaneMovesTheEndpoint(t *testing.T) {
	r := newRig(t, Options{Workers: 2})
	r.do(on("node remove", "cp1"))
	r.movedTo("cp2")
	r.do(add("w4"))
	r.has("cp2 cp3 w1 w2 w4", "cp2 cp3", "")
}

func TestTheEndpointMovesWhereItIsAskedTo(t *testing.T) {
	virtually(t, Options{Workers: 2}, func(r *rig) {
		request := with(on("node remove", "cp1"), "--endpoint=10.77.0.99")
		r.run(request, event.Refused)
		if got := r.references(); !slices.Equal(got, []string{"https://" + firstEndpoint}) {
			r.Errorf("an endpoint that leads nowhere left the servers at %v", got)
		}
		request = with(request, "--endpoint=10.77.0.13")
		r.do(request)
		r.movedTo("cp3")
	})
}

func TestReplaceTheFirstControlPlane(t *testing.T) {
	r := newRig(t, Options{Workers: 2})
	r.do(replace("cp1", "cp4"))
	r.has("cp2 cp3 cp4 w1 w2", "cp2 cp3 cp4", "")
	r.movedTo("cp2")
}

func TestReplaceTheFirstControlPlaneWhenItIsDead(t *testing.T) {
	virtually(t, Options{Workers: 2}, func(r *rig) {
		r.powerOff("cp1")
		r.do(dead(replace("cp1", "cp4")))
		r.movedTo("cp2")
		r.do(add("w4"))
		r.has("cp2 cp3 cp4 w1 w2 w4", "cp2 cp3 cp4", "")
		if r.model().lostQuorum {
			r.Error("etcd lost its quorum")
		}
	})
}

func TestAReplacementInheritsLabelsAndTaints(t *testing.T) {
	taint := corev1.Taint{Key: "example.com/gpu", Value: "a100", Effect: corev1.TaintEffectNoSchedule}
	for _, off := range []bool{false, true} {
		virtually(t, Options{Workers: 2}, func(r *rig) {
			r.api.UpdateNode("w1", func(n *corev1.Node) { n.Labels["pool"], n.Spec.Taints = "gpu", []corev1.Taint{taint} })
			request := replace("w1", "w4")
			if off {
				request = dead(request)
				r.powerOff("w1")
			}
			r.do(request)
			r.has("cp1 cp2 cp3 w2 w4", allControlPlanes, "")
			if n := r.api.Snapshot().Nodes["w4"]; n.Labels["pool"] != "gpu" || n.Labels[corev1.LabelHostname] != "w4" || !slices.Equal(n.Spec.Taints, []corev1.Taint{taint}) {
				r.Errorf("dead: %v; w4 has the labels %v and the taints %v", off, n.Labels, n.Spec.Taints)
			}
		})
	}
}

func TestADeadNodesPodsAndVolumesAreReleased(t *testing.T) {
	virtually(t, Options{Workers: 2}, func(r *rig) {
		r.api.Attach("data-0", "w1")
		r.api.Attach("data-1", "w2")
		r.powerOff("w1")
		r.do(dead(on("node remove", "w1")))
		r.has("cp1 cp2 cp3 w2", allControlPlanes, "")
		if s := r.api.Snapshot(); s.WebPods["w2"] != 8 || len(s.Volumes) != 1 || s.Volumes["data-1"] != "w2" {
			r.Errorf("the pods are %v, and the volumes %v", s.WebPods, s.Volumes)
		}
	})
}

func TestDeadIsRefusedAtAnySignOfLife(t *testing.T) {
	virtually(t, Options{Workers: 2}, func(r *rig) {
		remove := func(name string) op.Request { return allowing(dead(on("node remove", name)), "not-dead") }
		r.refuses(remove("w1"), "not-dead:w1")

		r.locked(func() { r.machine("cp3").off, r.machine("w1").off = true, true }) // only to SSH
		r.refuses(remove("cp3"), "not-dead:cp3")
		if end := r.run(remove("w1"), event.Refused); !strings.Contains(end.Failure.Cause, "renewed its lease") {
			r.Errorf("the refusal is %+v", end.Failure)
		}
		dry := remove("w1")
		dry.DryRun = true
		r.refuses(dry, "not-dead:w1")

		r.powerOff("w2")
		plan := r.plan(remove("w2"))
		r.locked(func() { r.machine("w2").off = false }) // during the review
		r.ends(r.start(plan, remove("w2"), engine.Unattended), event.Refused)
		r.has("cp1 cp2 cp3 w1 w2", allControlPlanes, "")
	})
}

func TestAStaleMemberIsRemovedOnlyWithConsent(t *testing.T) {
	virtually(t, Options{Workers: 1}, func(r *rig) {
		r.model().change(func() { r.model().announce("cp9").learner = false })
		request := add("cp4", config.ControlPlane)
		r.refuses(request, "stale-member:http://cp9:2380")
		r.do(allowing(request, "stale-member"))
		r.has("cp1 cp2 cp3 cp4 w1", "cp1 cp2 cp3 cp4", "")
	})
}
