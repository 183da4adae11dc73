package kubeadm

import (
	"bytes"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"kwiz/steps/config"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/release"
)

// Join is what a host needs to know to join.
type Join struct {
	Version    release.Version // of the kubeadm that will read this
	Name       string
	Addresses  []string // one of each family, the leading one first
	KubeletDir string   // the kubelet's --config-dir
	Flags      []string // more of the kubelet's, as --NAME=VALUE
	Runtime    string
	CAFile     string // where the cluster's CA goes, unless that is kubeadm's usual place
	Discovery  string // a kubeconfig on the host that has the endpoint, the CA and the token
	Token      string
	APIPort    int            // makes it a control plane
	Untainted  bool           // a control plane that also takes workloads
	Taints     []corev1.Taint // besides a control plane's own
	Settings   config.Kubeadm
}

// discoveryTimeout replaces kubeadm's five minutes: the endpoint has taken the token a moment before.
const discoveryTimeout = "1m0s"

// Render writes the JoinConfiguration in the API version that this kubeadm speaks.
func (j Join) Render() ([]byte, error) {
	doc := j.document()
	if discovery, _ := doc["discovery"].(object); release.Of(j.Version).KubeadmAPI == "v1beta3" {
		discovery["timeout"] = discoveryTimeout
	} else {
		doc["timeouts"] = object{"discovery": discoveryTimeout}
	}
	return yaml.Marshal(doc)
}

func (j Join) document() object {
	node, endpoint := object{"name": j.Name}, object{"bindPort": j.APIPort}
	doc := object{
		"apiVersion":       apiVersion(j.Version),
		"kind":             "JoinConfiguration",
		"nodeRegistration": node,
		// Unlike discovery by token, this need not wait for the controller manager to sign cluster-info.
		"discovery": object{"file": object{"kubeConfigPath": j.Discovery}, "tlsBootstrapToken": j.Token},
	}
	if j.CAFile != "" {
		doc["caCertPath"] = j.CAFile
	}
	if j.Runtime != "" {
		node["criSocket"] = j.Runtime
	}
	if len(j.Addresses) > 0 {
		endpoint["advertiseAddress"] = j.Addresses[0]
	}
	args := []arg{{"node-ip", strings.Join(j.Addresses, ",")}, {"config-dir", j.KubeletDir}}
	args = slices.DeleteFunc(args, func(a arg) bool { return a.Value == "" })
	for _, flag := range j.Flags {
		name, value, _ := strings.Cut(strings.TrimLeft(flag, "-"), "=")
		args = append(args, arg{name, value})
	}
	if len(args) > 0 {
		node["kubeletExtraArgs"] = extraArgs(j.Version, args)
	}
	if j.APIPort != 0 {
		doc["controlPlane"] = object{"localAPIEndpoint": endpoint}
	}
	if j.Untainted || len(j.Taints) > 0 {
		taints := append([]corev1.Taint{}, j.Taints...)
		if j.APIPort != 0 && !j.Untainted {
			const role = "node-role.kubernetes.io/control-plane"
			taints = append(taints, corev1.Taint{Key: role, Effect: corev1.TaintEffectNoSchedule})
		}
		node["taints"] = taints
	}
	if ignored := j.Settings.IgnorePreflightErrors; len(ignored) > 0 {
		node["ignorePreflightErrors"] = ignored
	}
	if j.Settings.Patches != "" {
		doc["patches"] = object{"directory": j.Settings.Patches}
	}
	return doc
}

type object = map[string]any

// apiVersion is the configuration API version of kubeadm v.
func apiVersion(v release.Version) string { return "kubeadm.k8s.io/" + release.Of(v).KubeadmAPI }

// arg is a flag that kubeadm passes on to a component.
type arg struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// extraArgs is a list from v1beta4 on, and a mapping before.
func extraArgs(v release.Version, args []arg) any {
	if release.Of(v).KubeadmAPI != "v1beta3" {
		return args
	}
	mapping := object{}
	for _, a := range args {
		mapping[a.Name] = a.Value
	}
	return mapping
}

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
		text, err = KubeletDropIn(i.Kubelet)
		documents = append(documents, text)
	}
	return bytes.Join(documents, []byte("---\n")), err
}
