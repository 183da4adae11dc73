package host

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"kwiz/steps/internal/release"
)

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

// InstallEtcdPackage also starts or restarts etcd, unless its unit is held.
func (h Host) InstallEtcdPackage(ctx context.Context, version string) error {
	return whenBusy(h.do(ctx, "etcd-package", nil, "install", version))
}

// DownloadEtcd unpacks a release's binaries, for InstallEtcd or RestoreTool.
func (h Host) DownloadEtcd(ctx context.Context, f *Facts, mirror string, v release.Version) error {
	public, whole := splitSecret(mirror + "/" + v.String())
	return h.do(ctx, "etcd-fetch", whole, public, fmt.Sprintf("etcd-%s-linux-%s.tar.gz", v, f.Arch), etcdDownloads(v))
}

// InstallEtcd moves the downloaded etcd to the path binary, and its tools beside it.
func (h Host) InstallEtcd(ctx context.Context, v release.Version, binary string) error {
	names, err := h.List(ctx, etcdDownloads(v))
	if err != nil {
		return err
	}
	var args []string
	for _, name := range slices.DeleteFunc(names, func(name string) bool { return name == "etcd" }) {
		args = append(args, path.Join(etcdDownloads(v), name), path.Join(path.Dir(binary), name))
	}
	return h.do(ctx, "install", nil, append(args, path.Join(etcdDownloads(v), "etcd"), binary)...)
}

func etcdDownloads(v release.Version) string { return downloads(v) + "-etcd" }
