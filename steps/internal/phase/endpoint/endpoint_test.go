package endpoint

import (
	"errors"
	"fmt"
	"testing"

	"kwiz/engine/remote"
	"kwiz/steps/config"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
)

func TestMove(t *testing.T) {
	const own, balancer = "10.0.0.3:6443", "api.example:6443"
	for name, c := range map[string]struct {
		endpoint, wanted string
		mutate           func(*Facts)
		want             string // where to and whose, or empty if nothing moves
	}{
		"a balancer":            {endpoint: balancer},
		"a longer address":      {endpoint: "10.0.0.31:6443"},
		"its own address":       {endpoint: own, want: "10.0.0.31:6443 cp2"},
		"its own name":          {endpoint: "cp1:6443", want: "10.0.0.31:6443 cp2"},
		"where it is asked":     {endpoint: own, wanted: "api.example", want: balancer + " "},
		"to another balancer":   {endpoint: balancer, wanted: "[fd00::1]:443", want: "[fd00::1]:443 "},
		"dead":                  {own, "", func(e *Facts) { m := e.Cluster.Machines["cp1"]; m.Facts, m.Problem = nil, remote.ErrUnreachable }, "10.0.0.31:6443 cp2"},
		"a name for it alone":   {balancer, "", func(e *Facts) { e.Addresses = []string{"10.0.0.3"} }, "10.0.0.31:6443 cp2"},
		"past an unhealthy one": {own, "", func(e *Facts) { e.Cluster.Machines["cp2"].APIProblem = errors.New("down") }, "10.0.0.5:6443 cp3"},
		"cut short":             {own, "", func(e *Facts) { e.Cluster.Discovery = []byte("server: https://10.0.0.5:6443") }, "10.0.0.5:6443 "},
		"to the joining host":   {own, "", func(e *Facts) { delete(e.Cluster.Machines, "cp2"); delete(e.Cluster.Machines, "cp3") }, " cp4"},
		"one node goes round the balancer": {balancer, "", func(e *Facts) {
			e.Cluster.Machines["cp2"].References = []host.Reference{{Server: "https://" + own, File: host.KubeletConf}}
		}, balancer + " "},
	} {
		f := &cluster.Facts{Config: &config.Config{}, Machines: map[string]*cluster.Machine{}}
		e := &Facts{Cluster: f}
		leaving := addControlPlane(f, "cp1", "10.0.0.3")
		addControlPlane(f, "cp2", "10.0.0.31")
		addControlPlane(f, "cp3", "10.0.0.5")
		if f.Kubeadm.Endpoint = c.endpoint; c.mutate != nil {
			c.mutate(e)
		}
		var got string
		if mv, needed := e.Move([]*cluster.Machine{leaving}, []*cluster.Machine{addHost(f, "cp4", "10.0.0.6", config.ControlPlane)}, c.wanted); needed {
			if got = mv.To + " "; mv.NewHost != nil {
				got += mv.NewHost.Name
			}
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func addHost(f *cluster.Facts, name, address string, role config.Role) *cluster.Machine {
	h := config.Host{Name: name, Address: address, Roles: []config.Role{role}}
	f.Config.Hosts = append(f.Config.Hosts, h)
	f.Machines[name] = &cluster.Machine{
		Host: h, Hostname: name, FQDN: name + ".example",
		Facts: &host.Facts{State: host.State{Addresses: []string{address}, Files: host.Files{}, Progress: host.Progress{Jobs: map[host.Job]host.JobState{}}}},
	}
	return f.Machines[name]
}

func addControlPlane(f *cluster.Facts, name, address string) *cluster.Machine {
	m := addHost(f, name, address, config.ControlPlane)
	m.Files[host.Manifests+"/kube-apiserver.yaml"] = fmt.Appendf(nil, "spec: {containers: [{name: kube-apiserver, image: api, args: [--advertise-address=%s]}]}", address)
	f.Nodes = append(f.Nodes, kube.Node{Name: name, Addresses: []string{address}, ControlPlane: true})
	return m
}
