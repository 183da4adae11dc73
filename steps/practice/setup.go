package practice

import (
	"encoding/base64"
	"strings"
)

// bare is what a host lacks to be a node. The zero value is one that is ready.
type bare struct {
	uninstalled, stopped bool // containerd
	swapping             bool
}

const (
	containerdConfig = "/etc/containerd/config.toml"
	usualSettings    = "version = 2\n" +
		"[plugins.\"io.containerd.grpc.v1.cri\".containerd.runtimes.runc.options]\nSystemdCgroup = true\n"
)

func (c call) setup() {
	c.print("module overlay\nmodule br_netfilter\nsysctl net/bridge/bridge-nf-call-iptables 1")
	c.print("sysctl net/ipv4/ip_forward 1\nat-boot /etc/sysctl.d/node.conf:net.ipv4.ip_forward=1")
	c.print("program ip /sbin/ip\nprogram iptables /sbin/iptables\nprogram conntrack /sbin/conntrack")
	for address := range strings.FieldsSeq(c.args[0]) {
		c.print("route %s %s", address, c.address)
	}
	c.printIf(c.bare.swapping, "swapping")
	c.printIf(!c.bare.stopped, "unit ActiveState=active")
	if !c.bare.uninstalled {
		effective := c.files[containerdConfig]
		if effective == nil {
			effective = []byte(usualSettings)
		}
		c.print("program containerd /usr/bin/containerd\neffective %s", base64.StdEncoding.EncodeToString(effective))
		c.print("unit FragmentPath=/lib/systemd/system/containerd.service\nunit UnitFileState=enabled")
	}
	for _, asked := range append([]string{"/etc/fstab", containerdConfig}, c.args[1:]...) {
		for _, name := range c.paths(asked) {
			content := base64.StdEncoding.EncodeToString(c.files[name])
			c.printIf(!strings.HasSuffix(name, "/"), "file 600 %s %s", content, name)
		}
	}
}

func (c call) tune() {
	switch c.args[0] {
	case "swap":
		c.bare.swapping = false
	case "containerd":
		c.bare.stopped = c.bare.uninstalled
	}
}

func (c call) osPackages() error {
	if c.args[0] == "install" {
		c.say("Setting up containerd ...")
		c.world.locked(func() { c.bare.uninstalled = false })
	}
	return nil
}
