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

const debianPackages = "systemd,systemd-sysv,dbus,openssh-server,sudo,containerd,runc,iproute2,iptables," +
	"conntrack,containernetworking-plugins,procps,curl,ca-certificates,kmod"

// build fills the cache with what the layout needs, and no more.
func (l *Lab) build(ctx context.Context, layout Layout) error {
	if len(layout.Releases()) == 0 {
		return fmt.Errorf("no releases from %s to %s: choose among %v", layout.Start(), layout.Last(), versions)
	}
	sources, sourcesCtx := errgroup.WithContext(ctx)
	sources.Go(func() error { return l.buildFromDebian(sourcesCtx, layout) })
	sources.Go(func() error { return l.buildStandin(sourcesCtx) })
	sources.Go(func() error { return l.buildCoreDNS(sourcesCtx) })
	sources.Go(func() error { return l.buildKubernetes(sourcesCtx, layout) })
	if err := sources.Wait(); err != nil {
		return err
	}
	if len(layout.Etcd) > 0 {
		if err := errors.Join(l.buildEtcd(ctx, OldEtcd), l.buildEtcd(ctx, NewEtcd)); err != nil {
			return err
		}
		if err := l.buildForEtcd(ctx); err != nil {
			return err
		}
	}
	if layout.Install == ByPuppet {
		if err := l.buildPuppetServer(ctx); err != nil {
			return err
		}
	}
	_, err := l.buildImages(ctx, layout)
	return errors.Join(err, l.buildMirror(layout), l.buildKubeletLayer(layout.Start()))
}

func (l *Lab) buildFromDebian(ctx context.Context, layout Layout) error {
	if err := l.buildDebian(ctx); err != nil {
		return err
	}
	if err := l.buildLayer(ctx, "image-tools", "iptables", gather+imageToolsScript); err != nil {
		return err
	}
	switch {
	case layout.Balanced:
		return l.buildBalancer(ctx)
	case layout.Floating:
		return l.buildKeepalived(ctx)
	case layout.Install == Sprayed:
		return l.buildSprayed(ctx)
	}
	return nil
}

// buildDebian makes the root file system that all hosts share, from the machine's own package source.
func (l *Lab) buildDebian(ctx context.Context) error { return l.debootstrap(ctx, "debian", "bookworm") }

func (l *Lab) debootstrap(ctx context.Context, name, suite string) error {
	return l.cached(name, debianPackages, func(dir string) error {
		source, err := debianSource(ctx)
		if err != nil {
			return err
		}
		if err := writeFile(filepath.Join(dir, "etc/dpkg/dpkg.cfg.d/lab"), "force-unsafe-io\n"); err != nil {
			return err
		}
		return runContained(ctx, "debootstrap", "--variant=minbase", "--include="+debianPackages, suite, dir, source)
	})
}

// buildLayer makes NAME/layer in the cache: what a package, and then a script, add to the shared root.
func (l *Lab) buildLayer(ctx context.Context, name, debianPackage, then string) error {
	return l.cached(name, packagesScript+debianPackage+then, func(dir string) error {
		return runContained(ctx, "bash", "-c", packagesScript, "packages", l.cache("debian"), dir, debianPackage, then)
	})
}

func debianSource(ctx context.Context) (string, error) {
	uris, err := output("apt-get", command(ctx, "apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian"))
	if err != nil {
		return "", err
	}
	if uris == "" {
		return "", errors.New("apt knows of no Debian archive: run apt-get update")
	}
	return strings.Fields(uris)[0], nil
}

// runContained runs a program whose mounts and children end with it, even if it is killed.
func runContained(ctx context.Context, args ...string) error {
	_, err := output(args[0], command(ctx, "unshare", append([]string{"--mount", "--pid", "--fork", "--kill-child", "--mount-proc"}, args...)...))
	return err
}

func (l *Lab) buildEtcd(ctx context.Context, version string) error {
	const server, etcdutl = "go.etcd.io/etcd/server/v3", "go.etcd.io/etcd/etcdutl/v3"
	return l.cached("etcd-"+version, version, func(dir string) error {
		module := fmt.Sprintf("module etcd\ngo 1.26\nrequire %s %s\nrequire %s %s\n", server, version, etcdutl, version)
		if err := writeFile(filepath.Join(dir, "go.mod"), module); err != nil {
			return err
		}
		if err := goBuild(ctx, dir, "-mod=mod", server, etcdutl); err != nil {
			return err
		}
		return os.Rename(filepath.Join(dir, "server"), filepath.Join(dir, "etcd"))
	})
}

// buildCoreDNS leaves out the plugins that kubeadm's Corefile does not use, with their cloud providers' libraries.
func (l *Lab) buildCoreDNS(ctx context.Context) error {
	const path = "github.com/coredns/coredns"
	const module = "module lab\ngo 1.26\nrequire " + path + " v1.13.2\n"
	source := "package main\n"
	for plugin := range strings.FieldsSeq("errors health ready kubernetes metrics forward cache loop reload loadbalance") {
		source += fmt.Sprintf("import _ %q\n", path+"/plugin/"+plugin)
	}
	source += fmt.Sprintf("import %q\nfunc main() { coremain.Run() }\n", path+"/coremain")
	return l.cached("coredns", module+source, func(dir string) error {
		if err := errors.Join(writeFile(filepath.Join(dir, "go.mod"), module), writeFile(filepath.Join(dir, "coredns.go"), source)); err != nil {
			return err
		}
		return goBuild(ctx, dir, "-mod=mod", "coredns.go")
	})
}

func (l *Lab) buildStandin(ctx context.Context) error {
	return l.cached("standin", standinSource, func(dir string) error {
		if err := writeFile(filepath.Join(dir, "standin.go"), standinSource); err != nil {
			return err
		}
		return goBuild(ctx, dir, "standin.go")
	})
}

func (l *Lab) standin() string { return l.cache("standin", "standin") }

// goBuild makes static binaries in dir. It saves the time that debugging information takes; args may override its flags.
func goBuild(ctx context.Context, dir string, args ...string) error {
	_, err := goCommand(ctx, dir, append([]string{"build", "-buildvcs=false", "-gcflags=all=-dwarf=false", "-ldflags=-s -w", "-o", "."}, args...)...)
	return err
}

func goCommand(ctx context.Context, dir string, args ...string) (string, error) {
	cmd := command(ctx, "go", args...)
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOWORK=off")
	return output("go "+args[0], cmd)
}

// buildKubeletLayer makes the files that a member of the starting cluster has and a spare lacks.
func (l *Lab) buildKubeletLayer(version string) error {
	return l.cached("kubelet-layer-"+version, version+KubeletUnit, func(dir string) error {
		for _, name := range nodePrograms {
			if err := link(l.Program(version, name), filepath.Join(dir, "usr/local/bin", name)); err != nil {
				return err
			}
		}
		const unit = "/etc/systemd/system/kubelet.service"
		wants := filepath.Join(dir, "etc/systemd/system/multi-user.target.wants")
		return errors.Join(
			writeFile(filepath.Join(dir, unit), KubeletUnit),
			os.MkdirAll(wants, 0o755),
			os.Symlink(unit, filepath.Join(wants, "kubelet.service")))
	})
}
