package lab

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// WebImage serves HTTP on port 8080.
const WebImage = "lab.invalid/web:1"

const (
	registry = "registry.k8s.io/" // only a name: the hosts' containerd takes it to mean the lab's registry
	binDir   = "/usr/local/bin/"
)

//go:embed assets/image-tools.sh
var imageToolsScript string

// gather defines a shell function: gather NAME FILE... copies files, and the libraries that they load, to /mnt/NAME.
const gather = `gather() {
	root=/mnt/$1; shift
	mkdir -p $root/run
	cp -L --parents $({ printf '%s\n' "$@"; ldd "$@" 2>/dev/null | grep -o '/[^ ]* ('; } | tr -d '(' | xargs -n 1 | sort -u) $root
}
`

// etcdBuilds is the release that runs under each of kubeadm's tags of a minor: the latest that any kubeadm here names.
var etcdBuilds = map[string]string{"3.5": "v3.5.21", "3.6": "v3.6.8", "3.7": "v3.7.0"}

// image is a container image.
type image struct {
	entrypoint string
	layers     []string // directories, each filled by packLayer
}

// imageBuilder makes images from cached layers until one fails, and from then on does nothing.
type imageBuilder struct {
	ctx context.Context
	lab *Lab
	err error
}

// buildImages returns all that the layout's registry has, by name.
func (l *Lab) buildImages(ctx context.Context, layout Layout) (map[string]image, error) {
	b := &imageBuilder{ctx: ctx, lab: l}
	images := map[string]image{WebImage: b.program("standin", binDir+"web", l.standin())}
	for _, version := range layout.Releases() {
		names, err := l.KubeadmImages(ctx, version)
		if err != nil {
			return nil, err
		}
		for _, program := range imagePrograms {
			images[names[program]] = b.component(version, program)
		}
		_, etcdTag, _ := strings.Cut(names["etcd"], ":")
		images[names["etcd"]] = b.etcd(etcdBuilds[minor(etcdTag)])
		images[names["pause"]] = b.program("standin", "/pause", l.standin())
		images[names["coredns"]] = b.program("coredns", "/coredns", l.cache("coredns", "coredns"))
	}
	for tag, version := range layout.furtherEtcd() {
		images[registry+"etcd:"+tag] = b.etcd(version)
	}
	if layout.Floating {
		images[keepalivedImage] = image{"/usr/sbin/keepalived", []string{b.tree("keepalived", "keepalived")}}
	}
	if layout.Install == Sprayed {
		for _, name := range proxies {
			images["lab.invalid/library/"+name+":1"] = image{"/usr/sbin/" + name, []string{b.tree("proxies", name)}}
		}
	}
	return images, b.err
}

// furtherEtcd gives the release under each tag that no kubeadm names. etcd wants a late patch before the next minor.
func (y Layout) furtherEtcd() map[string]string {
	tags := map[string]string{}
	if y.Start() == OlderVersion {
		tags["3.5.26-0"], tags["3.5.32-0"] = OldEtcd, OldEtcd
	}
	if y.Start() != NewestVersion && y.Last() == NewestVersion {
		tags["3.6.11-0"], tags[NewEtcd[1:]+"-0"] = NewEtcd, NewEtcd
	}
	if y.Install == AsStaticPods {
		tags[OldEtcd[1:]+"-0"] = OldEtcd
	}
	return tags
}

func (b *imageBuilder) component(version, name string) image {
	source, program := "kubernetes-"+version, b.lab.Program(version, name)
	if name == "kube-proxy" {
		layers := []string{b.tree("image-tools", "kube-proxy"), b.files(source, map[string]string{"/usr/libexec/" + name: program})}
		return image{binDir + name, layers}
	}
	// conda-forge's binaries are position-independent.
	return image{binDir + name, []string{b.tree("image-tools", "loader"), b.files(source, map[string]string{binDir + name: program})}}
}

func (b *imageBuilder) etcd(version string) image {
	if b.err == nil {
		b.err = b.lab.buildEtcd(b.ctx, version)
	}
	source := "etcd-" + version
	files := map[string]string{binDir + "etcd": b.lab.cache(source, "etcd"), binDir + "etcdutl": b.lab.cache(source, "etcdutl")}
	return image{binDir + "etcd", []string{b.files(source, files)}}
}

func (b *imageBuilder) program(source, path, program string) image {
	return image{path, []string{b.files(source, map[string]string{path: program})}}
}

// files is a layer of files from the cache's part source, by their paths in the image.
func (b *imageBuilder) files(source string, files map[string]string) string {
	return b.layer(source, fmt.Sprint(files), func(dir string) error {
		root := filepath.Join(dir, "root")
		for path, file := range files {
			if err := link(file, filepath.Join(root, path)); err != nil {
				return err
			}
		}
		return errors.Join(packLayer(b.ctx, root, dir), os.RemoveAll(root))
	})
}

// tree is a layer of a directory in the cache's part source.
func (b *imageBuilder) tree(source, name string) string {
	return b.layer(source, name, func(dir string) error { return packLayer(b.ctx, b.lab.cache(source, name), dir) })
}

func (b *imageBuilder) layer(source, content string, fill func(dir string) error) string {
	name := fmt.Sprintf("layers/%s-%.8s", source, digest(content))
	if b.err == nil {
		b.err = b.lab.cached(name, b.lab.stamp(source), fill)
	}
	return b.lab.cache(name)
}

// packLayer writes root to dir as layer.tar, with its checksum in the file sha256. Equal trees give equal layers.
func packLayer(ctx context.Context, root, dir string) error {
	file := filepath.Join(dir, "layer.tar")
	if err := run(ctx, "tar", "--create", "--file", file, "--directory", root, "--sort=name", "--mtime=@0",
		"--owner=0", "--group=0", "--numeric-owner", "--mode=a+rX", "."); err != nil {
		return err
	}
	sum, err := checksum(file)
	return errors.Join(err, writeFile(filepath.Join(dir, "sha256"), sum))
}
