// Package lab boots a real kubeadm cluster on one Linux machine.
//
// A host is a set of namespaces in which systemd, sshd and containerd run. The
// hosts' only link is a bridge in a closed network namespace, the hub, so
// nothing that they send leaves the machine.
package lab

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
)

// prefix starts the name of everything that the lab makes outside its folder.
const prefix = "kwiz-lab"

// Lab is the machine's one lab.
type Lab struct {
	dir  string
	tied bool     // its processes die with this one
	lock *os.File // held while this process may build, start or remove the lab

	images map[string]image // the registry's, if this process has started it
}

// Open returns the lab in $KWIZ_LAB_DIR, whether it is up or not.
func Open() (*Lab, error) {
	dir, err := filepath.Abs(cmp.Or(os.Getenv("KWIZ_LAB_DIR"), "/var/tmp/"+prefix))
	if err != nil {
		return nil, err
	}
	return &Lab{dir: dir}, nil
}

// Build fetches and builds what hosts boot from, unless it is cached.
func (l *Lab) Build(ctx context.Context, layout Layout) error {
	if err := l.checkMachine(); err != nil {
		return err
	}
	return l.locked(func() error { return l.build(ctx, layout) })
}

// Up starts a cluster that stays until Down.
func (l *Lab) Up(ctx context.Context, layout Layout) error {
	if err := l.checkMachine(); err != nil {
		return err
	}
	return l.locked(func() error { return l.up(ctx, layout) })
}

// Down removes the lab, and whatever a killed run left of one. The cache stays.
func (l *Lab) Down() error {
	return l.locked(l.down)
}

// Start starts a cluster for this process alone. Nobody else can take it down,
// and its hosts die with the process if Close is never called.
func Start(ctx context.Context, layout Layout) (*Lab, error) {
	l, err := Open()
	if err != nil {
		return nil, err
	}
	l.tied = true
	if err := l.checkMachine(); err != nil {
		return nil, err
	}
	if err := l.acquire(); err != nil {
		return nil, err
	}
	if err := l.up(ctx, layout); err != nil {
		return nil, errors.Join(err, l.lock.Close())
	}
	return l, nil
}

// Close removes a lab that Start made.
func (l *Lab) Close() error {
	return errors.Join(l.down(), l.lock.Close())
}

// Config is the path of the kwiz.yaml that describes the cluster.
func (l *Lab) Config() string { return l.live("kwiz.yaml") }

// Kubeconfig is the path of the cluster's admin.conf.
func (l *Lab) Kubeconfig() string { return l.live("admin.conf") }

// StateDir is a state folder for kwiz that lasts as long as the cluster.
func (l *Lab) StateDir() string { return l.live("state") }

// versionFile has the release that the running lab started at.
func (l *Lab) versionFile() string { return l.live("version") }

// ScenariosDir is for what a run of the scenarios keeps for the next.
func (l *Lab) ScenariosDir() string { return filepath.Join(l.dir, "scenarios") }

// cache holds what is built once.
func (l *Lab) cache(elem ...string) string {
	return filepath.Join(l.dir, "cache", filepath.Join(elem...))
}

// live holds what belongs to the running cluster.
func (l *Lab) live(elem ...string) string {
	return filepath.Join(l.dir, "live", filepath.Join(elem...))
}
