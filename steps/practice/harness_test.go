package practice

import (
	"context"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/engine/remote"
	"kwiz/steps"
	"kwiz/steps/internal/release"
	"kwiz/steps/op"
)

// rig is kwiz on a practice cluster. What happened is read off the simulation, never off kwiz's own word.
type rig struct {
	*testing.T
	*World
	kwiz     *steps.Cluster
	journals string

	mu        sync.Mutex
	intercept func(host string, cmd remote.Command, run func() error) error
	contacted []string
}

func newRig(t *testing.T, o Options) *rig {
	t.Helper()
	t.Parallel()
	o.Pace = 2 * time.Millisecond
	return rigOn(t, o, realEtcd)
}

// virtually runs a test on a virtual clock and a model of etcd, where waiting costs nothing.
func virtually(t *testing.T, o Options, test func(*rig)) {
	t.Helper()
	o.Pace = 20 * time.Millisecond
	synctest.Test(t, func(t *testing.T) { test(rigOn(t, o, func(*World) etcdCluster { return new(etcdModel) })) })
}

func rigOn(t *testing.T, o Options, newEtcd func(*World) etcdCluster) *rig {
	t.Helper()
	w, err := start(o, newEtcd)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(w.Close)
	r := &rig{T: t, World: w, journals: t.TempDir()}
	r.kwiz = r.open("ops", r.journals, func(target remote.Target) remote.Conn { return tapped{w.Open(target), r, target.Name} })
	return r
}

// open is one more process of kwiz.
func (r *rig) open(operator, journals string, reach remote.Opener) *steps.Cluster {
	c := steps.Open(r.Config(), steps.Options{Operator: operator, JournalDir: journals, SnapshotDir: r.dir, Open: reach})
	r.Cleanup(c.Close)
	return c
}

type tapped struct {
	remote.Conn
	rig  *rig
	host string
}

func (c tapped) Run(ctx context.Context, cmd remote.Command) error {
	c.rig.mu.Lock()
	intercept := c.rig.intercept
	c.rig.contacted = append(c.rig.contacted, c.host)
	c.rig.mu.Unlock()
	run := func() error { return c.Conn.Run(ctx, cmd) }
	if intercept == nil {
		return run()
	}
	return intercept(c.host, cmd, run)
}

// once puts instead in the place of the next run of a script on a host.
func (r *rig) once(host, script string, instead func(cmd remote.Command, run func() error) error) {
	var first sync.Once
	r.mu.Lock()
	defer r.mu.Unlock()
	r.intercept = func(on string, cmd remote.Command, run func() error) error {
		do := run
		if on == host && cmd.Name == script {
			first.Do(func() { do = func() error { return instead(cmd, run) } })
		}
		return do()
	}
}

func failWith(status int, text string) func(remote.Command, func() error) error {
	return func(cmd remote.Command, _ func() error) error {
		_, _ = io.WriteString(cmd.Stderr, text+"\n")
		return &remote.ExitError{Status: status}
	}
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) machine(name string) *machine {
	for _, m := range r.machines {
		if m.name == name {
			return m
		}
	}
	r.Fatalf("no machine %s", name)
	return nil
}

func (r *rig) powerOff(name string) {
	m := r.machine(name)
	m.stopAPIServer()
	r.etcd.Stop(name)
	r.locked(func() { m.off, m.kubelet = true, noKubelet })
	m.report()
}

// awaitLeader lets the election after a fault finish.
func (r *rig) awaitLeader() {
	r.eventually("etcd has a leader", func() bool {
		status, _ := r.kwiz.Status(r.Context())
		return slices.ContainsFunc(status.Etcd, func(m steps.MemberStatus) bool { return m.Leader && m.Healthy }) && status.Gauges[0].Healthy >= 2
	})
}

func (r *rig) eventually(what string, holds func() bool) {
	r.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.Fatalf("never saw that %s", what)
		}
	}
}

func (r *rig) plan(request op.Request) engine.Plan {
	r.Helper()
	plan, err := r.kwiz.Plan(r.Context(), request)
	if err != nil {
		r.Fatal(err)
	}
	return plan
}

// tick keeps two runs from starting at one instant of the virtual clock, which would leave their order to chance.
func tick() { time.Sleep(time.Millisecond) }

func (r *rig) start(plan engine.Plan, request op.Request, mode engine.Mode) *engine.Run {
	r.Helper()
	tick()
	run, err := r.kwiz.Start(plan, request, mode)
	if err != nil {
		r.Fatal(err)
	}
	return run
}

