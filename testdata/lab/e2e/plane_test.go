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

// TestFirstControlPlane takes an HA cluster through the loss of its endpoint's host, and of its data.
func TestFirstControlPlane(t *testing.T) {
	start(t, lab.HA).inTurn([]step{
		{"replace-dead", replaceDeadEndpoint},
		{"replace-worker", replaceWorker},
		{"restore", restoreStacked},
		{"etcd-upgrade", upgradeStacked},
		{"remove-alive", removeLiveEndpoint},
	})
}

// wantEndpoint requires that every node is Ready, and that nothing names the old host.
func (c cluster) wantEndpoint(old, fresh lab.Host) {
	c.Helper()
	places := map[string]string{"the ConfigMaps": c.kubectl("get", "configmaps", "--all-namespaces", "--output=jsonpath={.items[*].data}")}
	for h, node := range c.nodes() {
		if !node.Ready || h == old {
			c.Errorf("node %s is %+v", h, node)
		}
		places[string(h)] = c.ssh(h, "grep server: /etc/kubernetes/*.conf; openssl x509 -noout -ext subjectAltName -in /etc/kubernetes/pki/apiserver.crt 2>/dev/null || true")
	}
	for where, text := range places {
		if strings.Contains(text, old.Address()) || !strings.Contains(text, fresh.Address()) {
			c.Errorf("%s should name %s and not %s:\n%s", where, fresh, old, text)
		}
	}
	c.wantVoters()
	c.must(c.lab.AwaitWeb(c.Context()))
	c.wantServices()
}

// follow points the test's own kubectl at another control plane.
func (c cluster) follow(from, to lab.Host) {
	text, err := os.ReadFile(c.lab.Kubeconfig())
	c.must(err)
	c.must(os.WriteFile(c.lab.Kubeconfig(), []byte(strings.ReplaceAll(string(text), from.Address(), to.Address())), 0o600))
}

func replaceDeadEndpoint(c cluster) {
	c.kubectl("label", "node", "cp1", "rack=a")
	c.changesNothing(exitRefused, "not-dead", replaceArgs("cp1", "cp4", "--dead", "--yes")...)
	c.must(c.lab.Off(c.Context(), "cp1"))
	c.follow("cp1", "cp2")
	c.kwiz(exitDone, replaceArgs("cp1", "cp4", "--dead", "--yes")...)
	c.wantJoined("cp4")
	c.wantEndpoint("cp1", "cp2")
	c.wantListed("cp1", false)
	c.wantText(c.kubectl("get", "nodes", "--selector=rack=a", "--output=name"), "cp4")
	c.changesNothing(exitDone, "Nothing to do", replaceArgs("cp1", "cp4", "--dead", "--yes")...)
}

func replaceWorker(c cluster) {
	c.kubectl("label", "node", "w1", "pool=blue")
	c.kubectl("taint", "node", "w1", "dedicated=web:PreferNoSchedule")
	c.kwiz(exitDone, replaceArgs("w1", "w4", "--yes")...)
	c.wantJoined("w4")
	c.wantRemoved("w1")
	if pool := c.kubectl("get", "nodes", "--selector=pool=blue", "--output=name"); pool != "node/w4" || !slices.Equal(c.nodes()["w4"].Taints, []string{"dedicated"}) {
		c.Errorf("the pool is %q, and w4 %+v", pool, c.nodes()["w4"])
	}

	// A host that has only lost its sshd is alive.
	c.ssh("w3", "systemctl stop ssh")
	c.wantText(c.kwiz(exitRefused, "node", "remove", "w3", "--dead", "--yes"), "has renewed its lease")
	c.must(c.lab.Off(c.Context(), "w3"))
	c.kwiz(exitDone, "node", "remove", "w3", "--dead", "--yes")
	if pods, err := c.lab.Pods(c.Context(), "--field-selector=spec.nodeName=w3"); err != nil || len(pods) > 0 {
		c.Errorf("w3 still has %v (error: %v)", pods, err)
	}
	c.must(c.lab.AwaitWeb(c.Context()))
}

func restoreStacked(c cluster) {
	file := filepath.Join(c.TempDir(), "etcd.db")
	c.kubectl("create", "configmap", "before")
	c.kwiz(exitDone, "etcd", "snapshot", file)
	c.kubectl("create", "configmap", "after")
	for _, h := range []lab.Host{"cp3", "cp4"} {
		c.ssh(h, "rm -rf /var/lib/etcd/member; pkill -KILL -x etcd")
	}

	// It is killed with the API servers stopped, and a colleague must stay out meanwhile.
	run := c.launch("etcd", "restore", file, "--ticket", "T99")
	run.until(event{Type: "step.start", Step: "stop-etcd/cp2/stop"})
	run.kill()
	c.wantText(c.kwiz(exitRefused, "etcd", "restore", file, "--yes", "--state-dir", c.TempDir()), "T99")
	c.kwiz(exitDone, "resume", "--yes")

	if got := c.kubectl("get", "configmaps", "before", "after", "--ignore-not-found", "--output=name"); got != "configmap/before" {
		c.Errorf("the cluster has %q", got)
	}
	c.ssh("cp2", "ls /var/lib/etcd.removed-*/snap/db")
	c.wantVoters()
	c.wantNothingLeft()
	c.kubectl("rollout", "restart", "deployment/web") // the controllers and kubelets must follow the restored data
	c.kubectl("rollout", "status", "deployment/web", "--timeout=3m")
	c.wantServices() // and kube-proxy, since every pod's address is new
}

func upgradeStacked(c cluster) {
	tagged := lab.NewEtcd[1:]
	c.must(c.lab.PublishEtcd(c.Context(), tagged+"-0", lab.NewEtcd))
	c.changesNothing(exitRefused, "failed to pull", "etcd", "upgrade", "3.6.99", "--yes")
	began := time.Now().Unix()
	c.kwiz(exitDone, "etcd", "upgrade", tagged, "--yes")
	for _, h := range c.controlPlanes() {
		// A kubelet says this after it has waited two minutes for a pod whose manifest was replaced too soon.
		c.ssh(h, fmt.Sprintf("! journalctl -u kubelet --since @%d | grep 'unmounted volumes=.etcd'", began))
		c.wantText(c.ssh(h, "/proc/$(pgrep -x etcd)/exe --version"), lab.NewEtcd[1:])
	}
	c.wantVoters()
	c.changesNothing(exitDone, "Nothing to do", "etcd", "upgrade", tagged, "--yes")
}

func removeLiveEndpoint(c cluster) {
	c.follow("cp2", "cp4")
	c.kwiz(exitDone, "node", "remove", "cp2", "--endpoint", lab.Host("cp4").Address(), "--yes")
	c.wantRemoved("cp2")
	c.wantEndpoint("cp2", "cp4")
}
