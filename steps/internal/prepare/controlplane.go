package prepare

import (
	"bytes"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/yaml"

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
			pods = append(pods, File{name, file, []string{"+as on its peers"}})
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

const (
	kubeadmsKeys  = `(ca|sa|front-proxy-(ca|client)|apiserver(-kubelet-client|-etcd-client)?)\.(crt|key|pub)$`
	kubeadmsFiles = `^/etc/kubernetes/(((super-)?admin|(bootstrap-)?kubelet|controller-manager|scheduler)\.conf$|` +
		`(pki|ssl)/(etcd/|` + kubeadmsKeys + `))`
)

var (
	components = []string{kubeadm.APIServer, kubeadm.ControllerManager, kubeadm.Scheduler}
	// configDir is where a mount holds configuration, rather than data, logs or the system's own files.
	configDir  = regexp.MustCompile(`^/(etc|opt|srv)/.`)
	systemPath = regexp.MustCompile(`^/etc/(ssl|pki|ca-certificates|hosts|localtime|resolv\.conf|machine-id|cni)` +
		`(/|$)|^/opt/cni/|^/etc/kubernetes(/pki|/ssl|/manifests)?$`)
	kubeadmsOwn = regexp.MustCompile(kubeadmsFiles)
	kubeadmsKey = regexp.MustCompile(`/` + kubeadmsKeys)
	transient   = regexp.MustCompile(`\.(log|db|sock|pid|bak)\b|/(logs?|data)/|~$`)
	outputFlag  = regexp.MustCompile(`^--(etcd-.*|.*-(path|dir)|log-file)$`)
)

// ControlPlanePaths lists the operator's own files that a control plane's static pods are told to read,
// and the configuration directories that they mount.
func ControlPlanePaths(f *host.Facts) (needed, mounted []string) {
	manifests := lists.Map(extraPods(f), func(name string) []byte { return f.Files[name] })
	for _, component := range components {
		_, manifest := f.Manifest(component)
		manifests = append(manifests, manifest)
	}
	needed, mounted = PodPaths(manifests...)
	isShared := func(file string) bool { // kubeadm-config may put its files anywhere
		return path.Dir(file) == path.Dir(f.StaticPod(kubeadm.APIServer).Flag("client-ca-file")) && kubeadmsKey.MatchString(file)
	}
	return lists.Reject(needed, isShared), mounted
}

// mount is a host path in a container.
type mount struct {
	source, target   string
	args             []string // the container's
	readOnly, isFile bool
}

func mountsOf(manifest []byte) (mounts []mount) {
	pod := readPod(manifest)
	for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		for _, m := range c.VolumeMounts {
			at := slices.IndexFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == m.Name && v.HostPath != nil })
			if at < 0 {
				continue
			}
			volume := pod.Spec.Volumes[at].HostPath
			source := path.Join("/", volume.Path, m.SubPath)
			hasExtension := path.Ext(source) != "" && path.Ext(source) != ".d"
			isFile := hasExtension || volume.Type != nil && strings.HasPrefix(string(*volume.Type), "File")
			mounts = append(mounts, mount{source, m.MountPath, slices.Concat(c.Command, c.Args), m.ReadOnly, isFile})
		}
	}
	return mounts
}

// PodPaths is ControlPlanePaths for any static pods.
func PodPaths(manifests ...[]byte) (needed, mounted []string) {
	for _, m := range slices.Concat(lists.Map(manifests, mountsOf)...) {
		needed = append(needed, filesNamed(m.args, m.target, m.source)...)
		switch {
		case !configDir.MatchString(m.source) || systemPath.MatchString(m.source):
		case m.isFile:
			needed = append(needed, m.source)
		case m.readOnly:
			mounted = append(mounted, m.source)
		}
	}
	tidy := func(paths []string) []string {
		return slices.Compact(slices.Sorted(slices.Values(slices.DeleteFunc(paths, kubeadmsOwn.MatchString))))
	}
	return tidy(needed), tidy(mounted)
}

// filesNamed finds the flags that name a file to read within a mount, and gives its path on the host.
func filesNamed(args []string, inside, outside string) (files []string) {
	for _, arg := range args {
		flag, value, _ := strings.Cut(arg, "=")
		if !outputFlag.MatchString(flag) && path.IsAbs(value) && within(path.Clean(value), inside) {
			files = append(files, path.Join(outside, strings.TrimPrefix(path.Clean(value), path.Clean(inside))))
		}
	}
	return files
}

// extraPods lists the manifests that are not kubeadm's.
func extraPods(f *host.Facts) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(f.Files)), func(name string) bool {
		if path.Dir(name) != host.Manifests {
			return true
		}
		containers := readPod(f.Files[name]).Spec.Containers
		return len(containers) == 0 || containers[0].Name == kubeadm.Etcd ||
			slices.Contains(components, containers[0].Name)
	})
}

// HasExtraPods reports whether a host has static pods that are not kubeadm's.
func HasExtraPods(f *host.Facts) bool { return len(extraPods(f)) > 0 }

// Announces reports whether a static pod of the host's, such as kube-vip, is set up with one of the addresses.
func Announces(f *host.Facts, addresses []string) bool {
	id := etcdconf.Identity{Addresses: addresses}
	return slices.ContainsFunc(extraPods(f), func(name string) bool { return id.In(string(f.Files[name])) })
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

func readPod(manifest []byte) (pod corev1.Pod) {
	if yaml.Unmarshal(manifest, &pod) != nil {
		return corev1.Pod{}
	}
	return pod
}
