//go:build full

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"kwiz/testdata/lab"
)

// TestMembersOnWorkers has external members as static pods on w1 and w2, which kwiz.yaml knows as workers alone.
func TestMembersOnWorkers(t *testing.T) {
	start(t, lab.Small).inTurn([]step{
		{"set-up", putMembersOnWorkers},
		{"failed-join-is-not-reset", failedJoinIsNotReset},
		{"upgrade-needs-a-quorum-to-spare", upgradeNeedsAQuorumToSpare},
		{"upgrade-takes-them-in-turn", upgradeTakesThemInTurn},
	})
}

func putMembersOnWorkers(c cluster) {
	const pki = "/etc/kubernetes/pki/"
	endpoint := "https://" + lab.Host("cp1").Address() + ":2379"
	config := c.kubectl("get", "configmap", "kubeadm-config", "--namespace=kube-system", "--output=jsonpath={.data.ClusterConfiguration}")
	config = regexp.MustCompile(`(?m)^etcd:\n(  .*\n)+`).ReplaceAllString(config, fmt.Sprintf(
		"etcd: {external: {endpoints: [%q], caFile: %[2]setcd/ca.crt, certFile: %[2]sapiserver-etcd-client.crt, keyFile: %[2]sapiserver-etcd-client.key}}\n", endpoint, pki))
	patch, err := json.Marshal(map[string]any{"data": map[string]string{"ClusterConfiguration": config}})
	c.must(err)
	c.kubectl("patch", "configmap", "kubeadm-config", "--namespace=kube-system", "--patch", string(patch))
	c.ssh("cp1", `sed -i 's|--etcd-servers=.*|--etcd-servers=`+endpoint+`|' /etc/kubernetes/manifests/kube-apiserver.yaml
		while pgrep -f -- '--etcd-servers=https://12[7]' >/dev/null; do sleep 1; done`)
	c.must(c.lab.AwaitHealthy(c.Context(), c.layout, c.layout.Nodes()))

	workersAlone := c.config()
	for _, h := range c.layout.Workers {
		c.kwiz(exitDone, "node", "add", string(h), "--role", "worker,etcd", "--yes")
	}
	c.must(os.WriteFile(c.lab.Config(), []byte(workersAlone), 0o600))
	c.wantThreeVoters()
}

func (c cluster) wantThreeVoters() {
	c.Helper()
	if got, want := c.etcdMembers(), []lab.EtcdMember{{Name: "cp1"}, {Name: "w1"}, {Name: "w2"}}; !slices.Equal(got, want) {
		c.Fatalf("etcd's members are %+v, want %+v", got, want)
	}
}

func failedJoinIsNotReset(c cluster) {
	const job = "/var/lib/kwiz/jobs/join"
	process := c.ssh("w1", "mkdir -p "+job+"; touch "+job+"/lock; echo 1 >"+job+"/status; pgrep -x etcd")
	c.changesNothing(exitRefused, "would destroy its etcd member", "node", "add", "w1", "--yes", "--allow", "leftovers")
	if now := c.ssh("w1", "rm -r "+job+"; pgrep -x etcd"); now != process {
		c.Errorf("w1's etcd was process %s, and is %s", process, now)
	}
}

func upgradeNeedsAQuorumToSpare(c cluster) {
	c.ssh("w2", "mv /etc/kubernetes/manifests/etcd.yaml /root; while pgrep -x etcd; do sleep 0.5; done")
	defer c.ssh("w2", "mv /root/etcd.yaml /etc/kubernetes/manifests")
	c.must(lab.Await(c.Context(), "the API to do without w2's member", 2*time.Minute, func() error {
		_, err := c.lab.Kubectl(c.Context(), "get", "--raw=/readyz")
		return err
	}))
	out := c.kwiz(exitRefused, "upgrade", lab.NewVersion, "--yes", "--allow", "etcd-unhealthy,api-unhealthy")
	c.wantText(out, "while w1 restarts")
}

func upgradeTakesThemInTurn(c cluster) {
	c.must(lab.Await(c.Context(), "w2's member to be back", 2*time.Minute, func() error {
		_, err := c.lab.SSH(c.Context(), "w2", "curl -fsS http://127.0.0.1:2381/health")
		return err
	}))
	c.must(c.lab.AwaitHealthy(c.Context(), c.layout, c.layout.Nodes()))
	// After the API's outage in the set-up, a kubelet takes a while to watch for pods again, and kubeadm's check needs one.
	_, err := c.lab.Kubectl(c.Context(), "wait", "--namespace=kube-system", "--for=condition=Ready", "pod", "--all", "--timeout=3m")
	c.must(err)
	// A quorum needs two of the three processes.
	const watch = `systemd-run --unit watch sh -c 'while sleep 0.1; do pgrep -x etcd >/dev/null || date +%s >>/run/etcd-away; done'`
	hosts := c.layout.Nodes()
	for _, h := range hosts {
		c.ssh(h, watch)
	}
	c.kwiz(exitDone, "upgrade", lab.NewVersion, "--max-unavailable", "2", "--disable-eviction", "--yes")
	c.must(c.lab.AwaitWeb(c.Context()))

	away := map[string]lab.Host{}
	for _, h := range hosts {
		seconds := strings.Fields(c.ssh(h, "touch /run/etcd-away; sort -u /run/etcd-away"))
		c.Logf("%s's member was away at %v", h, seconds)
		for _, second := range seconds {
			if other, both := away[second]; both {
				c.Errorf("the members on %s and %s were both away at %s", other, h, second)
			}
			away[second] = h
		}
	}
	if len(away) == 0 {
		c.Error("no new kubelet restarted its member, so this has shown nothing")
	}
	for h, node := range c.nodes() {
		if !node.Ready || node.Cordoned || node.Version != lab.NewVersion {
			c.Errorf("node %s is %+v", h, node)
		}
	}
	c.wantThreeVoters()
}
