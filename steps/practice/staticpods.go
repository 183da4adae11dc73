package practice

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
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
			manifest := m.files[manifestPath(component)]
			if m.name != node || manifest == nil || yaml.Unmarshal(manifest, &pod) != nil {
				continue
			}
			ready := m.server != nil || m.files[manifestPath(kubeadm.APIServer)] == nil && m.restarts > 0
			pod.Name, pod.Annotations = component+"-"+node, map[string]string{"kubernetes.io/config.source": "file"}
			pod.Status.ContainerStatuses = []corev1.ContainerStatus{{
				Name: component, ContainerID: fmt.Sprint(component, m.restarts), Ready: ready,
				State: corev1.ContainerState{Running: new(corev1.ContainerStateRunning)},
			}}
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
		from, to := host.Parked+"/"+component+".yaml", manifestPath(component)
		if stopping {
			from, to = to, from
		}
		switch {
		case !c.move(from, to):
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

// etcdVersion is the version of the image in a host's etcd manifest, or empty if it has none.
func (w *World) etcdVersion(name string) string {
	if m, _ := w.resolve(name); m != nil {
		return strings.TrimPrefix(m.staticPod(kubeadm.Etcd).Version().String(), "v")
	}
	return ""
}
