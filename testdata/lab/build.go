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

// release is a Kubernetes version, with the tags that its kubeadm expects of the other images.
type release struct {
	version    string
	etcd       string // what is built: a later patch of etcdTag's minor
	etcdTag    string
	pauseTag   string
	coreDNSTag string
}

var releases = []release{
	{version: OldVersion, etcd: "v3.5.36", etcdTag: "3.5.21-0", pauseTag: "3.10", coreDNSTag: "v1.12.0"},
	{version: NewVersion, etcd: "v3.6.17", etcdTag: "3.6.5-0", pauseTag: "3.10.1", coreDNSTag: "v1.12.1"},
}

// shelf is the releases that a lab has, the one that its cluster starts at first.
type shelf struct {
	suffix   string // of its folders in the cache
	releases []release
}

var (
	usual = shelf{"", releases}
	long  = shelf{"-long", append([]release{
		{version: OlderVersion, etcd: releases[0].etcd, etcdTag: "3.5.16-0", pauseTag: "3.10", coreDNSTag: "v1.11.3"},
	}, releases...)}
)

const debianPackages = "systemd,systemd-sysv,dbus,openssh-server,sudo,containerd,runc,iproute2,iptables," +
	"conntrack,containernetworking-plugins,procps,curl,ca-certificates,kmod"

func (l *Lab) build(ctx context.Context, s shelf) error {
	sources, sourcesCtx := errgroup.WithContext(ctx)
	sources.Go(func() error { return l.buildDebian(sourcesCtx) })
	sources.Go(func() error { return l.buildStandin(sourcesCtx) })
	sources.Go(func() error { return l.fetchKubernetes(sourcesCtx, s) })
	for _, r := range releases {
		sources.Go(func() error { return l.buildEtcd(sourcesCtx, r.etcd) })
	}
	if err := sources.Wait(); err != nil {
		return err
	}
	var products errgroup.Group
	products.Go(func() error { return l.buildMirror(s) })
	products.Go(func() error { return l.buildKubeletLayer(s) })
	products.Go(func() error { return l.buildImageStore(ctx, "worker"+s.suffix, l.workerImages(s)) })
	products.Go(func() error { return l.buildImageStore(ctx, "control-plane"+s.suffix, l.controlPlaneImages(s)) })
	return products.Wait()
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

// fetchKubernetes takes one release at a time, because micromamba locks its cache.
func (l *Lab) fetchKubernetes(ctx context.Context, s shelf) error {
	for _, r := range s.releases {
		number := strings.TrimPrefix(r.version, "v")
		if err := l.cached("kubernetes-"+r.version, r.version, func(dir string) error {
			if err := os.Remove(dir); err != nil { // micromamba insists on making it
				return err
			}
			return run(ctx, "micromamba", "create", "--quiet", "--yes", "--prefix", dir, "--override-channels",
				"--channel", "conda-forge", "kubernetes-server="+number, "kubernetes-client="+number)
		}); err != nil {
			return err
		}
	}
	return nil
}

func (l *Lab) program(version, name string) string {
	return l.cache("kubernetes-"+version, "bin", name)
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

func (l *Lab) buildStandin(ctx context.Context) error {
	return l.cached("standin", standinSource, func(dir string) error {
		if err := writeFile(filepath.Join(dir, "standin.go"), standinSource); err != nil {
			return err
		}
		return goBuild(ctx, dir, "standin.go")
	})
}

func (l *Lab) standin() string { return l.cache("standin", "standin") }

func goBuild(ctx context.Context, dir string, args ...string) error {
	cmd := command(ctx, "go", append([]string{"build", "-buildvcs=false", "-ldflags=-s -w", "-o", "."}, args...)...)
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOWORK=off")
	_, err := output("go build", cmd)
	return err
}

// buildKubeletLayer makes the files that a member of the starting cluster has and a spare lacks.
func (l *Lab) buildKubeletLayer(s shelf) error {
	version := s.releases[0].version
	return l.cached("kubelet-layer"+s.suffix, version+KubeletUnit, func(dir string) error {
		for _, name := range nodePrograms {
			if err := link(l.program(version, name), filepath.Join(dir, "usr/local/bin", name)); err != nil {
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
