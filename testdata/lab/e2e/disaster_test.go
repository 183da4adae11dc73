//go:build full

package e2e

import (
	"encoding/base64"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"kwiz/testdata/lab"
	"kwiz/testdata/lab/probe"
)

// TestDisaster loses all control planes, then the quorum, and then goes back to before two replacements.
func TestDisaster(t *testing.T) {
	layout := lab.HA.Between(lab.OldVersion, lab.OldVersion)
	layout.Spares = []lab.Host{"cp4", "cp5", "cp6", "w4"}
	start(t, layout).inTurn([]step{
		{"all-control-planes", loseAllControlPlanes},
		{"two-disks", loseTwoDisks},
		{"power-cut", loseQuorumInPowerCut},
		{"before-replacement", restoreBeforeReplacement},
	})
}

// TestRecoveryKilledAtEveryStep is the crash sweep for both kinds of recovery.
func TestRecoveryKilledAtEveryStep(t *testing.T) {
	layout := lab.Layout{ControlPlanes: lab.HA.ControlPlanes, Workers: []lab.Host{"w1", "w2"}, Spares: []lab.Host{"cp4"}}
	start(t, layout.Between(lab.OldVersion, lab.OldVersion)).inTurn([]step{
		{"from-member", func(c cluster) {
			c.keepsPods(func() {
				c.kubectl("create", "configmap", "last-write")
				c.wipe("cp1")
				c.ssh("cp3", loseData)
				c.killAtEveryKindOfStep("recover")
			})
			c.kubectl("get", "configmap", "last-write")
			c.wantRecovered("cp1", "cp2", "cp3")
		}},
		{"from-backup", func(c cluster) {
			from := c.backUp()
			c.keepsPods(func() {
				c.wipe("cp1", "cp2", "cp3")
				c.swapHosts("cp1", "cp4")
				c.killAtEveryKindOfStep(append([]string{"recover"}, from...)...)
				c.must(c.lab.FetchKubeconfig(c.Context(), "cp4"))
			})
			c.wantEndpoint("cp1", "cp4")
			c.wantRecovered("cp2", "cp3", "cp4")
		}},
	})
}

// TestDisasterExternal loses the control planes of an external etcd, and then etcd too.
func TestDisasterExternal(t *testing.T) {
	layout := lab.External.Between(lab.OldVersion, lab.OldVersion)
	x := start(t, layout).external()
	from := x.backUp()
	x.inTurn([]step{
		{"etcd-survives", func(c cluster) {
			c.kubectl("create", "configmap", "after-backup")
			c.keepsPods(func() {
				c.wipe("cp1", "cp2")
				c.wantText(c.kwiz(exitDone, append([]string{"recover", "--yes"}, from...)...), "stays as it is")
			})
			c.kubectl("get", "configmap", "after-backup")
			c.wantHealthy()
		}},
		x.step("two-members", func(x external) {
			x.kubectl("create", "configmap", "last-write")
			x.off("e1", "e2")
			x.swapHosts("e1", "e4", "e2", "e5")
			x.kwiz(exitDone, "recover", "--yes")
			*x.members = []lab.Host{"e3", "e4", "e5"}
			x.kubectl("get", "configmap", "last-write")
			x.wantMembers()
			x.wantHealthy()
		}),
		x.step("everything", func(x external) {
			x.keepsPods(func() {
				x.wipe("cp2", "e4", "e5")
				x.off("cp1", "e3")
				x.swapHosts("cp1", "cp4", "e3", "e6")
				x.kwiz(exitDone, append([]string{"recover", "--yes"}, from...)...)
				x.must(x.lab.FetchKubeconfig(x.Context(), "cp4"))
			})
			*x.members, x.layout.ControlPlanes = []lab.Host{"e4", "e5", "e6"}, []lab.Host{"cp2", "cp4"}
			x.wantMembers()
			x.wantHealthy()
		}),
	})
}

