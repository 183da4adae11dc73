package practice

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/yaml"

	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kubeadm"
)

// staticPods is what a node's kubelet says of its static pods.
func (w *World) staticPods(node string) (pods []corev1.Pod) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, m := range w.machines {
		for _, component := range components {
			var pod corev1.Pod
			manifest := m.files[host.ManifestOf(component)]
			if m.name != node || manifest == nil || yaml.Unmarshal(manifest, &pod) != nil {
				continue
			}
			ready := m.server != nil || m.files[host.ManifestOf(kubeadm.APIServer)] == nil && m.restarts > 0
			pod.Name, pod.Annotations = component+"-"+node, map[string]string{"kubernetes.io/config.source": "file"}
			pod.Status.ContainerStatuses = []corev1.ContainerStatus{{
				Name: component, ContainerID: fmt.Sprint(component, m.restarts), Ready: ready,
				State: corev1.ContainerState{Running: new(corev1.ContainerStateRunning)},
			}}
			if m.losesStatus && component == kubeadm.APIServer {
				pod.Status.ContainerStatuses = nil
				pod.Spec.Containers[0].ReadinessProbe = &corev1.Probe{ProbeHandler: corev1.ProbeHandler{
					HTTPGet: &corev1.HTTPGetAction{
						Scheme: corev1.URISchemeHTTPS, Host: m.address, Port: intstr.FromInt32(6443), Path: "/readyz",
					},
				}}
			}
			pods = append(pods, pod)
		}
	}
	return pods
}

// restartStaticPods takes the API server away for a moment, and etcd with it if asked.
func (m *machine) restartStaticPods(withEtcd bool) (err error) {
	if m.stopAPIServer(); withEtcd {
		m.world.etcd.Stop(m.name)
	}
	if m.world.pause(m.world.ctx, 8); withEtcd {
		err = m.world.etcd.Restart(m.name)
	}
	if m.staticPod(kubeadm.APIServer).Exists() {
		m.startAPIServer()
	}
	m.world.locked(func() { m.restarts++ })
	return err
}

func (c call) park() error {
	stopping := c.args[0] == "in"
	for _, component := range c.args[1:] {
		from, to := host.Parked+"/"+component+".yaml", host.ManifestOf(component)
		if stopping {
			from, to = to, from
		}
		moved := c.move(from, to)
		if moved && !stopping {
			c.world.locked(func() { c.restartProcess(component) })
		}
		switch {
		case !moved:
		case component == kubeadm.APIServer && stopping:
			c.stopAPIServer()
		case component == kubeadm.APIServer:
			c.startAPIServer()
		case component == kubeadm.Etcd && stopping:
			c.world.etcd.Stop(c.name)
		case component == kubeadm.Etcd:
			if err := c.world.etcd.Restart(c.name); err != nil {
				return err
			}
		}
	}
	c.world.pause(c.ctx, 4)
	return nil
}

func (m *machine) bootID() string { return fmt.Sprint(m.id(), "-", m.boots) }

func (c call) reboot() error {
	var goesDown bool
	c.world.locked(func() {
		switch c.args[0] {
		case "mark":
			c.rebootDue = true
		case "ask":
			c.print("%s %s", c.bootID(), map[bool]string{true: "due"}[c.rebootDue])
		case "now":
			goesDown, c.off = c.rebootDue, c.rebootDue
		}
	})
	if goesDown {
		c.later(0, c.powerCycle)
	}
	return nil
}

const rebootRequired = "/run/reboot-required"

func (c call) needsReboot() {
	c.printIf(c.files[rebootRequired] != nil, "reason %s exists", rebootRequired)
	c.print("asked")
}

func (c call) clearCheckpoints() error {
	c.world.locked(func() { c.remove(c.args...) })
	c.startKubelet()
	return nil
}

// powerCycle is a reboot so quick that the Node stays Ready throughout, as a real one can.
func (m *machine) powerCycle() {
	if m.staticPod(kubeadm.APIServer).Exists() {
		_ = m.restartStaticPods(m.staticPod(kubeadm.Etcd).Exists())
	}
	m.world.pause(m.world.ctx, 12)
	m.world.locked(func() {
		m.off, m.rebootDue, m.apiOverride, m.boots = false, false, false, m.boots+1
		m.remove(rebootRequired)
		if m.files[host.Withdrawn] != nil { // its unit is still enabled
			m.kubelet = m.programs[binDir+"kubelet"]
		}
	})
	m.later(8, m.report)
}

func (c call) restartKubelet() error {
	c.world.locked(func() { c.apiOverride = len(c.args) > 0 })
	if !c.world.api.HasNode(c.name) && c.exists(host.KubeletConf) {
		c.world.api.Register(c.newNode(false, nil))
	}
	c.startKubelet()
	return nil
}

// startKubelet acts as a real kubelet: at a new minor it reports Ready first, and only then restarts the static pods.
func (m *machine) startKubelet() {
	var restartsPods bool
	m.world.locked(func() {
		next := m.programs[binDir+"kubelet"]
		hasPods := m.server != nil || m.files[host.ManifestOf(kubeadm.Etcd)] != nil
		m.restartProcess("kubelet")
		m.kubelet, restartsPods = next, hasPods && next.Minor != m.kubelet.Minor
	})
	m.later(3, func() {
		m.endBackOff()
		m.report()
		if restartsPods {
			m.later(3, func() { _ = m.restartStaticPods(true) })
		}
	})
}
