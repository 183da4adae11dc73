//go:build full

package e2e

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"kwiz/testdata/lab"
)

const (
	bastion lab.Host = "b1"

	sudoPassword = `it's "a" $ecret, this!`
	passphrase   = "open sesame 42"
)

// awkward says how each host makes life hard. All let ops in only from the bastion and only by a
// certificate, show a certificate themselves, greet every command, and run nothing from /tmp.
var awkward = map[lab.Host]struct{ shell, sudo, sshd string }{
	"cp1": {"tcsh", "Defaults requiretty\nops ALL=(ALL) ALL", "AllowTcpForwarding no\nPermitTTY no"},
	"w1":  {"zsh", "ops ALL=(ALL) ALL", ""},
	"w2":  {"bash", "Defaults requiretty\nops ALL=(ALL) NOPASSWD: ALL", ""},
	"w4":  {"fish", "Defaults requiretty\nDefaults lecture=always\nops ALL=(ALL) ALL", ""},
	"cp4": {"zsh", "ops ALL=(ALL) ALL", "DisableForwarding yes\nMaxSessions 2"},
}

// TestSSHAsItIs adopts a cluster and changes it through a bastion, as a user whose sudo wants a password.
func TestSSHAsItIs(t *testing.T) {
	layout := lab.Small
	layout.Spares = []lab.Host{"cp4", "w4", bastion}
	c := start(t, layout)
	c.harden()
	c.inTurn([]step{
		{"init", initThroughTheBastion},
		{"no-password", withoutTheSudoPassword},
		{"add", addAcrossALostBastion},
		{"asked-once", askedOnceOnATerminal},
		{"wizard", askedInTheWizard},
		{"snapshot-and-remove", snapshotThroughARelay},
		{"password-is-nowhere", passwordIsNowhere},
	})
}

func inHome(name string) string { return filepath.Join(os.Getenv("HOME"), name) }

