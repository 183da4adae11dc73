package practice

import (
	"bytes"
	"context"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"kwiz/engine/event"
	"kwiz/engine/remote"
	"kwiz/steps"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/lists"
	"kwiz/steps/op"
)

const balancer = "10.77.0.100"

// redirected is a host whose connections may lead elsewhere.
type redirected struct {
	remote.Conn
	to func(address string) []string
}

func (c redirected) Dial(ctx context.Context, address string) (conn net.Conn, err error) {
	err = errRefused
	for _, target := range c.to(address) {
		if conn, err = c.Conn.Dial(ctx, target); err == nil {
			break
		}
	}
	return conn, err
}

// redirect gives each of a host's connections to the first of some addresses that takes it.
func (r *rig) redirect(to func(from, address string) []string) {
	r.kwiz = r.open("ops", r.journals, func(target remote.Target) remote.Conn {
		return redirected{tapped{r.Open(target), r, target.Name}, func(address string) []string { return to(target.Name, address) }}
	})
}

// behindBalancer makes the endpoint a load balancer, and returns the list of its backends.
func (r *rig) behindBalancer(backends ...string) *atomic.Pointer[[]string] {
	move := func(text []byte) []byte {
		return bytes.ReplaceAll(text, []byte(firstEndpoint), []byte(balancer+":6443"))
	}
	for _, setting := range []kube.Setting{kube.KubeadmConfig, kube.ClusterInfo, kube.ProxyConfig} {
		r.api.Set(setting, move(r.api.Get(setting)))
	}
	cluster, _ := r.clusterConfig()
	for _, m := range r.machines {
		if slices.Contains(controlPlanes, m.name) {
			m.writeControlPlane(cluster, 365, true)
		}
		if text := m.file(host.KubeletConf); text != nil {
			m.put(host.KubeletConf, move(text))
		}
	}
	listed := new(atomic.Pointer[[]string])
	listed.Store(&backends)
	r.redirect(func(_, address string) []string {
		if address != balancer+":6443" {
			return []string{address}
		}
		return lists.Map(*listed.Load(), func(name string) string { return name + ":6443" })
	})
	return listed
}

func TestTheOnlyBackendOfABalancerIsNotRemoved(t *testing.T) {
	virtually(t, Options{Workers: 2}, func(r *rig) {
		backends := r.behindBalancer("cp1")
		if end := r.run(on("node remove", "cp1"), event.Failed); !strings.HasSuffix(end.Failure.Step, "/hand-over") {
			r.Errorf("the failure is %+v", end.Failure)
		}
		if got := r.etcd.Voters(); len(got) != 3 {
			r.Errorf("the voters are %v", got)
		}
		if findings, ready := r.status(); findings != nil || len(ready) != 5 {
			r.Errorf("afterwards the findings are %v, and %v are Ready", findings, ready)
		}
		backends.Store(&[]string{"cp1", "cp2"})
		r.do(on("node remove", "cp1"))
		r.has("cp2 cp3 w1 w2", "cp2 cp3", "")
	})
}

func TestNoChangeOfAControlPlaneIsDoneWithoutTheEndpoint(t *testing.T) {
	for _, request := range []op.Request{on("node reboot", "cp2"), on("certs renew"), on("node remove", "cp3")} {
		t.Run(request.Name(), func(t *testing.T) {
			virtually(t, Options{Workers: 2}, func(r *rig) {
				var firewalled atomic.Bool
				r.redirect(func(from, address string) []string {
					if firewalled.Load() && strings.HasPrefix(from, "w") {
						return nil
					}
					return []string{address}
				})
				firewalled.Store(true)
				end := r.run(request, event.Failed)
				if !strings.Contains(end.Failure.Cause, "w1 cannot reach the API at "+firstEndpoint) {
					r.Errorf("the failure is %+v", end.Failure)
				}
				r.run(steps.Resume.New(), event.Failed)
				firewalled.Store(false)
				r.run(steps.Resume.New(), event.Done)
			})
		})
	}
}

// status gives the IDs of the findings in their order, and the nodes that count as Ready.
func (r *rig) status() (findings, ready []string) {
	status, err := r.kwiz.Status(r.Context())
	r.must(err)
	for _, n := range status.Nodes {
		if n.Ready {
			ready = append(ready, n.Name)
		}
	}
	return lists.Map(status.Findings, func(f event.Finding) string { return f.ID }), ready
}

func TestStatusBeforeAndAfterTheEndpointDies(t *testing.T) {
	virtually(t, Options{Workers: 2}, func(r *rig) {
		if findings, ready := r.status(); !slices.Equal(findings, []string{"single-endpoint"}) || len(ready) != 5 {
			r.Errorf("before: the findings are %v, and %v are Ready", findings, ready)
		}
		r.refuses(on("node reboot", "cp1"), "endpoint-away:cp1")

		cp1 := r.machine("cp1") // its Node does not show it yet
		cp1.stopAPIServer()
		r.etcd.Stop("cp1")
		r.locked(func() { cp1.off = true })
		if findings, ready := r.status(); findings[0] != "endpoint-down" || ready != nil {
			r.Errorf("after: the findings are %v, and %v are Ready", findings, ready)
		}
	})
}

func TestMovingTheEndpointNamesWhatHasTheOldOne(t *testing.T) {
	virtually(t, Options{Workers: 1}, func(r *rig) {
		r.api.Set(kube.Setting{Namespace: "calico", Name: "endpoint", Key: "KUBERNETES_SERVICE_HOST"}, []byte("10.77.0.11"))
		r.refuses(on("node remove", "cp1"), "endpoint-in-use:ConfigMap calico/endpoint")
		r.do(on("node remove", "cp2"))
	})
}

func TestARemovedHostKeepsNoCredential(t *testing.T) {
	virtually(t, Options{Workers: 1}, func(r *rig) {
		cp3 := r.machine("cp3")
		copies := map[string]string{"/root/.kube/config": host.AdminConf, "/etc/ssl/etcd/ca-key.pem": pkiDir + "etcd/ca.key"}
		for name, original := range copies {
			cp3.put(name, cp3.file(original))
		}
		end := r.run(on("node remove", "cp3"), event.Done)
		for name := range copies {
			if cp3.file(name) != nil {
				r.Errorf("%s stays", name)
			}
		}
		if !strings.Contains(end.Text, "etcd's data remains in /var/lib/etcd.removed") {
			r.Errorf("the report is %q", end.Text)
		}
	})
}
