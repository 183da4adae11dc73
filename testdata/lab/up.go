package lab

import (
	"context"
	"errors"
	"log"
	"os"
	"path/filepath"
	"slices"
	"syscall"
)

// up leaves either a whole lab or none.
func (l *Lab) up(ctx context.Context, layout Layout) error {
	if l.IsUp() {
		return errors.New("a lab is up already, and a machine has room for one: remove it with `make lab-down`")
	}
	if err := l.down(); err != nil {
		return err
	}
	if err := l.build(ctx, layout); err != nil {
		return err
	}
	if err := l.assemble(ctx, layout); err != nil {
		return errors.Join(err, l.down())
	}
	return nil
}

func (l *Lab) assemble(ctx context.Context, layout Layout) error {
	if layout.canBeSaved() {
		dir, err := l.savedCluster(ctx, layout)
		if err != nil {
			return err
		}
		if err := l.assembleSaved(ctx, layout, dir); err != nil {
			return err
		}
	} else if err := l.assembleAnew(ctx, layout); err != nil {
		return err
	}
	if layout.Bare {
		return l.leaveBare(layout)
	}
	if err := l.WriteConfig(layout, layout.Members()); err != nil {
		return err
	}
	if layout.Install == Sprayed {
		if err := l.writeInventory(layout); err != nil {
			return err
		}
	}
	return writeFile(upFile, l.dir+"\n")
}

// assembleAnew boots the hosts from new disks, and sets them up with stock tools.
func (l *Lab) assembleAnew(ctx context.Context, layout Layout) error {
	log.Printf("booting %v", layout.hosts())
	if err := l.startHub(ctx, layout); err != nil {
		return err
	}
	err := onEach(ctx, layout.hosts(), func(ctx context.Context, h Host) error { return l.bootNew(ctx, h, layout) })
	if err != nil || layout.Bare {
		return err
	}
	if len(layout.Etcd) > 0 {
		if err := l.makeEtcd(ctx, layout); err != nil {
			return err
		}
	}
	if layout.Balanced {
		if err := l.startBalancer(ctx, layout); err != nil {
			return err
		}
	}
	if len(layout.ControlPlanes) == 0 {
		return nil
	}
	return l.makeCluster(ctx, layout)
}

// startHub makes all that hosts need around them: keys, the bridge, the mirror, the registry and a resolver.
func (l *Lab) startHub(ctx context.Context, layout Layout) error {
	images, err := l.buildImages(ctx, layout)
	if err != nil {
		return err
	}
	if err := errors.Join(writeFile(l.versionFile(), layout.Start()), l.makeKeys(ctx, layout.hosts()), makeHub(ctx)); err != nil {
		return err
	}
	return errors.Join(
		l.startMirror(ctx, layout),
		l.startRegistry(images),
		l.launch("resolver", hub, l.standin(), "resolve", hubAddress+":53"))
}

func (l *Lab) bootNew(ctx context.Context, h Host, layout Layout) error {
	var layers []string
	if slices.Contains(layout.Nodes(), h) && !layout.Bare || layout.Install == AsStaticPods && slices.Contains(layout.Etcd, h) {
		layers = append(layers, l.cache("kubelet-layer-"+layout.Start()))
	}
	if h == Balancer && layout.Balanced {
		layers = append(layers, l.cache("haproxy", "layer"))
	}
	if layout.Install == ByPuppet {
		layers = append(layers, l.puppetLayer(h))
	}
	if err := l.provision(ctx, h, layers...); err != nil {
		return err
	}
	return l.boot(ctx, h)
}

// down takes no context, because it must also run after an interrupt.
// It goes by what it finds on the machine, as a killed run may have recorded nothing.
func (l *Lab) down() error {
	ctx := context.Background()
	if err := errors.Join(os.RemoveAll(upFile), kill(ctx, "")); err != nil {
		return err
	}
	namespaces, err := filepath.Glob(namespacePath(prefix + "-*"))
	if err != nil {
		return err
	}
	for _, path := range namespaces {
		if err := run(ctx, "ip", "netns", "delete", filepath.Base(path)); err != nil {
			return err
		}
	}
	// A test that fills the journals' disk mounts a small one there, and may have been killed.
	_ = syscall.Unmount(filepath.Join(l.StateDir(), "runs"), syscall.MNT_DETACH)
	return os.RemoveAll(l.live())
}
