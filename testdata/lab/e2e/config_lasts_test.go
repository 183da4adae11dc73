//go:build full

package e2e

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"kwiz/testdata/lab"
)

// TestConfigLasts turns on an audit log and encryption, adopts manual edits, and finds all of it in place after an
// upgrade, which also replaces containerd, and on a new control plane.
func TestConfigLasts(t *testing.T) {
	layout := lab.Floating.Between(lab.OldVersion, lab.NewVersion)
	layout.Spares = []lab.Host{"cp4"}
	start(t, layout).inTurn([]step{
		{"audit-and-encryption", auditAndEncryptionAreTurnedOn},
		{"new-key", keyIsRotated},
		{"kubeconfig", auditLogHasTheOperator},
		{"adopt", editsAreAdopted},
		{"upgrade", upgradeFindsNoEdits},
		{"new-control-plane", newControlPlaneHasItAll},
	})
}

const (
	auditAndEncryption = clusterKind + `apiServer:
  extraArgs:
  - {name: audit-policy-file, value: /etc/kubernetes/audit/policy.yaml}
  - {name: audit-log-path, value: /var/log/audit/audit.log}
  - {name: encryption-provider-config, value: /etc/kubernetes/pki/encryption.yaml}
  extraVolumes:
  - {name: audit, hostPath: /etc/kubernetes/audit, mountPath: /etc/kubernetes/audit, readOnly: true}
  - {name: audit-log, hostPath: /var/log/audit, mountPath: /var/log/audit, pathType: DirectoryOrCreate}
`
	auditSecrets = "apiVersion: audit.k8s.io/v1\nkind: Policy\nrules: [{level: Metadata, resources: [{resources: [secrets]}]}]"
	firstKey     = "{aescbc: {keys: [{name: first, secret: MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY=}]}}"
	secondKey    = "{secretbox: {keys: [{name: second, secret: ZmVkY2JhOTg3NjU0MzIxMGZlZGNiYTk4NzY1NDMyMTA=}]}}"
	unnamedFile  = "/opt/company/ca.pem" // no flag names it
)

// encryptingWith is the flag that copies an EncryptionConfiguration.
func (c cluster) encryptingWith(providers ...string) string {
	return "--file=" + c.file("apiVersion: apiserver.config.k8s.io/v1\nkind: EncryptionConfiguration\n"+
		"resources: [{resources: [secrets, configmaps], providers: ["+strings.Join(providers, ", ")+"]}]") +
		":/etc/kubernetes/pki/encryption.yaml"
}

// whileSecretsAreShared writes a Secret through each API server in turn, and requires that every other can read it.
func (c cluster) whileSecretsAreShared(run func()) {
	ctx, stop := context.WithCancel(c.Context())
	var sharing sync.WaitGroup
	defer sharing.Wait()
	defer stop()
	sharing.Go(func() {
		through := func(h lab.Host, args ...string) error {
			_, err := c.lab.Kubectl(ctx, append(args, "--request-timeout=3s", "--server=https://"+h.Address()+":6443")...)
			return err
		}
		for round := 0; ctx.Err() == nil; round++ {
			name, hosts := fmt.Sprint("shared-", time.Now().UnixNano()), c.layout.ControlPlanes
			written := through(hosts[round%len(hosts)], "create", "secret", "generic", name) == nil
			for _, h := range hosts {
				if err := through(h, "get", "secret", name); written && err != nil && strings.Contains(err.Error(), "Internal") {
					c.Errorf("%s cannot read what another has written: %v", h, err)
				}
			}
			time.Sleep(2 * time.Second)
		}
	})
	run()
}

// wantAuditedAndEncrypted writes a Secret through each API server, and looks in that host's audit log and in etcd.
func (c cluster) wantAuditedAndEncrypted(prefix string) {
	c.Helper()
	for _, h := range c.controlPlanes() {
		name := fmt.Sprint("new-", time.Now().UnixNano())
		c.kubectl("create", "secret", "generic", name, "--server=https://"+h.Address()+":6443")
		c.ssh(h, "grep -q "+name+" /var/log/audit/audit.log && test -s "+unnamedFile)
		c.wantText(c.storedInEtcd("/registry/secrets/default/"+name), prefix)
	}
	c.wantText(c.storedInEtcd("/registry/secrets/default/older"), prefix)
	c.wantText(c.storedInEtcd("/registry/configmaps/kube-system/coredns"), prefix)
	c.wantText(c.kubectl("get", "secret", "older", "--output=go-template={{.data.a | base64decode}}"), "from before")
}

func auditAndEncryptionAreTurnedOn(c cluster) {
	c.kubectl("create", "secret", "generic", "older", "--from-literal=a=from before")
	args := []string{
		"config", "apply", "-f", c.file(auditAndEncryption), "--file", c.file("a CA") + ":" + unnamedFile,
		"--file", c.file(auditSecrets) + ":/etc/kubernetes/audit/policy.yaml",
	}
	c.changesNothing(exitRefused, "key-in-use", append(args, c.encryptingWith(firstKey), "--yes")...)
	processes := c.pids("etcd kubelet")
	c.whileSecretsAreShared(func() { c.applies(append(args, c.encryptingWith(firstKey, "{identity: {}}"))...) })
	c.wantAuditedAndEncrypted("k8s:enc:aescbc:v1:first:")
	c.wantFlag("kube-apiserver", "--shutdown-delay-duration=3s", 1)
	if c.pids("etcd kubelet") != processes || strings.Contains(c.journals(), "MDEyMzQ1") {
		c.Error("etcd or a kubelet was restarted, or a journal has the key")
	}
}

