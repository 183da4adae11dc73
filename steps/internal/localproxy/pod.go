// Package localproxy reads and edits the nginx or haproxy that a node runs as a static pod,
// to spread its own requests over the API servers. It does no I/O.
package localproxy

import (
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

// Program is the name of the proxy's processes.
type Program string

// The proxies.
const (
	Nginx   Program = "nginx"
	HAProxy Program = "haproxy"
)

// defaults has, for each proxy, the flag that names its configuration file, and the official image's default.
var defaults = map[Program]struct{ flag, file string }{
	Nginx:   {"-c", "/etc/nginx/nginx.conf"},
	HAProxy: {"-f", "/usr/local/etc/haproxy/haproxy.cfg"},
}

// Pod is a proxy on its host's network, with settings from a file of the host's.
type Pod struct {
	Program Program
	File    string // on the host
	Inside  string // the same file, in the container
}

// InManifest finds the proxy in a static pod's manifest.
func InManifest(manifest []byte) (Pod, bool) {
	var pod corev1.Pod
	if yaml.Unmarshal(manifest, &pod) != nil {
		return Pod{}, false
	}
	return In(pod.Spec)
}

// In finds the proxy among a pod's containers.
func In(spec corev1.PodSpec) (Pod, bool) {
	for _, c := range spec.Containers {
		for _, program := range []Program{Nginx, HAProxy} {
			if !spec.HostNetwork || !strings.Contains(path.Base(c.Image)+" "+c.Name, string(program)) {
				continue
			}
			inside, args := defaults[program].file, slices.Concat(c.Command, c.Args)
			if at := slices.Index(args, defaults[program].flag); at >= 0 && at+1 < len(args) && path.IsAbs(args[at+1]) {
				inside = path.Clean(args[at+1])
			}
			if file := onHost(spec, c, inside); file != "" {
				return Pod{program, file, inside}, true
			}
		}
	}
	return Pod{}, false
}

// onHost follows a path out of a container, through the deepest mount that holds it.
func onHost(spec corev1.PodSpec, c corev1.Container, inside string) (file string) {
	deepest := 0
	for _, mount := range c.VolumeMounts {
		point := path.Clean(mount.MountPath)
		rest, holds := strings.CutPrefix(inside+"/", point+"/")
		isVolume := func(v corev1.Volume) bool { return v.Name == mount.Name && v.HostPath != nil }
		at := slices.IndexFunc(spec.Volumes, isVolume)
		if holds && at >= 0 && len(point) > deepest {
			file, deepest = path.Join("/", spec.Volumes[at].HostPath.Path, mount.SubPath, rest), len(point)
		}
	}
	return file
}
