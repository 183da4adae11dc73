package lab

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// The releases of Kubernetes that a layout can have. By default it starts at OldVersion, and also has NewVersion.
const (
	OlderVersion  = "v1.33.4"
	OldVersion    = "v1.34.3"
	NewVersion    = "v1.35.4"
	NewerVersion  = "v1.36.3"
	NewestVersion = "v1.37.2"
)

var (
	versions = []string{OlderVersion, OldVersion, NewVersion, NewerVersion, NewestVersion}
	packaged = []string{OlderVersion, OldVersion} // by conda-forge; the others are compiled

	nodePrograms  = []string{"kubeadm", "kubelet", "kubectl"}
	imagePrograms = []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler", "kube-proxy"}
)

// minor is "1.34" for "v1.34.3", and "3.6" for "3.6.5-0".
func minor(version string) string {
	return strings.TrimPrefix(version[:strings.LastIndexByte(version, '.')], "v")
}

// Program is the path, on the machine, of a binary of one of the layout's releases.
func (l *Lab) Program(version, name string) string {
	return l.cache("kubernetes-"+version, "bin", name)
}

// buildKubernetes takes one release at a time: micromamba locks its cache, and the compiler uses every processor.
func (l *Lab) buildKubernetes(ctx context.Context, layout Layout) error {
	for _, version := range append([]string{OldVersion}, layout.Releases()...) { // the lab's own kubectl is OldVersion's
		build := compileKubernetes
		if slices.Contains(packaged, version) {
			build = fetchKubernetes
		}
		if err := l.cached("kubernetes-"+version, version, func(dir string) error { return build(ctx, dir, version) }); err != nil {
			return err
		}
	}
	return nil
}

func fetchKubernetes(ctx context.Context, dir, version string) error {
	if err := os.Remove(dir); err != nil { // micromamba insists on making it
		return err
	}
	return run(ctx, "micromamba", "create", "--quiet", "--yes", "--prefix", dir, "--override-channels",
		"--channel", "conda-forge", "kubernetes-server="+version[1:], "kubernetes-client="+version[1:])
}

func compileKubernetes(ctx context.Context, dir, version string) error {
	module, err := kubernetesModule(ctx, dir, version)
	if err != nil {
		return err
	}
	if err := writeFile(filepath.Join(dir, "go.mod"), module); err != nil {
		return err
	}
	linker := "-ldflags=-s -w"
	for _, pkg := range []string{"k8s.io/component-base/version", "k8s.io/client-go/pkg/version"} {
		linker += fmt.Sprintf(" -X %[1]s.gitVersion=%s -X %[1]s.gitMajor=1 -X %[1]s.gitMinor=%[3]s", pkg, version, minor(version)[2:])
	}
	args := []string{"-mod=mod", linker, "-o", "bin/"}
	for _, name := range slices.Concat(nodePrograms, imagePrograms) {
		args = append(args, "k8s.io/kubernetes/cmd/"+name)
	}
	return goBuild(ctx, dir, args...)
}

var (
	goDirective   = regexp.MustCompile(`(?m)^go .*`)
	stagingModule = regexp.MustCompile(`(\S+) => \./staging`)
)

// kubernetesModule is a go.mod that requires Kubernetes. Kubernetes' own takes k8s.io/api and the like from
// directories that its module leaves out, so each is replaced by the release that was published from there.
func kubernetesModule(ctx context.Context, dir, version string) (string, error) {
	listing, err := goCommand(ctx, dir, "mod", "download", "-json", "k8s.io/kubernetes@"+version)
	if err != nil {
		return "", err
	}
	var download struct{ GoMod string }
	if err := json.Unmarshal([]byte(listing), &download); err != nil {
		return "", err
	}
	original, err := os.ReadFile(download.GoMod)
	module := fmt.Sprintf("module kubernetes\n%s\nrequire k8s.io/kubernetes %s\n", goDirective.Find(original), version)
	for _, staged := range stagingModule.FindAllSubmatch(original, -1) {
		module += fmt.Sprintf("replace %[1]s => %[1]s v0%s\n", staged[1], strings.TrimPrefix(version, "v1"))
	}
	return module, err
}

// KubeadmImages asks a release's kubeadm for the images that it uses. The keys are such as "etcd" and "pause".
func (l *Lab) KubeadmImages(ctx context.Context, version string) (map[string]string, error) {
	list, err := output("kubeadm config images list",
		command(ctx, l.Program(version, "kubeadm"), "config", "images", "list", "--kubernetes-version", version))
	images := map[string]string{}
	for image := range strings.FieldsSeq(list) {
		name, _, _ := strings.Cut(filepath.Base(image), ":")
		images[name] = image
	}
	return images, err
}
