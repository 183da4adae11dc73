package kubeadm

import (
	"slices"
	"strings"
)

// The phases of kubeadm's add-ons.
const (
	CoreDNS   = "addon/coredns"
	KubeProxy = "addon/kube-proxy"
)

// migrated lists the plug-ins of CoreDNS that kubeadm can carry over to a new version.
var migrated = strings.Fields("autopath cache errors forward health hosts k8s_external kubernetes log loadbalance loop prometheus ready reload rewrite")

// Unmigrated lists the other plug-ins in a Corefile.
func Unmigrated(corefile []byte) (plugins []string) {
	depth := 0
	for line := range strings.Lines(string(corefile)) {
		line, _, _ = strings.Cut(line, "#")
		if words := strings.Fields(line); depth == 1 && len(words) > 0 && words[0] != "}" && !slices.Contains(migrated, words[0]) {
			plugins = append(plugins, words[0])
		}
		depth += strings.Count(line, "{") - strings.Count(line, "}")
	}
	return slices.Compact(slices.Sorted(slices.Values(plugins)))
}