// await returns the first event that is as wanted, which must come before the run ends.
func (r *rig) await(run *engine.Run, wanted func(event.Event) bool) event.Event {
	r.Helper()
	for cursor := int64(0); ; {
		events, err := run.Journal().Read(r.Context(), cursor)
		if err != nil {
			r.Fatalf("the awaited event never came: %v", err)
		}
		if i := slices.IndexFunc(events, wanted); i >= 0 {
			return events[i]
		}
		cursor += int64(len(events))
	}
}

// wantDistinctSteps finds two steps with one path, which the wizard and a resume would take for one.
func (r *rig) wantDistinctSteps(events []event.Event) {
	r.Helper()
	done := map[string]bool{}
	for _, e := range events {
		if e.Type == event.StepEnd && e.Result == event.Done {
			if done[e.Step] {
				r.Errorf("two steps have the path %s", e.Step)
			}
			done[e.Step] = true
		}
	}
}

// ends waits for the run, and returns its last event.
func (r *rig) ends(run *engine.Run, want event.Result) event.Event {
	r.Helper()
	got := run.Wait()
	events, _ := run.Journal().Read(r.Context(), 0)
	end := events[len(events)-1]
	r.wantDistinctSteps(events)
	if got != want {
		r.Fatalf("%s is %s, want %s\nfindings: %+v\nfailure: %+v %s", events[0].Plan.Title, got, want, events[0].Plan.Findings, end.Failure, end.Text)
	}
	return end
}

func (r *rig) run(request op.Request, want event.Result) event.Event {
	r.Helper()
	return r.ends(r.start(r.plan(request), request, engine.Unattended), want)
}

// do carries out a request, which must then find nothing more to do.
func (r *rig) do(request op.Request) {
	r.Helper()
	r.run(request, event.Done)
	if outline := r.plan(request).Outline(nil); len(outline.Stages) > 0 || event.Blocked(outline.Findings) {
		r.Fatalf("a second %s is not empty: %+v", request.Args(), outline)
	}
}

// refuses checks the blocking findings of a request, as ID:OBJECT.
func (r *rig) refuses(request op.Request, want ...string) {
	r.Helper()
	plan := r.plan(request)
	var got []string
	for _, f := range plan.Outline(request.Allow).Findings {
		if f.Blocks() {
			got = append(got, f.ID+":"+f.Object)
		}
	}
	if !slices.Equal(got, want) {
		r.Fatalf("%s is blocked by %v, want %v\n%+v", request.Args(), got, want, plan.Findings)
	}
	r.ends(r.start(plan, request, engine.Unattended), event.Refused)
}

// has compares the cluster's nodes, etcd's voters, the cordoned nodes and the configuration's hosts.
func (r *rig) has(nodes, voters, cordoned string) {
	r.Helper()
	snapshot := r.api.Snapshot()
	if snapshot.TestPods > 0 {
		r.Errorf("%d test pods are left", snapshot.TestPods)
	}
	var names, closed, listed []string
	for name, node := range snapshot.Nodes {
		if names = append(names, name); node.Spec.Unschedulable {
			closed = append(closed, name)
		}
	}
	cfg, err := r.kwiz.Config().Reload()
	if err != nil {
		r.Fatal(err)
	}
	for _, h := range cfg.Hosts {
		listed = append(listed, h.Name)
	}
	for _, c := range []struct {
		what string
		got  []string
		want string
	}{{"nodes", names, nodes}, {"hosts", listed, nodes}, {"voters", r.etcd.Voters(), voters}, {"cordoned", closed, cordoned}, {"secrets", snapshot.Secrets, ""}} {
		if slices.Sort(c.got); strings.Join(c.got, " ") != c.want {
			r.Errorf("%s: %v, want [%s]", c.what, c.got, c.want)
		}
	}
}

var noKubelet release.Version

const (
	allSix           = "cp1 cp2 cp3 w1 w2 w3"
	allControlPlanes = "cp1 cp2 cp3"
)

// configure adds a line to kwiz.yaml.
func (r *rig) configure(line string) {
	r.Helper()
	text, err := os.ReadFile(r.config.Path)
	if err == nil {
		err = os.WriteFile(r.config.Path, append(text, line+"\n"...), 0o600)
	}
	if err != nil {
		r.Fatal(err)
	}
}
