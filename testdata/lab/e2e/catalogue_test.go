//go:build full

package e2e

import (
	"errors"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"kwiz/testdata/lab"
)

// TestKnownFailures provokes those that no other scenario does. The last three build on each other.
func TestKnownFailures(t *testing.T) {
	c := start(t, lab.Small)
	c.subtest("port-taken", portIsTaken)
	c.subtest("leftover", hostHasALeftover)
	c.subtest("clone", hostIsAClone)
	c.subtest("name-taken", nameIsTaken)
	c.subtest("no-route", peersCannotReachTheHost)
	c.subtest("skew", versionsAreSkewed)
	c.subtest("webhook-down", webhookIsDown)
	c.subtest("cgroup-driver", cgroupDriverDiffers)
	c.subtest("flood", hostPrintsGigabytes)
	c.subtest("no-endpoint", clusterHasNoEndpoint)
	c.subtest("peer-certificate", peerIsTurnedAway)
	c.subtest("old-etcd-data", hostHasOldData)
	c.subtest("image-missing", imageIsMissing)
	c.subtest("token-deleted", tokenIsDeleted)
	c.subtest("before-an-upgrade", upgradeWouldStumble)
	c.subtest("kubelet-fails-in-a-join", kubeletFailsInAJoin)
	c.subtest("kubelet-fails-in-an-upgrade", kubeletFailsInAnUpgrade)
}

func portIsTaken(c cluster) {
	c.ssh("w4", "systemd-run --unit=squatter systemd-socket-activate --accept --listen=10250 true; until ss -ltn | grep -q :10250; do sleep 0.1; done")
	c.changesNothing(exitRefused, "port 10250 is in use by systemd-socket- (process", addArgs("w4", "--yes")...)
	c.ssh("w4", "systemctl stop squatter")
}

func hostIsAClone(c cluster) {
	c.ssh("w4", "cp /etc/machine-id own; echo "+c.ssh("w1", "cat /etc/machine-id")+" >/etc/machine-id")
	c.changesNothing(exitRefused, "already-node", addArgs("w4", "--yes")...)
	c.ssh("w4", "cp own /etc/machine-id")
}

func hostHasALeftover(c cluster) {
	c.ssh("w4", "mkdir -p /etc/kubernetes; touch /etc/kubernetes/kubelet.conf")
	c.changesNothing(exitRefused, "an earlier install left /etc/kubernetes/kubelet.conf", addArgs("w4", "--yes")...)
	c.ssh("w4", "rm /etc/kubernetes/kubelet.conf")
}

// nameIsTaken by a node that is not Ready, which kubeadm would let pass.
func nameIsTaken(c cluster) {
	c.apply(`{apiVersion: v1, kind: Node, metadata: {name: w4}, status: {nodeInfo: {machineID: another, kubeletVersion: ` + lab.OldVersion + `}}}`)
	c.wantText(c.kwiz(exitRefused, addArgs("w4", "--yes")...), "name-taken")
	c.kubectl("delete", "node", "w4")
}

func peersCannotReachTheHost(c cluster) {
	defer c.filtered("w4", "INPUT -p tcp --dport 10250")()
	c.changesNothing(exitRefused, "no connection from cp1 to 10.77.0.24:10250", addArgs("w4", "--yes")...)
}

func versionsAreSkewed(c cluster) {
	c.changesNothing(exitRefused, "the cluster is already at "+lab.OldVersion, "upgrade", lab.OlderVersion, "--yes")
	c.ssh("w4", "cd /usr/local/bin; curl -sSO "+lab.Mirror+"/release/"+lab.NewVersion+"/bin/linux/amd64/kubelet; chmod +x kubelet")
	c.kwiz(exitDone, addArgs("w4", "--yes")...)
	if got := c.nodes()["w4"].Version; got != lab.OldVersion {
		c.Errorf("w4 has joined at %s, and the cluster is at %s", got, lab.OldVersion)
	}
	c.kwiz(exitDone, "node", "remove", "w4", "--yes")
}

