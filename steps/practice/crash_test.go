package practice

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing/synctest"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/engine/remote"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/op"
)

// doomed is a process of kwiz that dies while it writes the event numbered at:
// from then on nothing that it sends reaches a host.
type doomed struct {
	at      int64
	started chan struct{} // nil while it plans
	run     *engine.Run
}

var errDead = errors.New("the process is dead")

func (d *doomed) dead() bool {
	if d.started == nil {
		return false
	}
	<-d.started
	now, cancel := context.WithCancel(context.Background())
	cancel()
	events, _ := d.run.Journal().Read(now, d.at-1)
	return len(events) > 0
}

type doomedConn struct {
	remote.Conn
	*doomed
}

func (c doomedConn) Run(ctx context.Context, cmd remote.Command) error {
	if c.dead() {
		return errDead
	}
	return c.Conn.Run(ctx, cmd)
}

func (c doomedConn) Dial(ctx context.Context, address string) (net.Conn, error) {
	tunnel, err := c.Conn.Dial(ctx, address)
	if err != nil {
		return nil, err
	}
	return doomedTunnel{tunnel, c.doomed}, nil
}

type doomedTunnel struct {
	net.Conn
	*doomed
}

func (t doomedTunnel) Write(p []byte) (int, error) {
	if t.dead() {
		return 0, errDead
	}
	return t.Conn.Write(p)
}

// crash runs a request until it dies at an event, which it leaves torn in the journal.
// Runs differ by an event or two, so one may also get to its end first.
func (r *rig) crash(request op.Request, at int64) {
	d := &doomed{at: at}
	kwiz := r.open("ops", r.journals, func(target remote.Target) remote.Conn { return doomedConn{r.Open(target), d} })
	plan, err := kwiz.Plan(r.Context(), request)
	if err != nil {
		r.Fatal(err)
	}
	tick()
	synctest.Wait()
	d.started = make(chan struct{})
	if d.run, err = kwiz.Start(plan, request, engine.Unattended); err != nil {
		r.Fatal(err)
	}
	close(d.started)
	if _, err := d.run.Journal().Read(r.Context(), at-1); err != nil {
		return
	}
	d.run.Kill()
	d.run.Wait()

	text, _ := os.ReadFile(d.run.Journal().Path())
	lines := bytes.SplitAfter(text, []byte("\n"))[:at]
	lines[at-1] = lines[at-1][:len(lines[at-1])/2]
	if err := os.WriteFile(d.run.Journal().Path(), bytes.Join(lines, nil), 0o600); err != nil {
		r.Fatal(err)
	}
}

// crashIn runs a request until it dies, just as it is about to run a script on a host.
func (r *rig) crashIn(request op.Request, host, script string) {
	r.crashWhen(request, func(on string, cmd remote.Command) bool { return on == host && cmd.Name == script })
}

// crashWhen runs a request until it dies ahead of a command. No later command of that run reaches a host.
func (r *rig) crashWhen(request op.Request, isFatal func(host string, cmd remote.Command) bool) {
	plan, runs := r.plan(request), make(chan *engine.Run, 1)
	var dead atomic.Bool
	r.locked(func() {
		r.intercept = func(host string, cmd remote.Command, run func() error) error {
			if isFatal(host, cmd) && !dead.Swap(true) {
				(<-runs).Kill()
			}
			if dead.Load() {
				return errDead
			}
			return run()
		}
	})
	run := r.start(plan, request, engine.Unattended)
	runs <- run
	r.ends(run, event.Interrupted)
	r.locked(func() { r.intercept = nil })
}

// state is all that an operation can change.
func (r *rig) state() string {
	s := r.api.Snapshot()
	file, _ := os.ReadFile(r.config.Path)
	var text strings.Builder
	fmt.Fprintf(&text, "voters %v, secrets %v, locked %v, fewest ready %d, lost quorum %v\n%s",
		slices.Sorted(slices.Values(r.etcd.Voters())), s.Secrets, s.Lease != nil, s.FewestReady, r.model().lostQuorum, file)
	hiera, _ := os.ReadFile(filepath.Join(r.dir, "etcd.yaml"))
	fmt.Fprintf(&text, "mixed data %v\n%v %s\n%s%s", r.model().mixed, r.references(), kube.ServerIn([]byte(s.ProxyConfig)), r.api.Get(kube.KubeadmConfig), hiera)
	fmt.Fprintf(&text, "%s%s", r.api.Get(kube.KubeletConfig), r.api.Get(kube.ControlPlaneFiles))
	for _, name := range slices.Sorted(maps.Keys(s.Nodes)) {
		n := s.Nodes[name]
		fmt.Fprintln(&text, name, n.Labels, len(n.Annotations), n.Spec.Unschedulable, len(n.Spec.Taints),
			n.Status.NodeInfo.KubeletVersion, n.Status.NodeInfo.ContainerRuntimeVersion, n.Status.Conditions[0].Status, n.Spec.Unschedulable && s.WebPods[name] > 0)
	}
	r.locked(func() {
		for _, address := range slices.Sorted(maps.Keys(r.machines)) {
			m := r.machines[address]
			locked := m.lock.run != "" && !strings.Contains(m.lock.holder, `"leased"`) // else it ends with the Lease
			fmt.Fprintln(&text, m.name, m.programs, m.kubelet, m.apiOverride, m.boots, m.rebootDue, m.server != nil, locked, m.restore.hash, m.certificates())
			for _, component := range components {
				pod := kubeadm.ParseStaticPod(component, m.files[host.ManifestOf(component)])
				fmt.Fprint(&text, pod.Image, pod.Flag("etcd-servers"), " ")
			}
			fmt.Fprintf(&text, "\n%s has %q and keeps %q\n%s", m.name, m.files[etcdDir+"/member"], m.files[etcdDir+".removed"], m.files[etcdDefaults])
			fmt.Fprint(&text, m.settings())
			for _, j := range m.jobs {
				fmt.Fprint(&text, j.state())
			}
		}
	})
	return text.String()
}
