package practice

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	kubeletv1beta1 "k8s.io/kubelet/config/v1beta1"
	strict "sigs.k8s.io/json"
	"sigs.k8s.io/yaml"

	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/lists"
)

// section is a component's settings in a ClusterConfiguration.
type section struct {
	ExtraArgs []struct {
		Name  string `json:"name"`
		Value string `json:"value"`
	} `json:"extraArgs"`
	ExtraEnvs    []corev1.EnvVar `json:"extraEnvs"`
	ExtraVolumes []struct {
		Name      string              `json:"name"`
		HostPath  string              `json:"hostPath"`
		MountPath string              `json:"mountPath"`
		ReadOnly  bool                `json:"readOnly"`
		PathType  corev1.HostPathType `json:"pathType"`
	} `json:"extraVolumes"`
	CertSANs any `json:"certSANs"`
}

// sections is the part of a ClusterConfiguration that the simulation checks, and writes into manifests.
type sections struct {
	APIServer         section `json:"apiServer"`
	ControllerManager section `json:"controllerManager"`
	Scheduler         section `json:"scheduler"`
}

// configured is a component's manifest, with the extra flags, variables and volumes that the configuration has for it.
func (m *machine) configured(component string, cluster kubeadm.ClusterConfig) []byte {
	var all struct {
		sections
		Etcd struct{ Local section }
	}
	var pod corev1.Pod
	manifest := m.manifest(component, cluster)
	if yaml.Unmarshal(cluster.Text(), &all) != nil || yaml.Unmarshal(manifest, &pod) != nil {
		return manifest
	}
	own, container := map[string]section{
		kubeadm.APIServer: all.APIServer, kubeadm.ControllerManager: all.ControllerManager,
		kubeadm.Scheduler: all.Scheduler, kubeadm.Etcd: all.Etcd.Local,
	}[component], &pod.Spec.Containers[0]
	for _, arg := range own.ExtraArgs {
		container.Command = append(container.Command, "--"+arg.Name+"="+arg.Value)
	}
	container.Env = own.ExtraEnvs
	for _, v := range own.ExtraVolumes {
		source := corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: v.HostPath, Type: &v.PathType}}
		mount := corev1.VolumeMount{Name: v.Name, MountPath: v.MountPath, ReadOnly: v.ReadOnly}
		pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: v.Name, VolumeSource: source})
		container.VolumeMounts = append(container.VolumeMounts, mount)
	}
	manifest, _ = yaml.Marshal(pod)
	return manifest
}

// kubeletTarget begins the names of the patches for the kubelet's configuration.
const kubeletTarget = "kubeletconfiguration"

// patched applies the patches in a directory that are for a target.
func (m *machine) patched(dir, target string, text []byte) (_ []byte, err error) {
	m.world.mu.Lock()
	defer m.world.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(m.files)) {
		if !strings.HasPrefix(name, dir+"/"+target) {
			continue
		}
		if text, err = applyPatch(name, m.files[name], text); err != nil {
			return nil, err
		}
	}
	return text, nil
}

func applyPatch(name string, patch, text []byte) ([]byte, error) {
	doc, err := yaml.YAMLToJSON(text)
	if err == nil {
		patch, err = yaml.YAMLToJSON(patch)
	}
	switch {
	case err != nil:
	case strings.Contains(name, "+json."):
		var operations jsonpatch.Patch
		if operations, err = jsonpatch.DecodePatch(patch); err == nil {
			doc, err = operations.Apply(doc)
		}
	case strings.Contains(name, kubeletTarget):
		doc, err = jsonpatch.MergePatch(doc, patch)
	default:
		doc, err = strategicpatch.StrategicMergePatch(doc, patch, corev1.Pod{})
	}
	if err != nil {
		return nil, err
	}
	return yaml.JSONToYAML(doc)
}

// writePatched writes a file with the patches for its target in the directory of --patches.
func (c call) writePatched(file, target string, text []byte) error {
	text, err := c.patched(kubeadm.FlagIn(c.args, "patches"), target, text)
	if err == nil {
		c.put(file, text)
	}
	return err
}

func (c call) render() (err error) {
	if c.program(c.args[0]).IsZero() {
		return fmt.Errorf("cannot run %s", c.args[0])
	}
	cluster, found := kubeadm.ClusterConfigIn(c.stdin)
	if !found {
		c.print("refused error: no ClusterConfiguration")
		return nil
	}
	documents := append(bytes.Split(c.stdin, []byte("\n---\n")), []byte("kind: KubeletConfiguration\n"))
	kubelet := documents[min(2, len(documents)-1)]
	var init struct{ Patches struct{ Directory string } }
	_ = yaml.Unmarshal(documents[0], &init) // kwiz has written it
	show := func(name string, content []byte) {
		c.print("file %s %s", base64.StdEncoding.EncodeToString(content), name)
	}
	showPatched := func(name, target string, content []byte) {
		content, failure := c.patched(init.Patches.Directory, target, content)
		show(name, content)
		err = cmp.Or(err, failure)
	}
	for _, part := range c.args[1:] {
		switch host.Part(part) {
		case host.ControlPlaneManifests:
			for _, component := range components[1:] {
				showPatched(component+".yaml", component, c.configured(component, cluster))
			}
		case host.EtcdManifest:
			showPatched("etcd.yaml", kubeadm.Etcd, c.configured(kubeadm.Etcd, cluster))
		case host.KubeletFiles:
			showPatched("config.yaml", kubeletTarget, kubelet)
		case host.ImageList:
			names := append([]string{kube.CoreDNS.Name, kube.KubeProxy.Name, "pause"}, components...)
			images := lists.Map(names, func(name string) string { return image(name, cluster) })
			show(part, []byte(strings.Join(images, "\n")))
		case host.MigratedConfig:
			show(part, cluster.Text())
		case host.StrictCheck:
			c.checkFields(kubeadm.ClusterKind, cluster.Text(), new(sections),
				"apiServer", "controllerManager", "scheduler")
			c.checkFields(kubeadm.KubeletKind, kubelet, new(kubeletv1beta1.KubeletConfiguration))
		}
	}
	return err
}

// checkFields refuses, in kubeadm's words, what does not fit a type. If fields are named, it looks only at those.
func (c call) checkFields(kind string, text []byte, into any, fields ...string) {
	var doc map[string]any
	_ = yaml.Unmarshal(text, &doc) // kwiz has written it
	maps.DeleteFunc(doc, func(name string, _ any) bool { return fields != nil && !slices.Contains(fields, name) })
	text, _ = json.Marshal(doc)
	unknown, err := strict.UnmarshalStrict(text, into)
	if err = cmp.Or(append(unknown, err)...); err != nil {
		c.print("refused error: error unmarshaling configuration schema.GroupVersionKind{Kind:%q}: %v", kind, err)
	}
}