// atHome runs a script on this machine, in the ~/.ssh that harden made.
func (c cluster) atHome(script string, args ...string) string {
	c.Helper()
	cmd := exec.CommandContext(c.Context(), "sh", append([]string{"-ec", script, "sh"}, args...)...)
	cmd.Dir = inHome(".ssh")
	out, err := cmd.CombinedOutput()
	if err != nil {
		c.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}

// harden also gives the test a home of its own.
func (c cluster) harden() {
	c.must(c.lab.AddShells(c.Context(), "cp1", "w1", "w4", "cp4"))
	c.Setenv("HOME", c.TempDir())
	c.Setenv("SSH_AUTH_SOCK", "")
	c.must(os.MkdirAll(inHome(".ssh/conf.d"), 0o700))
	c.must(os.WriteFile(inHome("password"), []byte(sudoPassword+"\n"), 0o600))
	c.atHome(`for key in users jump ops; do ssh-keygen -q -t ed25519 -N '' -f $key; done
		ssh-keygen -q -t ecdsa -N '' -f hosts
		ssh-keygen -q -s users -I ops -n ops -V -5m:+2h ops.pub
		echo "$1 $2" >known_hosts && ssh-keygen -q -H -f known_hosts
		echo "@cert-authority 10.77.0.* $(cat hosts.pub)" >>known_hosts
		printf 'Include conf.d/*\nMatch exec false\n  User nobody\n' >config
		printf 'Host gate\n  HostName %s\n  User jump\n  IdentityFile ~/.ssh/jump\n' "$1" >conf.d/gate
		printf 'Match host 10.77.0.1?,10.77.0.2?\n  ProxyJump gate\n  IdentityFile ~/.ssh/ops\n' >conf.d/lab`,
		bastion.Address(), c.ssh(bastion, "cat /etc/ssh/ssh_host_ed25519_key.pub"))

	put := func(h lab.Host, path, text string) { c.must(c.lab.WriteFile(c.Context(), h, path, text)) }
	put(bastion, "/etc/ssh/jump.keys", c.atHome("cat jump.pub"))
	put(bastion, "/etc/ssh/sshd_config.d/lab.conf", "MaxStartups 2\nMatch User jump\nAuthorizedKeysFile /etc/ssh/jump.keys\nMaxSessions 0\n")
	c.ssh(bastion, "useradd -s /usr/sbin/nologin -p '*' jump; systemctl reload ssh")
	for h, ways := range awkward {
		put(h, "/etc/ssh/users.pub", c.atHome("cat users.pub"))
		put(h, "/etc/ssh/host-cert.pub", c.atHome(`echo "$2" >h.pub; ssh-keygen -q -s hosts -h -I "$1" -n "$1" h.pub; cat h-cert.pub`,
			h.Address(), c.ssh(h, "cat /etc/ssh/ssh_host_ed25519_key.pub")))
		put(h, "/etc/ssh/sshd_config.d/lab.conf", fmt.Sprintf(
			"TrustedUserCAKeys /etc/ssh/users.pub\nHostCertificate /etc/ssh/host-cert.pub\nAllowUsers root ops@%s\n%s\n", bastion.Address(), ways.sshd))
		put(h, "/etc/sudoers.d/ops", ways.sudo+"\n")
		put(h, "/run/login", "ops:"+sudoPassword+"\n")
		c.ssh(h, `useradd -m -s "$(command -v `+ways.shell+`)" ops; chpasswd </run/login; rm /run/login; chmod 440 /etc/sudoers.d/ops
			cd ~ops; mkdir -p .config/fish
			for file in .bashrc .tcshrc .zshenv .config/fish/config.fish; do echo 'printf Welcome; sh -c "echo Authorised use only >&2"' >$file; done
			chown -R ops: .; mount -t tmpfs -o noexec tmpfs /tmp; systemctl reload ssh`)
	}
}

func initThroughTheBastion(c cluster) {
	const password = "cat ~/password"
	args := []string{"init", "--from", "ops@" + lab.Host("cp1").Address(), "--sudo-password-command", password}
	c.changesNothing(exitUsage, "replace it with --force", args...)
	c.must(os.Remove(c.lab.Config()))
	if out := c.kwiz(exitDone, args...); strings.Contains(out, "warning") {
		c.Error("not all is well with the cluster that was found")
	}
	c.Log(c.config())
	c.wantText(c.kwiz(exitDone, "hosts", "--json"), `{"hosts":[{"name":"cp1","address":"10.77.0.11","roles":["control-plane"]},`+
		`{"name":"w1","address":"10.77.0.21","roles":["worker"]},{"name":"w2","address":"10.77.0.22","roles":["worker"]}]}`)
	c.rewriteConfig("  sudoPasswordCommand: \""+password+"\"\n", "")
	c.rewriteConfig("\nhosts:", "\nmirrors: {kubernetes: '"+lab.Mirror+"'}\nhosts:")
}

// withPasswordFrom sets ssh.sudoPasswordCommand until the step ends.
func (c cluster) withPasswordFrom(command string) {
	entry := "  sudoPasswordCommand: '" + command + "'\n"
	c.rewriteConfig("  user: ops\n", "  user: ops\n"+entry)
	c.Cleanup(func() { c.rewriteConfig(entry, "") })
}

// logged counts the lines of the hosts' journals that hold the text.
func (c cluster) logged(text string, hosts ...lab.Host) (lines int) {
	for _, h := range hosts {
		lines += strings.Count(c.ssh(h, "journalctl --sync; journalctl --all --output=cat --identifier=sudo --identifier=sshd"), text)
	}
	return lines
}

func withoutTheSudoPassword(c cluster) {
	const failure = "authentication failure"
	c.changesNothing(exitRefused, "ssh.sudoPasswordCommand", addArgs("w4", "--yes")...)
	if n := c.logged(failure, "cp1", "w1", "w4"); n != 0 {
		c.Errorf("%d failures are on record, though no password was tried", n)
	}
	c.withPasswordFrom("echo not the one")
	c.changesNothing(exitRefused, "refused the password of ops", addArgs("w4", "--yes")...)
	if n := c.logged("pam_unix(sudo:auth): "+failure, "cp1", "w1", "w4"); n != 1 {
		c.Errorf("a wrong password was tried %d times, want once", n)
	}
}

// addAcrossALostBastion has the bastion drop kwiz's connection while kubeadm joins.
func addAcrossALostBastion(c cluster) {
	c.withPasswordFrom("echo >>~/fetched; cat ~/password")
	logins := c.logged("Accepted publickey for jump", bastion)
	dropped := make(chan error, 1)
	go func() {
		_, err := c.lab.SSH(c.Context(), "w4", "until [ -e /run/kwiz/join.yaml ]; do sleep 0.05; done")
		if err == nil {
			_, err = c.lab.SSH(c.Context(), bastion, "kill $(ps -o pid= -u jump)")
		}
		dropped <- err
	}()
	c.kwiz(exitDone, addArgs("w4", "--yes")...)
	c.must(<-dropped)
	c.wantJoined("w4")
	c.runBarePod("on-w4", "w4")
	c.kubectl("delete", "pod/on-w4", "--now")
	if n := c.logged("Accepted publickey for jump", bastion) - logins; n != 2 {
		c.Errorf("%d logins at the bastion, want one before the loss and one after", n)
	}
	if fetched := c.atHome("cat ~/fetched"); fetched != "\n" {
		c.Errorf("the password was fetched %d times", len(fetched))
	}
	c.changesNothing(exitDone, "Nothing to do", addArgs("w4", "--yes")...)
}

// typeSecret answers a prompt on the terminal, once the echo is off.
func (t *terminal) typeSecret(prompt, secret string) {
	t.c.Helper()
	t.awaitText(prompt)
	t.c.must(lab.Await(t.c.Context(), "the echo to go off", time.Minute, func() error {
		modes, err := unix.IoctlGetTermios(int(t.Fd()), unix.TCGETS)
		if err == nil && modes.Lflag&unix.ECHO != 0 {
			return errors.New("it is on")
		}
		return err
	}))
	t.press(secret + enter)
}

// withLockedKey gives the key of ops a passphrase until the step ends.
func (c cluster) withLockedKey() (unlock func()) {
	c.atHome(`ssh-keygen -q -p -P '' -N "$1" -f ops`, passphrase)
	return func() { c.atHome(`ssh-keygen -q -p -P "$1" -N '' -f ops`, passphrase) }
}

func askedOnceOnATerminal(c cluster) {
	defer c.withLockedKey()()
	c.wantText(c.kwiz(exitRefused, "status"), "ssh-add")
	status := c.openTerminal("status")
	status.typeSecret("Enter the passphrase of", passphrase)
	status.typeSecret("Enter the sudo password of ops", "a slip")
	status.awaitText("refused the password")
	status.typeSecret("refused the password of ops\nEnter", sudoPassword)
	c.must(status.AwaitExit())
	shown := status.Text()
	c.Log(shown)
	if strings.Contains(shown, "no-sudo") || strings.Contains(shown, "$ecret") || strings.Contains(shown, passphrase) {
		c.Error("a host was not reached, or a secret was shown")
	}
}

func askedInTheWizard(c cluster) {
	defer c.withLockedKey()()
	wizard := c.openTerminal(addArgs("cp4")...)
	wizard.typeSecret("Enter the passphrase of", passphrase)
	wizard.typeSecret("Enter the sudo password of ops", sudoPassword)
	wizard.awaitText("Ready to start")
	wizard.press(enter)
	wizard.awaitText("Done")
	wizard.press("q")
	c.must(wizard.AwaitExit())
	c.wantJoined("cp4")
}

func snapshotThroughARelay(c cluster) {
	c.withPasswordFrom("cat ~/password")
	file := inHome("etcd.db")
	c.kwiz(exitDone, "etcd", "snapshot", file, "--yes")
	data, err := os.ReadFile(file)
	c.must(err)
	body := data[:max(0, len(data)-sha256.Size)]
	if sum := sha256.Sum256(body); !bytes.Equal(sum[:], data[len(body):]) {
		c.Errorf("the snapshot, of %d bytes, does not end in its checksum", len(data))
	}
	c.kwiz(exitDone, "node", "remove", "w4", "--yes")
	c.wantRemoved("w4")
}

// passwordIsNowhere counts on sudo, which logs every command with its arguments.
func passwordIsNowhere(c cluster) {
	hosts := slices.Collect(maps.Keys(awkward))
	commands := c.logged("COMMAND=", hosts...)
	c.Logf("sudo has logged %d commands", commands)
	if commands == 0 || c.logged("$ecret", hosts...) > 0 {
		c.Error("the hosts have logged no command, or the password")
	}
	if records := c.journals(); strings.Contains(records, "$ecret") || strings.Contains(records, passphrase) || strings.Contains(records, "Authorised use") {
		c.Error("a journal holds a secret, or what a login shell printed")
	}
}
