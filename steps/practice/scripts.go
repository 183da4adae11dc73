package practice

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/release"
)

// scripts plays each of the scripts that kwiz runs on real hosts, with the same arguments and output.
var scripts = map[string]func(call) error{
	"probe":           call.probe,
	"read":            call.read,
	"write":           call.write,
	"download":        call.download,
	"install":         call.install,
	"receive":         call.receive,
	"packages":        call.packages,
	"discard":         call.discard,
	"inspect":         call.inspect,
	"images":          call.images,
	"restart-kubelet": call.restartKubelet,
	"job":             call.job,
	"promise":         call.promise,
	"fulfil":          call.fulfil,
	"reset":           call.reset,
	"list":            call.list,
	"access":          call.access,
	"place":           call.place,
	"park":            call.park,
	"processes":       call.processes,
	"image":           call.image,
	"repoint":         call.repoint,
	"listen":          call.listen,
	"hook":            call.hook,
	"lock":            call.takeLock,
	"etcd-tool":       call.restoreTool,
	"etcd-restore":    call.restoreEtcd,
	"latest":          call.latest,
	"reboot":          call.reboot,
	"setup":           call.setup,
	"tune":            call.tune,
	"os-packages":     call.osPackages,
	"recertify":       call.recertify,
	"readers":         call.readers,
	"terminate":       call.terminate,
	"aside":           call.aside,
	"link":            call.link,
	"reload-proxy":    call.reloadProxy,
	"enable-kubelet":  call.nothing,
	"renew-etcd":      call.nothing,
	"hurry":           call.nothing,
	"deaths":          call.nothing,
	"rejections":      call.nothing,
	"state":           call.nothing,
	"halt":            call.nothing,
	"journal":         call.nothing,
	"resolve":         call.nothing,
}

func (call) nothing() error { return nil }

func (c call) print(format string, args ...any) { _, _ = fmt.Fprintf(c.out, format+"\n", args...) }

func (c call) printFile(name string) {
	c.print("file %s %s", base64.StdEncoding.EncodeToString(c.files[name]), name)
}

func (c call) probe() error {
	c.world.mu.Lock()
	defer c.world.mu.Unlock()
	c.print("arch x86_64\nclock %d\nmachine %s\naddresses %s\nfree %d", time.Now().Unix(), c.id(), c.address, 40<<20)
	if c.print("systemd\ndownloader"); !c.bare.stopped {
		c.print("runtime /run/containerd/containerd.sock")
	}
	for flag, set := range map[string]bool{"kubelet-unit": c.files[unitFile] != nil, "kubelet-active": !c.kubelet.IsZero(), "kubelet-detour": c.detour} {
		if set {
			c.print("%s", flag)
		}
	}
	for file, v := range c.programs {
		if strings.HasPrefix(file, binDir) {
			c.print("program %s %s %s %s", path.Base(file), v, cmp.Or(c.owners[file], "none"), file)
		}
	}
	c.probePackages()
	for name, j := range c.jobs {
		if state := j.state(); state != "" {
			c.print("job %s %s", name, state)
		}
	}
	for _, name := range []string{host.KubeletConf, pkiDir + "ca.crt", manifestPath(kubeadm.APIServer)} {
		if c.files[name] != nil {
			c.print("trace %s", name)
		}
	}
	if c.restore.hash != "" {
		c.print("restore %s %s", c.restore.hash, c.restore.state)
	}
	if c.lock.run != "" {
		c.print("lock %d %s", c.lock.age(), c.lock.holder)
	}
	for _, name := range slices.Sorted(maps.Keys(c.files)) {
		switch {
		case name == host.AdminConf || name == host.KubeletConf:
			c.print("server %s %s", kube.ServerIn(c.files[name]), name)
			c.printFile(name)
		case path.Dir(name) == host.Manifests || path.Dir(name) == host.Parked || strings.HasSuffix(name, "/http-proxy.conf"):
			c.printFile(name)
		}
	}
	return nil
}

