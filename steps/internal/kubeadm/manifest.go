package kubeadm

import (
	"cmp"
	"net"
	"path"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"kwiz/steps/internal/lists"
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
	Image  string
	Env    []string // NAME=VALUE
	Mounts []HostPath
	args   []string
}

// HostPath is a file or directory of the host's, and where a container sees it.
type HostPath struct{ Source, Target string }

// ParseStaticPod reads a component's manifest. Like the kubelet, it ignores a broken manifest.
func ParseStaticPod(component string, manifest []byte) StaticPod {
	var pod corev1.Pod
	if yaml.Unmarshal(manifest, &pod) != nil {
		return StaticPod{}
	}
	for _, c := range pod.Spec.Containers {
		if c.Name == component {
			env := lists.Map(c.Env, func(v corev1.EnvVar) string { return v.Name + "=" + v.Value })
			return StaticPod{c.Image, env, hostPaths(pod.Spec.Volumes, c), slices.Concat(c.Command, c.Args)}
		}
	}
	return StaticPod{}
}

func hostPaths(volumes []corev1.Volume, c corev1.Container) (paths []HostPath) {
	for _, mount := range c.VolumeMounts {
		for _, v := range volumes {
			if v.Name == mount.Name && v.HostPath != nil {
				paths = append(paths, HostPath{path.Join(v.HostPath.Path, mount.SubPath), mount.MountPath})
			}
		}
	}
	return paths
}

// Exists reports whether the host runs the component.
func (p StaticPod) Exists() bool { return p.Image != "" }

// Version is the version in the image's tag.
func (p StaticPod) Version() release.Version { return release.Reported(Tag(p.Image)) }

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
