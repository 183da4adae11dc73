package kubeadm

import (
	"bytes"
	"maps"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"
)

// SandboxFlag is one that kubeadm itself has long written for the kubelet. Only the kubeadm of v1.35 takes it
// out again, and the kubelet does not start with it from then on. So a node that skips that minor needs help.
const SandboxFlag = "pod-infra-container-image"

var sandboxFlag = regexp.MustCompile(` ?--` + SandboxFlag + `=[^\s"']*`)

// WithoutSandboxFlag takes the SandboxFlag out of kubeadm-flags.env.
func WithoutSandboxFlag(flags []byte) []byte { return sandboxFlag.ReplaceAll(flags, nil) }

var (
	// plainFlags is kubeadm-flags.env as kubeadm writes it.
	plainFlags = regexp.MustCompile(`^(KUBELET_KUBEADM_ARGS="( ?--[\w-]+=[^\s"]*)*"\n?)?$`)
	flagsLine  = regexp.MustCompile(`(?m)^KUBELET_KUBEADM_ARGS=.*`)
	plainFlag  = regexp.MustCompile(` ?(--[\w-]+=)[^\s"]*`)
)

// SurvivesRewrite reports whether kubeadm-flags.env is one line of flags with values. When kubeadm takes a flag out
// of that file, it also drops comments, other variables, and flags that are written in another way.
func SurvivesRewrite(flags []byte) bool { return plainFlags.Match(flags) }

// UndoRewrite is the old kubeadm-flags.env without the flags that kubeadm has meant to take out of it.
// If written is no rewrite of old, it is returned as it is.
func UndoRewrite(old, written []byte) []byte {
	// kubeadm joins a flag to its value with =. If the file goes on after the line, the last value gets its quote.
	spelling := strings.NewReplacer("=", " ", `\`, "")
	isNew := func(flag []byte) bool {
		return !strings.Contains(spelling.Replace(string(old)), spelling.Replace(strings.TrimSpace(string(flag))))
	}
	if len(written) == 0 || slices.ContainsFunc(plainFlag.FindAll(written, -1), isNew) {
		return written
	}
	return flagsLine.ReplaceAllFunc(old, func(line []byte) []byte {
		return plainFlag.ReplaceAllFunc(line, func(flag []byte) []byte {
			if bytes.Contains(written, plainFlag.FindSubmatch(flag)[1]) {
				return flag
			}
			return nil
		})
	})
}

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

// KubeletKind is the kind of a kubelet's configuration.
const KubeletKind = "KubeletConfiguration"

// KubeletDropIn is a file for a kubelet's --config-dir.
func KubeletDropIn(settings map[string]any) ([]byte, error) {
	doc := object{"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": KubeletKind}
	maps.Copy(doc, settings)
	return yaml.Marshal(doc)
}

var flagsStart = regexp.MustCompile(`(?m)^KUBELET_KUBEADM_ARGS="`)

// WithConfigDir adds --config-dir to kubeadm-flags.env. It is nil if the file does not have kubeadm's variable.
func WithConfigDir(flags []byte, dir string) []byte {
	at := flagsStart.FindIndex(flags)
	if at == nil {
		return nil
	}
	flag, rest := "--config-dir="+dir, flags[at[1]:]
	if !bytes.HasPrefix(rest, []byte(`"`)) {
		flag += " "
	}
	return slices.Concat(flags[:at[1]], []byte(flag), rest)
}