func (c call) read() error {
	c.world.mu.Lock()
	defer c.world.mu.Unlock()
	for name := range c.files {
		if slices.ContainsFunc(c.args, func(asked string) bool {
			return name == asked || strings.HasPrefix(name, asked+"/") && path.Ext(name) == ".crt"
		}) {
			c.printFile(name)
		}
	}
	return nil
}

func (c call) write() error {
	c.world.locked(func() { c.files[c.args[0]] = c.stdin })
	return nil
}

func (c call) list() error {
	c.world.mu.Lock()
	defer c.world.mu.Unlock()
	for name := range c.files {
		if path.Dir(name) == c.args[0] {
			c.print("%s", path.Base(name))
		}
	}
	return nil
}

func (c call) access() error {
	c.world.mu.Lock()
	defer c.world.mu.Unlock()
	names, reached := slices.Collect(maps.Keys(c.files)), ""
	for part := range strings.SplitSeq(c.args[0][1:], "/") {
		reached += "/" + part
		if !slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(name+"/", reached+"/") }) {
			break
		}
		c.print("root:root:700")
	}
	return nil
}

// place has the kubelet restart a static pod whose manifest it changes.
func (c call) place() error {
	name, old := c.args[0], c.file(c.args[0])
	if err := c.write(); err != nil || path.Dir(name) != host.Manifests || bytes.Equal(old, c.stdin) {
		return err
	}
	return c.restartStaticPods(name == manifestPath(kubeadm.Etcd))
}

func (c call) repoint() error {
	for pair := range slices.Chunk(c.args[1:], 2) {
		old, name := pair[0], pair[1]
		c.world.locked(func() { c.files[name] = bytes.ReplaceAll(c.files[name], []byte(old), []byte(c.args[0])) })
		c.say(name + ": " + old + " is now " + c.args[0])
	}
	c.later(3, c.report)
	return nil
}

// link makes a copy, since practice hosts have no links.
func (c call) link() error {
	target, name := c.args[0], c.args[1]
	c.world.locked(func() {
		if content := c.files[path.Clean(target)]; content != nil && c.files[name] == nil {
			c.files[name] = content
		}
	})
	return nil
}

func (c call) reloadProxy() error {
	c.world.locked(func() { c.files[c.args[1]] = c.stdin })
	c.say(c.args[0] + " has reloaded")
	return nil
}

func (c call) listen() error {
	c.world.locked(func() { c.listening = c.args[0] })
	<-c.ctx.Done()
	c.world.locked(func() { c.listening = "" })
	return nil
}

func (c call) hook() error {
	c.world.locked(func() { c.hooks = append(c.hooks, append([]string{string(c.stdin)}, c.args...)) })
	c.say("a practice host has no shell, so this command is only noted")
	return nil
}

// restartKubelet plays the trap of the real one: at a new minor it reports Ready, and only then restarts the static pods.
func (c call) restartKubelet() error {
	var disturbs bool
	c.world.locked(func() {
		next := c.programs[binDir+"kubelet"]
		disturbs = next.Minor != c.kubelet.Minor && (c.server != nil || c.files[manifestPath(kubeadm.Etcd)] != nil)
		c.kubelet, c.detour = next, len(c.args) > 0
	})
	c.later(3, func() {
		c.endBackOff()
		c.report()
		if disturbs {
			c.later(3, func() { _ = c.restartStaticPods(true) })
		}
	})
	return nil
}

func (c call) reset() error {
	c.say("[preflight] Running pre-flight checks", "[reset] Stopping the kubelet service")
	c.stopAPIServer()
	c.world.etcd.Stop(c.name)
	c.world.locked(func() {
		maps.DeleteFunc(c.files, func(name string, _ []byte) bool {
			kept := strings.HasPrefix(name, etcdDir) || strings.HasPrefix(name, "/var/lib/kwiz/old-keys/")
			return !kept && name != unitFile && name != containerdConfig
		})
		c.kubelet = release.Version{}
		clear(c.jobs)
	})
	c.report()
	c.say("[reset] Deleting contents of directories: [/etc/kubernetes/manifests /var/lib/kubelet /etc/kubernetes/pki]")
	return nil
}
