package prepare

import (
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"kwiz/steps/internal/etcdconf"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/lists"
)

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
		return path.Dir(file) == path.Dir(f.StaticPod(kubeadm.APIServer).Flag("client-ca-file")) &&
			kubeadmsKey.MatchString(file)
	}
	return lists.Reject(needed, isShared), mounted
}

// IsKubeadms reports whether kubeadm makes a certificate, a key or a kubeconfig at that path.
func IsKubeadms(file string) bool { return kubeadmsOwn.MatchString(file) }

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
			at := slices.IndexFunc(pod.Spec.Volumes,
				func(v corev1.Volume) bool { return v.Name == m.Name && v.HostPath != nil })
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

// Reads reports whether a static pod may read a file of the host's: a flag names it, or it is in a mount that is
// not one of kubeadm's own.
func Reads(manifest []byte, file string) bool {
	return slices.ContainsFunc(mountsOf(manifest), func(m mount) bool {
		return slices.Contains(filesNamed(m.args, m.target, m.source), file) ||
			within(file, m.source) && !systemPath.MatchString(m.source)
	})
}

// fileFlag matches the flags whose value, if it is an absolute path, is a file or a directory.
var fileFlag = regexp.MustCompile(`^--[\w-]*(file|path|config|dir)$`)

// Unmounted lists a static pod's flags that name a file outside its mounts, or a log in one that is read-only.
func Unmounted(manifest []byte) (flags []string) {
	for _, container := range readPod(manifest).Spec.Containers {
		for _, arg := range slices.Concat(container.Command, container.Args) {
			flag, file, _ := strings.Cut(arg, "=")
			holds := func(m mount) bool {
				return within(path.Clean(file), m.target) && (!m.readOnly || flag != "--audit-log-path")
			}
			isFile := fileFlag.MatchString(flag) && path.IsAbs(file) && !strings.HasPrefix(file, "/dev/")
			if isFile && !slices.ContainsFunc(mountsOf(manifest), holds) {
				flags = append(flags, arg)
			}
		}
	}
	return flags
}

// RequiredPaths lists the host paths without which the kubelet does not start a static pod.
func RequiredPaths(manifest []byte) (paths []string) {
	for _, v := range readPod(manifest).Spec.Volumes {
		at := v.HostPath
		if at != nil && at.Type != nil && *at.Type != "" && !strings.HasSuffix(string(*at.Type), "OrCreate") {
			paths = append(paths, path.Clean(at.Path))
		}
	}
	return paths
}

// HostFile is the host's path of the file that a static pod's flag names, or empty.
func HostFile(manifest []byte, flag string) (file string) {
	longest := -1
	for _, m := range mountsOf(manifest) {
		named := filesNamed([]string{"=" + kubeadm.FlagIn(m.args, flag)}, m.target, m.source)
		if named != nil && len(m.target) > longest {
			file, longest = named[0], len(m.target)
		}
	}
	return file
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

func readPod(manifest []byte) (pod corev1.Pod) {
	if yaml.Unmarshal(manifest, &pod) != nil {
		return corev1.Pod{}
	}
	return pod
}
