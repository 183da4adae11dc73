package progress

import (
	"regexp"
	"strings"
)

// noise matches what kubeadm and the package managers print on every run, and what needs no action under kwiz.
var noise = regexp.MustCompile(strings.Join([]string{
	`^I\d{4} [\d:.]+ +\d+ (version|kubelet|loader|reflector|request)\.go:`,
	`remote version is much newer|could not fetch a Kubernetes version from the internet`,
	`falling back to the local client version|detected that the sandbox image`,
	`Usage of the --config flag with kubeadm config types|Using temporary directory .* for kubelet`,
	`No kubeadm config, using etcd pod spec|Use 'kubeadm init phase upload-config|FYI: You can look at this config`,
	`You can also perform this action (in )?beforehand|This might take a minute or two`,
	`^The reset process does not|^If your cluster was setup to utilize IPVS|^If you wish to reset iptables`,
	`^to reset your system's IPVS|^Please, check the contents of|^network filtering rules and kubeconfig files`,
	`^For information on how to perform this cleanup|^\s*https://k8s.io/docs/reference/setup-tools/kubeadm/`,
	`^Run 'kubectl get nodes'|^To start (administering|using) your cluster|\$HOME/\.kube`,
	`"Unable to read config path" err="path does not exist, ignoring"`,
	`can only promote a learner member which is in sync with leader`,
	`^debconf: |^\(Reading database|^Reading (package lists|state information)|^Building dependency tree`,
}, "|"))

// KindOf is Noise or Output, for a line that a host has printed.
func KindOf(line string) LineKind {
	if noise.MatchString(line) {
		return Noise
	}
	return Output
}