// TestDisasterKubespray loses both control planes, and with them two of three members. One comes back elsewhere.
func TestDisasterKubespray(t *testing.T) {
	c := start(t, lab.Kubespray.Between(lab.OldVersion, lab.OldVersion))
	file := filepath.Join(c.TempDir(), "backup.tar")
	c.kwiz(exitDone, c.byInventory("backup", "create", file, "--plaintext")...)
	c.kubectl("create", "configmap", "after-backup")
	c.keepsPods(func() {
		c.wipe("cp2")
		c.off("cp1")
		c.must(filepath.WalkDir(filepath.Dir(c.lab.Inventory()), func(name string, entry os.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			text, err := os.ReadFile(name)
			c.must(err)
			moved := strings.NewReplacer("cp1", "cp4", lab.Host("cp1").Address(), lab.Host("cp4").Address()).Replace(string(text))
			return os.WriteFile(name, []byte(moved), 0o600)
		}))
		c.wantText(c.kwiz(exitDone, c.byInventory("recover", "--from", file)...), "that of w1")
		c.follow("cp1", "cp4")
	})
	c.kubectl("get", "configmap", "after-backup")
	for _, h := range c.layout.Workers {
		if proxy := c.ssh(h, "cat /etc/nginx/nginx.conf /etc/haproxy/haproxy.cfg 2>/dev/null || true"); strings.Contains(proxy, "10.77.0.11:") || !strings.Contains(proxy, "10.77.0.14:") {
			c.Errorf("the local proxy of %s:\n%s", h, proxy)
		}
	}
	c.wantServices()
	c.kwiz(exitDone, c.byInventory("check")...)
	c.kwiz(exitDone, c.byInventory("certs", "renew")...)
}

// TestRecoverEtcd recovers an etcd without Kubernetes, in each layout.
func TestRecoverEtcd(t *testing.T) {
	for _, install := range []lab.Install{lab.FromPackage, lab.AsBinaries, lab.AsStaticPods} {
		t.Run(string(install), func(t *testing.T) {
			x := start(t, lab.Standalone(install)).external()
			useNextPackages := func(hosts ...lab.Host) {
				for _, h := range hosts {
					x.must(x.lab.UsePackages(x.Context(), h, "next"))
				}
			}
			if install == lab.FromPackage { // Debian's own 3.4 cannot restore, and the lab has no later one
				useNextPackages("e1", "e2", "e3", "e4")
				x.kwiz(exitDone, "etcd", "upgrade", lab.OldEtcd, "--yes")
			}
			from := x.backUp()
			writes := probe.WriteDuring(x.Context(), x.etcd, []lab.Host{"e2"}, func() {
				time.Sleep(2 * time.Second) // for some writes
				x.off("e1", "e2", "e3")
			})
			x.must(x.lab.On(x.Context(), "e2"))
			if x.wipe("e1"); install == lab.FromPackage {
				useNextPackages("e1")
			}
			x.swapHosts("e3", "e4")
			x.wantText(x.kwiz(exitRefused, "recover", "--yes"), "cannot-sign") // only e3 had the CA's key
			x.wantText(x.kwiz(exitDone, append([]string{"recover", "--yes"}, from...)...), "that of e2")
			*x.members = []lab.Host{"e1", "e2", "e4"}
			x.wantMembers()
			kept, err := x.etcd.Keys(x.Context(), "e4", writes.Prefix)
			x.must(err)
			if lost := slices.DeleteFunc(slices.Clone(writes.Acknowledged), func(key string) bool { return kept[key] }); len(lost) > 0 || len(kept) == 0 {
				x.Errorf("of %d acknowledged writes, %v are lost", len(writes.Acknowledged), lost)
			}
		})
	}
}

// loseData keeps the member down, since an empty one that starts might restore the quorum, at a moment of its own.
const loseData = "systemctl stop kubelet; rm -rf /var/lib/etcd/member; pkill -KILL -x etcd || true"

// backUp returns the flags with which to read the backup.
func (c cluster) backUp() []string {
	dir := c.TempDir()
	file, key := filepath.Join(dir, "lab.tar.age"), filepath.Join(filepath.Dir(c.lab.Config()), "keys", "client")
	public, err := c.lab.Command(c.Context(), "ssh-keygen", "-y", "-f", key).Output()
	c.must(err)
	c.kwiz(exitDone, "backup", "create", file, "--recipient", strings.TrimSpace(string(public)))
	return []string{"--from", file, "--identity", key}
}

func (c cluster) off(hosts ...lab.Host) {
	var cutting sync.WaitGroup
	for _, h := range hosts {
		cutting.Go(func() {
			if err := c.lab.Off(c.Context(), h); err != nil {
				c.Error(err)
			}
		})
	}
	cutting.Wait()
}

