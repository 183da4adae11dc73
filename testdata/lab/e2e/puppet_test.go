//go:build full

package e2e

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"kwiz/testdata/lab"
)

const (
	puppetLock   = "/var/cache/puppet/state/agent_disabled.lock"
	puppetConfig = "/etc/puppet/puppet.conf"
)

// TestEtcdByPuppet changes members that a Puppet server sets up from Hiera.
func TestEtcdByPuppet(t *testing.T) {
	x := start(t, lab.Standalone(lab.ByPuppet)).external()
	x.inTurn([]step{
		x.step("unfit-agents-are-refused", unfitAgentsAreRefused),
		x.step("pinned-package-is-refused", pinnedPackageIsRefused),
		x.step("runs-that-apply-nothing-fail", runsThatApplyNothingFail),
		x.step("replace-beside-the-daemons", replaceBesideTheDaemons),
		x.step("crash-and-abort", crashAndAbort),
	})
}

// appended adds a line to a file, until the returned function is called.
func (c cluster) appended(h lab.Host, file, line string) func() {
	c.ssh(h, fmt.Sprintf("echo '%s' >>%s", line, file))
	return func() { c.ssh(h, fmt.Sprintf("sed -i '/^%s$/d' %s", line, file)) }
}

func (c cluster) awaitOn(h lab.Host, script string) {
	c.Helper()
	c.must(lab.Await(c.Context(), script, 5*time.Minute, func() error {
		_, err := c.lab.SSH(c.Context(), h, script)
		return err
	}))
}

func (c cluster) awaitRecorded(words string) error {
	return lab.Await(c.Context(), "a journal to say "+words, 5*time.Minute, func() error {
		if !c.recorded(words) {
			return errors.New("none does")
		}
		return nil
	})
}

func (c cluster) wantPuppetEnabled(hosts ...lab.Host) {
	c.Helper()
	for _, h := range hosts {
		c.ssh(h, "test ! -e "+puppetLock)
	}
}

func unfitAgentsAreRefused(x external) {
	defer x.appended("e1", puppetConfig, "noop = true")()
	defer x.appended("e2", puppetConfig, "use_cached_catalog = true")()
	x.ssh("e3", "puppet agent --disable 'ask Kim'")
	out := x.kwiz(exitRefused, replaceArgs("e1", "e4", "--yes")...)
	for _, words := range []string{"puppet-cached", "puppet-disabled", "ask Kim"} {
		x.wantText(out, words)
	}
	x.wantText(x.kwiz(exitRefused, addArgs("e4", "--yes")...), "puppet-noop")
	x.ssh("e3", "puppet agent --enable")
}

func pinnedPackageIsRefused(x external) {
	version := x.ssh("e1", "dpkg-query -W -f '${Version}' etcd-server")
	defer x.appended(lab.PuppetServer, lab.HieraFile, "profile::etcd::version: "+version)()
	x.ssh("e1", lab.RunPuppet)
	out := x.kwiz(exitRefused, "etcd", "upgrade", lab.OldEtcd, "--allow", "puppet-owned", "--yes")
	x.wantText(out, "Package[etcd-server] at "+version)
}

// Each of these runs has the exit status of a success.
func runsThatApplyNothingFail(x external) {
	fails := func(words string) {
		x.Helper()
		x.wantText(x.kwiz(exitFailed, addArgs("e4", "--yes")...), words)
		x.wantMembers()
		x.wantPuppetEnabled("e1", "e2", "e3", "e4")
	}
	undo := x.appended(lab.PuppetServer, lab.HieraFile, "profile::etcd::noop: true")
	fails("noop kept Puppet from changing File[/etc/default/etcd]")
	undo()

	config := x.config()
	defer func() { x.must(os.WriteFile(x.lab.Config(), []byte(config), 0o600)) }()
	lenient := strings.Replace(config, "puppet: {", "puppet: {command: puppet agent -o --no-daemonize -v --detailed-exitcodes, ", 1)
	x.must(os.WriteFile(x.lab.Config(), []byte(lenient), 0o600))
	defer x.appended(lab.PuppetServer, lab.HieraFile, "profile::etcd::version: 7")() // no String, so no catalog
	fails("the agent applied its cached catalog")
}

func replaceBesideTheDaemons(x external) {
	review := x.kwiz(exitDone, replaceArgs("e1", "e4", "--dry-run", "--json")...)
	x.wantText(review, `"+  - e4.lab.invalid"`)
	x.wantText(review, `"-  - e1.lab.invalid"`)

	x.ssh("e1", "puppet agent --disable 'ask Kim'")
	x.ssh("e2", "touch /run/slow")
	for _, h := range []lab.Host{"e1", "e2", "e3", "e4"} {
		x.ssh(h, "systemctl start puppet")
	}
	x.awaitOn("e2", "test -e /run/slowed")

	// The operator's part: end e2's scheduled run once kwiz waits for it, and sign e4's request once kwiz asks.
	var operator errgroup.Group
	onceRecorded := func(words string, h lab.Host, script string) {
		operator.Go(func() error {
			if err := x.awaitRecorded(words); err != nil {
				return err
			}
			_, err := x.lab.SSH(x.Context(), h, script)
			return err
		})
	}
	onceRecorded("the Puppet run in progress", "e2", "rm /run/slow")
	onceRecorded("waitforcert", lab.PuppetServer, "puppetserver ca sign --certname "+lab.Unsigned.Certname())
	x.underWrites(func() { x.replace("e1", lab.Unsigned) })
	x.must(operator.Wait())

	x.ssh("e1", "grep 'ask Kim' "+puppetLock)
	x.wantPuppetEnabled("e2", "e3", "e4")
	for _, h := range []lab.Host{"e2", "e3"} {
		x.ssh(h, "journalctl -u puppet | grep \"administratively disabled (Reason: 'kwiz\"")
	}
	// The schedule goes on, and finds nothing to undo.
	for _, h := range *x.members {
		process := x.ssh(h, "touch /run/replaced; pgrep -x etcd")
		x.awaitOn(h, "test /var/cache/puppet/state/last_run_report.yaml -nt /run/replaced")
		x.ssh(h, "systemctl stop puppet; grep -x 'status: unchanged' /var/cache/puppet/state/last_run_report.yaml; kill -0 "+process)
	}
	x.wantRecorded("not-for-the-journal", false)
	x.wantText(x.ssh(lab.PuppetServer, "cat "+lab.HieraFile), "# The members, by FQDN.")
}

func crashAndAbort(x external) {
	x.ssh("e2", "touch /run/slow; rm /run/slowed; systemd-run puppet agent --test")
	x.awaitOn("e2", "test -e /run/slowed")
	run := x.kwizCommand(addArgs("e5", "--yes")...)
	x.must(run.Start())
	for _, h := range []lab.Host{"e2", "e3", "e4", "e5"} {
		x.awaitOn(h, "grep kwiz "+puppetLock)
	}
	x.must(run.Process.Kill())
	_ = run.Wait() // killed
	x.ssh("e2", "rm /run/slow")
	x.kwiz(exitDone, "resume", "--abort", "--yes")
	x.wantPuppetEnabled("e2", "e3", "e4", "e5")
	x.wantMembers()
}
