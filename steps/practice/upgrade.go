package practice

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"sigs.k8s.io/yaml"

	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/lists"
)

// The scripts with which an upgrade asks programs about settings, and keeps what a rollback needs.

func (c call) inspect() error {
	const kubelet = binDir + "kubelet"
	c.print("network 10-practice.conflist\nprograms %d", 40<<20)
	c.print("kubelet ExecStart={ path=%s ; argv[]=%[1]s --config=%s ; ignore_errors=no }", kubelet, host.KubeletConfig)
	c.world.locked(func() {
		for _, name := range []string{host.KubeletConfig, host.KubeletFlags, host.DriftRecord} {
			if c.files[name] != nil {
				c.printFile(name)
			}
		}
	})
	return nil
}

// rehearse refuses what upgrade would.
func (c call) rehearse() error {
	if c.program(c.args[0]).IsZero() {
		return fmt.Errorf("cannot run %s", c.args[0])
	}
	c.world.pause(c.ctx, 2)
	if !c.exists(host.KubeletConf) {
		return errors.New("error: cannot load " + host.KubeletConf)
	}
	return nil
}

// configured is a component's manifest, with the extraArgs that the configuration has for it.
func (c call) configured(component string, cluster kubeadm.ClusterConfig) []byte {
	var sections map[string]json.RawMessage
	var section struct {
		ExtraArgs []struct{ Name, Value string }
	}
	var pod corev1.Pod
	names := map[string]string{
		kubeadm.APIServer: "apiServer", kubeadm.ControllerManager: "controllerManager", kubeadm.Scheduler: "scheduler",
	}
	manifest := c.manifest(component, cluster)
	if yaml.Unmarshal(cluster.Text(), &sections) != nil ||
		json.Unmarshal(sections[names[component]], &section) != nil ||
		yaml.Unmarshal(manifest, &pod) != nil {
		return manifest
	}
	for _, arg := range section.ExtraArgs {
		pod.Spec.Containers[0].Command = append(pod.Spec.Containers[0].Command, "--"+arg.Name+"="+arg.Value)
	}
	manifest, _ = yaml.Marshal(pod)
	return manifest
}

// writePatched writes a file with the patches for its target in the directory of --patches.
func (c call) writePatched(file, target string, text []byte, patch func(doc, patch []byte) ([]byte, error),
) (err error) {
	c.world.mu.Lock()
	defer c.world.mu.Unlock()
	dir := kubeadm.FlagIn(c.args, "patches")
	for _, name := range slices.Sorted(maps.Keys(c.files)) {
		if !strings.HasPrefix(name, dir+"/"+target) {
			continue
		}
		if text, err = yaml.YAMLToJSON(text); err == nil {
			text, err = patch(text, c.files[name])
		}
		if err == nil {
			text, err = yaml.JSONToYAML(text)
		}
		if err != nil {
			return err
		}
	}
	c.files[file] = text
	return nil
}

// upgradeStaticPods replaces all but etcd.
func (c call) upgradeStaticPods(cluster kubeadm.ClusterConfig) error {
	c.writeControlPlane(cluster, 365, false)
	patch := func(doc, patch []byte) ([]byte, error) {
		return strategicpatch.StrategicMergePatch(doc, patch, corev1.Pod{})
	}
	for _, component := range components[1:] {
		stock := c.configured(component, cluster)
		if err := c.writePatched(manifestPath(component), component, stock, patch); err != nil {
			return err
		}
	}
	return c.restartStaticPods(false)
}

// writeKubeletConfig overwrites that file, which a practice host has only once it has been given one.
func (c call) writeKubeletConfig() error {
	if !c.exists(host.KubeletConfig) {
		return nil
	}
	stock := c.world.api.Get(kube.KubeletConfig)
	return c.writePatched(host.KubeletConfig, "kubeletconfiguration", stock, jsonpatch.MergePatch)
}

func (c call) render() error {
	if c.program(c.args[0]).IsZero() {
		return fmt.Errorf("cannot run %s", c.args[0])
	}
	cluster, found := kubeadm.ClusterConfigIn(c.stdin)
	if !found {
		c.print("refused error: no ClusterConfiguration")
		return nil
	}
	show := func(name string, content []byte) {
		c.print("file %s %s", base64.StdEncoding.EncodeToString(content), name)
	}
	for _, part := range c.args[1:] {
		switch host.Part(part) {
		case host.ControlPlaneManifests:
			for _, component := range components[1:] {
				show(component+".yaml", c.configured(component, cluster))
			}
		case host.EtcdManifest:
			show("etcd.yaml", c.manifest(kubeadm.Etcd, cluster))
		case host.KubeletFiles:
			config := []byte("kind: KubeletConfiguration\n")
			if documents := bytes.Split(c.stdin, []byte("\n---\n")); len(documents) > 2 {
				config = documents[2]
			}
			show("config.yaml", config)
		case host.ImageList:
			names := append([]string{kube.CoreDNS.Name, kube.KubeProxy.Name, "pause"}, components...)
			images := lists.Map(names, func(name string) string { return image(name, cluster) })
			show(part, []byte(strings.Join(images, "\n")))
		case host.MigratedConfig:
			show(part, cluster.Text())
		}
	}
	return nil
}

// try simulates programs that take every setting.
func (c call) try() error {
	c.world.pause(c.ctx, 2)
	c.print("status 0")
	return nil
}

// backup keeps only the binary, since a practice kubelet has no files.
func (c call) backup() (err error) {
	action, dir, binary := c.args[0], c.args[1], c.args[3]
	kept := dir + "/backup"
	c.world.locked(func() {
		switch old, exists := c.programs[kept]; {
		case action == "save":
			c.programs[kept] = c.programs[binary]
		case exists:
			c.programs[c.args[2]], c.programs[binary] = c.programs[binary], old
		default:
			err = fmt.Errorf("there is no backup of %s", binary)
		}
	})
	return err
}
