//go:build full

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"kwiz/testdata/lab"
)

// TestEtcdPackage moves Debian's etcd-server from 3.4 to 3.5 by replacing its hosts.
func TestEtcdPackage(t *testing.T) {
	x := start(t, lab.Standalone(lab.FromPackage)).external()
	x.inTurn([]step{
		x.step("closed-port-is-refused", closedPortIsRefused),
		x.step("learner-that-cannot-catch-up", learnerThatCannotCatchUp),
		x.step("stale-member", staleMember),
		x.step("3.4-to-3.5", func(x external) {
			for _, h := range x.layout.Spares {
				x.ssh(h, "apt-get purge -qq -y etcd-server")
				x.must(x.lab.UsePackages(x.Context(), h, "next"))
			}
			x.ssh("e6", "apt-get install -qq -y etcd-server") // it starts a cluster of its own
			x.underWrites(func() {
				x.replace("e3", "e4") // the only one with the CA's key
				x.add("e5")
				x.remove("e2")
				x.wantText(x.kwiz(exitDone, replaceArgs("e1", "e6", "--dry-run")...), "etcd-minor")
				x.replace("e1", "e6")
			})
			x.wantVersion(lab.OldEtcd)
		}),
		x.step("older-minor-is-refused", func(x external) {
			x.ssh("e1", "apt-get purge -qq -y etcd-server")
			x.wantText(x.kwiz(exitRefused, addArgs("e1", "--yes")...), "etcd-version")
		}),
		x.step("space-alarm", spaceAlarm),
		x.step("restore", restoreExternal),
		x.step("dead-member-and-hooks", deadMemberAndHooks),
	})
}

func TestEtcdPackageUpgrade(t *testing.T) {
	x := start(t, lab.Standalone(lab.FromPackage)).external()
	x.wantText(x.kwiz(exitRefused, "etcd", "upgrade", lab.NewEtcd, "--yes"), "more than one minor")
	x.wantText(x.kwiz(exitRefused, "etcd", "upgrade", lab.OldEtcd, "--yes"), "apt has no suitable etcd-server")
	for _, h := range x.layout.Etcd {
		x.must(x.lab.UsePackages(t.Context(), h, "next"))
	}
	x.underWrites(func() { x.run("", "", "etcd", "upgrade", lab.OldEtcd) })
	x.wantVersion(lab.OldEtcd)
}

func TestEtcdStaticPods(t *testing.T) {
	x := start(t, lab.Standalone(lab.AsStaticPods)).external()
	x.inTurn([]step{
		x.step("replace", func(x external) { x.underWrites(func() { x.replace("e1", "e4") }) }),
		x.step("restore", restoreExternal),
	})
}

// TestExternalEtcd has API servers that must follow the members.
func TestExternalEtcd(t *testing.T) {
	x := start(t, lab.External).external()
	x.inTurn([]step{
		x.step("replace-all", func(x external) {
			x.harmless(func() error {
				x.underWrites(func() {
					x.add("e4")
					x.remove("e1")
					x.replace("e2", "e5")
					x.replace("e3", "e6")
				})
				return nil
			})
			x.ssh("e6", "grep -x 'ETCD_LISTEN_METRICS_URLS=.http://10.77.0.36:2381.' /etc/etcd.env; grep 12345 /etc/etcd.env")
		}),
		x.step("control-plane", func(x external) {
			x.kwiz(exitDone, addArgs("cp4", "--yes")...)
			x.wantAPIServer("cp4", lab.OldVersion)
			x.kwiz(exitDone, "node", "remove", "cp4", "--yes")
			x.wantMembers()
		}),
		x.step("upgrade", func(x external) {
			x.underWrites(func() { x.run("", "", "etcd", "upgrade", lab.NewEtcd) })
			x.wantVersion(lab.NewEtcd)
		}),
		x.step("restore", func(x external) {
			restoreExternal(x)
			x.must(x.lab.AwaitWeb(x.Context()))
			x.wantNothingLeft()
		}),
	})
}

func (c cluster) wantRecorded(words string, want bool) {
	c.Helper()
	if found := c.recorded(words); found != want {
		c.Errorf("the journals hold %q: %t", words, found)
	}
}

func (c cluster) recorded(words string) bool {
	journals, _ := filepath.Glob(filepath.Join(c.lab.StateDir(), "runs", "*.jsonl"))
	return slices.ContainsFunc(journals, func(path string) bool {
		text, err := os.ReadFile(path)
		return err == nil && strings.Contains(string(text), words)
	})
}

// filtered has h's firewall drop packets, until the returned function is called.
func (c cluster) filtered(h lab.Host, rule string) func() {
	c.ssh(h, "iptables-legacy -A "+rule+" -j DROP")
	return func() { c.ssh(h, "iptables-legacy -D "+rule+" -j DROP") }
}

func closedPortIsRefused(x external) {
	for rule, words := range map[string]string{"INPUT": "to reach 10.77.0.34:2380", "OUTPUT": "e4 to reach"} {
		open := x.filtered("e4", rule+" -p tcp --dport 2380")
		x.wantText(x.kwiz(exitRefused, addArgs("e4", "--yes")...), words)
		open()
		x.wantMembers()
	}
}

