package config

import (
	"fmt"
	"testing"
	"time"
)

func TestTheFirstFormatsKeysForHostsStayReadable(t *testing.T) {
	c, err := Load("../../testdata/config/v1/hosts.yaml")
	must(t, err)
	equal(t, c.SSH, SSH{Config: "/etc/kwiz/ssh_config", ProxyCommand: "nc -x socks.example %h %p", SudoPasswordCommand: "pass show ops"})
	equal(t, c.Mirrors.Images, map[string]string{"registry.example": "https://cache.example"})
	equal(t, c.Proxy, Proxy{"http://proxy.example:3128", "http://proxy.example:3129", []string{".corp.example"}, true})
	equal(t, c.Certs.ExtraSANs, []string{"api.example", "192.0.2.10"})
	equal(t, c.Timeouts.Reboot, 14*time.Minute)
	equal(t, c.Hooks, Hooks{Health: "smoke-test", Balancer: "tell-balancer"})
	h := c.Hosts[0]
	equal(t, fmt.Sprintln(c.Kubelet, h.Kubelet, h.NodeIPs, h.Taints, h.EtcdName), "map[maxPods:200] map[maxPods:50] [10.0.0.21 fd00::21] [gpu=yes:NoSchedule] etcd4\n")
}

func TestThePatchDaySampleLoads(t *testing.T) {
	c, err := Load("../../testdata/config/v1/patch-day.yaml")
	must(t, err)
	equal(t, c.Mirrors.Containerd, "https://mirror.example/containerd")
	equal(t, c.Commands, map[string]string{"patch": "apt-get -y upgrade"})
	equal(t, c.Hooks.Always, []Hook{{Run: "resume-alerts", Operations: []string{"node reboot"}}})
}
