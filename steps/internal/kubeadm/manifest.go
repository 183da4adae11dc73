package kubeadm

import (
	"cmp"
	"fmt"
	"maps"
	"net"
	"regexp"
	"slices"
	"strconv"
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

var (
	// incidental matches the flags that say how a member once joined, or that follow etcd's version.
	incidental = regexp.MustCompile(`^--(initial-cluster|` +
		`(experimental-)?(initial-corrupt-check|watch-progress-notify-interval)|` +
		`feature-gates=InitialCorruptCheck=true$)`)
	secret = regexp.MustCompile(`(?i)(\benv\[.*\]\.value: |^--[\w-]*(?:secret|password|token|key)=)[^/].*|` +
		`(://)[^/\s]*@`)
	imageTag = regexp.MustCompile(`:[^/]*$`)
)

// Drift lists what a manifest would lose, after "-", and get in its place, after "+", if stock replaced it.
// Layout and order do not count. Values that may be secret are left out.
func Drift(component string, manifest, stock []byte) (diff []string) {
	have, want := settings(component, manifest), settings(component, stock)
	keys := slices.Concat(slices.Collect(maps.Keys(have)), slices.Collect(maps.Keys(want)))
	slices.Sort(keys)
	for _, key := range slices.Compact(keys) {
		// kubeadm mounts whichever directories of certificates a host has by now, and nothing is lost by that.
		if slices.Equal(have[key], want[key]) || have[key] == nil && !strings.HasPrefix(key, "--") {
			continue
		}
		for _, line := range have[key] {
			diff = append(diff, "- "+secret.ReplaceAllString(line, "$1$2…"))
		}
		for _, line := range want[key] {
			diff = append(diff, "+ "+secret.ReplaceAllString(line, "$1$2…"))
		}
	}
	return diff
}

// settings flattens a manifest into lines, by the flag or field that they set.
func settings(component string, manifest []byte) map[string][]string {
	var doc any
	_ = yaml.Unmarshal(manifest, &doc) // a broken one sets nothing
	lines, own := map[string][]string{}, ".spec.containers["+component+"]."
	walk("", doc, func(field, value string) {
		switch field = strings.TrimPrefix(strings.TrimPrefix(field, own), "."); {
		case strings.HasSuffix(field, "["+value+"].name"), incidental.MatchString(value):
		case strings.HasPrefix(strings.ToLower(field), "env[no_proxy]"): // an upgrade carries it over
		case (field == "command" || field == "args") && strings.HasPrefix(value, "--"):
			flag, list, _ := strings.Cut(value, "=")
			if flag == "--etcd-servers" {
				value = flag + "=" + strings.Join(slices.Sorted(strings.SplitSeq(list, ",")), ",")
			}
			lines[flag] = append(lines[flag], value)
		case field == "image":
			lines[field] = []string{"image: " + imageTag.ReplaceAllString(value, "")}
		default:
			lines[field] = append(lines[field], field+": "+value)
		}
	})
	return lines
}

// walk visits every value that is set. It identifies the objects in a list by their names.
func walk(field string, node any, visit func(field, value string)) {
	switch node := node.(type) {
	case nil:
	case object:
		for key, value := range node {
			walk(field+"."+key, value, visit)
		}
	case []any:
		for i, item := range node {
			if fields, isObject := item.(object); isObject {
				name, _ := fields["name"].(string)
				walk(fmt.Sprintf("%s[%s]", field, cmp.Or(name, strconv.Itoa(i))), item, visit)
			} else {
				walk(field, item, visit)
			}
		}
	default:
		visit(field, fmt.Sprint(node))
	}
}
