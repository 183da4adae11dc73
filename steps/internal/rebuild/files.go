package rebuild

import (
	"maps"
	"net"
	"path"
	"regexp"
	"slices"
	"strings"

	"kwiz/steps/internal/archive"
	"kwiz/steps/internal/etcd"
	"kwiz/steps/internal/etcdconf"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/prepare"
)

// Installed is what the blank host has got by the time that its files are written.
type Installed struct{ KubeletPath, Runtime string }

// Files makes all the files of a host.
func (c Cluster) Files(h *Host, installed Installed) (archive.Files, error) {
	all := archive.Files{}
	for _, old := range h.Templates() {
		w := c.rewriter(h, old)
		if err := w.issueCertificates(); err != nil {
			return nil, err
		}
		w.rewriteSettings(installed)
		if old == h.Etcd {
			if err := w.configureMember(); err != nil {
				return nil, err
			}
		}
		for name, file := range w.files {
			all[w.paths.Path(name)] = file
		}
	}
	return all, nil
}

// rewriter turns the files of one old host into a new host's. They keep their old paths until the end.
type rewriter struct {
	Cluster
	host  *Host
	old   *archive.Host
	files archive.Files
	names etcdconf.Renaming // for the names in a certificate
	paths etcdconf.Renaming // for text and for paths
}

func (c Cluster) rewriter(h *Host, old *archive.Host) *rewriter {
	w := &rewriter{Cluster: c, host: h, old: old, files: maps.Clone(old.Files), names: c.renamingFor(h, old)}
	own := memberSettings(old)
	maps.DeleteFunc(w.files, func(name string, _ archive.File) bool {
		switch {
		case old != h.Etcd:
			return slices.Contains(own, name)
		case old != h.ControlPlane && old.ControlPlane:
			return !slices.Contains(own, name) && !slices.Contains(old.Member.Needs, name)
		}
		return false
	})
	// A certificate may have its host in its name. kubeadm's files keep theirs, even on a host that is called server.
	w.paths = maps.Clone(w.names)
	for name := range old.Files {
		if prepare.IsKubeadms(name) || path.Dir(name) == host.Manifests {
			w.paths[name] = name
		}
	}
	return w
}

// memberSettings lists the files that make a host run etcd.
func memberSettings(old *archive.Host) []string {
	if old.Member == nil {
		return nil
	}
	return slices.Concat(old.Member.UnitFiles, old.Member.EnvFiles, []string{host.ManifestOf(kubeadm.Etcd)})
}

func (w *rewriter) edit(name string, change func(text string) string) {
	if file, exists := w.files[name]; exists {
		file.Content = []byte(change(string(file.Content)))
		w.files[name] = file
	}
}

var (
	kubeconfig   = regexp.MustCompile(`^/etc/kubernetes/[\w-]+\.conf$`)
	kubeadmPatch = regexp.MustCompile(`^(etcd|kube-(apiserver|controller|scheduler)|kubeletconf).*\.(json|yaml)$`)
	// Tokens that were issued before name the issuer, whether or not that name leads anywhere.
	namesIssuer      = regexp.MustCompile(`service-account-issuer|api-audiences|oidc-`)
	forcesNewCluster = regexp.MustCompile(`(?mi)^[^#\n]*force.new.cluster`)
)

// rewriteSettings leaves the operator's other files as they are, byte for byte.
func (w *rewriter) rewriteSettings(installed Installed) {
	for name, file := range w.files {
		switch {
		case kubeconfig.MatchString(name):
			w.edit(name, func(text string) string { return w.withServer(name, text) })
		case isPEM(file) || slices.Contains(memberSettings(w.old), name):
		case kubeletFile.MatchString(name) && path.Ext(name) != ".json":
			w.edit(name, func(text string) string { return w.forKubelet(name, text, installed) })
		case kubeadmPatch.MatchString(path.Base(name)):
			w.edit(name, func(text string) string { return rename(text, w.paths.Text) })
		case name == host.KubeadmFile, path.Dir(name) == host.Manifests:
			w.edit(name, func(text string) string { return rename(text, w.renameAll) })
		}
	}
	w.edit(host.ManifestOf(kubeadm.APIServer), func(text string) string {
		if w.old.IsStacked() {
			return text
		}
		old := kubeadm.ParseStaticPod(kubeadm.APIServer, w.old.Files[host.ManifestOf(kubeadm.APIServer)].Content)
		return WithEtcdServers(text, old, w.Members, w.Lost)
	})
}

