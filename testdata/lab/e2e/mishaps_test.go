//go:build full

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"kwiz/testdata/lab"
)

// mishap is a fault, and the moment at which it strikes.
type mishap struct {
	name   string
	strike func(cluster) (lift func())
	blames string // what kwiz must name if it stops for this
	at     event
	lasts  time.Duration
}

// Besides an event of the run, a mishap may strike at these.
var (
	beforehand = event{Type: "before the run"}
	atOnce     = event{Type: "with the mishap before"}
)

// How long a mishap lasts. The zero value leaves it in place while the next ones strike.
const (
	untilKwizEnds = time.Hour
	aWhile        = 25 * time.Second // or until kwiz ends
)

func (m mishap) when(at event, lasts time.Duration) mishap {
	m.at, m.lasts = at, lasts
	return m
}

func starts(step string) event { return event{Type: "step.start", Step: step} }

func brokenMirror(stalls bool) func(cluster) func() {
	return func(c cluster) func() {
		stop, err := c.lab.ServeBrokenMirror(stalls)
		c.must(err)
		c.rewriteConfig(lab.Mirror, lab.BrokenMirror)
		return func() { c.rewriteConfig(lab.BrokenMirror, lab.Mirror); c.must(stop()) }
	}
}

var (
	truncatingMirror = mishap{name: "a mirror that truncates", strike: brokenMirror(false), blames: "bytes remaining"}
	stallingMirror   = mishap{name: "a mirror that stalls", strike: brokenMirror(true), blames: "Repair the download source"}
)

// fullDisk is one that preflight does not see, which looks at /var.
func fullDisk(h lab.Host) mishap {
	return mishap{name: "a full disk on " + string(h), blames: "disk space on " + string(h), strike: func(c cluster) func() {
		c.ssh(h, "mkdir -p /var/lib/kwiz; mount -t tmpfs -o size=4k tmpfs /var/lib/kwiz; head -c 4k /dev/zero >/var/lib/kwiz/filler")
		return func() { c.ssh(h, "umount -l /var/lib/kwiz") }
	}}
}

func (c cluster) journalDir() string { return filepath.Join(c.lab.StateDir(), "runs") }

// fullJournal needs a small file system of its own. It also fills the journal's last block, with blanks.
var fullJournal = mishap{name: "a full disk under the journal", blames: "no space left on device", strike: func(c cluster) func() {
	journals, _ := filepath.Glob(filepath.Join(c.journalDir(), "*.jsonl"))
	filler := filepath.Join(c.journalDir(), "filler")
	const fill = `cat /dev/zero >"$0"; while printf ' ' >>"$1"; do :; done`
	c.must(c.lab.Command(c.Context(), "sh", "-c", fill, filler, slices.Max(journals)).Run())
	return func() { c.must(os.Remove(filler)) }
}}

// frozenSSH keeps one session of its own, by which to thaw the others.
func frozenSSH(h lab.Host) mishap {
	return mishap{name: "a frozen sshd on " + string(h), blames: string(h) + " is up and answers SSH", strike: func(c cluster) func() {
		cmd := c.lab.SSHCommand(c.Context(), h, `others=$(pgrep -x sshd | grep -vx $PPID); kill -STOP $others; echo; read -r _; kill -CONT $others || true`)
		thaw, err := cmd.StdinPipe()
		c.must(err)
		frozen, err := cmd.StdoutPipe()
		c.must(err)
		c.must(cmd.Start())
		_, err = frozen.Read(make([]byte, 1))
		c.must(err)
		return func() { c.must(thaw.Close()); c.must(cmd.Wait()) }
	}}
}

func powerCut(h lab.Host) mishap {
	return mishap{name: "a power cut on " + string(h), blames: string(h) + " is up and answers SSH", strike: func(c cluster) func() {
		c.must(c.lab.Off(c.Context(), h))
		return func() { c.must(c.lab.On(c.Context(), h)) }
	}}
}

func partition(h lab.Host) mishap {
	return mishap{name: "a partition of " + string(h), blames: string(h) + " no longer reaches the API", strike: func(c cluster) func() {
		heal, err := c.lab.Partition(c.Context(), h)
		c.must(err)
		return func() {
			if err := heal(); err != nil && !strings.Contains(err.Error(), "No such file") { // a power cut has ended it
				c.Fatal(err)
			}
		}
	}}
}

func stoppedKubelet(h lab.Host) mishap {
	return mishap{name: "a stopped kubelet on " + string(h), blames: "the kubelet is not running", strike: func(c cluster) func() {
		c.ssh(h, "systemctl stop kubelet")
		return func() { c.ssh(h, "systemctl start kubelet") }
	}}
}

// killedAPIServer is the one that kwiz talks to first.
var killedAPIServer = mishap{name: "a killed API server on cp1", blames: lab.Host("cp1").Address() + ":6443", strike: func(c cluster) func() {
	c.ssh("cp1", "pkill -KILL -x kube-apiserver")
	return func() {}
}}

// newLeader asks every member, since only the leader can hand over. It is to be h or, if that leads already, other.
func newLeader(h, other lab.Host) mishap {
	const gateway = "cd /etc/kubernetes/pki/etcd; curl -sS --cacert ca.crt --cert healthcheck-client.crt --key healthcheck-client.key https://127.0.0.1:2379/v3/maintenance/"
	return mishap{name: "a change of leader", blames: "leader", strike: func(c cluster) func() {
		field := func(of lab.Host, name string) string {
			return c.ssh(of, gateway+`status -d {} | grep -o '"`+name+`":"[0-9]*' | tr -dc 0-9`)
		}
		heir := field(h, "member_id")
		if field(h, "leader") == heir {
			heir = field(other, "member_id")
		}
		for _, member := range []lab.Host{"cp1", "cp2", "cp3", "cp4"} {
			_, _ = c.lab.SSH(c.Context(), member, fmt.Sprintf(`%stransfer-leadership -d '{"targetID":"%s"}'`, gateway, heir))
		}
		if leader := field(h, "leader"); leader != heir {
			c.Fatalf("the leader is %s, and not %s", leader, heir)
		}
		return func() {}
	}}
}
