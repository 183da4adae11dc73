package practice

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/release"
)

// scripts simulates the scripts that kwiz runs on real hosts, with the same arguments and output.
// TestScripts in steps/internal/host runs the same cases on both.
var scripts = map[string]func(call) error{
	"probe":           call.probe,
	"read":            instant(call.read),
	"write":           instant(call.write),
	"download":        call.download,
	"install":         call.install,
	"receive":         call.receive,
	"packages":        call.packages,
	"discard":         instant(call.discard),
	"inspect":         call.inspect,
	"render":          call.render,
	"try":             call.try,
	"rehearse":        call.rehearse,
	"consumers":       instant(call.consumers),
	"end-consumer":    instant(call.endConsumer),
	"backup":          call.backup,
	"images":          call.images,
	"restart-kubelet": call.restartKubelet,
	"job":             call.job,
	"promise":         instant(call.markPending),
	"fulfil":          instant(call.clearPending),
	"reset":           call.reset,
	"withdraw":        call.withdraw,
	"credentials":     instant(call.credentials),
	"list":            instant(call.list),
	"access":          instant(call.access),
	"place":           call.place,
	"park":            call.park,
	"processes":       call.processes,
	"image":           call.image,
	"repoint":         call.repoint,
	"listen":          call.listen,
	"pod":             call.pod,
	"preflight":       call.joinPreflight,
	"hook":            call.hook,
	"lock":            instant(call.takeLock),
	"etcd-tool":       instant(call.restoreTool),
	"etcd-restore":    call.restoreEtcd,
	"etcd-data":       call.etcdData,
	"etcd-replay":     call.replayEtcd,
	"send-compressed": call.sendLog,
	"stop-pods":       call.stopPods,
	"stat":            instant(call.stat),
	"latest":          instant(call.latest),
	"reboot":          call.reboot,
	"setup":           instant(call.setup),
	"tune":            instant(call.tune),
	"os-packages":     call.osPackages,
	"recertify":       call.recertify,
	"readers":         call.readers,
	"terminate":       call.terminate,
	"aside":           call.aside,
	"find-files":      instant(call.findFiles),
	"hosts-entry":     instant(call.addHostsEntry),
	"link":            instant(call.link),
	"reload-proxy":    call.reloadProxy,
	"state":           instant(call.unitState),
	"resolve":         call.resolveName,
	"writable":        instant(call.writable),
	"traits":          instant(call.traits),
	"signing-keys":    instant(call.signingKeys),
	"fetch-key":       call.fetchKey,
	"logs":            call.logs,
	"needs-reboot":    instant(call.needsReboot),
	"checkpoints":     call.clearCheckpoints,
	"archive":         call.archive,
	"containerd":      call.containerd,
	"swap":            instant(call.swap),

	// These only reach programs and logs that a practice host does not have.
	"enable-kubelet": call.nothing,
	"old-bridges":    call.nothing,
	"renew":          call.nothing,
	"volumes":        call.nothing,
	"force-exit":     call.nothing,
	"close-watches":  call.nothing,
	"pod-logs":       call.nothing,
	"deaths":         call.nothing,
	"rejections":     call.nothing,
	"halt":           call.nothing,
	"journal":        call.nothing,
}

// instant is a script that takes no time and cannot fail. It runs under the world's lock.
func instant(simulate func(call)) func(call) error {
	return func(c call) error {
		c.world.locked(func() { simulate(c) })
		return nil
	}
}

func (call) nothing() error { return nil }

func (c call) print(format string, args ...any) { _, _ = fmt.Fprintf(c.out, format+"\n", args...) }

func (c call) printIf(condition bool, format string, args ...any) {
	if condition {
		c.print(format, args...)
	}
}

func (c call) printFile(name string) {
	c.print("file %s %s", base64.StdEncoding.EncodeToString(c.files[name]), name)
}

