package practice

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"kwiz/engine"
	"kwiz/engine/event"
)

// oldRun is a run of the release at f298511 that was killed. Its journal is kept for good: never write it anew.
type oldRun struct {
	name          string // of the journal
	line          string
	layout, given string
	killed        string // see killAt
	cleanups      string // the kinds that it left undone
}

// recordedDir stands in the journals for the directory of the configuration.
const recordedDir = "/srv/practice"

var oldRuns = []oldRun{
	{
		name: "drain", killed: "cordon/w1/cordon", cleanups: "cordon",
		line: "drain w1 --force --delete-emptydir-data --ignore-daemonsets=false --disable-eviction --grace-period 0 " +
			"--pod-selector app=web --timeout 10m0s --delete-after 2m0s --skip-wait-for-delete-timeout 30 " +
			"--chunk-size 50 --allow bare-pods --ticket T1",
	},
	{name: "uncordon", line: "uncordon -l pool=a", given: "pool, cordoned w1", killed: "before uncordon/w1/uncordon"},
	{name: "node-add", line: "node add " + newWorker + " --role worker", killed: "w4:job", cleanups: "token"},
	{
		name: "node-add-control-plane", line: "node add " + newControlPlane + " --role control-plane --role worker",
		killed: "cp4:job", cleanups: "learner token",
	},
	{
		name: "node-remove", line: "node remove cp1 --endpoint 10.77.0.13:6443 --timeout 5m0s",
		killed: "cordon/cp1/cordon", cleanups: "cordon",
	},
	{name: "node-remove-dead", line: "node remove w1 --dead", given: "off w1", killed: "remove/w1/delete-node"},
	{
		name: "node-replace", line: "node replace e3 " + newMember, layout: "external",
		killed: "join-e4/e4/add-learner", cleanups: "hiera learner",
	},
	{
		name: "node-reboot", line: "node reboot w1 w2 --run 'apt-get -y upgrade' --max-unavailable 1 --canary 1m0s",
		killed: "canary/w1/run", cleanups: "cordon steer",
	},
	{
		name: "upgrade", line: "upgrade v1.35.1 --nodes w1,w2,w3 --via v1.34.3 --max-unavailable 50%",
		killed: "control-planes@v1.34.3/cp1/upgrade", cleanups: "detour",
	},
	{name: "etcd-snapshot", line: "etcd snapshot $DIR/new.db", killed: "before snapshot/etcd/snapshot"},
	{
		name: "etcd-restore", line: "etcd restore $DIR/saved.db", given: "snapshot",
		killed: "stop-etcd/cp2/stop", cleanups: "restore staged",
	},
	{name: "etcd-upgrade", line: "etcd upgrade 3.7.6", killed: "members/cp1/upgrade-etcd", cleanups: "detour"},
	{name: "etcd-defrag", line: "etcd defrag", given: "fragmented", killed: "members/cp1/defragment"},
	{name: "certs-renew", line: "certs renew", killed: "control-planes/cp2/renew"},
	{name: "certs-add-san", line: "certs add-san api.example.com 192.0.2.10", killed: "control-planes/cp2/sans"},
	{name: "create", line: "create", given: "no cluster", killed: "cp2:job", cleanups: "learner token"},
	{ // killed before kubeadm init, since the simulated one drops the flags for audit and encryption
		name: "create-options", given: "no cluster", killed: "prepare/cp1/install-kubeadm",
		line: "create --version v1.34.3 --endpoint 10.77.0.11:6443 --pod-subnet 10.200.0.0/16 " +
			"--service-subnet 10.96.0.0/12 --kubeconfig $DIR/admin.conf --audit --encrypt-secrets",
	},
}

func (o oldRun) afresh(t *testing.T, test func(*rig)) {
	virtually(t, Options{Workers: 3, Bare: o.given == "no cluster"}, func(r *rig) {
		r.layOut(o.layout)
		r.arrange(o.given)
		test(r)
	})
}

// runLine carries out a command line.
func (r *rig) runLine(line string) (engine.Plan, *event.Header) {
	plan, start, err := r.planLine(line)
	r.must(err)
	run := start(engine.Unattended)
	r.ends(run, event.Done)
	return plan, r.header(run)
}

