package host

import (
	"context"
	"fmt"
	"path"
	"strings"

	"kwiz/steps/internal/etcdconf"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/release"
)

// Etcd is how a member is set up on the host, if one is.
func (s *State) Etcd() etcdconf.Setup {
	file, manifest := s.Manifest(kubeadm.Etcd)
	setup := parsed(s, file, manifest, func() etcdconf.Setup { return etcdconf.FromManifest(file, manifest) })
	if setup.Layout != "" || s.EtcdUnit.Unit == "" {
		return setup
	}
	return etcdconf.FromService(s.EtcdUnit, s.Files)
}

// Etcd is that of the State. With nil facts, no member is set up.
func (f *Facts) Etcd() etcdconf.Setup {
	if f == nil {
		return etcdconf.Setup{}
	}
	return f.State.Etcd()
}

// noteEtcdUnit reads a property of systemctl show.
func (s *State) noteEtcdUnit(name, value string) {
	switch name {
	case "ActiveState":
		s.EtcdActive, s.EtcdFailed = value == "active", value == "failed"
	case "Version":
		s.EtcdUnit.Version = release.Reported(value)
	case "Packaged":
		s.EtcdUnit.Packaged = true
	default:
		s.EtcdUnit.Note(name, value)
	}
}

// Details are the facts that are slow to learn, and matter only to etcd's membership.
type Details struct {
	Hostname, FQDN string
	Apt            bool
	Candidates     []string // the versions of etcd-server that apt knows of, the newest first
	KubeletFiles   []string // those that set up the kubelet of a static etcd
}

// Details reads the host's Details. It changes nothing.
func (h Host) Details(ctx context.Context) (Details, error) {
	r, err := h.report(ctx, "etcd-host")
	return Details{
		Hostname: r.text("hostname"), FQDN: r.text("fqdn"),
		Apt: r.has("apt"), Candidates: r["candidate"], KubeletFiles: r["kubelet-file"],
	}, err
}

// PackageVersion is the release of etcd in one of Debian's versions, such as 1:3.4.23+dfsg-4.
func PackageVersion(debian string) release.Version {
	upstream, _, _ := strings.Cut(debian[strings.IndexByte(debian, ':')+1:], "~")
	return release.Reported(upstream)
}

// UpdatePackageLists runs apt-get update.
func (h Host) UpdatePackageLists(ctx context.Context) error {
	return whenBusy(h.do(ctx, "etcd-package", nil, "update"))
}

// DownloadEtcdPackage leaves a version of etcd-server in apt's cache.
func (h Host) DownloadEtcdPackage(ctx context.Context, version string) error {
	return whenBusy(h.do(ctx, "etcd-package", nil, "download", version))
}

// UnpackEtcdPackage takes the binary out of a version of etcd-server, as DownloadedEtcd.
func (h Host) UnpackEtcdPackage(ctx context.Context, version string) error {
	return h.do(ctx, "etcd-package", nil, "unpack", version, h.DownloadedEtcd(PackageVersion(version)))
}

// DiscardEtcd deletes the DownloadedEtcd.
func (h Host) DiscardEtcd(ctx context.Context, v release.Version) error {
	return h.do(ctx, "discard", nil, h.etcdDownloads(v))
}

// InstallEtcdPackage installs a version of etcd-server. That also starts or restarts etcd, unless its unit is held.
func (h Host) InstallEtcdPackage(ctx context.Context, version string) error {
	return whenBusy(h.do(ctx, "etcd-package", nil, "install", version))
}

// DownloadEtcd unpacks a release's binaries, for InstallEtcd or RestoreTool.
func (h Host) DownloadEtcd(ctx context.Context, f *Facts, mirror string, v release.Version) error {
	public, whole := splitSecret(mirror + "/" + v.String())
	archive := fmt.Sprintf("etcd-%s-linux-%s.tar.gz", v, f.Arch)
	return h.do(ctx, "archive", whole, public, archive, "SHA256SUMS", h.etcdDownloads(v), "*/etcd", "*/etcd?tl")
}

// InstallEtcd moves the downloaded etcd to the path binary, and its tools beside it.
func (h Host) InstallEtcd(ctx context.Context, v release.Version, binary string) error {
	names, err := h.List(ctx, h.etcdDownloads(v))
	if err != nil {
		return err
	}
	var args []string
	for _, name := range lists.Without(names, "etcd") {
		args = append(args, path.Join(h.etcdDownloads(v), name), path.Join(path.Dir(binary), name))
	}
	return h.do(ctx, "install", nil, append(args, path.Join(h.etcdDownloads(v), "etcd"), binary)...)
}

func (h Host) etcdDownloads(v release.Version) string { return h.downloads(v) + "-etcd" }

// DownloadedEtcd is where the etcd of version v waits to be installed.
func (h Host) DownloadedEtcd(v release.Version) string { return path.Join(h.etcdDownloads(v), "etcd") }
