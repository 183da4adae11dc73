// Package practice is a cluster to learn and test on: simulated hosts and pods
// around a real etcd, behind the same seam as SSH. It needs neither root nor a network.
package practice

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"kwiz/engine/remote"
	"kwiz/steps/config"
	"kwiz/steps/internal/release"
	"kwiz/steps/practice/internal/apiserver"
	"kwiz/steps/practice/internal/pki"
)

const (
	// MaxWorkers is the size of the largest practice cluster.
	MaxWorkers = 1000
	// Lifelike is a pace at which a person can follow what happens.
	Lifelike = 120 * time.Millisecond
)

var (
	startVersion = release.Version{Major: 1, Minor: 33, Patch: 4}
	onMirror     = []release.Version{
		startVersion, {Major: 1, Minor: 33, Patch: 5}, {Major: 1, Minor: 34, Patch: 3}, {Major: 1, Minor: 35, Patch: 1},
	}
	// etcdTags holds the tag of etcd's image for each Kubernetes version on the mirror.
	etcdTags = map[release.Version]string{
		onMirror[0]: "3.7.4-0", onMirror[1]: "3.7.5-0", onMirror[2]: "3.7.6-0", onMirror[3]: "3.7.6-0",
	}
	controlPlanes = []string{"cp1", "cp2", "cp3"}
)

// Options shape a practice cluster.
type Options struct {
	Workers int
	Pace    time.Duration // how long a host takes over a line of output; 0 is as fast as can be
	Stumble bool          // the first join fails, in a way that a retry cures
	Bare    bool          // the hosts are listed, and there is no cluster on them yet
}

// World is a running practice cluster, with three control planes.
type World struct {
	pace   time.Duration
	dir    string
	config *config.Config
	spares []config.Host
	ca     pki.Pair
	api    *apiserver.Cluster
	etcd   etcdCluster

	ctx        context.Context // ends with Close
	cancel     context.CancelFunc
	background sync.WaitGroup

	mu       sync.Mutex          // guards the machines' state too
	machines map[string]*machine // by address
	stumble  bool
}

// Start makes a fresh cluster.
func Start(o Options) (*World, error) { return start(o, realEtcd) }

func start(o Options, newEtcd func(*World) etcdCluster) (_ *World, err error) {
	w := &World{pace: o.Pace, stumble: o.Stumble, ca: pki.NewCA(), machines: map[string]*machine{}}
	w.ctx, w.cancel = context.WithCancel(context.Background())
	w.api = apiserver.New(6*o.Pace, w.staticPods)
	if w.dir, err = os.MkdirTemp("", "kwiz-practice-"); err != nil {
		return nil, err
	}
	w.etcd = newEtcd(w)
	defer func() {
		if err != nil {
			w.Close()
		}
	}()
	listed := []config.Host{controlPlane(1), controlPlane(2), controlPlane(3)}
	for n := 1; n <= o.Workers; n++ {
		listed = append(listed, worker(n))
	}
	w.spares = []config.Host{worker(max(4, o.Workers+1)), controlPlane(4)}
	for _, h := range slices.Concat(listed, w.spares) {
		w.newMachine(h)
	}
	if !o.Bare {
		if err := w.bootstrap(listed); err != nil {
			return nil, err
		}
	}

	text := "# The practice cluster. None of these hosts exists.\nname: practice\n" +
		"mirrors: {kubernetes: \"https://mirror.invalid\"}\nhosts:\n"
	for _, h := range listed {
		text += fmt.Sprintf("  - {name: %s, address: %s, roles: %s}\n", h.Name, h.Address, h.Roles)
	}
	path := filepath.Join(w.dir, "kwiz.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		return nil, err
	}
	w.config, err = config.Load(path)
	return w, err
}

// bootstrap makes the hosts a cluster, with the workload web.
func (w *World) bootstrap(hosts []config.Host) error {
	if err := w.etcd.Start(controlPlanes...); err != nil {
		return fmt.Errorf("cannot start the practice cluster's etcd: %w", err)
	}
	const text = "apiVersion: kubeadm.k8s.io/v1beta4\nkind: ClusterConfiguration\n" +
		"kubernetesVersion: %s\ncontrolPlaneEndpoint: %s\n" +
		"certificatesDir: /etc/kubernetes/pki\nclusterName: kubernetes\nimageRepository: images.invalid\n"
	w.publish(fmt.Appendf(nil, text, startVersion, firstEndpoint), firstEndpoint)
	cluster, err := w.clusterConfig()
	if err != nil {
		return err
	}
	w.installAddons(cluster, "")
	for _, h := range hosts {
		w.machines[h.Address].provision(cluster, h.Is(config.ControlPlane))
	}
	w.api.Deploy(4 * (len(hosts) - len(controlPlanes)))
	return nil
}

func controlPlane(n int) config.Host {
	address := fmt.Sprint("10.77.0.", 10+n)
	return config.Host{Name: fmt.Sprint("cp", n), Address: address, Roles: []config.Role{config.ControlPlane}}
}

func worker(n int) config.Host {
	address := fmt.Sprintf("10.77.%d.%d", n/200, 20+n%200)
	return config.Host{Name: fmt.Sprint("w", n), Address: address, Roles: []config.Role{config.Worker}}
}

// Config is the cluster's kwiz.yaml as it starts out, in a directory that Close deletes.
func (w *World) Config() *config.Config { return w.config }

// Spares are the hosts that are there to be added.
func (w *World) Spares() []config.Host { return w.spares }

// Open is the remote.Opener of the simulated hosts. It never touches the network for them.
func (w *World) Open(target remote.Target) remote.Conn { return conn{w, target.Address} }

// Steady holds back the staged failure until release, for a run with nobody there to retry.
func (w *World) Steady() (release func()) {
	var due bool
	w.locked(func() { due, w.stumble = w.stumble, false })
	return func() { w.locked(func() { w.stumble = w.stumble || due }) }
}

// Close ends the cluster and deletes its files.
func (w *World) Close() {
	w.cancel()
	w.background.Wait()
	for _, m := range w.machines {
		m.stopAPIServer()
	}
	w.etcd.Close()
	_ = os.RemoveAll(w.dir)
}

// pause waits for a multiple of the pace, or until ctx ends.
func (w *World) pause(ctx context.Context, beats int) {
	select {
	case <-time.After(time.Duration(beats) * w.pace):
	case <-ctx.Done():
	}
}

// locked runs change under the world's lock.
func (w *World) locked(change func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change()
}