func TestResumeContinuesTheRunsOfAnOldRelease(t *testing.T) {
	for _, o := range oldRuns {
		t.Run(o.name, func(t *testing.T) {
			t.Parallel()
			var wantState, wantRequest string
			o.afresh(t, func(r *rig) {
				_, header := r.runLine(o.line)
				wantState, wantRequest = r.state(), r.asked(header)
			})
			o.afresh(t, func(r *rig) {
				id := r.adoptOldRun(o)
				plan, header := r.runLine("resume")
				if got := r.asked(header); got != wantRequest || plan.Resumes != id {
					r.Errorf("resume continues %q with\n%s\nwant %s with\n%s", plan.Resumes, got, id, wantRequest)
				}
				if got := kindsOf(plan.Cleanups); got != o.cleanups {
					r.Errorf("resume takes over the cleanups %q, want %q", got, o.cleanups)
				}
				if got := r.state(); got != wantState {
					r.Errorf("the end state has\n%s\nin place of\n%s",
						linesNotIn(got, wantState), linesNotIn(wantState, got))
				}
				// A known bug: history.latest passes over a finished snapshot, even one that continues a run.
				if run, found := r.kwiz.Unfinished(); found {
					r.Errorf("run %s is still unfinished", run.Run)
				}
			})
		})
	}
}

// asked is the operation and the options that a run has recorded.
func (r *rig) asked(h *event.Header) string {
	return strings.ReplaceAll(fmt.Sprintf("%s, ticket %q", h.Request, h.Ticket), r.dir, recordedDir)
}

func kindsOf(cleanups []event.Cleanup) string {
	var kinds []string
	for _, cleanup := range cleanups {
		kinds = append(kinds, cleanup.Kind)
	}
	return strings.Join(slices.Compact(slices.Sorted(slices.Values(kinds))), " ")
}

// adoptOldRun leaves the old run's journal as the only one. The cluster gets
// to where that run left it by a run of today's, killed at the same point.
func (r *rig) adoptOldRun(o oldRun) (id string) {
	r.killAt(o.line, o.killed)
	r.kwiz.Unrecorded() // waits until the journal is closed
	r.must(errors.Join(os.RemoveAll(r.journals), os.Mkdir(r.journals, 0o700)))
	time.Sleep(10 * time.Minute) // the lock is in the name of today's run, so it must lapse

	text, err := os.ReadFile("../../testdata/journal/v1/unfinished/" + o.name + ".jsonl")
	r.must(err)
	dir, err := filepath.EvalSymlinks(r.dir)
	r.must(err)
	text = bytes.ReplaceAll(text, []byte(recordedDir), []byte(dir))
	tokens := map[string]bool{}
	for line := range bytes.Lines(text) {
		var e event.Event
		r.must(json.Unmarshal(line, &e))
		if e.Type == event.RunStart {
			id = e.Run
		} else if e.Cleanup != nil && e.Cleanup.Kind == "token" {
			tokens[e.Cleanup.Object] = e.Type == event.CleanupAdd
		}
	}
	r.replaceTokens(tokens)
	r.must(os.WriteFile(filepath.Join(r.journals, id+".jsonl"), text, 0o600))
	return id
}

// replaceTokens gives the cluster the join tokens that are set, in the place of its own: their IDs are random.
func (r *rig) replaceTokens(ids map[string]bool) {
	call := func(method, name, body string) {
		request := httptest.NewRequest(method, "/api/v1/namespaces/kube-system/secrets"+name, strings.NewReader(body))
		answer := httptest.NewRecorder()
		if r.api.Handler().ServeHTTP(answer, request); answer.Code >= http.StatusBadRequest {
			r.Fatalf("%s %s: %s", method, request.URL, answer.Body)
		}
	}
	for _, name := range r.api.Snapshot().Secrets {
		call(http.MethodDelete, "/"+name, "")
	}
	for id, outstanding := range ids {
		if outstanding {
			const secret = `{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "bootstrap-token-%s"}}`
			call(http.MethodPost, "", fmt.Sprintf(secret, id))
		}
	}
}