// Small packets pass, and with them the test of the port; a TLS handshake does not.
func learnerThatCannotCatchUp(x external) {
	defer x.configured("timeouts: {catchUp: 10s}")()
	open := x.filtered("e4", "INPUT -p tcp -m multiport --ports 2380 -m length --length 200:65535")
	x.underWrites(func() { x.wantText(x.kwiz(exitFailed, addArgs("e4", "--yes")...), "Add as etcd learner") })
	x.wantMembers()
	open()
	x.run("e4", "", "resume")
	x.remove("e4")
}

func staleMember(x external) {
	x.must(lab.Await(x.Context(), "etcd to take a member", time.Minute, func() error {
		return x.etcd.Call(x.Context(), "e1", "cluster/member/add", map[string]any{"peerURLs": []string{"https://10.77.0.39:2380"}}, new(any))
	}))
	x.wantText(x.kwiz(exitDone, "status"), "stale-member")
	x.wantText(x.kwiz(exitRefused, addArgs("e4", "--yes")...), "--allow stale-member")
	x.run("e4", "", addArgs("e4", "--allow", "stale-member")...)
	x.remove("e4")
}

func spaceAlarm(x external) {
	h := (*x.members)[0]
	var err error
	for n := 0; err == nil && n < 200; n++ {
		err = x.etcd.Put(x.Context(), h, "ballast", strings.Repeat("x", 1<<20))
	}
	if err == nil || !strings.Contains(err.Error(), "space exceeded") {
		x.Fatalf("the database did not fill up: %v", err)
	}
	x.kwiz(exitDone, "etcd", "defrag", "--yes")
	for _, h := range *x.members {
		x.must(x.etcd.Put(x.Context(), h, "ballast", ""))
		if status, err := x.etcd.Status(x.Context(), h); err != nil || status.DBSize > 8<<20 || status.Errors != nil {
			x.Errorf("%s is %+v (error: %v)", h, status, err)
		}
	}
}

// restoreExternal has two of three members lose their data.
func restoreExternal(x external) {
	members, file := *x.members, filepath.Join(x.TempDir(), "snap shot.db")
	x.must(x.etcd.Put(x.Context(), members[0], "/restore/before", "x"))
	x.kwiz(exitDone, "etcd", "snapshot", file)
	x.must(x.etcd.Put(x.Context(), members[0], "/restore/after", "x"))
	before, err := x.etcd.Status(x.Context(), members[0])
	x.must(err)
	for _, h := range members[1:] {
		x.ssh(h, "rm -rf /var/lib/etcd/member /var/lib/etcd/default/member /srv/etcd/member; pkill -KILL -x etcd")
	}

	x.kwiz(exitDone, "etcd", "restore", file, "--yes")
	x.wantMembers()
	for _, h := range members {
		keys, err := x.etcd.Keys(x.Context(), h, "/restore/")
		x.must(err)
		after, err := x.etcd.Status(x.Context(), h)
		x.must(err)
		if !keys["/restore/before"] || keys["/restore/after"] || after.Header.Revision <= before.Header.Revision {
			x.Errorf("%s has %v at revision %d, after %d", h, keys, after.Header.Revision, before.Header.Revision)
		}
	}
	x.ssh(members[0], `test -n "$(find /var/lib /srv -maxdepth 4 -path '*.removed-*/snap/db')"`)
}

// deadMemberAndHooks replaces e5 by e2, whose address only a hook knows.
func deadMemberAndHooks(x external) {
	log := filepath.Join(x.TempDir(), "hooks.log")
	defer x.configured(fmt.Sprintf(`hooks: {provision: 'echo making $KWIZ_NODE; echo %s', deprovision: 'echo "destroy $KWIZ_NODE $KWIZ_ADDRESS" >>%s', `+
		`afterNode: {on: host, run: 'printf %%s "$KWIZ_TICKET" >/ticket'}}`, lab.Host("e2").Address(), log))()
	x.ssh("e2", "apt-get purge -qq -y etcd-server")
	x.must(x.lab.UsePackages(x.Context(), "e2", "next"))

	const ticket = `T1 "it's" $(id)`
	args := []string{"node", "replace", "e5", "e2", "--dead", "--ticket", ticket}
	x.wantText(x.kwiz(exitRefused, append(args, "--yes")...), "e5 answers SSH")
	x.ssh("e5", "systemctl stop ssh")
	x.wantText(x.kwiz(exitRefused, append(args, "--yes")...), "the etcd member on e5 answers")

	x.must(x.lab.Off(x.Context(), "e5"))
	x.ssh("e2", "test ! -e /ticket")
	x.kwiz(exitRefused, "node", "remove", "e5", "--yes")
	x.run("e2", "e5", args...)
	if said, _ := os.ReadFile(log); string(said) != "destroy e5 10.77.0.35\n" || x.ssh("e2", "cat /ticket") != ticket {
		x.Errorf("the hooks wrote %q and %q", said, x.ssh("e2", "cat /ticket"))
	}
}
