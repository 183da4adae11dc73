package practice

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"

	clientv3 "go.etcd.io/etcd/client/v3"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/engine/remote"
	"kwiz/steps"
	"kwiz/steps/config"
	"kwiz/steps/internal/lists"
	"kwiz/steps/op"
)

// saved lists the automatic snapshots, oldest first, once the last run's have been pruned.
func (r *rig) saved() []string {
	synctest.Wait()
	files := lists.Map(r.kwiz.Snapshots(), func(s steps.Snapshot) string { return s.File })
	slices.Reverse(files)
	return files
}

// takeSnapshots does operations that each begin with one.
func (r *rig) takeSnapshots(n int) {
	for range n {
		if slices.Contains(r.etcd.Voters(), "cp4") {
			r.run(on("node remove", "cp4"), event.Done)
		} else {
			r.run(add("cp4", config.ControlPlane), event.Done)
		}
	}
}

func TestTriesNeverCostAnOperationASnapshot(t *testing.T) {
	for _, again := range [][]op.Request{{resume}, {upgrade("v1.34.3")}, {abort, upgrade("v1.34.3")}} {
		virtually(t, Options{Workers: 2}, func(r *rig) {
			r.takeSnapshots(2)
			earlier := r.saved()
			r.intercept = func(host string, cmd remote.Command, run func() error) error {
				if host == "cp2" && cmd.Name == "job" {
					return failWith(1, "error: timed out")(cmd, run)
				}
				return run()
			}
			r.run(upgrade("v1.34.3"), event.Failed)
			want := r.saved()
			for range 6 {
				for _, request := range again {
					r.start(r.plan(request), request, engine.Unattended).Wait()
				}
			}
			r.once("", "", nil)
			r.run(upgrade("v1.34.3"), event.Done)
			all := r.saved()
			if len(want) != len(earlier)+1 || len(all) != len(want)+7 || !slices.Equal(all[:len(want)], want) {
				r.Fatalf("the snapshots are %q, want %q and those of seven more tries", all, want)
			}

			r.takeSnapshots(4)
			if got := r.saved(); len(got) != 12 || !slices.Equal(got[:8], all[2:]) {
				r.Errorf("four operations later the snapshots are %q, want %q and four more", got, all[2:])
			}
			r.takeSnapshots(1)
			if got := r.saved(); slices.Contains(got, want[2]) || len(got) != 5 {
				r.Errorf("five operations later the snapshots are %q", got)
			}
		})
	}
}

func TestAnUnfinishedOperationKeepsItsSnapshot(t *testing.T) {
	virtually(t, Options{Workers: 2}, func(r *rig) {
		r.once("cp1", "install", failWith(1, "mv: Read-only file system"))
		r.run(upgrade("v1.34.3"), event.Failed)
		first := r.saved()[0]
		r.takeSnapshots(6)
		if got := r.saved(); got[0] != first || len(got) != 6 {
			r.Errorf("the snapshots are %q, want %s and five more", got, first)
		}
	})
}

func TestASnapshotReplacesNoFileUnasked(t *testing.T) {
	virtually(t, Options{Workers: 1}, func(r *rig) {
		unchanged := func(file string, want []byte) {
			r.Helper()
			if got, _ := os.ReadFile(file); !bytes.Equal(got, want) {
				r.Errorf("%s was replaced", file)
			}
		}
		empty, link := filepath.Join(r.dir, "empty"), filepath.Join(r.dir, "link")
		r.must(errors.Join(os.WriteFile(empty, nil, 0o600), os.Symlink("nowhere", link)))
		for _, file := range []string{r.backup("cp1"), r.backup("elsewhere"), empty, link} {
			before, _ := os.ReadFile(file)
			r.refuses(on("etcd snapshot", file), "file-exists:"+file)
			unchanged(file, before)
			r.run(allowing(on("etcd snapshot", file), "file-exists"), event.Done)
			if after, _ := os.ReadFile(file); bytes.Equal(after, before) {
				r.Errorf("%s was not replaced, though that was allowed", file)
			}
		}

		request := on("etcd snapshot", filepath.Join(r.dir, "late.db"))
		plan := r.plan(request)
		r.must(os.WriteFile(request.Values(op.Kind.IsSnapshot)[0], []byte("somebody's backup"), 0o600))
		r.ends(r.start(plan, request, engine.Unattended), event.Refused)
		unchanged(request.Values(op.Kind.IsSnapshot)[0], []byte("somebody's backup"))
	})
}

func TestTheSameRestoreIsDoneAgainAfterOneThatDidNotFinish(t *testing.T) {
	virtually(t, Options{Workers: 1}, func(r *rig) {
		request := on("etcd restore", r.backup("cp1"))
		r.intercept = func(_ string, cmd remote.Command, run func() error) error {
			if cmd.Name == "etcd-restore" && cmd.Args[0] == "clear" {
				return failWith(1, "rm: Input/output error")(cmd, run)
			}
			return run()
		}
		r.run(request, event.Failed)
		r.once("", "", nil)
		for _, name := range controlPlanes {
			r.locked(func() { r.machine(name).files[etcdDir+"/member"] = []byte("months of writes") })
		}

		r.run(request, event.Done)
		for _, name := range controlPlanes {
			if data := r.machine(name).file(etcdDir + "/member"); string(data) != "restored data" || r.model().mixed {
				r.Errorf("%s runs on %q", name, data)
			}
		}
	})
}

func TestARestoreWithNoMemberAnsweringMovesTheRevisionForward(t *testing.T) {
	r := newRig(t, Options{Workers: 1})
	file := filepath.Join(t.TempDir(), "etcd.db")
	r.run(on("etcd snapshot", file), event.Done)
	for range 2 {
		seen := r.ask(clientv3.OpPut("greeting", "after")).Put().Header.Revision
		for _, name := range controlPlanes {
			r.etcd.Stop(name)
		}
		r.run(on("etcd restore", file), event.Done)
		if now := r.ask(clientv3.OpGet("greeting")).Get().Header.Revision; now <= seen {
			t.Errorf("etcd is at revision %d, and its watchers have seen %d", now, seen)
		}
	}
}
