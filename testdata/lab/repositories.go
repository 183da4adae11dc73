package lab

import (
	"context"
	_ "embed"
	"fmt"
	"time"
)

//go:embed assets/repositories.sh
var repositoriesScript string

const repositoriesAddress = hubAddress + ":8082"

// ExpiredKey is the URL of the repositories' signing key, as it was before it was renewed.
const ExpiredKey = "http://" + repositoriesAddress + "/expired.key"

// Repository is the URL of a version's minor. Its deb and rpm repositories are the folders of those names.
func Repository(version string) string {
	return "http://" + repositoriesAddress + "/core:/stable:/v" + minor(version)
}

// ServeRepositories builds the package repositories, unless they are cached, and serves them until the lab ends.
func (l *Lab) ServeRepositories(ctx context.Context) error {
	if err := l.buildRepositories(ctx); err != nil {
		return err
	}
	if err := l.launch("repositories", hub, l.standin(), "serve", repositoriesAddress, l.cache("repositories")); err != nil {
		return err
	}
	return Await(ctx, "the repositories to be served", time.Minute, func() error {
		_, err := l.SSH(ctx, "cp1", "curl -fsS "+Repository(OldVersion)+"/deb/Release.key")
		return err
	})
}

func (l *Lab) buildRepositories(ctx context.Context) error {
	const then = `apt-get install -qq -y --no-install-recommends rpm createrepo-c apt-utils gpg gpg-agent
		mkdir -p /etc/rpm /etc/yum.repos.d
		echo "%_dbpath /var/lib/rpm" >/etc/rpm/macros # Debian has it in the home folder`
	if err := l.buildLayer(ctx, "package-tools", "dnf", then); err != nil {
		return err
	}
	const enter = `set -e; cache=$1 dir=$2 root=$1/package-tools/root; shift 2
		mount -t overlay overlay -o "lowerdir=$cache/package-tools/layer:$cache/debian" "$root"
		mount -t proc proc "$root/proc"
		mount --bind /dev "$root/dev"
		for folder in mnt tmp var/tmp var/lib; do mount -t tmpfs tmpfs "$root/$folder"; done
		mount -m --bind -o ro "$cache" "$root/mnt/cache"
		mount -m --bind "$dir" "$root/mnt/out"
		exec chroot "$root" "$@"`
	return l.cached("repositories", OldVersion+NewVersion+repositoriesScript, func(dir string) error {
		return runContained(ctx, "bash", "-c", enter, "enter", l.cache(), dir, "bash", "-c", repositoriesScript, "repositories", OldVersion, NewVersion)
	})
}

// GiveDnf adds Debian's dnf and rpm to a running host. ServeRepositories comes first.
func (l *Lab) GiveDnf(ctx context.Context, h Host) error {
	ssh := l.SSHCommand(ctx, h, "tar -C / -x --keep-directory-symlink")
	cmd := command(ctx, "bash", append([]string{"-o", "pipefail", "-c", `tar -C "$0" -c etc usr | "$@"`, l.cache("package-tools", "layer")}, ssh.Args...)...)
	_, err := output(fmt.Sprintf("%s: add dnf", h), cmd)
	return err
}
