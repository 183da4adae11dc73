package e2e

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"kwiz/testdata/lab"
)

// TestCore takes one cluster through every operation.
func TestCore(t *testing.T) {
	c := start(t, lab.HA)
	c.subtest("services-before", cluster.wantServices)
	c.subtest("look", look)
	c.subtest("bad-input", badInput)
	tokens := c.watchTokens()
	c.inTurn([]step{
		{"add-worker", add("w4")},
		{"add-control-plane", add("cp4")},
		{"bare-pod-blocks-drain", barePodBlocksDrain},
		{"drain-and-uncordon", drainAndUncordon},
		{"remove-worker", remove("w4")},
		{"remove-control-plane", remove("cp4")},
		{"wizard-retries", wizardRetries},
		{"wizard-drains", wizardDrains},
		{"wizard-removes", wizardRemoves},
		{"upgrade", upgrade},
		{"services-after", cluster.wantServices},
		{"records-hold-no-secret", func(c cluster) { c.recordsHoldNoSecret(tokens()) }},
	})
}

func look(c cluster) {
	c.changesNothing(exitDone, lab.OldVersion, "status")
	c.changesNothing(exitDone, "", "check")
	c.changesNothing(exitDone, lab.Host("w3").Address(), "hosts")

	type host struct {
		Name    lab.Host
		Address string
		Roles   []string
	}
	var got struct{ Hosts []host }
	c.must(json.Unmarshal([]byte(c.kwiz(exitDone, "hosts", "--json")), &got))
	if !slices.EqualFunc(got.Hosts, c.layout.Members(), func(g host, h lab.Host) bool {
		return g.Name == h && g.Address == h.Address() && slices.Equal(g.Roles, []string{h.Role()})
	}) {
		c.Errorf("the hosts are %+v, want %v", got.Hosts, c.layout.Members())
	}
}

func badInput(c cluster) {
	const absent lab.Host = "w9" // its address is on the lab's bridge, and nothing has it
	wrongMirror := filepath.Join(c.TempDir(), "kwiz.yaml")
	c.must(os.WriteFile(wrongMirror, []byte(strings.Replace(c.config(), lab.Mirror, lab.WrongChecksumMirror, 1)), 0o600))

	for _, bad := range []struct {
		name  string
		exit  int
		words string
		args  []string
	}{
		{"unknown-node", exitUsage, "w10", []string{"drain", "w10", "--yes"}},
		{"unknown-node-to-remove", exitUsage, "w10", []string{"node", "remove", "w10", "--yes"}},
		{"malformed-version", exitUsage, "1.x", []string{"upgrade", "1.x", "--yes"}},
		{"unconfirmed", exitUsage, "--yes", []string{"drain", "w1"}},
		{"not-on-the-mirror", exitRefused, "1.35.99", []string{"upgrade", "v1.35.99", "--yes"}},
		{"unreachable-host", exitRefused, string(absent), addArgs(absent, "--yes")},
		{"wrong-checksum-in-add", exitRefused, "checksum", addArgs("w4", "--yes", "--config", wrongMirror)},
		{"wrong-checksum-in-upgrade", exitRefused, "checksum", []string{"upgrade", lab.NewVersion, "--yes", "--config", wrongMirror}},
	} {
		c.subtest(bad.name, func(c cluster) { c.changesNothing(bad.exit, bad.words, bad.args...) })
	}
	if installed := c.ssh("w4", "ls /usr/local/bin"); installed != "" {
		c.Errorf("w4 got programs with a wrong checksum:\n%s", installed)
	}
}

func add(h lab.Host) func(cluster) {
	return func(c cluster) {
		defer c.keepsComments()()
		c.change(func() { c.wantJoined(h) }, addArgs(h)...)
	}
}

func remove(h lab.Host) func(cluster) {
	return func(c cluster) {
		defer c.keepsComments()()
		c.change(func() { c.wantRemoved(h) }, "node", "remove", string(h))
	}
}

func barePodBlocksDrain(c cluster) {
	c.runBarePod("keepsake", "w1")
	c.changesNothing(exitRefused, "keepsake", "drain", "w1", "--yes")
	c.wantCordoned()
	c.kubectl("delete", "pod", "keepsake") // fails if kwiz evicted it
}

func drainAndUncordon(c cluster) {
	pods := func() string {
		return c.kubectl("get", "pods", "--field-selector=spec.nodeName=w2", "-o", "name")
	}
	before := pods()
	c.change(func() { c.wantCordoned("w2") }, "cordon", "w2")
	if after := pods(); before == "" || after != before {
		c.Errorf("a cordon has changed the pods on w2 from\n%s\nto\n%s", before, after)
	}
	c.change(func() { c.wantCordoned() }, "uncordon", "w2")
	c.change(func() { c.wantDrained("w1") }, "drain", "w1")
	c.change(func() { c.wantCordoned() }, "uncordon", "w1")
}

// upgrade leaves two workers to the wizard.
func upgrade(c cluster) {
	servers := c.kubeletServers()
	c.change(func() {
		for h, node := range c.nodes() {
			if left := h == "w2" || h == "w3"; (node.Version == lab.OldVersion) != left {
				c.Errorf("node %s is at %s", h, node.Version)
			}
		}
	}, "upgrade", lab.NewVersion, "--nodes", "w1")
	c.inWizard("Ready to start", enter, "upgrade", lab.NewVersion)

	c.wantUpgraded()
	c.wantCordoned()
	c.wantNothingLeft()
	if got := c.kubeletServers(); !maps.Equal(got, servers) {
		c.Errorf("the kubelets use %v, want %v as before", got, servers)
	}
	c.changesNothing(exitDone, "Nothing to do", "upgrade", lab.NewVersion, "--yes")
}
