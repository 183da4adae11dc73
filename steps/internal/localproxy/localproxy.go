// Package localproxy reads and edits the nginx or haproxy that a node runs as a static pod,
// to spread its own requests over the API servers. It does no I/O.
package localproxy

import (
	"errors"
	"net"
	"path"
	"regexp"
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

// Proxy is a Pod with its settings.
type Proxy struct {
	Pod
	Manifest string // its path
	Text     string
	Port     string // the API servers'
}

// Server is an API server. Only haproxy has a use for the name.
type Server struct{ Name, Host string }

const (
	// A statement takes its line along: the break before it, the indent, and a comment after it.
	opening = `((?:\r?\n)?[ \t]*)\bserver[ \t]+`
	target  = `(\[[0-9A-Fa-f:.]+\]|[\w.-]+|[0-9A-Fa-f:]+):(\d+)\b`
	remark  = `(?:[ \t]*#+)?`
)

var (
	comment = regexp.MustCompile(`#[^\r\n]*`)
	// The groups are the indent, the name, the host, the port and the options.
	statements = map[Program]*regexp.Regexp{
		Nginx:   regexp.MustCompile(opening + `()` + target + `([^;#{}]*;)` + remark),
		HAProxy: regexp.MustCompile(opening + `([\w.:-]+[ \t]+)` + target + `((?:[ \t]+[^\s#]+)*)` + remark),
	}
)

// entry is a statement that names an API server.
type entry struct {
	Server
	start, end      int
	indent, options string
}

func (p Proxy) entries() (all []entry) {
	masked := comment.ReplaceAllStringFunc(p.Text, func(text string) string { return strings.Repeat("#", len(text)) })
	for _, at := range statements[p.Program].FindAllStringSubmatchIndex(masked, -1) {
		group := func(n int) string { return masked[at[2*n]:at[2*n+1]] }
		if group(4) == p.Port {
			server := Server{strings.TrimSpace(group(2)), strings.Trim(group(3), "[]")}
			all = append(all, entry{server, at[0], at[1], group(1), group(5)})
		}
	}
	return all
}

// Lists reports whether wanted accepts the host of any listed API server.
func (p Proxy) Lists(wanted func(host string) bool) bool {
	return slices.ContainsFunc(p.entries(), func(e entry) bool { return wanted(e.Host) })
}

// With lists one more API server, after the last and with its options. It also gives the new line.
func (p Proxy) With(s Server) (_ Proxy, added string) {
	all := p.entries()
	if len(all) == 0 {
		return p, ""
	}
	last, name := all[len(all)-1], ""
	if p.Program == HAProxy { // which refuses two servers of one name
		for name = s.Name; slices.ContainsFunc(all, func(e entry) bool { return e.Name == name }); {
			name += "_"
		}
		name += " "
	}
	added = "server " + name + net.JoinHostPort(s.Host, p.Port) + last.options
	p.Text = p.Text[:last.end] + last.indent + added + p.Text[last.end:]
	return p, added
}

var errLast = errors.New("the local proxy would list no API server")

// Without takes out the API servers on the unwanted hosts. It also gives their lines.
func (p Proxy) Without(unwanted func(host string) bool) (_ Proxy, dropped []string, _ error) {
	if !p.Lists(func(host string) bool { return !unwanted(host) }) {
		return p, nil, errLast
	}
	for _, e := range slices.Backward(p.entries()) {
		if unwanted(e.Host) {
			dropped = slices.Insert(dropped, 0, strings.TrimSpace(p.Text[e.start:e.end]))
			kept := ""
			// Whatever follows on its line must not end up in a comment of the line before.
			if rest := strings.TrimLeft(p.Text[e.end:], " \t"); rest != "" && rest[0] != '\r' && rest[0] != '\n' {
				kept = strings.TrimRight(e.indent, " \t")
			}
			p.Text = p.Text[:e.start] + kept + p.Text[e.end:]
		}
	}
	return p, dropped, nil
}