var (
	joinTraces = []string{
		host.KubeletConf, "/etc/kubernetes/bootstrap-kubelet.conf", pkiDir + "ca.crt",
		host.ManifestOf(kubeadm.APIServer), host.ManifestOf(kubeadm.Etcd), etcdDir + "/member",
	}
	probedFile = regexp.MustCompile(`/http-proxy\.conf$|` +
		`^/etc/kubernetes/(admin\.conf$|kubelet\.conf$|kubeadm-config\.yaml$|manifests/.|kwiz-parked/.)`)
	serverLine = regexp.MustCompile(`(?m)^ *server:.*$`)
)

func (c call) probe() error {
	c.world.mu.Lock()
	defer c.world.mu.Unlock()
	for _, part := range c.args {
		switch part {
		case "progress":
			c.probeProgress()
		case "state":
			c.probeState()
		case "platform":
			c.print("arch x86_64\nmanager apt")
		case "binaries":
			c.probeBinaries()
		case "system":
			c.print("clock %d\nfree %d\nsystemd\ndownloader", time.Now().Unix(), 40<<20)
			c.printIf(c.lock.run != "", "lock %d %s", c.lock.age(), c.lock.holder)
		}
	}
	c.print("probed")
	return nil
}

func (c call) probeProgress() {
	c.printIf(c.apiOverride, "api-override")
	c.printIf(c.files[installingFile] != nil, "installing")
	c.printIf(c.restore.hash != "", "restore %s %s", c.restore.hash, c.restore.state)
	for name, j := range c.jobs {
		state := j.state()
		c.printIf(state != "", "job %s %s", name, state)
	}
	for _, name := range joinTraces {
		c.printIf(c.paths(name) != nil, "trace %s", name)
	}
}

func (c call) probeState() {
	c.print("machine %s\naddresses %s", c.id(), c.address)
	c.printIf(!c.bare.stopped, "runtime /run/containerd/containerd.sock")
	c.printIf(c.files[unitFile] != nil, "kubelet-unit")
	c.printIf(!c.kubelet.IsZero(), "kubelet-active")
	for _, name := range slices.Sorted(maps.Keys(c.files)) {
		if isKubeconfig, _ := path.Match("/etc/kubernetes/*.conf", name); isKubeconfig {
			server := kube.ServerIn(c.files[name])
			c.printIf(server != "", "server %s %s", server, name)
		}
		if probedFile.MatchString(name) {
			c.printFile(name)
		}
	}
}

func (c call) probeBinaries() {
	for file, v := range c.programs {
		c.printIf(below(file, binDir), "program %s %s %s %s", path.Base(file), v, cmp.Or(c.owners[file], "none"), file)
	}
	for _, name := range c.paths("/etc/apt/sources.list.d") {
		c.printFile(name)
	}
}

func (c call) read() {
	for _, asked := range c.args {
		for _, name := range c.paths(asked) {
			rest := strings.TrimPrefix(name, asked)
			if rest == "" || path.Ext(rest) == ".crt" && strings.Count(rest, "/") <= 2 {
				c.printFile(name)
			}
		}
	}
}

func (c call) write() {
	if c.files[c.args[0]] != nil {
		c.readings.note(c.args[0])
	}
	c.files[c.args[0]] = c.stdin
}

func (c call) addHostsEntry() {
	c.files["/etc/hosts"] = fmt.Appendf(bytes.TrimSpace(c.files["/etc/hosts"]), "\n%s %s\n", c.args[0], c.args[1])
}

func (c call) list() {
	names := map[string]bool{}
	for _, file := range c.paths(c.args[0]) {
		name, _, _ := strings.Cut(strings.TrimPrefix(file, c.args[0]+"/"), "/")
		names[name] = true
	}
	c.print("%s", strings.Join(slices.Sorted(maps.Keys(names)), "\n"))
}

func (c call) access() {
	for name := c.args[0]; name != "/"; name = path.Dir(name) {
		c.printIf(c.paths(name) != nil, "root:root:700")
	}
}

