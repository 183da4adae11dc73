//go:build full

package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"testing"

	"kwiz/testdata/lab"
)

// TestVirtualMachine takes a worker with a kernel of its own through a join, a reboot and an upgrade.
// The cluster's kubelet-config says cgroupfs, for the other hosts; kwiz.yaml gives this one the systemd driver.
func TestVirtualMachine(t *testing.T) {
	c := start(t, lab.Layout{ControlPlanes: []lab.Host{"cp1"}})
	c.kubectl("taint", "node", "cp1", "node-role.kubernetes.io/control-plane-")
	c.must(c.lab.DeployWeb(t.Context()))
	c.kubectl("scale", "deployment/web", "--replicas=2") // each drain moves them all
	c.must(c.lab.BootVM(t.Context()))
	t.Cleanup(func() {
		if t.Failed() {
			log, err := c.lab.SSH(context.Background(), lab.VM, "journalctl --unit kubelet --unit containerd --lines 20")
			t.Logf("the log of %s (error: %v):\n%s", lab.VM, err, log)
		}
	})
	entry := fmt.Sprintf("  - {name: %s, address: %s, roles: [worker], kubelet: {cgroupDriver: systemd}}\n", lab.VM, lab.VM.Address())
	c.must(os.WriteFile(c.lab.Config(), []byte(c.config()+entry), 0o600))

	c.inTurn([]step{
		{"wrong-clock-is-refused", func(c cluster) {
			out := c.kwiz(exitRefused, "node", "add", string(lab.VM), "--yes")
			c.wantText(out, "clock-skew")
			c.wantText(out, "swap-on")
			c.wantOnVM("stat -fc %T /sys/fs/cgroup", "cgroup2fs")
			c.wantOnVM("grep -c /dev/vdb /proc/swaps", "1")
			c.wantOnVM(countModules, "0")
			// The time is taken once the slow login is over. This sets the hardware clock too.
			c.ssh(lab.VM, `date=$(curl -fsSI `+lab.Mirror+` | sed -n 's/\r//; s/^Date: //p'); timedatectl set-time "@$(date -d "$date" +%s)"`)
		}},
		{"join", func(c cluster) {
			c.kwiz(exitDone, "node", "add", string(lab.VM), "--yes")
			c.wantJoined(lab.VM)
			c.wantVMInService()
		}},
		{"reboot", func(c cluster) {
			before := c.bootID(lab.VM)
			c.kwiz(exitDone, "node", "reboot", string(lab.VM), "--yes")
			if c.bootID(lab.VM) == before {
				c.Error("it has not rebooted")
			}
			c.wantJoined(lab.VM)
			c.wantVMInService()
		}},
		{"upgrade", func(c cluster) {
			c.kwiz(exitDone, "upgrade", c.layout.Last(), "--yes")
			c.wantUpgraded()
			c.wantCordoned()
			c.wantVMInService()
		}},
	})
}

const countModules = "grep -cE '^(overlay|br_netfilter) ' /proc/modules || true"

func (c cluster) wantOnVM(script, want string) {
	c.Helper()
	if got := c.ssh(lab.VM, script); got != want {
		c.Errorf("%s printed %q, want %q", script, got, want)
	}
}

// wantVMInService requires a prepared kernel, the systemd driver on both sides, and a new pod that reaches web by name.
func (c cluster) wantVMInService() {
	c.Helper()
	c.wantOnVM("tail -n +2 /proc/swaps", "")
	c.wantOnVM(countModules, "2")
	c.ssh(lab.VM, "test -d /etc/kubernetes/manifests")
	c.wantOnVM("cd /proc/sys/net; cat ipv4/ip_forward bridge/bridge-nf-call-iptables", "1\n1")

	var running struct{ KubeletConfig struct{ CgroupDriver string } }
	c.must(json.Unmarshal([]byte(c.kubectl("get", "--raw=/api/v1/nodes/"+string(lab.VM)+"/proxy/configz")), &running))
	if driver := running.KubeletConfig.CgroupDriver; driver != "systemd" {
		c.Errorf("the kubelet runs with the cgroup driver %q", driver)
	}

	visitor := []string{"pods", "--namespace=probe", "--field-selector=spec.nodeName=" + string(lab.VM)}
	c.kubectl(append([]string{"delete", "--timeout=5m"}, visitor...)...)
	c.kubectl("rollout", "status", "daemonset/kube-proxy", "--namespace=kube-system", "--timeout=10m")
	c.kubectl("rollout", "status", "daemonset/visitor", "--namespace=probe", "--timeout=10m")
	c.wantServices()
	// runc puts a container into a scope only under the systemd driver.
	c.ssh(lab.VM, `grep -x '0::/kubepods.slice/.*/cri-containerd-.*\.scope' "/proc/$(pgrep -f '^[^ ]* visit ')/cgroup"`)
}
