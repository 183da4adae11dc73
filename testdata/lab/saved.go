package lab

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

// A saved cluster is the disks and keys of one that kubeadm has made, from which later labs boot.

// savedFor keeps the certificates of a saved cluster about as young as a new one's.
const savedFor = 7 * 24 * time.Hour

// clusterRecipe is the code that decides what a saved cluster is like.
//
//go:embed balancer.go cluster.go floating.go saved.go assets/kubeadm.yaml assets/kubelet.service assets/provision.sh
var clusterRecipe embed.FS

// canBeSaved leaves out an external etcd, whose set-up also changes the spares.
func (y Layout) canBeSaved() bool { return len(y.ControlPlanes) > 0 && len(y.Etcd) == 0 && !y.Bare }

// savedPart is the layout without what has no bearing on its cluster.
func (y Layout) savedPart() Layout {
	y.Spares, y.From, y.To = nil, y.Start(), y.Start()
	return y
}

// savedCluster returns the directory of the layout's saved cluster. It makes that first, unless it is cached.
func (l *Lab) savedCluster(ctx context.Context, layout Layout) (string, error) {
	layout = layout.savedPart()
	recipe, err := l.savedRecipe(ctx, layout)
	if err := errors.Join(err, l.dropOldClusters()); err != nil {
		return "", err
	}
	name := fmt.Sprintf("clusters/%s-%.12s", layout.Start(), digest(recipe))
	return l.cache(name), l.cached(name, recipe, func(dir string) error {
		if err := l.assembleAnew(ctx, layout); err != nil {
			return err
		}
		return errors.Join(l.save(ctx, layout, dir), l.down())
	})
}

func (l *Lab) savedRecipe(ctx context.Context, layout Layout) (string, error) {
	images, err := l.buildImages(ctx, layout)
	if err != nil {
		return "", err
	}
	layers := map[string]string{}
	for _, img := range images {
		for _, dir := range img.layers {
			layers[dir] = l.stamp("layers/" + filepath.Base(dir))
		}
	}
	recipe := fmt.Sprint(layout.hosts(), layout.Endpoint(), images, layers, l.stamp("debian"))
	if layout.Floating {
		recipe += keepalivedConfig + keepalivedPod
	}
	err = fs.WalkDir(clusterRecipe, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := clusterRecipe.ReadFile(path)
		recipe += string(text)
		return err
	})
	return recipe, err
}

func (l *Lab) dropOldClusters() error {
	paths, err := filepath.Glob(l.cache("clusters", "*"))
	for _, path := range paths {
		if info, statErr := os.Stat(path); statErr == nil && time.Since(info.ModTime()) > savedFor {
			err = errors.Join(err, os.RemoveAll(path))
		}
	}
	return err
}

const removeContainers = `export CONTAINERD_NAMESPACE=k8s.io
	ctr tasks list --quiet | xargs -r ctr tasks delete --force
	ctr containers list --quiet | xargs -r ctr containers delete
	systemctl stop containerd`

// save stops the running cluster, and moves it to dir. It keeps no pod's status, container or leader's lease:
// so after a boot nothing looks ready before it is, nothing counts as restarted, and no election waits.
func (l *Lab) save(ctx context.Context, layout Layout, dir string) error {
	if err := l.sshEach(ctx, layout.Nodes(), "systemctl stop kubelet"); err != nil {
		return err
	}
	if _, err := l.Kubectl(ctx, "delete", "pods", "--all", "--namespace=kube-system", "--force"); err != nil {
		return err
	}
	if err := l.awaitAddonsScheduled(ctx, layout); err != nil {
		return err
	}
	if err := l.sshEach(ctx, layout.ControlPlanes, "pkill -KILL '^kube-(controller|scheduler)'"); err != nil {
		return err
	}
	if _, err := l.Kubectl(ctx, "delete", "leases", "kube-controller-manager", "kube-scheduler", "--namespace=kube-system"); err != nil {
		return err
	}
	// containerd itself deletes a task that has ended, and may be quicker.
	if err := Await(ctx, "the containers to go", time.Minute, func() error { return l.sshEach(ctx, layout.Nodes(), removeContainers) }); err != nil {
		return err
	}
	if err := kill(ctx, ""); err != nil {
		return err
	}
	// Equal image files become one, on disk and in memory.
	const move = `set -e; cd "$1"
		rm -rf hosts/*/kubelet/pods hosts/*/upper/var/{lib/cni,log/{pods,containers,journal}/*}
		mv hosts keys admin.conf "$2"
		hardlink --quiet --ignore-time --minimum-size 1M --exclude '\.db$' "$2"/../*/hosts/*/containerd`
	return run(ctx, "bash", "-c", move, "save", l.live(), dir)
}

func (l *Lab) awaitAddonsScheduled(ctx context.Context, layout Layout) error {
	const coreDNSReplicas = 2
	return Await(ctx, "new pods of kube-proxy and CoreDNS", time.Minute, func() error {
		pods, err := l.Pods(ctx, "--namespace=kube-system", "--field-selector=spec.nodeName!=")
		if err == nil && len(pods) != len(layout.Nodes())+coreDNSReplicas {
			return fmt.Errorf("the scheduled pods are %v", pods)
		}
		return err
	})
}
