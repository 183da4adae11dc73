//go:build full

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"kwiz/testdata/lab"
)

// TestPatchDay replaces Debian's containerd 1.6 with an upstream 2.x, and reboots the hosts that need it.
func TestPatchDay(t *testing.T) {
	layout := lab.Small
	layout.Spares = nil
	c := start(t, layout)
	c.must(c.lab.PublishContainerd(t.Context()))
	c.inTurn([]step{
		{"settings-refused", containerdRefusesSettings},
		{"rolled-back", brokenContainerdIsRolledBack},
		{"replaced", containerdIsReplaced},
		{"reboot-if-needed", onlyHostsThatNeedItReboot},
	})
}

var newContainerd = []string{"upgrade", "--containerd", lab.NewerContainerd}

func (c cluster) wantContainerd(version string, hosts ...lab.Host) {
	c.Helper()
	for _, h := range hosts {
		version := strings.TrimPrefix(version, "v")
		c.wantText(c.kubectl("get", "node", string(h), "--output=jsonpath={.status.nodeInfo.containerRuntimeVersion}"), "//"+version)
		c.wantText(c.ssh(h, "/proc/$(pidof containerd)/exe --version"), version)
	}
}

const containerdFiles = "find /etc/containerd /etc/systemd/system/containerd* /usr/local/bin -type f | sort | xargs sha256sum"

// containerdRefusesSettings has them on the last host, which only the run asks.
func containerdRefusesSettings(c cluster) {
	defer c.appended("w2", "/etc/containerd/config.toml", `containerd.runtimes.old.runtime_type = "io.containerd.runc.v1"`)()
	c.changesNothing(exitRefused, "io.containerd.runc.v1", append(newContainerd, "--yes")...)
	defer c.appended("cp1", "/etc/containerd/config.toml", `containerd.snapshotter = "aufs"`)()
	c.changesNothing(exitRefused, "aufs", append(newContainerd, "--dry-run")...)
	c.changesNothing(exitRefused, "download-failed", "upgrade", "--containerd=2.9.9", "--dry-run")
	c.wantContainerd("1.6", c.layout.Nodes()...)
}

func brokenContainerdIsRolledBack(c cluster) {
	c.rewriteConfig(lab.ContainerdMirror, lab.BrokenContainerdMirror)
	defer c.rewriteConfig(lab.BrokenContainerdMirror, lab.ContainerdMirror)
	before := c.ssh("w1", containerdFiles)
	c.wantText(c.gapless(exitFailed, append(newContainerd, "--nodes=w1")...), "rolled back to the old containerd")
	c.wantContainerd("1.6", "w1")
	c.wantEverywhere([]lab.Host{"w1"}, containerdFiles, before)
	c.wantCordoned()
	c.runBarePod("after", "w1")
	c.kubectl("delete", "pod", "after")
}

func containerdIsReplaced(c cluster) {
	c.ssh("w2", `mkdir /etc/containerd/more; sed -i '1a imports = ["more/*.toml"]' /etc/containerd/config.toml
		printf 'version = 2\n[debug]\nlevel = "warn"\n' >/etc/containerd/more/own.toml`)
	processes := c.pids("etcd kube-apiserver")
	c.applies(newContainerd...)
	c.wantContainerd(lab.NewerContainerd, c.layout.Nodes()...)
	c.Log(c.ssh("w2", "cat /etc/containerd/config.toml"))
	c.wantEverywhere(c.layout.Nodes(), "grep -c '^version = [34]' /etc/containerd/config.toml", "1")
	c.wantEverywhere([]lab.Host{"w2"}, "grep -c warn /etc/containerd/config.toml || true; containerd config dump | grep -c \"level = 'warn'\"", "0\n1")
	if c.pids("etcd kube-apiserver") != processes {
		c.Error("the control plane was restarted")
	}
	c.wantCordoned()
	c.wantServices()
}

func onlyHostsThatNeedItReboot(c cluster) {
	log := filepath.Join(c.TempDir(), "results")
	defer c.configured(`commands: {patch: "test -e /root/patchable"}`)()
	defer c.configured(`hooks: {always: "echo $KWIZ_RESULT >>` + log + `"}`)()
	patchDay := []string{"node", "reboot", "--all", "--if-needed", "--run=patch", "--yes"}
	c.changesNothing(exitDone, "Nothing to do", patchDay...)

	c.ssh("w2", "touch /run/reboot-required")
	w1, w2 := c.bootID("w1"), c.bootID("w2")
	c.kwiz(exitFailed, patchDay...)
	c.ssh("w2", "touch /root/patchable")
	c.kwiz(exitDone, patchDay...)
	if c.bootID("w1") != w1 || c.bootID("w2") == w2 {
		c.Error("w2 alone should have been rebooted")
	}
	c.wantContainerd(lab.NewerContainerd, "w2")
	c.wantCordoned()
	c.changesNothing(exitDone, "Nothing to do", patchDay...)
	if results, _ := os.ReadFile(log); string(results) != "failed\ndone\n" {
		c.Errorf("the always hook was told %q", results)
	}
}
