package practice

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"kwiz/engine/event"
	"kwiz/engine/remote"
	"kwiz/steps"
	"kwiz/steps/config"
	"kwiz/steps/inventory"
	"kwiz/steps/op"
)

// discover reaches the hosts by way of route, which may lead an address elsewhere.
func (r *rig) discover(from string, route map[string]string) (steps.Discovery, error) {
	seed, err := config.Seed(from, config.SSH{})
	r.must(err)
	c := steps.Open(seed, steps.Options{Open: func(target remote.Target) remote.Conn {
		if address, diverted := route[target.Address]; diverted {
			target.Address = address
		}
		return r.Open(target)
	}})
	defer c.Close()
	return c.Discover(r.Context())
}

func summary(d steps.Discovery) string {
	var hosts []string
	for _, h := range d.Config.Hosts {
		hosts = append(hosts, strings.TrimSpace(fmt.Sprintf("%s=%s%s %.15s", h.Name, h.Address, h.Roles, d.Problems[h.Name])))
	}
	return strings.Join(hosts, " ")
}

func TestDiscovery(t *testing.T) {
	const controlPlanes = "cp1=10.77.0.11[control-plane] cp2=10.77.0.12[control-plane] cp3=10.77.0.13[control-plane] "
	for name, c := range map[string]struct {
		from  string
		route map[string]string
		want  string
	}{
		"by address": {"ops@10.77.0.12", nil, controlPlanes + "w1=10.77.0.21[worker]"},
		"by a name that is a node's": {
			"cp2",
			map[string]string{"cp2": "10.77.0.12", "w1": "10.77.0.21"},
			"cp1=10.77.0.11[control-plane] cp2=cp2[control-plane] cp3=10.77.0.13[control-plane] w1=w1[worker]",
		},
		"a node that answers only to its name": {"10.77.0.11", map[string]string{"10.77.0.21": "gone", "w1": "10.77.0.21"}, controlPlanes + "w1=w1[worker]"},
		"a node that does not answer":          {"10.77.0.11", map[string]string{"10.77.0.21": "gone"}, controlPlanes + "w1=10.77.0.21[worker] cannot connect"},
		"a stranger at a node's address":       {"10.77.0.11", map[string]string{"10.77.0.21": "10.77.0.24"}, controlPlanes + "w1=10.77.0.21[worker] another machine"},
	} {
		t.Run(name, func(t *testing.T) {
			virtually(t, Options{Workers: 1}, func(r *rig) {
				d, err := r.discover(c.from, c.route)
				r.must(err)
				if got := summary(d); got != c.want || event.Blocked(d.Findings) || len(d.Findings) != len(d.Problems) || d.Members != 3 {
					r.Errorf("got %s, %d members and %v\nwant %s", got, d.Members, d.Findings, c.want)
				}
				r.must(d.Write(filepath.Join(r.TempDir(), "kwiz.yaml"), false))
			})
		})
	}
}

func TestDiscoveryNeedsAControlPlane(t *testing.T) {
	virtually(t, Options{Workers: 1}, func(r *rig) {
		for from, want := range map[string]string{"10.77.0.21": "is a worker", "10.77.0.24": "runs neither an API server nor etcd"} {
			if _, err := r.discover(from, nil); !errors.As(err, new(op.UsageError)) || !strings.Contains(err.Error(), want) {
				r.Errorf("%s: got %v, want %q", from, err, want)
			}
		}
		if d, err := r.discover("gone", nil); err != nil || d.Config != nil || !event.Blocked(d.Findings) {
			r.Errorf("got %+v, %v", d, err)
		}
	})
}

func TestAnInventoryFollowsAddsAndRemovals(t *testing.T) {
	const text = `[all]
cp1 ansible_host=10.77.0.11 ip=10.77.0.11
cp2 ansible_host=10.77.0.12 ip=10.77.0.12
cp3 ansible_host=10.77.0.13 ip=10.77.0.13
w1 ansible_host=10.77.0.21
w4 ansible_host=10.77.0.24 # a spare
%[1]s
[kube_control_plane]
cp[1:3]
%[2]s
[etcd]
cp[1:3]
%[2]s
[kube_node]
w1
%[3]s
[all:vars]
dl_k8s_io_url=https://mirror.invalid
node_labels={"from": "inventory"}
`
	virtually(t, Options{Workers: 1}, func(r *rig) {
		path := filepath.Join(r.TempDir(), "hosts.ini")
		r.must(os.WriteFile(path, fmt.Appendf(nil, text, "", "", ""), 0o600))
		cfg, err := inventory.Load(path)
		r.must(err)
		r.kwiz = steps.Open(cfg, steps.Options{JournalDir: r.journals, SnapshotDir: r.dir, Open: r.Open})
		r.Cleanup(r.kwiz.Close)
		says := func(want string) {
			r.Helper()
			if got, _ := os.ReadFile(path); string(got) != want {
				r.Fatalf("the inventory is\n%s\nwant\n%s", got, want)
			}
		}

		r.do(on("node add", "w4"))
		r.do(add("cp4", config.ControlPlane))
		r.has("cp1 cp2 cp3 cp4 w1 w4", "cp1 cp2 cp3 cp4", "")
		says(strings.Replace(fmt.Sprintf(text, "cp4 ansible_host=10.77.0.14 ip=10.77.0.14\n", "cp4\n", "w4\n"), " # a spare", " ip=10.77.0.24 # a spare", 1))

		r.do(on("node remove", "cp4"))
		r.do(on("node remove", "w4"))
		r.has("cp1 cp2 cp3 w1", "cp1 cp2 cp3", "")
		says(strings.Replace(fmt.Sprintf(text, "", "", ""), "w4 ansible_host=10.77.0.24 # a spare\n", "", 1))
	})
}
