package kubeadm

import (
	"regexp"

	"sigs.k8s.io/yaml"
)

// SandboxFlag is one that kubeadm itself has long written for the kubelet. Only the kubeadm of v1.35 takes it
// out again, and the kubelet does not start with it from then on. So a node that skips that minor needs help.
const SandboxFlag = "pod-infra-container-image"

var sandboxFlag = regexp.MustCompile(` ?--` + SandboxFlag + `=[^\s"']*`)

// WithoutSandboxFlag takes the SandboxFlag out of kubeadm-flags.env.
func WithoutSandboxFlag(flags []byte) []byte { return sandboxFlag.ReplaceAll(flags, nil) }

// WithoutGate takes a feature gate out of a KubeletConfiguration. One that lacks the gate is returned as it is.
func WithoutGate(config []byte, gate string) []byte {
	var doc object
	_ = yaml.Unmarshal(config, &doc) // a broken one has no gates
	gates, _ := doc["featureGates"].(object)
	if _, has := gates[gate]; !has {
		return config
	}
	delete(gates, gate)
	config, _ = yaml.Marshal(doc) // it came from YAML
	return config
}
