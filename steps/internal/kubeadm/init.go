package kubeadm

import (
	"bytes"
	"maps"
	"slices"

	"sigs.k8s.io/yaml"

	"kwiz/steps/config"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/release"
)

// NewCluster is what goes into the ClusterConfiguration of a cluster that is not yet created.
type NewCluster struct {
	Version        release.Version
	Endpoint       string
	Pods, Services string
	SANs           []string
	Etcd           *ExternalEtcd     // nil for a stacked one
	Flags          map[string]string // the API servers' extra ones
	Mounts         []Mount           // the API servers' extra ones
}

// Mount is a host directory that a static pod sees under the same path.
type Mount struct {
	Name, Dir string
	Writable  bool
}

// Config renders the ClusterConfiguration, in the API version of the cluster's kubeadm.
func (n NewCluster) Config() (ClusterConfig, error) {
	api := object{"certSANs": n.SANs}
	doc := object{
		"apiVersion": apiVersion(n.Version), "kind": "ClusterConfiguration", "apiServer": api,
		"kubernetesVersion": n.Version.String(), "controlPlaneEndpoint": n.Endpoint,
		"networking": object{"podSubnet": n.Pods, "serviceSubnet": n.Services},
	}
	if len(n.Flags) > 0 {
		args := lists.Map(slices.Sorted(maps.Keys(n.Flags)), func(name string) arg { return arg{name, n.Flags[name]} })
		var volumes []object
		for _, m := range n.Mounts {
			volumes = append(volumes, object{
				"name": m.Name, "hostPath": m.Dir, "mountPath": m.Dir,
				"readOnly": !m.Writable, "pathType": "DirectoryOrCreate",
			})
		}
		api["extraArgs"], api["extraVolumes"] = extraArgs(n.Version, args), volumes
	}
	if n.Etcd != nil {
		doc["etcd"] = object{"external": n.Etcd}
	}
	text, err := yaml.Marshal(doc)
	if err != nil {
		return ClusterConfig{}, err
	}
	return ParseClusterConfig(text)
}

// Init is what the first control plane needs to know. Its node is registered as one that joins would be.
type Init struct {
	Node    Join
	Cluster ClusterConfig
	Kubelet config.Kubelet // every node's
}

// Render writes the documents for kubeadm init.
func (i Init) Render() ([]byte, error) {
	doc := i.Node.document()
	controlPlane, _ := doc["controlPlane"].(object)
	doc["kind"], doc["localAPIEndpoint"] = "InitConfiguration", controlPlane["localAPIEndpoint"]
	// kubeadm insists on a token, and would leave one for a day. Each join gets its own.
	doc["bootstrapTokens"] = []object{{"ttl": "1s"}}
	delete(doc, "controlPlane")
	delete(doc, "discovery")
	text, err := yaml.Marshal(doc)
	if err != nil {
		return nil, err
	}
	documents := [][]byte{i.Cluster.text, text}
	if len(i.Kubelet) > 0 {
		kubelet := object{"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration"}
		maps.Copy(kubelet, i.Kubelet)
		text, err = yaml.Marshal(kubelet)
		documents = append(documents, text)
	}
	return bytes.Join(documents, []byte("---\n")), err
}
