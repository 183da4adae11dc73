package kubeadm

import (
	"cmp"
	"net"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"kwiz/steps/internal/release"
)

// The static pods of a control plane, named as their manifests and containers are.
const (
	APIServer         = "kube-apiserver"
	ControllerManager = "kube-controller-manager"
	Scheduler         = "kube-scheduler"
	Etcd              = "etcd"
)

// Components lists them all.
var Components = []string{Etcd, APIServer, ControllerManager, Scheduler}

// StaticPod is a component as its manifest describes it. The zero value is one that the host does not run.
type StaticPod struct {
	Image string
	args  []string
}

// ParseStaticPod reads a component's manifest. Like the kubelet, it ignores a broken manifest.
func ParseStaticPod(component string, manifest []byte) StaticPod {
	var pod corev1.Pod
	if yaml.Unmarshal(manifest, &pod) != nil {
		return StaticPod{}
	}
	for _, c := range pod.Spec.Containers {
		if c.Name == component {
			return StaticPod{Image: c.Image, args: slices.Concat(c.Command, c.Args)}
		}
	}
	return StaticPod{}
}

// Exists reports whether the host runs the component.
func (p StaticPod) Exists() bool { return p.Image != "" }

// Version is the version in the image's tag.
func (p StaticPod) Version() release.Version {
	image, _, _ := strings.Cut(p.Image, "@")
	return release.Reported(image[strings.LastIndexByte(image, ':')+1:])
}

// Args is the component's command line.
func (p StaticPod) Args() []string { return p.args }

// Flag is the value that the component takes for a flag.
func (p StaticPod) Flag(name string) string { return FlagIn(p.args, name) }

// SetFlag gives a flag another value wherever a manifest, or other text, has it outside a comment.
func SetFlag(text, name, value string) (_ string, found bool) {
	given := regexp.MustCompile(`(?m)^((?:[^#\n]*[\s"'=])?--` + name + `(?:=|[ \t]+|\r?\n[ \t]*- +)["']?)[^\s"']*`)
	return given.ReplaceAllString(text, "${1}"+strings.ReplaceAll(value, "$", "$$")), given.MatchString(text)
}

// FlagIn is the value of a flag in a command line: the last one given.
func FlagIn(args []string, name string) string {
	for i, arg := range slices.Backward(args) {
		if value, found := strings.CutPrefix(arg, "--"+name+"="); found {
			return value
		}
		if arg == "--"+name && i+1 < len(args) {
			return args[i+1]
		}
	}
	return ""
}

// List is the value of a flag that holds several, with commas between.
func (p StaticPod) List(name string) []string {
	return strings.FieldsFunc(p.Flag(name), func(r rune) bool { return r == ',' })
}

// Port is the port that an API server listens on.
func (p StaticPod) Port() string { return cmp.Or(p.Flag("secure-port"), "6443") }

// Address is the HOST:PORT at which an API server is reached.
func (p StaticPod) Address() string {
	return net.JoinHostPort(cmp.Or(p.Flag("advertise-address"), "localhost"), p.Port())
}
