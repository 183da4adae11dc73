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
	"kwiz/steps/internal/pki"
)

// ControlPlane is a control plane, or a host that is to become one.
type ControlPlane struct {
	Host
	etcdconf.Identity
}

// Share is what a new control plane gets from its peers, besides what kubeadm gives it.
type Share struct {
	Files   []File   // ahead of the join
	Pods    []File   // after it
	Missing []string // files that it needs, and that are each host's own
}

// ShareOf works out a new control plane's Share. It copies only what is the same on all the peers.
func ShareOf(joining ControlPlane, peers []ControlPlane) Share {
	var s Share
	first := peers[0]
	needed, mounted := ControlPlanePaths(first.Facts)
	files := map[string]File{}
	for name, file := range first.Files {
		alike := !slices.ContainsFunc(peers, func(p ControlPlane) bool {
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

	renaming := etcdconf.Between(first.Identity, joining.Identity)
	for _, name := range extraPods(first.Facts) {
		lacks := func(p ControlPlane) bool { return p.Facts.Files[name] == nil }
		if lacks(joining) && !slices.ContainsFunc(peers, lacks) {
			// Only the first control plane has super-admin.conf, which kube-vip is given to start the cluster with.
			text := renaming.Words(string(first.Facts.Files[name]))
			file := host.File{Content: []byte(strings.ReplaceAll(text, "super-admin.conf", "admin.conf")), Mode: 0o600}
			s.Pods = append(s.Pods, File{name, file, []string{"+as on the other control planes"}})
		}
	}
	return s
}

// owns reports whether a file is a certificate in the host's name, or the key of one.
func (p ControlPlane) owns(name string) bool {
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

var (
	components = []string{kubeadm.APIServer, kubeadm.ControllerManager, kubeadm.Scheduler}
	// configDir is where a mount holds configuration, rather than data, logs or the system's own files.
	configDir  = regexp.MustCompile(`^/(etc|opt|srv)/.`)
	systemPath = regexp.MustCompile(`^/etc/(ssl|pki|ca-certificates|hosts|localtime|resolv\.conf|machine-id|cni)` +
		`(/|$)|^/opt/cni/|^/etc/kubernetes(/pki|/ssl|/manifests)?$`)
	kubeadmsOwn = regexp.MustCompile(`^/etc/kubernetes/[^/]+\.conf$|` +
		`/(ca|sa|front-proxy-\w+|apiserver[-\w]*)\.(crt|key|pub)$`)
	transient  = regexp.MustCompile(`\.(log|db|sock|pid|bak)\b|/(logs?|data)/|~$`)
	outputFlag = regexp.MustCompile(`^--(etcd-.*|.*-(path|dir)|log-file)$`)
)

// ControlPlanePaths lists the operator's own files that a control plane's static pods are told to read,
// and the configuration directories that they mount.
func ControlPlanePaths(f *host.Facts) (needed, mounted []string) {
	manifests := extraPods(f)
	for _, component := range components {
		name, _ := f.Manifest(component)
		manifests = append(manifests, name)
	}
	for _, name := range manifests {
		pod := readPod(f.Files[name])
		for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
			for _, mount := range c.VolumeMounts {
				isVolume := func(v corev1.Volume) bool { return v.Name == mount.Name && v.HostPath != nil }
				at := slices.IndexFunc(pod.Spec.Volumes, isVolume)
				if at < 0 {
					continue
				}
				source := pod.Spec.Volumes[at].HostPath
				root := path.Join("/", source.Path, mount.SubPath)
				needed = append(needed, filesNamed(slices.Concat(c.Command, c.Args), mount.MountPath, root)...)
				hasExtension := path.Ext(root) != "" && path.Ext(root) != ".d"
				switch {
				case !configDir.MatchString(root) || systemPath.MatchString(root):
				case hasExtension, source.Type != nil && strings.HasPrefix(string(*source.Type), "File"):
					needed = append(needed, root)
				case mount.ReadOnly:
					mounted = append(mounted, root)
				}
			}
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
