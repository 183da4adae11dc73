package lab

import (
	"context"
	"log"
	"slices"
)

// restore copies a saved cluster to the lab. Image content never changes, so it is shared; containerd's databases do.
const restore = `set -e; cd "$1"
	mkdir -p "$2"
	cp -a --sparse=always --parents keys admin.conf hosts/*/!(containerd) "$2"
	cp -al --parents hosts/*/containerd "$2"
	cp --parents --remove-destination hosts/*/containerd/*/*.db "$2"`

// assembleSaved boots the layout from the saved cluster in dir, and its spares from new disks.
func (l *Lab) assembleSaved(ctx context.Context, layout Layout, dir string) error {
	log.Printf("booting %v from a saved cluster", layout.hosts())
	if err := run(ctx, "bash", "-O", "extglob", "-c", restore, "restore", dir, l.live()); err != nil {
		return err
	}
	if err := l.startHub(ctx, layout); err != nil {
		return err
	}
	if err := onEach(ctx, layout.hosts(), func(ctx context.Context, h Host) error {
		if slices.Contains(layout.Spares, h) {
			return l.bootNew(ctx, h, layout)
		}
		if slices.Contains(layout.Workers, h) { // a kubelet that finds no API backs off
			if err := l.awaitAPI(ctx, layout.Endpoint()); err != nil {
				return err
			}
		}
		return l.boot(ctx, h)
	}); err != nil {
		return err
	}
	if err := l.awaitAPI(ctx, layout.Endpoint()); err != nil {
		return err
	}
	if _, err := l.Kubectl(ctx, "wait", "pods", "--all", "--namespace=kube-system", "--for=condition=Ready", "--timeout=3m"); err != nil {
		return err
	}
	return l.AwaitHealthy(ctx, layout, layout.Nodes())
}