func (c cluster) wipe(hosts ...lab.Host) {
	var wiping sync.WaitGroup
	for _, h := range hosts {
		wiping.Go(func() { _ = c.lab.Off(c.Context(), h) }) // all at once; one may be off already
	}
	wiping.Wait()
	for _, h := range hosts {
		if c.must(c.lab.Wipe(c.Context(), h)); len(c.layout.Etcd) > 0 {
			c.must(c.lab.Network(c.Context(), h, c.layout))
		}
	}
}

// swapHosts gives each old host's entry in kwiz.yaml to the host that follows it in the arguments.
func (c cluster) swapHosts(pairs ...lab.Host) {
	for pair := range slices.Chunk(pairs, 2) {
		entry := func(h lab.Host) string { return "name: " + string(h) + ", address: " + h.Address() }
		c.rewriteConfig(entry(pair[0]), entry(pair[1]))
	}
}

// keepsPods requires that web has the same containers afterwards, by the API and by the hosts' processes.
func (c cluster) keepsPods(run func()) {
	c.Helper()
	containers := func() string {
		return c.kubectl("get", "pods", "--selector=app=web", "--output=jsonpath={range .items[*]}{.metadata.uid} {.status.containerStatuses[0].containerID} {.status.containerStatuses[0].restartCount}\n{end}")
	}
	before := containers()
	run()
	c.must(c.lab.AwaitWeb(c.Context()))
	if after := containers(); after != before || !strings.Contains(before, "containerd://") {
		c.Errorf("web was\n%s\nand is\n%s", before, after)
	}
	for _, h := range c.layout.Workers {
		running := c.ssh(h, "ctr -n k8s.io tasks ls | grep RUNNING")
		for id := range strings.FieldsSeq(c.kubectl("get", "pods", "--selector=app=web", "--field-selector=spec.nodeName="+string(h), "--output=jsonpath={.items[*].status.containerStatuses[0].containerID}")) {
			c.wantText(running, strings.TrimPrefix(id, "containerd://"))
		}
	}
}

// wantHealthy requires Ready nodes, working Services, no blocking finding, and nothing for a second recovery to do.
func (c cluster) wantHealthy() {
	c.Helper()
	for h, node := range c.nodes() {
		if !node.Ready || node.Cordoned {
			c.Errorf("node %s is %+v", h, node)
		}
		c.ssh(h, "! find /var/lib/kwiz /etc/kubernetes -name 'restore*' -o -name kwiz-parked -o -name '.kwiz.*' | grep .")
	}
	c.wantServices()
	c.wantNothingLeft()
	c.kwiz(exitDone, "check")
	c.wantText(c.kwiz(exitDone, "config", "diff"), "No differences")
	c.wantText(c.kwiz(exitDone, "recover", "--yes"), "Nothing to do")
}

func (c cluster) wantRecovered(controlPlanes ...lab.Host) {
	c.Helper()
	if got := c.controlPlanes(); !slices.Equal(got, controlPlanes) {
		c.Errorf("the control planes are %v", got)
	}
	for _, h := range controlPlanes {
		if taints := c.nodes()[h].Taints; !slices.Contains(taints, "node-role.kubernetes.io/control-plane") {
			c.Errorf("%s has the taints %v", h, taints)
		}
	}
	c.wantVoters()
	c.must(c.lab.AwaitHealthy(c.Context(), c.layout, controlPlanes))
	c.wantHealthy()
}

