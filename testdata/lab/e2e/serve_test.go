//go:build full

package e2e

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"kwiz/testdata/lab"
)

// TestServedUpgrade has OpenSSH start an upgrade and lose its connection. With one control plane an outage is certain.
func TestServedUpgrade(t *testing.T) {
	c := start(t, lab.Small)
	c.kwiz(exitDone, addArgs("w4", "--yes")...) // room for w1's pods
	c.kubectl("cordon", "w2")
	ssh := c.serve(map[string]string{"night": "", "morning": "", "manager": "viewer ", "stranger": "# "})
	c.wantExit(255, ssh("stranger", "status").Run())

	client := ssh("night", "upgrade", lab.NewVersion)
	night := c.onTerminal(client)
	night.awaitText("Review")
	night.press(enter)
	night.awaitText("▸ Download")
	night.press("p")
	night.awaitText("paused")
	c.runBarePod("keepsake", "w1") // too late for the plan, so the drain has to ask
	night.press("p")
	night.awaitText("✓ Snapshot etcd")
	c.must(client.Process.Kill())

	manager := c.onTerminal(ssh("manager", "attach"))
	manager.awaitText("keepsake")
	manager.press("a")
	manager.awaitText("a viewer can change nothing")

	c.kubectl("delete", "pod", "keepsake")
	morning := c.onTerminal(ssh("morning"))
	morning.awaitText("A run is in progress")
	morning.press(enter)
	morning.awaitText("r retry")
	morning.press("r")
	morning.awaitText("✓ Done")

	c.wantUpgraded()
	c.wantCordoned("w2")
	c.wantNothingLeft()
	c.wantRecorded(`"choice":"retry","by":"morning (SHA256:`, true)
	c.must(c.lab.AwaitWeb(t.Context()))
}

// serve starts kwiz serve in the hub, with a key for each name behind that prefix, and returns a way in for OpenSSH.
func (c cluster) serve(prefixes map[string]string) func(name string, args ...string) *exec.Cmd {
	dir := c.TempDir()
	var authorized []byte
	for name, prefix := range prefixes {
		c.must(exec.Command("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", name, "-f", filepath.Join(dir, name)).Run())
		public, err := os.ReadFile(filepath.Join(dir, name+".pub"))
		c.must(err)
		authorized = append(append(authorized, prefix...), public...)
	}
	c.must(os.WriteFile(filepath.Join(dir, "authorized"), authorized, 0o600))

	server := c.kwizCommand("serve", "--listen", ":0", "--authorized-keys", filepath.Join(dir, "authorized"))
	log, err := server.StderrPipe()
	c.must(err)
	c.must(server.Start())
	c.Cleanup(func() { _ = server.Wait() }) // the test's context has killed it by then
	said, err := bufio.NewReader(log).ReadString('\n')
	port := regexp.MustCompile(`address=127\.0\.0\.1:(\d+)`).FindStringSubmatch(said)
	if port == nil {
		c.Fatalf("kwiz serve said %q (error: %v)", said, err)
	}
	go func() { _, _ = io.Copy(io.Discard, log) }()

	return func(name string, args ...string) *exec.Cmd {
		return c.lab.Command(c.Context(), "ssh", append([]string{
			"-t", "-F", "none", "-i", filepath.Join(dir, name), "-o", "IdentitiesOnly=yes", "-o", "BatchMode=yes",
			"-o", "UserKnownHostsFile=" + filepath.Join(dir, "known"), "-o", "StrictHostKeyChecking=accept-new", "-p", port[1], "127.0.0.1",
		}, args...)...)
	}
}
