// Package etcdconf reads how an etcd member is set up on its host, and writes the
// same for another. It edits text, so that all else in a file stays. It does no I/O.
package etcdconf

import (
	"cmp"
	"maps"
	"net/url"
	"path"
	"slices"
	"strings"

	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/release"
	"kwiz/steps/internal/systemd"
)

// Layout is how a member was installed.
type Layout string

// The layouts. Empty is a host with no etcd.
const (
	Package   Layout = "package"    // Debian's etcd-server
	Binaries  Layout = "binaries"   // under a unit of the operator's own
	StaticPod Layout = "static pod" // stacked, or under a kubelet of its own
	Unknown   Layout = "unknown"    // a wrapper script, or a --config-file
)

// Setup is a member's installation, whether it runs or not.
type Setup struct {
	Layout Layout
	systemd.Service
	Image string
	Files Files // those that an operator would edit

	args []string
	env  map[string]string
}

// FromManifest reads a static pod.
func FromManifest(file string, manifest []byte) Setup {
	pod := kubeadm.ParseStaticPod(kubeadm.Etcd, manifest)
	if !pod.Exists() {
		return Setup{}
	}
	s := Setup{Layout: StaticPod, Image: pod.Image, Files: Files{{file, string(manifest), Manifest}}, args: pod.Args()}
	s.Version = pod.Version()
	return s.ifUnderstood()
}

// FromService reads a unit, given the contents of the files that it names.
func FromService(service systemd.Service, contents map[string][]byte) Setup {
	s := Setup{Layout: Binaries, Service: service}
	if service.Packaged {
		s.Layout = Package
	}
	for _, file := range service.UnitFiles {
		if !service.Packaged || strings.HasPrefix(file, "/etc/") {
			s.Files = append(s.Files, File{file, string(contents[file]), Unit})
		}
	}
	for _, file := range service.EnvFiles {
		s.Files = append(s.Files, File{file, string(contents[file]), Environment})
	}
	s.args, s.env = service.NextStart(contents)
	if path.Base(service.Program) != "etcd" {
		s.Layout = Unknown
	}
	return s.ifUnderstood()
}

func (s Setup) ifUnderstood() Setup {
	if s.Get("config-file") != "" {
		s.Layout = Unknown
	}
	return s
}

// Get is the value of a setting, by its flag's name, wherever it is given.
func (s Setup) Get(setting string) string {
	return cmp.Or(kubeadm.FlagIn(s.args, setting), s.env[variable(setting)])
}

// Start is the command line of the member's next start, and those of its variables that are etcd's.
func (s Setup) Start() (args, env []string) {
	for _, name := range slices.Sorted(maps.Keys(s.env)) {
		if strings.HasPrefix(name, "ETCD_") && s.env[name] != "" {
			env = append(env, name+"="+s.env[name])
		}
	}
	return s.args, env
}

// List is the value of a setting that holds several.
func (s Setup) List(setting string) []string {
	return strings.FieldsFunc(s.Get(setting), func(r rune) bool { return r == ',' || r == ' ' })
}

// Given names the settings that begin with prefix. A flag counts even if it is
// switched off, since a release that has dropped it will not start either way.
func (s Setup) Given(prefix string) []string {
	var names []string
	for _, arg := range s.args {
		if flag, isFlag := strings.CutPrefix(arg, "--"); isFlag {
			name, _, _ := strings.Cut(flag, "=")
			names = append(names, name)
		}
	}
	for name, value := range s.env {
		name, isSetting := strings.CutPrefix(name, "ETCD_")
		if isSetting && value != "" && value != "false" && value != "off" {
			names = append(names, strings.ReplaceAll(strings.ToLower(name), "_", "-"))
		}
	}
	names = lists.Filter(names, func(name string) bool { return strings.HasPrefix(name, prefix) })
	if len(names) == 0 {
		return nil
	}
	slices.Sort(names)
	return names
}

// IsFlag reports whether the setting is on the command line. etcd will not start if it is in the environment too.
func (s Setup) IsFlag(setting string) bool { return kubeadm.FlagIn(s.args, setting) != "" }

