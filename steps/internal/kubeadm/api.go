package kubeadm

import "kwiz/steps/internal/release"

type object = map[string]any

const v1beta3 = "kubeadm.k8s.io/v1beta3"

// apiVersion is the one that the kubeadm of version v speaks.
func apiVersion(v release.Version) string { return "kubeadm.k8s.io/" + release.Of(v).KubeadmAPI }

// arg is a flag that kubeadm passes on to a component.
type arg struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// extraArgs is a list from v1beta4 on, and a mapping before.
func extraArgs(v release.Version, args []arg) any {
	if apiVersion(v) != v1beta3 {
		return args
	}
	mapping := object{}
	for _, a := range args {
		mapping[a.Name] = a.Value
	}
	return mapping
}
