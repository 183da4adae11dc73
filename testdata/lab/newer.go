package lab

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sync/errgroup"
)

// NewerContainerd is the release on a newer host. Debian 13 itself has 1.7.
const NewerContainerd = "v2.3.4"

// takeOver makes uutils and sudo-rs the host's own, as they are on Ubuntu since 25.10.
const takeOver = `apt-get install -qq -y --no-install-recommends sudo-rs
for tool in /usr/lib/cargo/bin/coreutils/*; do
  [ ! -e "/usr/bin/${tool##*/}" ] || [ "${tool##*/}" = hostname ] || coreutils ln -sf coreutils "/usr/bin/${tool##*/}"
done
ln -sf sudo-rs /usr/bin/sudo`

// BuildNewer fills the cache with the root of a newer host: Debian 13, which has apt 3, OpenSSH 10 and systemd 257,
// under a layer with uutils, sudo-rs and containerd 2. Only scenarios that use it call this.
func (l *Lab) BuildNewer(ctx context.Context) error {
	parts, partsCtx := errgroup.WithContext(ctx)
	parts.Go(func() error { return l.buildContainerd(partsCtx) })
	parts.Go(func() error {
		if err := l.buildDebian13(partsCtx); err != nil {
			return err
		}
		return l.cached("newer", packagesScript+takeOver, func(dir string) error {
			return runContained(partsCtx, "bash", "-c", packagesScript, "packages", l.cache("debian-13"), dir,
				"rust-coreutils", takeOver)
		})
	})
	return parts.Wait()
}

// WipeAsNewer is Wipe, after which the host runs all that BuildNewer makes.
func (l *Lab) WipeAsNewer(ctx context.Context, h Host) error {
	if err := l.BuildNewer(ctx); err != nil {
		return err
	}
	if err := l.Off(ctx, h); err != nil {
		return err
	}
	if err := l.provision(ctx, h); err != nil {
		return err
	}
	if err := writeFile(filepath.Join(l.disk(h), "layers"), strings.Join(l.newerLayers(), ":")); err != nil {
		return err
	}
	return l.boot(ctx, h)
}

// Copy puts a file of this machine's on a host, as an executable.
func (l *Lab) Copy(ctx context.Context, file string, h Host, to string) error {
	content, err := os.Open(file)
	if err != nil {
		return err
	}
	defer func() { _ = content.Close() }()
	cmd := l.SSHCommand(ctx, h, fmt.Sprintf("cat >%[1]s.new && chmod 755 %[1]s.new && mv %[1]s.new %[1]s", to))
	cmd.Stdin = content
	_, err = output(fmt.Sprintf("%s: copy %s", h, to), cmd)
	return err
}

// GiveNewerContainerd replaces the binaries on a running host. It restarts nothing.
func (l *Lab) GiveNewerContainerd(ctx context.Context, h Host) error {
	err := l.buildContainerd(ctx)
	for _, name := range []string{"/usr/bin/containerd", "/usr/bin/containerd-shim-runc-v2", "/usr/bin/ctr"} {
		err = errors.Join(err, l.Copy(ctx, l.cache("containerd-"+NewerContainerd, "layer", name), h, name))
	}
	return err
}

// ContainerdMirror has NewerContainerd after PublishContainerd. On BrokenContainerdMirror, its shim starts no container.
const (
	ContainerdMirror       = Mirror + "/containerd"
	BrokenContainerdMirror = ContainerdMirror + "-broken"
)

// PublishContainerd lays out NewerContainerd as its makers do.
func (l *Lab) PublishContainerd(ctx context.Context) error {
	const script = `set -e; archive=containerd-${3#v}-linux-amd64.tar.gz
		publish() { mkdir -p "$2/$3"; tar -C "$1" -c bin | gzip -1 >"$2/$3/$archive"; cd "$2/$3"; sha256sum $archive >$archive.sha256sum; }
		publish "$1" "$2" "$3"
		mkdir -p "$2-broken"; cp -r "$1/bin" "$2-broken"
		printf '#!/bin/sh\nexit 1\n' >"$2-broken/bin/containerd-shim-runc-v2"
		publish "$2-broken" "$2-broken" "$3"`
	if err := l.buildContainerd(ctx); err != nil {
		return err
	}
	built := l.cache("containerd-"+NewerContainerd, "layer", "usr")
	return run(ctx, "bash", "-c", script, "publish", built, l.live("mirror", "containerd"), NewerContainerd)
}

// newerLayers are the file systems of a newer host, the topmost first.
func (l *Lab) newerLayers() []string {
	return []string{l.cache("containerd-"+NewerContainerd, "layer"), l.cache("newer", "layer"), l.cache("debian-13")}
}

func (l *Lab) buildDebian13(ctx context.Context) error {
	return l.debootstrap(ctx, "debian-13", "trixie")
}

// buildContainerd makes a layer that replaces the binaries of Debian's package.
func (l *Lab) buildContainerd(ctx context.Context) error {
	const module = "github.com/containerd/containerd/v2"
	return l.cached("containerd-"+NewerContainerd, NewerContainerd, func(dir string) error {
		requirement := fmt.Sprintf("module containerd\ngo 1.26\nrequire %s %s\n", module, NewerContainerd)
		if err := writeFile(filepath.Join(dir, "go.mod"), requirement); err != nil {
			return err
		}
		return goBuild(ctx, dir, "-mod=mod", "-tags=no_btrfs,no_devmapper,no_zfs", "-o", "layer/usr/bin/",
			module+"/cmd/containerd", module+"/cmd/ctr", module+"/cmd/containerd-shim-runc-v2")
	})
}