func variable(setting string) string {
	return "ETCD_" + strings.ToUpper(strings.ReplaceAll(setting, "-", "_"))
}

// Name is the member's name.
func (s Setup) Name() string { return cmp.Or(s.Get("name"), "default") }

// PeerURLs are the URLs that the member advertises to peers. A newly installed package has none.
func (s Setup) PeerURLs() []string { return s.List("initial-advertise-peer-urls") }

// ClientURLs are the URLs that the member advertises to clients.
func (s Setup) ClientURLs() []string { return s.List("advertise-client-urls") }

// DataDir is the parent of the directory named member. It is empty if it depends on the working directory.
func (s Setup) DataDir() string {
	if dir := s.Get("data-dir"); path.IsAbs(dir) {
		return path.Clean(dir)
	}
	return ""
}

// TagAt is the tag of the static pod's image at another version, spelt alike: v3.6.5, or kubeadm's 3.6.5-0.
func (s Setup) TagAt(v release.Version) string {
	if image, _, _ := strings.Cut(s.Image, "@"); strings.HasPrefix(image[strings.LastIndexByte(image, ':')+1:], "v") {
		return v.String()
	}
	return strings.TrimPrefix(v.String(), "v") + "-0"
}

// ImageAt is the static pod's image at another version.
func (s Setup) ImageAt(v release.Version) string {
	image, _, _ := strings.Cut(s.Image, "@")
	if at := strings.LastIndexByte(image, ':'); at > strings.LastIndexByte(image, '/') {
		image = image[:at]
	}
	return image + ":" + s.TagAt(v)
}

// Alone reports whether the member is set up to bootstrap a cluster of one.
func (s Setup) Alone() bool {
	return len(s.List("initial-cluster")) <= 1 && s.Get("initial-cluster-state") != "existing"
}

// Pair is the paths of a certificate, its key, and the CAs that it is checked against.
type Pair struct{ Certificate, Key, CA string }

// Pairs lists the member's certificates, starting with that of the client port.
func (s Setup) Pairs() []Pair {
	clients, peers := s.Get("trusted-ca-file"), s.Get("peer-trusted-ca-file")
	clients, peers = cmp.Or(clients, peers), cmp.Or(peers, clients)
	var pairs []Pair
	for _, p := range []Pair{
		{s.Get("cert-file"), s.Get("key-file"), clients},
		{s.Get("peer-cert-file"), s.Get("peer-key-file"), peers},
		{s.Get("client-cert-file"), s.Get("client-key-file"), clients},
		{s.Get("peer-client-cert-file"), s.Get("peer-client-key-file"), peers},
		{s.env["ETCDCTL_CERT"], s.env["ETCDCTL_KEY"], clients},
	} {
		listed := slices.ContainsFunc(pairs, func(o Pair) bool { return o.Certificate == p.Certificate })
		if p.Certificate != "" && !listed {
			pairs = append(pairs, p)
		}
	}
	return pairs
}

// Trust lists the files, CAs and revocation lists, that are the same on every member.
func (s Setup) Trust() []string {
	cas := []string{s.Get("trusted-ca-file"), s.Get("peer-trusted-ca-file")}
	files := lists.Distinct(append(cas, s.Get("client-crl-file"), s.Get("peer-crl-file")))
	slices.Sort(files)
	return files
}

// Hosts lists the names and addresses in URLs.
func Hosts(urls ...string) []string {
	var hosts []string
	for _, text := range urls {
		if u, err := url.Parse(text); err == nil && !slices.Contains(hosts, u.Hostname()) {
			hosts = append(hosts, u.Hostname())
		}
	}
	return hosts
}

// PeerHosts lists the names and addresses in the value of initial-cluster, or in a list of bare URLs.
func PeerHosts(members string) []string {
	url := func(entry string) string { return entry[strings.IndexByte(entry, '=')+1:] }
	return Hosts(lists.Map(strings.Split(members, ","), url)...)
}
