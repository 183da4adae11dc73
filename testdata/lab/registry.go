package lab

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Registry is Debian's docker-registry, in the hub. The hosts' containerd has it as the mirror of registry.k8s.io
// and lab.invalid. The lab adds images to its storage directly, as hard links, since a push would copy every byte.
const Registry = "http://" + registryAddress

const registryAddress = hubAddress + ":5000"

const registryConfig = `version: 0.1
log: {level: error, accesslog: {disabled: true}}
storage: {filesystem: {rootdirectory: %q}}
http: {addr: %q, secret: lab}
`

func (l *Lab) startRegistry(images map[string]image) error {
	for name, img := range images {
		if err := l.store(name, img); err != nil {
			return err
		}
	}
	l.images = images
	config := l.live("registry", "config.yaml")
	if err := writeFile(config, fmt.Sprintf(registryConfig, l.live("registry"), registryAddress)); err != nil {
		return err
	}
	return l.launch("registry", hub, l.cache("image-tools", "registry/usr/bin/docker-registry"), "serve", config)
}

// PublishEtcd adds a release of etcd to the registry, under a tag such as 3.6.17-0.
func (l *Lab) PublishEtcd(ctx context.Context, tag, version string) error {
	b := &imageBuilder{ctx: ctx, lab: l}
	name, img := registry+"etcd:"+tag, b.etcd(version)
	if b.err != nil {
		return b.err
	}
	l.images[name] = img
	return l.store(name, img)
}

// PublishScript gives a name to a variant of the registry's image base, which may be that name itself. In the variant
// a shell script, which has sleep and grep, takes the program's place, and the program is at "$0.real".
// A host that has pulled the name before keeps what it has: see Forget.
func (l *Lab) PublishScript(ctx context.Context, name, base, script string) error {
	original, ok := l.images[base]
	if !ok {
		return fmt.Errorf("the registry has no image %s", base)
	}
	dir, err := os.MkdirTemp(l.live("registry"), "layer")
	if err != nil {
		return err
	}
	root := filepath.Join(dir, "root")
	program := filepath.Join(root, original.entrypoint)
	for _, layer := range original.layers {
		if err := errors.Join(os.MkdirAll(root, 0o755), run(ctx, "tar", "-xf", filepath.Join(layer, "layer.tar"), "-C", root)); err != nil {
			return err
		}
	}
	b := &imageBuilder{ctx: ctx, lab: l}
	variant := image{original.entrypoint, []string{b.tree("image-tools", "shell"), dir}}
	if err := errors.Join(b.err, os.Rename(program, program+".real"), os.WriteFile(program, []byte("#!/bin/sh\n"+script+"\n"), 0o755)); err != nil {
		return err
	}
	if err := packLayer(ctx, root, dir); err != nil {
		return err
	}
	return l.store(name, variant)
}

// Withdraw takes an image's name out of the registry.
func (l *Lab) Withdraw(name string) error {
	_, tag := l.storagePaths(name)
	return os.RemoveAll(tag)
}

// Republish undoes Withdraw and PublishScript, for one of the layout's own images.
func (l *Lab) Republish(name string) error {
	original, ok := l.images[name]
	if !ok {
		return fmt.Errorf("the layout has no image %s", name)
	}
	return l.store(name, original)
}

// Forget has hosts forget an image's name, so that they pull it again.
func (l *Lab) Forget(ctx context.Context, name string, hosts ...Host) error {
	return onEach(ctx, hosts, func(ctx context.Context, h Host) error {
		_, err := l.SSH(ctx, h, "ctr --namespace k8s.io images rm "+name)
		return err
	})
}

// storagePaths are the directories of a name's repository and tag. A mirror is asked for the name without its domain.
func (l *Lab) storagePaths(name string) (repository, tag string) {
	_, name, _ = strings.Cut(name, "/")
	repository, tag, _ = strings.Cut(name, ":")
	repository = l.live("registry/docker/registry/v2/repositories", repository)
	return repository, filepath.Join(repository, "_manifests/tags", tag)
}

func (l *Lab) blobPath(sum string) string {
	return l.live("registry/docker/registry/v2/blobs/sha256", sum[:2], sum, "data")
}

type descriptor struct {
	MediaType string `json:"mediaType"`
	Digest    string `json:"digest"`
	Size      int64  `json:"size"`
}

const (
	ociType = "application/vnd.oci.image."
	sha     = "sha256:"
)

// store writes an image as a push would have left it.
func (l *Lab) store(name string, img image) error {
	var layers []descriptor
	var digests []string
	for _, dir := range img.layers {
		layer, err := l.storeLayer(dir)
		if err != nil {
			return err
		}
		layers, digests = append(layers, layer), append(digests, layer.Digest)
	}
	config, configErr := l.storeJSON("config", map[string]any{
		"architecture": "amd64",
		"os":           "linux",
		"config":       map[string]any{"Entrypoint": []string{img.entrypoint}, "Env": []string{"PATH=" + binDir + ":/usr/sbin:/bin"}},
		"rootfs":       map[string]any{"type": "layers", "diff_ids": digests},
	})
	manifest, manifestErr := l.storeJSON("manifest", map[string]any{
		"schemaVersion": 2, "mediaType": ociType + "manifest.v1+json", "config": config, "layers": layers,
	})
	repository, tag := l.storagePaths(name)
	list := func(dir string, blob descriptor) error {
		return writeFile(filepath.Join(repository, dir, "sha256", strings.TrimPrefix(blob.Digest, sha), "link"), blob.Digest)
	}
	err := errors.Join(configErr, manifestErr, list("_manifests/revisions", manifest))
	for _, blob := range slices.Concat(layers, []descriptor{config}) {
		err = errors.Join(err, list("_layers", blob))
	}
	return errors.Join(err, writeFile(filepath.Join(tag, "current/link"), manifest.Digest))
}

func (l *Lab) storeLayer(dir string) (descriptor, error) {
	file := filepath.Join(dir, "layer.tar")
	sum, sumErr := os.ReadFile(filepath.Join(dir, "sha256"))
	info, err := os.Stat(file)
	if err := errors.Join(err, sumErr); err != nil {
		return descriptor{}, err
	}
	if err := link(file, l.blobPath(string(sum))); err != nil && !errors.Is(err, fs.ErrExist) {
		return descriptor{}, err
	}
	return descriptor{ociType + "layer.v1.tar", sha + string(sum), info.Size()}, nil
}

func (l *Lab) storeJSON(kind string, value any) (descriptor, error) {
	text, err := json.Marshal(value)
	sum := digest(string(text))
	return descriptor{ociType + kind + ".v1+json", sha + sum, int64(len(text))}, errors.Join(err, writeFile(l.blobPath(sum), string(text)))
}
