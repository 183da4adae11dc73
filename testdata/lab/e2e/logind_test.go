//go:build full

package e2e

import (
	"testing"

	"kwiz/testdata/lab"
)

// TestStrictHost has a worker with OpenSSH 10's penalties, systemd 257's inhibitors and KillUserProcesses.
func TestStrictHost(t *testing.T) {
	c := start(t, lab.Layout{ControlPlanes: []lab.Host{"cp1"}, Spares: []lab.Host{"w4"}})
	c.must(c.lab.WipeAsNewer(c.Context(), "w4"))
	c.must(c.lab.AddLogindSessions(c.Context(), "w4"))
	c.ssh("w4", `useradd --create-home ops
		echo 'ops ALL=(ALL:ALL) NOPASSWD: ALL' >/etc/sudoers.d/ops; chmod 440 /etc/sudoers.d/ops
		echo KillUserProcesses=yes >>/etc/systemd/logind.conf; systemctl restart systemd-logind
		sshd -T | grep 'persourcepenalties .*authfail:5'`)
	c.rewriteConfig("hosts:\n", "hosts:\n  - {name: w4, address: "+lab.Host("w4").Address()+", ssh: {user: ops}}\n")
	c.inTurn([]step{
		{"late-key", keyComesLate},
		{"drop-and-inhibitor", rebootAcrossADropAndAnInhibitor},
	})
}

// keyComesLate after five refused logins, which in quick succession would have earned a ban.
func keyComesLate(c cluster) {
	c.ssh("w4", `systemd-run --unit=cloud-init sh -c '
		until [ "$(journalctl -u ssh | grep -c "authenticating user ops")" -ge 5 ]; do sleep 0.5; done
		cp -r /root/.ssh /home/ops/new; chown -R ops /home/ops; mv /home/ops/new /home/ops/.ssh'`)
	c.wantText(c.kwiz(exitDone, "node", "add", "w4", "--yes"), "waiting for w4 to accept the login")
	c.wantJoined("w4")
	c.ssh("w4", "! journalctl -u ssh | grep -e 'activating.*penalty' -e 'drop connection'")
}

func rebootAcrossADropAndAnInhibitor(c cluster) {
	before := c.bootID("w4")
	c.ssh("w4", "systemd-run --unit=flash systemd-inhibit --what=shutdown --who=fwupd --why=flashing sleep infinity")
	run := c.launch("node", "reboot", "w4", "--pod-selector=no=pod", "--run",
		"echo begun >>/root/runs; echo under way; until [ -e /run/go ]; do sleep 0.1; done; echo ended >>/root/runs")
	run.until(event{"log", "workers/w4/run", "under way"})

	// The follower of the job's log ignores the hang-up, so the session's scope ends only if logind kills it.
	c.ssh("w4", `systemctl is-active 'kwiz-maintenance-*.scope'
		sshd=$(pgrep -u ops sshd); session=$(ps -o unit= -p $sshd); echo "$session" | grep '^session-'
		kill $sshd
		timeout 120 sh -c 'while systemctl -q is-active $0; do sleep 0.1; done' $session
		touch /run/go`)
	run.untilSays(`shutdown is inhibited by \"fwupd\"`)
	if now := c.bootID("w4"); now != before {
		c.Fatal("w4 was rebooted under the inhibitor")
	}
	c.ssh("w4", "systemctl stop --no-block flash")
	c.wantExit(exitDone, run.wait())
	if now, runs := c.bootID("w4"), c.ssh("w4", "cat runs"); now == before || runs != "begun\nended" {
		c.Errorf("the boot was %s and is %s; the command's runs were %q", before, now, runs)
	}
	c.wantCordoned()
}