func keyIsRotated(c cluster) {
	c.changesNothing(exitRefused, "drops the aescbc key first", "config", "apply", c.encryptingWith(secondKey), "--yes")
	c.whileSecretsAreShared(func() { c.applies("config", "apply", c.encryptingWith(secondKey, firstKey)) })
	c.applies("config", "apply", c.encryptingWith(secondKey))
	c.wantAuditedAndEncrypted("k8s:enc:secretbox:v1:second:")
}

func auditLogHasTheOperator(c cluster) {
	text, err := c.kwizCommand("kubeconfig", "--ttl=1h").Output()
	c.must(err)
	own := "--kubeconfig=" + c.file(string(text))
	user := c.kubectl("auth", "whoami", own, "--output=jsonpath={.status.userInfo.username}")
	c.kubectl("get", "secret", "older", own, "--server=https://"+lab.Host("cp1").Address()+":6443")
	if c.ssh("cp1", `grep -q '"username":"`+user+`"' /var/log/audit/audit.log`); !strings.Contains(user, "@") {
		c.Errorf("the user is %s, want USER@MACHINE", user)
	}
}

// editsAreAdopted has edits that all hosts share, and edits of one host's own.
func editsAreAdopted(c cluster) {
	for _, h := range c.layout.ControlPlanes {
		c.ssh(h, `mkdir -p /etc/scheduler
			edit() { sed "$2" "$1" >/root/edited && mv /root/edited "$1"; }
			edit `+schedulerManifest+` 's/^    - kube-scheduler$/&\n    - --kube-api-burst=123\n    - --contention-profiling/
				s/cpu: 100m/cpu: 123m/
				s/^    image: .*/&\n    env: [{name: MINE, value: yours}]/
				s|^    volumeMounts:|&\n    - {name: own, mountPath: /etc/scheduler, readOnly: true}|
				s|^  volumes:|&\n  - {name: own, hostPath: {path: /etc/scheduler}}|'
			edit /etc/kubernetes/manifests/kube-controller-manager.yaml 's/--bind-address=127.0.0.1/--bind-address=`+h.Address()+`/
				s/host: 127.0.0.1/host: `+h.Address()+`/'`)
	}
	for _, h := range c.layout.Nodes() {
		c.ssh(h, "echo 'containerLogMaxFiles: 7' >>"+kubeletConfigFile)
	}
	c.ssh("w1", "echo 'maxPods: 222' >>"+kubeletConfigFile)
	c.wantText(c.kwiz(exitDone, "check"), "config-drift")
	c.wantText(c.kwiz(exitDone, "config", "diff"), "maxPods: 222")

	c.applies("config", "adopt")
	for _, words := range []string{"kube-api-burst", "MINE", "/etc/scheduler"} {
		c.wantText(c.kubeadmConfig(), words)
	}
	c.wantText(c.kubectl("get", "configmap", "kubelet-config", "--namespace=kube-system", "--output=yaml"), "containerLogMaxFiles: 7")
	c.wantText(c.config(), "patches: /etc/kubernetes/kwiz-patches")
	if out := c.kwiz(exitDone, "config", "diff"); strings.Contains(out, "Manual edits") {
		c.Error("edits are left")
	}
}

func upgradeFindsNoEdits(c cluster) {
	c.must(c.lab.PublishContainerd(c.Context()))
	out := c.gapless(exitDone, "upgrade", lab.NewVersion, "--containerd", lab.NewerContainerd, "--max-unavailable=1")
	c.wantStock(out)
	if drains := strings.Count(out, "▸ Evict pods"); drains != len(c.layout.Nodes()) {
		c.Errorf("there were %d drains, want one for each node", drains)
	}
	c.wantUpgraded()
	c.wantContainerd(lab.NewerContainerd, c.layout.Nodes()...)
	c.wantAuditedAndEncrypted("k8s:enc:secretbox:v1:second:")
	c.wantFlag("kube-scheduler", "--kube-api-burst=123", 1)
	c.wantEverywhere(c.layout.ControlPlanes, "grep -c 'cpu: 123m' "+schedulerManifest, "1")
	c.wantEverywhere(c.layout.ControlPlanes, `ss -Hltn "src $(hostname -i):10257" | wc -l`, "1")
	c.wantMaxPods("222", "w1")
	c.wantText(c.kwiz(exitDone, "config", "diff"), "No differences")
}

func newControlPlaneHasItAll(c cluster) {
	c.gapless(exitDone, addArgs("cp4")...)
	c.layout.From = c.nodes()["cp1"].Version
	c.wantJoined("cp4")
	c.wantAuditedAndEncrypted("k8s:enc:")
	c.wantFlag("kube-scheduler", "--kube-api-burst=123", 1)
	c.wantEverywhere(c.controlPlanes(), "grep -c 'cpu: 123m' "+schedulerManifest, "1")
	c.wantText(c.kwiz(exitDone, "config", "diff"), "No differences")
}