func webhookIsDown(c cluster) {
	c.apply(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: guard}, webhooks: [{
		name: guard.lab.invalid, clientConfig: {url: "https://127.0.0.1:9"}, sideEffects: None, admissionReviewVersions: [v1],
		rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods/eviction]}]}]}`)
	defer c.kubectl("delete", "validatingwebhookconfiguration", "guard")
	const words = `failed calling webhook "guard.lab.invalid"`
	c.must(lab.Await(c.Context(), "a warning of the webhook", time.Minute, func() error {
		if !strings.Contains(c.kwiz(exitDone, "drain", "w1", "--dry-run"), words) {
			return errors.New("there is none")
		}
		return nil
	}))
	_, report, _ := strings.Cut(c.kwiz(exitFailed, "drain", "w1", "--yes", "--timeout=3s"), "cause ")
	c.wantText(report, words)
	c.wantCordoned()
}

// cgroupDriverDiffers on a host whose containerd runs a container already, under a unit that would kill that in a restart.
func cgroupDriverDiffers(c cluster) {
	const pid = "ctr --namespace k8s.io task ls | grep 'bystander.*RUNNING' | tr -s ' ' | grep ."
	c.must(c.lab.WriteFile(c.Context(), "w4", "/etc/systemd/system/containerd.service.d/all.conf", "[Service]\nKillMode=control-group\n"))
	c.ssh("w4", `echo 'containerd.runtimes.runc.options.SystemdCgroup = true' >>/etc/containerd/config.toml
		systemctl daemon-reload; systemctl restart containerd
		ctr --namespace k8s.io images pull --hosts-dir /etc/containerd/certs.d `+lab.WebImage+`
		ctr --namespace k8s.io run --detach --null-io `+lab.WebImage+` bystander`)
	before := c.ssh("w4", pid)
	c.kwiz(exitDone, addArgs("w4", "--yes")...)
	c.ssh("w4", "containerd config dump | grep 'SystemdCgroup = false'")
	c.wantText(c.ssh("w4", pid), before)
	c.ssh("w4", "ctr --namespace k8s.io task rm --force bystander; rm /etc/systemd/system/containerd.service.d/all.conf")
	c.kwiz(exitDone, "node", "remove", "w4", "--yes")
}

// hostPrintsGigabytes prints one as short lines, and one as a single line.
func hostPrintsGigabytes(c cluster) {
	const megabyte = 1 << 20
	before := len(c.journals())
	cmd := c.kwizCommand("node", "reboot", "w2", "--yes", "--run", `yes some words of a line | head -c 1G; tr '\0' x </dev/zero | head -c 1G; sleep 1; echo; echo out of luck >&2; false`)
	out, err := cmd.Output()
	c.wantExit(exitFailed, err)
	c.wantText(string(out[max(0, len(out)-2000):]), "out of luck")
	onHost, err := strconv.Atoi(c.ssh("w2", "du -sm /var/lib/kwiz | cut -f 1"))
	c.must(err)
	memory, journal := cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss<<10/megabyte, (len(c.journals())-before)/megabyte
	if c.Logf("kwiz took %d MB of memory, %d MB for its journal and %d MB on the host", memory, journal, onHost); memory > 200 || journal > 12 || onHost > 33 {
		c.Error("that is too much")
	}
	c.kwiz(exitDone, "uncordon", "w2", "--yes")
	c.kwiz(exitDone, "resume", "--abort", "--yes")
}

// peerIsTurnedAway has cp4 reach cp1 from a second address, which its peer certificate will lack.
func peerIsTurnedAway(c cluster) {
	const route = " 10.77.0.11 dev eth0 src 10.77.0.114"
	c.rewriteConfig("hosts:\n", "hosts:\n  - {name: cp4, address: 10.77.0.14, roles: [control-plane], nodeIPs: [10.77.0.14]}\n")
	c.ssh("cp4", "ip address add 10.77.0.114/24 dev eth0; ip route add"+route)
	c.changesNothing(exitRefused, "cp4 connects to cp1 from 10.77.0.114", "node", "add", "cp4", "--yes")
	c.wantText(c.kwiz(exitFailed, "node", "add", "cp4", "--yes", "--allow=peer-certificate"), "etcd on cp1 rejects cp4")
	c.ssh("cp4", "ip route delete"+route+"; ip address delete 10.77.0.114/24 dev eth0")
	c.kwiz(exitDone, "resume", "--yes")
	c.wantJoined("cp4")

	c.ssh("cp4", `cd /etc/kubernetes/pki/etcd; cp peer.crt peer.kept; cp healthcheck-client.crt peer.crt; cp peer.key key.kept; cp healthcheck-client.key peer.key`)
	c.wantText(c.kwiz(exitDone, "status"), "peer.crt does not have the SAN 10.77.0.14")
	c.ssh("cp4", "cd /etc/kubernetes/pki/etcd; mv peer.kept peer.crt; mv key.kept peer.key")
}

// hostHasOldData brings back a member that was removed, with the data that it had.
func hostHasOldData(c cluster) {
	c.kwiz(exitDone, addArgs("cp4", "--yes")...)
	c.ssh("cp4", "cp -a /var/lib/etcd/member old; touch old/witness")
	c.kwiz(exitDone, "node", "remove", "cp4", "--yes")
	c.ssh("cp4", "mkdir -p /var/lib/etcd; mv old /var/lib/etcd/member")
	c.changesNothing(exitRefused, "an earlier install left /var/lib/etcd/member", addArgs("cp4", "--yes")...)
	c.kwiz(exitDone, addArgs("cp4", "--yes", "--allow=leftovers")...)
	c.wantJoined("cp4")
	c.ssh("cp4", "test ! -e /var/lib/etcd/member/witness; find /var/lib -name witness | grep .")
	c.kwiz(exitDone, "node", "remove", "cp4", "--yes")
}

func clusterHasNoEndpoint(c cluster) {
	defer c.replaceInConfigMap("kubeadm-config", "controlPlaneEndpoint", "#controlPlaneEndpoint")()
	c.changesNothing(exitRefused, "no-endpoint", addArgs("cp4", "--yes")...)
}

func imageIsMissing(c cluster) {
	const image = "registry.k8s.io/kube-scheduler:" + lab.NewVersion
	c.must(c.lab.Withdraw(image))
	c.must(c.lab.Forget(c.Context(), image, "cp1"))
	c.changesNothing(exitRefused, "failed to pull image "+image, "upgrade", lab.NewVersion, "--yes")
	c.must(c.lab.Republish(image))
}

// tokenIsDeleted holds kubeadm join back until the token has gone.
func tokenIsDeleted(c cluster) {
	c.ssh("w4", `curl -fsSo kubeadm `+lab.Mirror+`/release/`+lab.OldVersion+`/bin/linux/amd64/kubeadm; chmod +x kubeadm
		printf '%s\n' '#!/bin/sh' 'while [ "$1 $2" = "join --config" ] && [ ! -e /root/go ]; do echo held; sleep 1; done' \
			'exec /root/kubeadm "$@"' | install /dev/stdin /usr/local/bin/kubeadm`)
	defer c.ssh("w4", "mv kubeadm /usr/local/bin")
	run := c.launch(addArgs("w4")...)
	run.until(event{"log", "workers/w4/join", "held"})
	c.must(c.lab.DeleteJoinSecrets(c.Context()))
	time.Sleep(11 * time.Second) // the API server remembers a good token for 10 s
	c.ssh("w4", "touch go")
	end, err := run.end()
	c.wantExit(exitFailed, err)
	c.wantText(end, "Retry, which creates new")
	c.kwiz(exitDone, "resume", "--yes")
	c.wantJoined("w4")
	c.kwiz(exitDone, "node", "remove", "w4", "--yes")
}

func upgradeWouldStumble(c cluster) {
	c.editConfigMap("coredns", "    errors", "    grpc . 192.0.2.1")
	c.kubectl("create", "quota", "none", "--hard=pods=0", "--namespace=kube-system")
	c.kubectl("wait", "quota/none", "--namespace=kube-system", "--for=jsonpath={.status.hard.pods}=0")
	c.ssh("cp1", "cp /etc/kubernetes/manifests/kube-scheduler.yaml /etc/kubernetes/manifests/kube-scheduler.yaml.bak; systemctl stop kubelet")
	out := c.kwiz(exitRefused, "upgrade", lab.NewVersion, "--yes")
	for _, words := range []string{
		"is not running, so no new static pod would start", "pods-refused", "exceeded quota: none", "stray-manifest", "kube-scheduler.yaml.bak", "addon-kept", "grpc . 192.0.2.1",
	} {
		c.wantText(out, words)
	}
	c.kubectl("delete", "quota", "none", "--namespace=kube-system")
	c.ssh("cp1", "rm /etc/kubernetes/manifests/kube-scheduler.yaml.bak; systemctl start kubelet")
}

// giveKubeletABogusFlag does so from its next start on.
func (c cluster) giveKubeletABogusFlag(h lab.Host) (mend func()) {
	const dropIn = "/etc/systemd/system/kubelet.service.d/bogus.conf"
	c.must(c.lab.WriteFile(c.Context(), h, dropIn, "[Service]\nExecStart=\nExecStart=/usr/local/bin/kubelet --bogus\n"))
	c.ssh(h, "systemctl daemon-reload")
	return func() { c.ssh(h, "rm "+dropIn+"; systemctl daemon-reload") }
}

// kubeletFailsInAJoin would take kubeadm four minutes to notice, and it would not say why.
func kubeletFailsInAJoin(c cluster) {
	mend := c.giveKubeletABogusFlag("w4")
	c.wantText(c.kwiz(exitFailed, addArgs("w4", "--yes")...), `the kubelet keeps failing: "command failed" err="failed to parse kubelet flag: unknown flag: --bogus"`)
	c.ssh("w4", "! pgrep -x kubeadm")
	mend()
	c.kwiz(exitDone, "resume", "--yes")
	c.wantJoined("w4")
}

func kubeletFailsInAnUpgrade(c cluster) {
	containers := func() string {
		return c.kubectl("get", "pods", "--output=jsonpath={..containerID}")
	}
	c.must(c.lab.AwaitWeb(c.Context()))
	mend, before := c.giveKubeletABogusFlag("w1"), containers()
	args := []string{"upgrade", lab.NewVersion, "--yes", "--pod-selector=no=pod"}
	c.wantText(c.kwiz(exitRefused, args...), "unknown flag: --bogus")
	// The lab's CoreDNS lacks the plugin, so no new pod starts. The second run finds one of the old pods failing.
	c.wantText(c.kwiz(exitFailed, append(args, "--allow=kubelet-flag")...), "crashes with the old image too")
	c.wantText(c.kwiz(exitFailed, "resume", "--yes"), "directive 'grpc'")
	c.replaceInConfigMap("coredns", "grpc", "#grpc")
	c.kubectl("delete", "pods", "--namespace=kube-system", "--selector=k8s-app=kube-dns")
	c.kubectl("rollout", "status", "deployment/coredns", "--namespace=kube-system", "--timeout=90s")
	c.wantText(c.kwiz(exitFailed, "resume", "--yes"), "the kubelet keeps failing")
	if nodes := c.nodes(); nodes["w2"].Version != lab.OldVersion || nodes["w4"].Version != lab.OldVersion {
		c.Errorf("it went on past w1: %+v", nodes)
	}
	mend()
	c.kwiz(exitDone, "resume", "--yes")
	c.wantUpgraded()
	c.wantCordoned()
	if after := containers(); before == "" || after != before {
		c.Errorf("web was not drained, and its containers were %s and are %s", before, after)
	}
	c.wantText(c.kubectl("get", "configmap", "coredns", "--namespace=kube-system", "--output=jsonpath={.data.Corefile}"), "grpc")
}