// place also does what the kubelet does when a manifest changes: it restarts the static pod.
func (c call) place() error {
	name, old := c.args[0], c.file(c.args[0])
	if c.args[1] == "directory" {
		name += "/"
	}
	c.put(name, c.stdin)
	if bytes.Equal(old, c.stdin) {
		return nil
	}
	component, isManifest := strings.TrimSuffix(path.Base(name), ".yaml"), below(name, host.Manifests)
	c.world.locked(func() {
		if c.readings.note(name); isManifest {
			c.restartProcess(component)
		}
	})
	if !isManifest || component == kubeadm.ControllerManager || component == kubeadm.Scheduler {
		return nil
	}
	return c.restartStaticPods(component == kubeadm.Etcd)
}

func (c call) repoint() error {
	for pair := range slices.Chunk(c.args[1:], 2) {
		old, name := pair[0], pair[1]
		c.world.locked(func() {
			c.files[name] = serverLine.ReplaceAllFunc(c.files[name], func(line []byte) []byte {
				return bytes.Replace(line, []byte(old), []byte(c.args[0]), 1)
			})
			component := "kube-" + strings.TrimSuffix(path.Base(name), ".conf")
			if slices.Contains(components, component) {
				c.restartProcess(component)
			}
		})
		c.say(name + ": " + old + " is now " + c.args[0])
	}
	c.later(3, c.report)
	return nil
}

// link copies a file, since practice hosts have no links.
func (c call) link() {
	if content := c.files[path.Clean(c.args[0])]; content != nil && c.files[c.args[1]] == nil {
		c.files[c.args[1]] = content
	}
}

func (c call) unitState() {
	c.printIf(c.args[0] == "kubelet" && c.kubelet.IsZero(), "inactive")
}

func (c call) resolveName() error {
	if m, _ := c.world.resolve(c.args[0]); m != nil {
		c.print("%s", m.address)
	}
	return nil
}

func (c call) reloadProxy() error {
	c.put(c.args[1], c.stdin)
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
	c.say("a practice host has no shell, so this command is only logged")
	return nil
}

// reset deletes what kubeadm reset does, and kwiz's own jobs and old certificates. It keeps all else, etcd's data too.
func (c call) reset() error {
	c.say("[preflight] Running pre-flight checks", "[reset] Stopping the kubelet service")
	c.stopAPIServer()
	c.world.etcd.Stop(c.name)
	dirs := []string{host.Manifests, "/var/lib/kubelet", cmp.Or(kubeadm.FlagIn(c.args, "cert-dir"), host.PKI)}
	c.world.locked(func() {
		c.remove(dirs...)
		const kubeconfigs = "admin super-admin kubelet bootstrap-kubelet controller-manager scheduler"
		for name := range strings.FieldsSeq(kubeconfigs) {
			c.remove(kubeconfigOf(name))
		}
		c.remove(jobsDir, oldCertificates, host.Withdrawn, host.Parked+"/"+kubeadm.APIServer+".yaml")
		c.kubelet, c.apiOverride = release.Version{}, false
		clear(c.jobs)
	})
	c.report()
	c.say(fmt.Sprint("[reset] Deleting contents of directories: ", dirs))
	return nil
}

// hostLock is the file that keeps runs apart while the API cannot.
type hostLock struct {
	run, holder string
	renewed     time.Time
}

func (l hostLock) age() int { return int(time.Since(l.renewed).Seconds()) }

func (c call) takeLock() {
	if c.args[0] == "release" {
		if c.lock.run == c.args[1] {
			c.lock = hostLock{renewed: time.Now()}
		}
		return
	}
	seconds, _ := strconv.Atoi(c.args[1])
	holder, ours := c.args[2], c.args[3:]
	c.printIf(c.lock.run == "", "idle %d", c.lock.age())
	if c.lock.run == "" || slices.Contains(ours, c.lock.run) || c.lock.age() > seconds {
		c.lock = hostLock{ours[0], holder, time.Now()}
	} else {
		c.print("%s", c.lock.holder)
	}
}
