package prepare

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/lists"
)

// KubeletClient is the link to the kubelet's current client certificate and key.
const KubeletClient = "/var/lib/kubelet/pki/kubelet-client-current.pem"

// KubeletPaths lists the patterns of the files with which a host's kubelet starts.
func KubeletPaths(f *host.Facts) []string {
	return append([]string{
		host.KubeletConf, KubeletClient, host.KubeletConfig, host.KubeletFlags, host.KubeletDropIns + "/",
		"/var/lib/kubelet/instance-config.yaml", "/var/lib/kubelet/config.json", "/var/lib/kubelet/seccomp/",
		"/etc/default/kubelet", "/etc/sysconfig/kubelet", "/etc/systemd/system/kubelet.service.d/*.conf",
	}, f.KubeletFiles...)
}

// BackupPaths lists the patterns of the files that make a host a control plane, as host.Stat takes them.
func BackupPaths(f *host.Facts) []string {
	api := f.StaticPod(kubeadm.APIServer)
	needed, mounted := ControlPlanePaths(f)
	dirs := slices.Concat(mounted, []string{path.Dir(api.Flag("client-ca-file"))})
	kubeconfigs := lists.Map([]string{"admin", "super-admin", "controller-manager", "scheduler"},
		func(name string) string { return "/etc/kubernetes/" + name + ".conf" })
	return lists.Filter(slices.Concat(
		[]string{host.KubeadmFile, api.Flag("etcd-cafile"), api.Flag("etcd-certfile"), api.Flag("etcd-keyfile")},
		kubeconfigs, needed, lists.Map(dirs, func(dir string) string { return dir + "/" }),
	), path.IsAbs)
}

// hostsOwn matches what a distribution, or kwiz during a run, provides.
var hostsOwn = regexp.MustCompile(`^/etc/(resolv\.conf|hosts|localtime|ssl/certs/ca-certificates\.crt)$|` +
	`^/etc/pki/(ca-trust/extracted/|tls/certs/ca-bundle)|/zz-kwiz-|/\.kwiz\.`)

// BelongsInBackup is false for the system's own files, and for the logs and old copies in one of the directories.
func BelongsInBackup(file string, patterns ...string) bool {
	isStray := func(dir string) bool {
		rest, inside := strings.CutPrefix(file, dir)
		return inside && strings.HasSuffix(dir, "/") && transient.MatchString("/"+rest)
	}
	return !hostsOwn.MatchString(file) && (slices.Contains(patterns, file) || !slices.ContainsFunc(patterns, isStray))
}

// secretText matches what may look like a path, and must not become an argument.
var secretText = regexp.MustCompile(`(?s:-----BEGIN .*)|(?i)(secret|token|password|auth|-data)["']?\s*[:=].*`)

// PathsInSecret is PathsIn for a file that may hold keys.
func PathsInSecret(text []byte) []string { return PathsIn(secretText.ReplaceAll(text, nil)) }
