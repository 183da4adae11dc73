package practice

import (
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kubeadm"
)

const serviceRange = "10.96.0.0/12"

// readings tracks whether a component started before or after the last change to its files.
type readings struct {
	changes int            // to files
	changed map[string]int // by file: which of the changes was its last
	started map[string]int // by component: how many there had been at its start
	ended   map[string]int // by component: how often its process was restarted

	backingOff bool // the API server has crashed so often that only a new kubelet starts it
}

// note records a change to a file. The world's lock must be held.
func (r *readings) note(file string) {
	r.changes++
	r.changed[file] = r.changes
}

// kubeconfigOf is the path of the kubeconfig that kubeadm writes for a component or a user.
func kubeconfigOf(component string) string {
	return "/etc/kubernetes/" + strings.TrimPrefix(component, "kube-") + ".conf"
}

// kubeletConf holds a certificate that is far from expiry, since a kubelet rotates its own.
func (m *machine) kubeletConf(endpoint string) []byte {
	return m.world.kubeconfig(endpoint, m.world.ca.Issue(300*24*time.Hour, "system:node:"+m.name))
}

// endBackOff starts an API server that is in CrashLoopBackOff, as a restarted kubelet does.
func (m *machine) endBackOff() {
	var waiting bool
	m.world.locked(func() {
		if waiting, m.readings.backingOff = m.readings.backingOff, false; waiting {
			m.readings.started[kubeadm.APIServer] = m.readings.changes
		}
	})
	if waiting {
		m.startAPIServer()
	}
}

func (c call) recertify() error {
	file := c.args[0]
	if !c.exists(file) {
		return fmt.Errorf("cp: cannot stat '%s': No such file or directory", file)
	}
	c.world.locked(func() {
		if aside := path.Join(oldCertificates, c.args[2], file); c.files[aside] == nil {
			c.files[aside] = c.files[file]
		}
		c.files[file] = c.stdin
		c.readings.note(file)
	})
	c.world.pause(c.ctx, 1)
	if len(c.args) > 3 {
		c.startKubelet()
	}
	return nil
}

// processID changes with every restart. The world's lock must be held.
func (m *machine) processID(component string) string {
	return strconv.Itoa(1000*(m.restarts+1) + 10*m.readings.ended[component] + slices.Index(components, component))
}

// restartProcess gives a component a new process, which reads its files anew. The world's lock must be held.
func (m *machine) restartProcess(component string) {
	m.readings.started[component] = m.readings.changes
	m.readings.ended[component]++
}

// process is the ID of a component's process, or empty if none is running.
func (m *machine) process(component string) (id string) {
	running := m.staticPod(component).Exists() && (component != kubeadm.Etcd || m.world.etcd.Running(m.name))
	m.world.locked(func() {
		running = running || component == "kubelet" && !m.kubelet.IsZero()
		if running && (component != kubeadm.APIServer || m.server != nil) {
			id = m.processID(component)
		}
	})
	return id
}

func (c call) processes() error {
	id := c.process(c.args[0])
	c.printIf(id != "", "%s %s", id, strings.Join(c.staticPod(c.args[0]).Args(), " "))
	return nil
}

func (c call) readers() error {
	id, state := c.process(c.args[0]), ""
	c.world.locked(func() {
		for _, file := range c.args[1:] {
			if c.readings.changed[file] > c.readings.started[c.args[0]] {
				state = "stale"
			}
		}
	})
	c.printIf(id != "", "%s %s", id, state)
	return nil
}

// terminate ends a static pod's process, which the kubelet then starts again.
func (c call) terminate() error {
	component, found := c.args[0], false
	c.world.locked(func() {
		if found = c.processID(component) == c.args[1]; found {
			c.restartProcess(component)
		}
	})
	switch {
	case !found:
	case component == kubeadm.Etcd:
		return fmt.Errorf("%s's etcd was ended without a look at the quorum", c.name)
	case component == kubeadm.APIServer:
		c.stopAPIServer()
		c.later(8, c.startAPIServer)
	default:
		c.world.pause(c.ctx, 4)
	}
	return nil
}

// consumers finds the static pods that mount one of the files. Their processes go by the pods' names.
func (c call) consumers() {
	for _, file := range slices.Sorted(slices.Values(c.paths(host.Manifests))) {
		name, state, uses := strings.TrimSuffix(path.Base(file), ".yaml"), "", false
		for _, mount := range kubeadm.ParseStaticPod(name, c.files[file]).Mounts {
			if !slices.Contains(c.args, mount.Source) {
				continue
			}
			if uses = true; c.readings.changed[mount.Source] > c.readings.started[name] {
				state = "stale"
			}
		}
		c.printIf(uses, "%s %[1]s kube-system_%[1]s-%s_0123abcd %s", name, c.name, state)
	}
}

func (c call) endConsumer() { c.restartProcess(c.args[0]) }
