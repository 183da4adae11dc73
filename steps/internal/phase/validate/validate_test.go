package validate

import (
	"fmt"
	"strings"
	"testing"

	"kwiz/steps/internal/host"
)

// The errors are those of Kubernetes v1.34.3 and etcd 3.5 and 3.6.
func TestARefusalNamesTheSettingAndItsSources(t *testing.T) {
	sources := []Source{
		{"config", []byte("kind: KubeletConfiguration\nmaxPods: -1\nfeatureGates: {Old: true, Older: false}\n# Commented: true\n")},
		{"kubeadm", []byte("extraArgs:\n- name: enable-admission-plugins\n  value: NodeRestriction,PodSecurityPolicy\n" +
			"- {name: runtime-config, value: resource.k8s.io/v1alpha1=true}\n- {name: debug, value: Old=true}\n")},
		{"defaults", []byte(`KUBELET_EXTRA_ARGS="--cloud-config=/etc/cloud.conf --containerd /run/x"`)},
	}
	for cause, want := range map[string]string{
		"unrecognized feature gate: Old":                                                                                    "Old [config kubeadm]",
		"unrecognized feature gate: Older":                                                                                  "Older [config]",
		"unrecognized feature gate: Commented":                                                                              " []",
		"cannot set feature gate Older to false, feature is locked to true":                                                 "Older [config]",
		"failed to parse kubelet flag: unknown flag: --cloud-config":                                                        "cloud-config [defaults]",
		"failed to parse kubelet flag: unknown flag: --containerd":                                                          "containerd [defaults]",
		"flag provided but not defined: -debug":                                                                             "debug [kubeadm]",
		"flag provided but not defined: -feature-gates":                                                                     " []",
		`enable-admission-plugins plugin "PodSecurityPolicy" is unknown`:                                                    "PodSecurityPolicy [kubeadm]",
		"group version resource.k8s.io/v1alpha1 that has not been registered":                                               "resource.k8s.io/v1alpha1 [kubeadm]",
		"invalid configuration: maxPods (--max-pods) -1 must not be a negative number, path: &TypeMeta{Kind:,APIVersion:,}": "maxPods [config]",
		"the name and value of this kind are not true":                                                                      " []",
	} {
		refusal := Explain(cause, sources)
		if got := fmt.Sprint(refusal.Setting, " ", refusal.Sources); got != want {
			t.Errorf("%s: got %q, want %q", cause, got, want)
		}
	}
}

func TestWithoutArg(t *testing.T) {
	const args = "kubelet --old=1 --older 2 --bare --gates=A=true,B=false --only=C=true --v 2"
	for setting, gone := range map[string]string{
		"old": " --old=1", "older": " --older 2", "bare": " --bare", "A": "A=true,", "C": " --only=C=true",
		"kubelet": "", "": "", "ol": "",
	} {
		got := strings.Join(withoutArg(strings.Fields(args), setting), " ")
		if want := strings.Replace(args, gone, "", 1); got != want {
			t.Errorf("without %q: got %q, want %q", setting, got, want)
		}
	}
}

func TestOnlyAnErrorShowsThatAProgramGotAsFarAsPlanned(t *testing.T) {
	for output, want := range map[string]bool{
		`F0102 15:04:05.000000 9 instance.go:249] Reconciler not implemented: ` + accepted:                                    true,
		`E0102 15:04:05.000000 9 run.go:72] "command failed" err="error creating storage factory: context deadline exceeded"`: true,
		`{"level":"fatal","msg":"failed to list data directory","error":"open /dev/null/` + accepted + `"}`:                   true,
		`{"level":"info","msg":"Running: ","args":["--data-dir=/dev/null/` + accepted + `"]}`:                                 false,
		`I0102 15:04:05.000000 9 flags.go:64] FLAG: --lock-file="` + accepted + `"`:                                           false,
	} {
		if got := isAccepted(host.Exit{Status: 1, Output: []string{output}}); got != want {
			t.Errorf("%s: accepted is %t", output, got)
		}
	}
}

func TestAVariableThatEtcdIgnoresCountsUnlessItIsOff(t *testing.T) {
	var exit host.Exit
	for _, variable := range []string{"ETCD_ENABLE_V2=true", "ETCD_PROXY=off"} {
		exit.Output = append(exit.Output, `{"level":"warn","msg":"unrecognized environment variable","environment-variable":"`+variable+`"}`)
	}
	if got := fmt.Sprint(ignoredVariables(exit)); got != "[ETCD_ENABLE_V2]" {
		t.Errorf("got %s", got)
	}
}