func loseAllControlPlanes(c cluster) {
	const flag = "apiServer: {extraArgs: [{name: encryption-provider-config, value: /etc/kubernetes/pki/encryption.yaml}]}"
	c.kwiz(exitDone, "config", "apply", "-f", c.file(clusterKind+flag), c.encryptingWith(firstKey, "{identity: {}}"), "--yes")
	c.kubectl("create", "secret", "generic", "precious", "--from-literal=word=swordfish")
	c.wantText(c.storedInEtcd("/registry/secrets/default/precious"), "k8s:enc:aescbc")
	c.kubectl("label", "nodes", "--selector=node-role.kubernetes.io/control-plane", "tier=gold")
	c.kubectl("label", "node", "cp1", "rack=a")
	from := c.backUp()
	c.wantText(c.kwiz(exitDone, "backup", "verify", from[1], from[2], from[3]), "decrypted /registry/secrets/default/precious")
	pieces := c.privateKeys()

	c.keepsPods(func() {
		c.wipe("cp1", "cp2", "cp3")
		c.swapHosts("cp1", "cp4", "cp2", "cp5", "cp3", "cp6")
		c.wantText(c.kwiz(exitRefused, "recover", "--yes"), "nothing-left")
		c.wantText(c.kwiz(exitRefused, "recover", "--from", from[1], "--yes"), "wrong-identity")
		c.kwiz(exitDone, append([]string{"recover", "--yes"}, from...)...)
		c.must(c.lab.FetchKubeconfig(c.Context(), "cp4"))
	})
	c.wantText(c.kubectl("get", "secret", "precious", "--output=jsonpath={.data.word}"), base64.StdEncoding.EncodeToString([]byte("swordfish")))
	if gold, racked := c.kubectl("get", "nodes", "--selector=tier=gold", "--output=name"), c.kubectl("get", "nodes", "--selector=rack", "--output=name"); len(strings.Fields(gold)) != 3 || racked != "" {
		c.Errorf("only the label that all had should be inherited: %q, %q", gold, racked)
	}
	c.wantEndpointAt(lab.Host("cp4").Address() + ":6443")
	c.wantRecovered("cp4", "cp5", "cp6")
	for _, piece := range pieces {
		if strings.Contains(c.journals(), piece) {
			c.Error("a journal has a piece of a key")
		}
	}
}

// recoverUnderWriter writes through the survivor until the others are lost.
func (c cluster) recoverUnderWriter(survivor lab.Host, lose func()) {
	c.Helper()
	c.keepsPods(func() {
		ledger, err := probe.KeepLedger(c.Context(), c.lab, []lab.Host{survivor}, func() {
			time.Sleep(5 * time.Second) // for some writes
			lose()
		})
		c.must(err)
		c.wantText(c.kwiz(exitDone, "recover", "--yes"), "that of "+string(survivor))
		lost, err := ledger.Lost(c.Context(), c.lab)
		c.must(err)
		c.Logf("RESULT: %d of %d acknowledged writes were lost", len(lost), len(ledger.Acknowledged))
		if len(lost) > 0 || len(ledger.Acknowledged) == 0 {
			c.Fail()
		}
	})
	c.ssh(survivor, "ls /var/lib/etcd.removed-*/snap/db")
	c.wantRecovered("cp4", "cp5", "cp6")
}

func loseTwoDisks(c cluster) {
	c.recoverUnderWriter("cp6", func() { c.wipe("cp4", "cp5") })
}

// loseQuorumInPowerCut leaves a survivor that was killed, and whose kubelet has never reached the API.
func loseQuorumInPowerCut(c cluster) {
	c.recoverUnderWriter("cp5", func() {
		c.off("cp4", "cp5", "cp6")
		for _, h := range []lab.Host{"cp4", "cp6"} {
			c.must(c.lab.On(c.Context(), h))
			c.ssh(h, loseData)
		}
		c.must(c.lab.On(c.Context(), "cp5"))
	})
}

func restoreBeforeReplacement(c cluster) {
	c.kubectl("create", "configmap", "before")
	c.kwiz(exitDone, replaceArgs("cp4", "cp1", "--endpoint", lab.Host("cp5").Address(), "--yes")...)
	c.follow("cp4", "cp5")
	file := c.autoSnapshots()[len(c.autoSnapshots())-1]
	c.kubectl("label", "node", "w1", "pool=blue")
	c.kwiz(exitDone, replaceArgs("w1", "w4", "--yes")...)
	c.kubectl("create", "configmap", "after")
	ranges := c.kubectl("get", "nodes", "--output=jsonpath={.items[*].spec.podCIDR}")

	out := c.kwiz(exitDone, "etcd", "restore", file, "--yes")
	for _, words := range []string{"before node replace cp4 cp1", lab.OldVersion, "nodes-return · cp4, w1", "nodes-forgotten · cp1, w4"} {
		c.wantText(out, words)
	}
	if got := c.kubectl("get", "configmaps", "before", "after", "--ignore-not-found", "--output=name"); got != "configmap/before" {
		c.Errorf("the cluster has %q", got)
	}
	c.wantText(c.kubectl("get", "nodes", "--output=jsonpath={.items[*].spec.podCIDR}"), ranges)
	c.wantText(c.kubectl("get", "nodes", "--selector=pool=blue", "--output=name"), "w4")
	c.wantEndpoint("cp4", "cp5")
	c.wantRecovered("cp1", "cp5", "cp6")
}
