package kubeadm

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"kwiz/steps/config"
	"kwiz/steps/internal/release"
)

// Join is what a host needs to know to join.
type Join struct {
	Version    release.Version // of the kubeadm that will read this
	Name       string
	Addresses  []string // one of each family, the leading one first
	KubeletDir string   // a folder of further settings
	Runtime    string
	CAFile     string // where the cluster's CA goes, unless that is kubeadm's usual place
	Discovery  string // a kubeconfig on the host that names the endpoint and the CA
	Token      string
	APIPort    int            // makes it a control plane
	Untainted  bool           // a control plane that also takes workloads
	Taints     []corev1.Taint // besides a control plane's own
	Settings   config.Kubeadm
}

// Render writes the JoinConfiguration in the API version that this kubeadm speaks.
func (j Join) Render() ([]byte, error) { return yaml.Marshal(j.document()) }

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
	if args = slices.DeleteFunc(args, func(a arg) bool { return a.Value == "" }); len(args) > 0 {
		node["kubeletExtraArgs"] = extraArgs(j.Version, args)
	}
	if j.APIPort != 0 {
		doc["controlPlane"] = object{"localAPIEndpoint": endpoint}
	}
	if j.Untainted || len(j.Taints) > 0 {
		taints := append([]corev1.Taint{}, j.Taints...)
		if j.APIPort != 0 && !j.Untainted {
			taints = append(taints, corev1.Taint{Key: "node-role.kubernetes.io/control-plane", Effect: corev1.TaintEffectNoSchedule})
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
