//go:build full

package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"kwiz/testdata/lab"
)

// TestSafety provokes the ways in which a run could do more than was asked, or destroy the way back.
func TestSafety(t *testing.T) {
	start(t, lab.HA).inTurn([]step{
		{"first-snapshot-outlives-the-tries", firstSnapshotOutlivesTheTries},
		{"changed-node-stays-cordoned", changedNodeStaysCordoned},
		{"locks-exclude-each-other", locksExcludeEachOther},
		{"revision-moves-forward", revisionMovesForward},
		{"data-stays-on-its-disk", dataStaysOnItsDisk},
		{"outgrown-review", outgrownReview},
	})
}

func (c cluster) autoSnapshots() []string {
	files, err := filepath.Glob(filepath.Join(c.lab.StateDir(), "snapshots", "auto-*", "*.tar"))
	c.must(err)
	return files
}

func firstSnapshotOutlivesTheTries(c cluster) {
	defer c.configured("hooks: {beforeNode: exit 1}")()
	c.kwiz(exitFailed, "upgrade", lab.NewVersion, "--yes")
	first := c.autoSnapshots()
	for range 6 {
		c.wantText(c.kwiz(exitFailed, "resume", "--yes"), "saved")
	}
	c.kwiz(exitDone, "resume", "--abort", "--yes")
	if now := c.autoSnapshots(); len(first) != 1 || len(now) != 7 || now[0] != first[0] {
		c.Errorf("the snapshots are %q, want %q and those of six more tries", now, first)
	}

	before, err := os.ReadFile(first[0])
	c.must(err)
	c.wantText(c.kwiz(exitRefused, "etcd", "snapshot", first[0]), "file-exists")
	if after, _ := os.ReadFile(first[0]); !bytes.Equal(after, before) {
		c.Errorf("%s was replaced", first[0])
	}
}

func changedNodeStaysCordoned(c cluster) {
	patch := []string{"node", "reboot", "w1", "w2", "--run", "echo patched >>/root/patches; test ! -e /root/broken"}
	c.ssh("w2", "touch /root/broken")
	c.wantText(c.kwiz(exitFailed, append(patch, "--yes")...), "w2 stays cordoned")
	c.wantCordoned("w2")
	c.ssh("w2", "rm /root/broken")

	// The same command does all that it names. This time w2 does not come back.
	run := c.launch(patch...)
	run.until(event{Type: "wait", Step: "workers/w2/reboot"})
	c.must(c.lab.Off(c.Context(), "w2"))
	c.must(run.cmd.Process.Signal(os.Interrupt))
	asked := time.Now()
	end, err := run.end()
	c.Logf("it stopped after %v", time.Since(asked))
	c.wantExit(exitInterrupted, err)
	c.wantText(end, "w2 stays cordoned")
	c.wantCordoned("w2")
	if got := c.ssh("w1", "cat /root/patches"); got != "patched\npatched" {
		c.Errorf("w1 has the patches %q, want one of each command", got)
	}

	c.must(c.lab.On(c.Context(), "w2"))
	c.kwiz(exitDone, "resume", "--yes")
	c.wantCordoned()
	c.wantNothingLeft()
	c.must(c.lab.AwaitWeb(c.Context()))
}

