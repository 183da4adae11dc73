package practice

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/release"
)

// bare is what a host lacks to be a node. The zero value is one that is ready.
type bare struct {
	uninstalled, stopped bool // containerd
	swapping             bool
}

const (
	containerdConfig = "/etc/containerd/config.toml"
	usualSettings    = "version = 2\n" +
		"[plugins.\"io.containerd.grpc.v1.cri\"]\nsandbox_image = \"images.invalid/pause:3.10\"\n" +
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

func (c call) traits() {
	for _, name := range c.args {
		c.print("loadable %s", name)
	}
	c.print("read")
}

func (c call) writable() {
	for _, dir := range c.args {
		c.print("writable %s", dir)
	}
}

// signingKeys knows only the file that a source names.
func (c call) signingKeys() {
	for _, name := range c.args[2:] {
		if c.files[name] != nil {
			c.printFile(name)
		}
	}
}

// fetchKey finds none: the simulated repositories are not signed.
func (c call) fetchKey() error { return fmt.Errorf("cannot fetch %s", c.args[0]) }

func (c call) tune() {
	switch c.args[0] {
	case "swap":
		c.bare.swapping = false
	case "containerd":
		c.restartContainerd()
	}
}

func (c call) osPackages() error {
	if c.args[0] == "install" {
		c.say("Setting up containerd ...")
		c.world.locked(func() { c.bare.uninstalled = false })
	}
	return nil
}

const installingFile = "/var/lib/kwiz/installing"

// packages simulates a repository for each minor, with the versions that the mirror has.
func (c call) packages() error {
	action, manager, dir, v, names := c.args[0], c.args[1], c.args[2], release.Reported(c.args[5]), c.args[6:]
	if action == "install" {
		c.put(installingFile, []byte{})
	}
	if !slices.Contains(onMirror, v) || !strings.Contains(string(c.stdin), fmt.Sprintf("/v1.%d/", v.Minor)) {
		return exit{100, fmt.Sprintf("E: Version '%s-*' for '%s' was not found", c.args[5], names[0])}
	}
	for _, name := range names {
		switch action {
		case string(host.Keep):
			c.world.locked(func() {
				c.programs[path.Join(dir, name)] = v
				if name != "kubectl" { // these are also unpacked, to be asked before they are installed
					c.programs[path.Join(c.args[3], name)] = v
				}
			})
			c.say("Get: " + name + " " + c.args[5])
		case "install":
			c.world.locked(func() {
				c.programs[binDir+name], c.owners[binDir+name] = v, manager+":"+name
				delete(c.files, installingFile)
			})
			c.say("Setting up " + name + " (" + c.args[5] + ")")
		}
	}
	return nil
}

func (c call) discard() { c.remove(c.args...) }

// receive treats a binary's content as the version that it reports.
func (c call) receive() error {
	if fmt.Sprintf("%x", sha256.Sum256(c.stdin)) != c.args[1] {
		return fmt.Errorf("%s arrived incomplete", path.Base(c.args[0]))
	}
	c.world.locked(func() { c.programs[c.args[0]] = release.Reported(string(c.stdin)) })
	c.say(path.Base(c.args[0]) + ": sent by kwiz, SHA-256 verified")
	return nil
}

func (c call) download() error {
	depth, url, dir, names := host.Depth(c.args[0]), c.args[1], c.args[2], c.args[3:]
	v := release.Reported(path.Base(dir))
	if !slices.Contains(onMirror, v) {
		return fmt.Errorf("cannot download from %s: The requested URL returned error: 404", url)
	}
	if depth != host.Keep {
		return nil
	}
	for _, name := range names {
		const parts, megabytes = 3, 20
		for part := 1; part <= parts; part++ {
			c.say(fmt.Sprint("progress ", name, " ", part*megabytes<<20, " ", parts*megabytes<<20))
		}
		c.world.locked(func() { c.programs[path.Join(dir, name)] = v })
		c.say(name + ": SHA-256 verified")
	}
	return nil
}

func (c call) latest() {
	for _, v := range slices.Backward(onMirror) {
		if c.args[1] == "" || strings.HasPrefix(v.String(), "v"+c.args[1]+".") {
			c.print("%s", v)
			break
		}
	}
}

func (c call) install() error {
	for pair := range slices.Chunk(c.args, 2) {
		downloaded := c.program(pair[0])
		if downloaded.IsZero() {
			return fmt.Errorf("mv: cannot stat '%s': No such file or directory", pair[0])
		}
		c.world.locked(func() { c.programs[pair[1]] = downloaded; delete(c.programs, pair[0]) })
		c.say("installed " + pair[1])
	}
	return nil
}

func (c call) images() error {
	wanted, err := kubeadm.ParseClusterConfig(c.stdin)
	if tag := wanted.EtcdTag; tag != "" && !slices.Contains(slices.Collect(maps.Values(etcdTags)), tag) {
		return fmt.Errorf("failed to pull image %s, which the host does not have", image(kubeadm.Etcd, wanted))
	}
	for _, component := range components {
		c.say("[config/images] Pulled " + image(component, wanted))
	}
	return err
}

// image has only etcd's images, the only ones that kwiz pulls by name.
func (c call) image() error {
	for _, tag := range etcdTags {
		if strings.HasSuffix(c.args[0], "/etcd:"+tag) {
			c.say("Image is up to date for " + c.args[0])
			return nil
		}
	}
	return fmt.Errorf("failed to pull image %s", c.args[0])
}
