package lab

import (
	"context"
	"strings"
)

// EtcdMirror serves etcd's releases, and under /apt two package sources: Debian's own etcd-server, and one of the next minor.
const EtcdMirror = "http://" + etcdMirrorAddress

const etcdMirrorAddress = hubAddress + ":8081"

// The releases of an external etcd.
const (
	OldEtcd = "v3.5.36"
	NewEtcd = "v3.6.17"
)

// buildForEtcd makes what only the layouts with an external etcd need.
func (l *Lab) buildForEtcd(ctx context.Context) error {
	const then = "systemctl disable puppet; cd /mnt; apt-get download -qq -o APT::Sandbox::User=root etcd-server"
	if err := l.buildLayer(ctx, "puppet", "puppet-agent", then); err != nil {
		return err
	}
	return l.cached("etcd-mirror", OldEtcd+NewEtcd+etcdMirrorScript, func(dir string) error {
		return run(ctx, "bash", "-c", etcdMirrorScript, "mirror", dir, l.cache(), OldEtcd, NewEtcd)
	})
}

// UsePackages gives h one of the lab's package sources: "debian", or "next" as a newer OS would have.
func (l *Lab) UsePackages(ctx context.Context, h Host, source string) error {
	_, err := l.SSH(ctx, h, strings.Join([]string{
		"echo 'deb [trusted=yes] " + EtcdMirror + "/apt/" + source + " ./' >/etc/apt/sources.list",
		"apt-get update -qq",
	}, "\n"))
	return err
}