// renameAll also renames a host's name where it stands alone.
func (w *rewriter) renameAll(line string) string {
	if renamed := w.paths.Text(line); renamed != line {
		return renamed
	}
	return w.names.Words(line)
}

func rename(text string, renamed func(string) string) string {
	var out strings.Builder
	previous := ""
	for line := range strings.Lines(text) {
		// kubeadm's configuration has the value on the line after the name.
		if namesIssuer.MatchString(line) || namesIssuer.MatchString(previous) && strings.Contains(line, "value:") {
			out.WriteString(line)
		} else {
			out.WriteString(renamed(line))
		}
		previous = line
	}
	return out.String()
}

// withServer keeps a kubeconfig on its own host's API server, if it was. The admin's has the endpoint.
func (w *rewriter) withServer(name, text string) string {
	old, server := kube.ServerIn([]byte(text)), "https://"+w.Endpoint
	hosts := etcdconf.Hosts(old)
	switch {
	case old == "" || len(hosts) == 0 || hosts[0] == "localhost" || net.ParseIP(hosts[0]).IsLoopback():
		return text
	case slices.Contains(w.old.Addresses, hosts[0]) && !strings.HasSuffix(name, "admin.conf"):
		server = w.names.Words(old)
	case !prepare.IsKubeadms(name): // it may be a webhook's
		return text
	}
	return string(kube.WithServer([]byte(text), old, server))
}

// configureMember lists all members, so that one which loses its data again does not start a cluster of its own.
func (w *rewriter) configureMember() error {
	var files etcdconf.Files
	add := func(kind etcdconf.Kind, names ...string) {
		for _, name := range names {
			if file, exists := w.files[name]; exists {
				files = append(files, etcdconf.File{Path: name, Text: string(file.Content), Kind: kind})
			}
		}
	}
	add(etcdconf.Unit, w.old.Member.UnitFiles...)
	add(etcdconf.Environment, w.old.Member.EnvFiles...)
	add(etcdconf.Manifest, host.ManifestOf(kubeadm.Etcd))
	settings := map[string]string{
		"name": w.host.MemberName, "initial-cluster": w.Members.InitialCluster(""), "initial-cluster-state": "existing",
	}
	if slices.ContainsFunc(files, func(f etcdconf.File) bool { return forcesNewCluster.MatchString(f.Text) }) {
		settings["force-new-cluster"] = "false"
	}
	files, err := files.Rename(w.paths).SetAll(settings)
	for _, file := range files {
		w.edit(file.Path, func(string) string { return file.Text })
	}
	return err
}

// WithEtcdServers gives a manifest the EtcdServers that follow from those of an API server.
func WithEtcdServers(manifest string, old kubeadm.StaticPod, members etcd.Members, lost []string) string {
	want := EtcdServers(old.List("etcd-servers"), members, lost)
	manifest, _ = kubeadm.SetFlag(manifest, "etcd-servers", strings.Join(want, ","))
	return manifest
}

// EtcdServers puts the members into a list of client URLs that names a lost host. That of a load balancer stays.
func EtcdServers(list []string, members etcd.Members, lost []string) []string {
	isLost := func(url string) bool {
		return slices.ContainsFunc(etcdconf.Hosts(url), func(name string) bool { return slices.Contains(lost, name) })
	}
	if len(members) == 0 || !slices.ContainsFunc(list, isLost) {
		return list
	}
	list = lists.Reject(list, isLost)
	for _, m := range members {
		listed := func(name string) bool { return slices.Contains(etcdconf.Hosts(list...), name) }
		if len(m.ClientURLs) > 0 && !slices.ContainsFunc(etcdconf.Hosts(m.ClientURLs...), listed) {
			list = append(list, m.ClientURLs[0])
		}
	}
	return list
}
