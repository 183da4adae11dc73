//go:build full

package e2e

import (
	"errors"
	"os"
	"os/exec"
	"path"
	"slices"
	"testing"

	"kwiz/testdata/lab"
)

// TestKilledAtEveryStep is the crash sweep on real hosts, under a client that knows only the floating address.
func TestKilledAtEveryStep(t *testing.T) {
	layout := lab.Floating.Between(lab.OldVersion, lab.OldVersion)
	layout.Spares = nil
	c := start(t, layout)
	c.subtest("config-apply", sweepConfigApply)
	c.subtest("config-adopt", sweepConfigAdopt)
	c.subtest("endpoint-set", sweepEndpointSet)
	c.subtest("containerd", sweepContainerd)
	c.subtest("reboot-if-needed", sweepRebootIfNeeded)
}

// killAtEveryStep kills kwiz when a step starts, first logs, first waits and ends, and resumes it each time.
func (c cluster) killAtEveryStep(args ...string) {
	c.Helper()
	c.killAtEach(func(step string) string { return step }, args...)
}

// killAtEveryKindOfStep does so only on the first host that gets there.
func (c cluster) killAtEveryKindOfStep(args ...string) {
	c.Helper()
	c.killAtEach(func(step string) string { return path.Dir(path.Dir(step)) + "/" + path.Base(step) }, args...)
}

func (c cluster) killAtEach(kindOf func(step string) string, args ...string) {
	c.Helper()
	seen := map[event]bool{}
	isNew := func(e event) bool {
		e.Step, e.Text = kindOf(e.Step), ""
		first := slices.Contains([]string{"step.start", "log", "wait", "step.end"}, e.Type) && !seen[e]
		seen[e] = true
		return first
	}
	for kills := 0; ; kills++ {
		run := c.launch(args...)
		e, more := run.next()
		for more && !isNew(e) {
			e, more = run.next()
		}
		if more {
			c.must(run.cmd.Process.Signal(os.Kill))
		}
		err := run.wait()
		if exit, ok := errors.AsType[*exec.ExitError](err); !ok || exit.Exited() {
			c.must(err)
			c.Logf("RESULT: kwiz was killed %d times", kills)
			return
		}
		args = []string{"resume"}
		if e.Type == "wait" && path.Base(e.Step) == "reboot" { // resume is refused while a host is down
			c.awaitOn(lab.Host(path.Base(path.Dir(e.Step))), "test ! -e /run/kwiz-reboot")
		}
	}
}

// sweep also requires that the API takes writes throughout, and that a second run finds nothing to do.
func (c cluster) sweep(args ...string) {
	c.Helper()
	c.seamless(func() { c.killAtEveryStep(args...) })
	c.wantText(c.kwiz(exitDone, append(args, "--yes")...), "Nothing to do")
	c.wantCordoned()
	c.wantNothingLeft()
}

func sweepConfigApply(c cluster) {
	c.sweep("config", "apply", "-f", c.file(clusterKind+flagOf("apiServer", "audit-log-maxage", "9")))
	c.wantFlag("kube-apiserver", "--audit-log-maxage=9", 1)
	c.wantText(c.kubeadmConfig(), "audit-log-maxage")
}

func sweepConfigAdopt(c cluster) {
	for _, h := range c.layout.Nodes() {
		c.ssh(h, "echo 'containerLogMaxFiles: 7' >>"+kubeletConfigFile)
	}
	c.ssh("w1", "echo 'maxPods: 222' >>"+kubeletConfigFile)
	c.sweep("config", "adopt")
	c.wantText(c.kubectl("get", "configmap", "kubelet-config", "--namespace=kube-system", "--output=yaml"), "containerLogMaxFiles: 7")
	c.wantText(c.ssh("w1", "cat /etc/kubernetes/kwiz-patches/*"), `"maxPods":222`)
}

func sweepEndpointSet(c cluster) {
	c.applies("endpoint", "set", lab.Host("cp1").Address())
	c.wantEndpointAt(lab.Host("cp1").Address() + ":6443")
	c.sweep("endpoint", "set", lab.FloatingEndpoint.Address())
	c.wantEndpointAt(lab.FloatingEndpoint.Address() + ":6443")
}

func sweepContainerd(c cluster) {
	c.must(c.lab.PublishContainerd(c.Context()))
	c.sweep(append(newContainerd, "--nodes=cp2,w1")...)
	c.wantContainerd(lab.NewerContainerd, "cp2", "w1")
	c.wantServices()
}

func sweepRebootIfNeeded(c cluster) {
	c.ssh("w2", "touch /run/reboot-required")
	w1, w2 := c.bootID("w1"), c.bootID("w2")
	c.sweep("node", "reboot", "--all", "--if-needed")
	if c.bootID("w1") != w1 || c.bootID("w2") == w2 {
		c.Error("w2 alone should have been rebooted")
	}
}
