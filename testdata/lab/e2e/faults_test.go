//go:build full

package e2e

import (
	"os"
	"slices"
	"testing"

	"golang.org/x/sys/unix"

	"kwiz/testdata/lab"
)

// TestFaults puts each operation through every fault that bears on it, one after another. Where kwiz stops, it must
// name the fault, and resume must go on. A client writes throughout: it must lose nothing, and never wait as for a lost quorum.
func TestFaults(t *testing.T) {
	c := start(t, lab.Layout{ControlPlanes: lab.HA.ControlPlanes, Workers: []lab.Host{"w1", "w2"}, Spares: []lab.Host{"cp4"}})
	c.rewriteConfig("hosts:\n", "timeouts: {connect: 5s, step: 25s, download: 25s, join: 90s}\nhosts:\n")
	c.must(os.MkdirAll(c.journalDir(), 0o700))
	c.must(unix.Mount("tmpfs", c.journalDir(), "tmpfs", 0, "size=16m"))
	c.Cleanup(func() { c.must(unix.Unmount(c.journalDir(), unix.MNT_DETACH)) })
	c.inTurn([]step{{"add", addUnderFaults}, {"remove", removeUnderFaults}, {"replace", replaceUnderFaults}, {"upgrade", upgradeUnderFaults}})
}

var learner = event{"log", "control-planes/cp4/join", "Announced new etcd member"}

// badDownloads end a run before it has changed anything.
func badDownloads(h lab.Host, more ...mishap) []mishap {
	return append([]mishap{
		truncatingMirror.when(beforehand, untilKwizEnds),
		stallingMirror.when(beforehand, untilKwizEnds),
		fullDisk(h).when(beforehand, untilKwizEnds),
		fullJournal.when(starts("download/"+string(h)+"/download"), untilKwizEnds),
	}, more...)
}

func addUnderFaults(c cluster) {
	c.endure(addArgs("cp4"), badDownloads("cp4",
		frozenSSH("cp4").when(starts("install/cp4/install-kubeadm"), untilKwizEnds),
		partition("cp4").when(learner, untilKwizEnds),
		powerCut("cp4").when(learner, untilKwizEnds),
		killedAPIServer.when(learner, 0),
		newLeader("cp2", "cp3").when(atOnce, 0),
	))
	c.wantJoined("cp4")
}

func removeUnderFaults(c cluster) {
	c.endure([]string{"node", "remove", "cp4"}, []mishap{
		fullJournal.when(starts("snapshot/etcd/snapshot"), untilKwizEnds),
		killedAPIServer.when(starts("snapshot/etcd/snapshot"), 0),
		newLeader("cp4", "cp2").when(atOnce, 0),
		partition("cp4").when(starts("cordon/cp4/cordon"), 0),
		powerCut("cp4").when(starts("leave/cp4/remove-member"), untilKwizEnds),
		frozenSSH("cp4").when(starts("remove/cp4/reset"), untilKwizEnds),
		fullDisk("cp4").when(beforehand, untilKwizEnds),
	})
	c.wantRemoved("cp4")
}

func replaceUnderFaults(c cluster) {
	c.must(c.lab.Wipe(c.Context(), "cp4"))
	c.endure(replaceArgs("cp3", "cp4"), badDownloads("cp4",
		frozenSSH("cp4").when(starts("install/cp4/install-kubeadm"), untilKwizEnds),
		partition("cp4").when(learner, aWhile),
		killedAPIServer.when(starts("control-planes/cp4/serving"), 0),
		newLeader("cp3", "cp2").when(atOnce, 0),
		powerCut("cp3").when(starts("cordon/cp3/cordon"), untilKwizEnds),
	))
	c.wantJoined("cp4")
	c.wantRemoved("cp3")
}

func upgradeUnderFaults(c cluster) {
	last := slices.Max(c.controlPlanes())
	midway := func(h lab.Host) event {
		return event{"log", "control-planes/" + string(h) + "/static-pods", "closed its watches"}
	}
	c.endure([]string{"upgrade", lab.NewVersion}, badDownloads("cp1",
		frozenSSH("cp1").when(starts("control-planes/cp1/install-kubeadm"), untilKwizEnds),
		stoppedKubelet("cp1").when(midway("cp1"), untilKwizEnds),
		partition("cp2").when(midway("cp2"), aWhile),
		powerCut(last).when(midway(last), aWhile),
		killedAPIServer.when(starts("control-plane-kubelets/cp2/cordon"), 0),
		newLeader("cp2", "cp1").when(atOnce, 0),
	))
	c.wantUpgraded()
	c.wantCordoned()
}