func locksExcludeEachOther(c cluster) {
	file, gate := filepath.Join(c.TempDir(), "etcd.db"), filepath.Join(c.TempDir(), "gate")
	c.kwiz(exitDone, "etcd", "snapshot", file)
	defer c.configured(fmt.Sprintf("hooks: {before: 'until rm %s 2>/dev/null; do sleep 0.1; done'}", gate))()
	drain, restore := []string{"drain", "w1"}, []string{"etcd", "restore", file}

	for _, turn := range []struct {
		running, reviewed []string
		question, answer  string
	}{
		{drain, restore, "to restore this cluster", "lab" + enter},
		{restore, drain, "Ready to start", enter}, // the restore takes the first drain back
	} {
		wizard := c.openTerminal(turn.reviewed...)
		wizard.awaitText(turn.question)
		run := c.launch(turn.running...)
		run.until(event{Type: "step.start", Step: "before/kwiz/hook-before-1"})
		wizard.press(turn.answer)
		wizard.awaitText("Cannot lock the cluster")
		wizard.press("q")
		c.wantExit(exitRefused, wizard.AwaitExit())

		c.must(os.WriteFile(gate, nil, 0o600))
		c.wantExit(exitDone, run.wait())
		if turn.running[0] == "drain" {
			c.wantCordoned("w1")
			c.kubectl("uncordon", "w1")
		}
	}
	c.wantCordoned()
	c.wantVoters()
	c.wantNothingLeft()
}

// revisionMovesForward restores a snapshot from before the last restore, with no member answering.
func revisionMovesForward(c cluster) {
	revision := func() int64 {
		var list struct {
			Metadata struct{ ResourceVersion json.Number }
		}
		c.must(json.Unmarshal([]byte(c.kubectl("get", "--raw=/api/v1/namespaces")), &list))
		n, err := list.Metadata.ResourceVersion.Int64()
		c.must(err)
		return n
	}
	seen := revision()
	for _, h := range c.layout.ControlPlanes {
		c.ssh(h, "mkdir -p /etc/kubernetes/kwiz-parked; mv /etc/kubernetes/manifests/etcd.yaml /etc/kubernetes/kwiz-parked; pkill -KILL -x etcd")
	}
	c.kwiz(exitDone, "etcd", "restore", c.autoSnapshots()[0], "--yes")
	if now := revision(); now <= seen {
		c.Errorf("the revision went from %d to %d", seen, now)
	}
	c.kubectl("rollout", "restart", "deployment/web") // the workers follow, though no kubelet of theirs was restarted
	c.kubectl("rollout", "status", "deployment/web", "--timeout=5m")
}

func dataStaysOnItsDisk(c cluster) {
	c.ssh("cp4", "mkdir -p /var/lib/etcd; mount -t tmpfs -o mode=700 disk /var/lib/etcd; mkdir /var/lib/etcd/lost+found")
	for range 2 {
		c.kwiz(exitDone, addArgs("cp4", "--yes")...)
		c.wantJoined("cp4")
		c.kwiz(exitDone, "node", "remove", "cp4", "--yes")
		c.wantRemoved("cp4")
	}
	if kept := c.ssh("cp4", "ls /var/lib/etcd/removed-*/snap/db | wc -l; ls -d /var/lib/etcd.* /var/lib/kwiz/old-keys 2>/dev/null || true"); kept != "2" {
		c.Errorf("cp4 keeps %q, want both databases on etcd's disk, and nothing else", kept)
	}
}

func outgrownReview(c cluster) {
	const key = "/etc/kubernetes/pki/front-proxy-ca.key"
	only := c.ssh("cp1", "sha256sum "+key)
	c.ssh("cp2", "rm "+key)
	c.ssh("cp3", "rm "+key)

	wizard := c.openTerminal("node", "remove", "cp2")
	wizard.awaitText("Type cp2 to remove this host")
	c.kwiz(exitDone, "node", "remove", "cp1", "--yes")
	c.follow("cp1", "cp2")
	before := c.state()
	wizard.press("cp2" + enter)
	wizard.awaitText("the plan has changed")
	wizard.awaitText("endpoint-moves")
	c.wantState(before)

	wizard.press("r")
	wizard.awaitText("Type cp2 to remove this host")
	wizard.press("cp2" + enter)
	c.wantExit(exitDone, wizard.awaitDone())
	c.follow("cp2", "cp3")
	c.wantRemoved("cp2")
	c.wantEndpoint("cp2", "cp3")
	if kept := c.ssh("cp3", "sha256sum "+key); kept != only {
		c.Errorf("cp3 has %s, want the key that only cp1 had", kept)
	}
}
