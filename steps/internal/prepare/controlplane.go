package prepare

import (
	"bytes"
	"path"
	"regexp"
	"slices"
	"strings"

	"k8s.io/client-go/util/cert"

	"kwiz/steps/internal/etcdconf"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/pki"
)

// Node is a node, or a host that is to become one.
type Node struct {
	Host
	etcdconf.Identity
}

// Share is what a new control plane gets from its peers, besides what kubeadm gives it.
type Share struct {
	Files   []File   // ahead of the join, with the static pods that the API server needs
	Pods    []File   // after it
	Missing []string // files that it needs, and that are each host's own
}

// ShareOf works out a new control plane's Share. It copies only what is the same on all the peers.
func ShareOf(joining Node, peers []Node) Share {
	var s Share
	first := peers[0]
	needed, mounted := ControlPlanePaths(first.Facts)
	files := map[string]File{}
	for name, file := range first.Files {
		alike := !slices.ContainsFunc(peers, func(p Node) bool {
			other, has := p.Files[name]
			return !has || !bytes.Equal(other.Content, file.Content)
		})
		inMount := slices.ContainsFunc(mounted, func(dir string) bool { return within(name, dir) })
		wanted := slices.Contains(needed, name) || inMount && !transient.MatchString(name)
		if wanted && alike && (len(peers) > 1 || !first.owns(name)) {
			files[name] = File{name, file, []string{"+as on the other control planes"}}
		}
	}
	for _, name := range needed {
		_, exists := first.Files[name]
		if _, has := joining.Files[name]; exists && !has && files[name].Path == "" {
			s.Missing = append(s.Missing, name)
		}
	}
	s.Files = lacking(joining.Setup, files)
	for _, pod := range SharedPods(joining, peers) {
		if servesAPIServer(first.Facts, pod.Content) {
			s.Files = append(s.Files, pod)
		} else {
			s.Pods = append(s.Pods, pod)
		}
	}
	return s
}

// SharedPods lists the static pods, besides kubeadm's, that all the peers have and the joining host lacks.
func SharedPods(joining Node, peers []Node) (pods []File) {
	first := peers[0]
	renaming := etcdconf.Between(first.Identity, joining.Identity)
	for _, name := range extraPods(first.Facts) {
		lacks := func(n Node) bool { return n.Facts == nil || n.Facts.Files[name] == nil }
		if lacks(joining) && !slices.ContainsFunc(peers, lacks) {
			// Only the first control plane has super-admin.conf, which kube-vip is given to start the cluster with.
			text := renaming.Words(string(first.Facts.Files[name]))
			file := host.File{Content: []byte(strings.ReplaceAll(text, "super-admin.conf", "admin.conf")), Mode: 0o600}
			pods = append(pods, File{name, file, []string{"+as on the other nodes"}})
		}
	}
	return pods
}

// servesAPIServer reports whether a static pod writes to a directory that the API server mounts, as a KMS plugin does
// with its socket. The API server is not ready without such a pod.
func servesAPIServer(f *host.Facts, manifest []byte) bool {
	_, apiServer := f.Manifest(kubeadm.APIServer)
	return slices.ContainsFunc(mountsOf(manifest), func(own mount) bool {
		return !own.readOnly && !own.isFile && !systemPath.MatchString(own.source) &&
			slices.ContainsFunc(mountsOf(apiServer), func(other mount) bool {
				return within(other.source, own.source) || within(own.source, other.source)
			})
	})
}

var kmsSocket = regexp.MustCompile(`endpoint["']?:\s*["']?unix://(/[\w./-]+)`)

// KMSSockets lists the sockets that a control plane's API server needs, unless a static pod provides them.
func KMSSockets(peer Host) (sockets []string) {
	isPlugin := func(name string) bool { return servesAPIServer(peer.Facts, peer.Facts.Files[name]) }
	if peer.Setup == nil || slices.ContainsFunc(extraPods(peer.Facts), isPlugin) {
		return nil
	}
	_, manifest := peer.Facts.Manifest(kubeadm.APIServer)
	needed, _ := PodPaths(manifest)
	for _, name := range needed {
		for _, match := range kmsSocket.FindAllSubmatch(peer.Files[name].Content, -1) {
			for _, m := range mountsOf(manifest) {
				sockets = append(sockets, filesNamed([]string{"=" + string(match[1])}, m.target, m.source)...)
			}
		}
	}
	return lists.Distinct(sockets)
}

// owns reports whether a file is a certificate in the host's name, or the key of one.
func (p Node) owns(name string) bool {
	stem := func(name string) string {
		return strings.TrimSuffix(strings.TrimSuffix(strings.TrimSuffix(name, path.Ext(name)), "-key"), "-cert")
	}
	for other, file := range p.Files {
		if chain, err := cert.ParseCertsPEM(file.Content); err == nil && stem(other) == stem(name) && !chain[0].IsCA {
			return p.Is(chain[0].Subject.CommonName) || slices.ContainsFunc(pki.Names(chain[0]), p.Is)
		}
	}
	return false
}

// APIServerProxy is the proxy that kubeadm found in its environment, and passed on to the host's API server.
func APIServerProxy(f *host.Facts) (p host.Proxy) {
	_, manifest := f.Manifest(kubeadm.APIServer)
	for _, c := range readPod(manifest).Spec.Containers {
		for _, v := range c.Env {
			switch strings.ToLower(v.Name) {
			case "https_proxy":
				p.HTTPS = v.Value
			case "no_proxy":
				p.Exempt = entries(v.Value)
			}
		}
	}
	return p
}
