package practice

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"go.etcd.io/bbolt"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/engine/remote"
	"kwiz/steps"
	"kwiz/steps/config"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/op"
)

var defrag = on("etcd defrag")

func etcdUpgrade(version string) op.Request {
	return on("etcd upgrade", version)
}

// client is a client of cp1's real member.
func (r *rig) client() *clientv3.Client {
	r.Helper()
	_, url := r.etcd.URLs("cp1")
	client, err := clientv3.New(clientv3.Config{Endpoints: []string{url}, Logger: zap.NewNop()})
	r.must(err)
	r.Cleanup(func() { _ = client.Close() })
	return client
}

// ask makes a request, through any election.
func (r *rig) ask(op clientv3.Op) (answer clientv3.OpResponse) {
	r.Helper()
	client := r.client()
	r.eventually("etcd answers", func() bool {
		var err error
		answer, err = client.Do(r.Context(), op)
		return err == nil
	})
	return answer
}

// leastDatabase is the least that passes for the database of a cluster with one member.
func leastDatabase(name, peer string) ([]byte, error) {
	dir, err := os.MkdirTemp("", "kwiz-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	db, err := bbolt.Open(filepath.Join(dir, "db"), 0o600, &bbolt.Options{NoSync: true})
	if err != nil {
		return nil, err
	}
	err = db.Update(func(tx *bbolt.Tx) error {
		for _, name := range []string{"key", "meta", "members"} {
			_, _ = tx.CreateBucket([]byte(name))
		}
		return tx.Bucket([]byte("members")).Put([]byte("1"), fmt.Appendf(nil, `{"name":%q,"peerURLs":[%q]}`, name, peer))
	})
	if err := errors.Join(err, db.Close()); err != nil {
		return nil, err
	}
	return os.ReadFile(filepath.Join(dir, "db"))
}

var emptyDatabase = sync.OnceValues(func() ([]byte, error) { return leastDatabase("model", "http://cp1:2380") })

// backup writes a snapshot of a cluster with a member on a host.
func (r *rig) backup(host string) (file string) {
	r.Helper()
	file = filepath.Join(r.dir, host+".db")
	peer, _ := r.etcd.URLs(host)
	database, err := leastDatabase(host, peer)
	r.must(err)
	sum := sha256.Sum256(database)
	r.must(os.WriteFile(file, append(database, sum[:]...), 0o600))
	taken := time.Now().Add(-3 * time.Hour) // the clock may be a virtual one
	r.must(os.Chtimes(file, taken, taken))
	return file
}

// restored checks that every control plane serves on new data, and has kept the old.
func (r *rig) restored() {
	r.Helper()
	for _, name := range controlPlanes {
		m := r.machine(name)
		if _, url := r.etcd.URLs(name); !r.etcd.Serving(url) || !m.staticPod(kubeadm.Scheduler).Exists() || m.restore.hash != "" {
			r.Errorf("%s is not back, or has the mark %q", name, m.restore.hash)
		}
		if data, old := m.file(etcdDir+"/member"), m.file(etcdDir+".removed"); string(data) != "restored data" || string(old) != "the first data" {
			r.Errorf("%s runs on %q, and keeps %q", name, data, old)
		}
	}
}

func TestRestoreBringsBackWhatTheSnapshotHeld(t *testing.T) {
	r := newRig(t, Options{Workers: 1})
	file := filepath.Join(t.TempDir(), "etcd.db")
	r.ask(clientv3.OpPut("greeting", "before"))
	r.run(on("etcd snapshot", file), event.Done)
	if info, err := os.Stat(file); err != nil || info.Mode() != 0o600 {
		t.Fatalf("the snapshot is %v: %v", info, err)
	}
	for round := range 2 { // the second starts from a revision that the first has bumped
		seen := r.ask(clientv3.OpPut("greeting", "after")).Put().Header.Revision
		r.run(on("etcd restore", file), event.Done)
		if got := r.ask(clientv3.OpGet("greeting")).Get(); string(got.Kvs[0].Value) != "before" || got.Header.Revision <= seen {
			t.Errorf("etcd has %v at revision %d", got.Kvs, got.Header.Revision)
		}
		if round == 0 {
			r.restored()
		}
	}
	r.run(resume, event.Already)
	r.do(add("w4"))
	r.has("cp1 cp2 cp3 w1 w4", allControlPlanes, "")
}

func TestAutomaticSnapshotsAreListedForARestore(t *testing.T) {
	r := newRig(t, Options{Workers: 1})
	r.run(add("cp4", config.ControlPlane), event.Done)
	r.run(on("node remove", "cp4"), event.Done)
	for _, stray := range []string{"auto-practice-2-0a1b2c3d/20000101-000000.000.db", "auto-practice-0a1b2c3d/notes.txt"} {
		r.must(os.MkdirAll(filepath.Dir(filepath.Join(r.dir, stray)), 0o700))
		r.must(os.WriteFile(filepath.Join(r.dir, stray), nil, 0o600))
	}
	saved := r.kwiz.Snapshots()
	if len(saved) != 2 || !saved[0].Time.After(saved[1].Time) || saved[0].Occasion != "before node remove cp4" || saved[1].Kubernetes != "v1.33.4" {
		t.Fatalf("got %v, want the two runs' snapshots, the latest first", saved)
	}
	r.run(on("etcd restore", saved[1].File), event.Done)

	served := steps.Open(r.Config(), steps.Options{SnapshotDir: r.dir, Served: true}).Snapshots()
	if len(served) != 2 || filepath.Join(r.dir, served[0].File) != saved[0].File {
		t.Errorf("a session is offered %v, want the same within the server's folder", served)
	}
}

func TestRestoreRefusesWhatIsNoSnapshotOfThisCluster(t *testing.T) {
	virtually(t, Options{Workers: 1}, func(r *rig) {
		foreign := r.backup("elsewhere")
		r.refuses(on("etcd restore", foreign), "foreign-snapshot:"+foreign)
		r.refuses(on("etcd restore", r.config.Path), "bad-snapshot:"+r.config.Path)
		r.refuses(on("etcd snapshot", r.config.Path), "file-exists:"+r.config.Path)
	})
}

func TestARestoreWithoutQuorumKeepsOthersOut(t *testing.T) {
	virtually(t, Options{Workers: 1}, func(r *rig) {
		r.etcd.Stop("cp2")
		r.etcd.Stop("cp3")
		other, request := r.colleague(), on("etcd restore", r.backup("cp1"))
		early := other.plan(request)
		held, released := make(chan struct{}), make(chan struct{})
		r.once("cp1", "aside", func(_ remote.Command, run func() error) error { close(held); <-released; return run() })
		run := r.start(r.plan(request), request, engine.Unattended)

		func() {
			defer close(released)
			<-held
			other.refuses(allowing(request, "locked"), "locked:practice")
			if end := other.ends(other.start(early, request, engine.Unattended), event.Refused); !strings.Contains(end.Text, run.ID()) {
				r.Errorf("the refusal does not name the run: %s", end.Text)
			}
		}()
		r.ends(run, event.Done)
		r.restored()
		other.do(add("w4"))
	})
}

func TestARestoreThatFailsBeforeTheSwapPutsAllBack(t *testing.T) {
	virtually(t, Options{Workers: 1}, func(r *rig) {
		before := r.state()
		r.once("cp2", "park", failWith(1, "mv: read-only file system"))
		r.run(on("etcd restore", r.backup("cp1")), event.Failed)
		if after := r.state(); after != before {
			r.Errorf("the state is\n%s\nwant\n%s", after, before)
		}
	})
}

func TestDefragGivesSpaceBack(t *testing.T) {
	r := newRig(t, Options{Workers: 1})
	for range 4 {
		r.ask(clientv3.OpPut("ballast", strings.Repeat("x", 1<<20)))
	}
	revision := r.ask(clientv3.OpPut("ballast", "")).Put().Header.Revision
	client := r.client()
	_, err := client.Compact(t.Context(), revision, clientv3.WithCompactPhysical())
	r.must(err)
	sizes := func(holds func(file, inUse int64) bool) bool {
		for _, name := range controlPlanes {
			_, url := r.etcd.URLs(name)
			if status, err := client.Status(t.Context(), url); err != nil || !holds(status.DbSize, status.DbSizeInUse) {
				return false
			}
		}
		return true
	}
	r.eventually("the ballast's pages are free", func() bool {
		r.ask(clientv3.OpPut("ballast", "")) // pages are freed by a later commit
		return sizes(func(file, inUse int64) bool { return file > 4<<20 && inUse < 1<<20 })
	})
	r.do(defrag)
	if !sizes(func(file, _ int64) bool { return file < 1<<20 }) {
		t.Error("a database is as large as it was")
	}
}

func TestDefragClearsTheSpaceAlarm(t *testing.T) {
	virtually(t, Options{Workers: 1}, func(r *rig) {
		r.model().on("cp2", func(m *modelMember) { m.free, m.full = 1<<30, true })
		r.etcd.Stop("cp1")
		r.refuses(defrag, "quorum:cp2", "quorum:cp3")
		r.must(r.etcd.Restart("cp1"))
		r.do(defrag)
		r.model().on("cp2", func(m *modelMember) {
			if m.free > 0 || m.full {
				r.Errorf("cp2 has %d bytes free; its alarm: %v", m.free, m.full)
			}
		})
	})
}

func TestEtcdUpgradeTakesTheLeaderLastAndPinsTheImage(t *testing.T) {
	virtually(t, Options{Workers: 1}, func(r *rig) {
		r.refuses(etcdUpgrade("3.7.3"), "downgrade:cp1, cp2, cp3")
		r.run(etcdUpgrade("3.7.99"), event.Refused)

		var order []string
		r.model().on("cp2", func(m *modelMember) { m.model.leader = m.id })
		r.intercept = func(host string, cmd remote.Command, run func() error) error {
			if cmd.Name == "place" {
				order = append(order, host)
			}
			return run()
		}
		r.do(etcdUpgrade("3.7.6"))
		if got := strings.Join(order, " "); got != "cp1 cp3 cp2" || r.model().lostQuorum {
			r.Errorf("the order was %s; lost quorum: %v", got, r.model().lostQuorum)
		}
		r.do(add("cp4", config.ControlPlane))
		for _, name := range r.etcd.Voters() {
			if m := r.machine(name); m.staticPod(kubeadm.Etcd).Image != "images.invalid/etcd:3.7.6-0" || m.apiOverride {
				r.Errorf("%s has %s; API override: %v", name, m.staticPod(kubeadm.Etcd).Image, m.apiOverride)
			}
		}
	})
}

func TestUpgradedMembersReportTheirNewVersion(t *testing.T) {
	r := newRig(t, Options{Workers: 1})
	r.do(etcdUpgrade("3.7.5"))
	for _, name := range controlPlanes {
		_, url := r.etcd.URLs(name)
		if status, err := r.client().Status(t.Context(), url); err != nil || status.Version != "3.7.5" {
			t.Errorf("%s says %v: %v", name, status, err)
		}
	}
}
