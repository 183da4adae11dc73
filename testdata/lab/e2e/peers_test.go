//go:build full

package e2e

import (
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"kwiz/testdata/lab"
)

// TestJoinsAsPeersRun joins nodes to a cluster that has been hardened and edited by hand.
func TestJoinsAsPeersRun(t *testing.T) {
	c := start(t, lab.Small)
	c.subtest("refusals", joinIsRefusedFirst)
	c.subtest("forbidden", adminLacksPermissions)
	c.subtest("hardened", workerJoinsAHardenedCluster)
	c.subtest("replaced", replacementKeepsWhatIsNotTheMachines)
	c.subtest("failed-control-plane", failedJoinLeavesNoVoter)
	c.subtest("edited-manifests", controlPlaneRunsAsItsPeer)
}

// without deletes an object, until the returned function is called.
func (c cluster) without(object ...string) (restore func()) {
	c.Helper()
	saved := c.kubectl(append([]string{"get", "--output=yaml"}, object...)...)
	c.kubectl(append([]string{"delete"}, object...)...)
	return func() { c.apply(saved) }
}

// withPatches configures /etc/patches as their directory, until the returned function is called.
func (c cluster) withPatches() (undo func()) {
	replace := func(old, fresh string) {
		c.must(os.WriteFile(c.lab.Config(), []byte(strings.Replace(c.config(), old, fresh, 1)), 0o600))
	}
	const section, patches = "kubeadm: {", "patches: /etc/patches, "
	replace(section, section+patches)
	return func() { replace(patches, "") }
}

func joinIsRefusedFirst(c cluster) {
	c.changesNothing(exitDone, "not-rehearsed", addArgs("w4", "--dry-run")...)

	restore := c.without("--namespace=kube-system", "configmap", "kubelet-config")
	c.changesNothing(exitRefused, "missing-configmap", addArgs("w4", "--yes")...)
	restore()

	restore = c.without("clusterrolebinding", "kubeadm:kubelet-bootstrap")
	c.wantText(c.kwiz(exitRefused, addArgs("w4", "--yes")...), "is not permitted to create certificatesigningrequests")
	restore()

	// Only kubeadm's own preflight looks for this.
	c.ssh("cp4", "mv /usr/sbin/losetup /root")
	c.wantText(c.kwiz(exitRefused, addArgs("cp4", "--yes")...), "losetup")
	c.ssh("cp4", "mv /root/losetup /usr/sbin; ! test -e /etc/kubernetes/pki")

	defer c.withPatches()()
	c.ssh("w4", "mkdir /etc/patches; echo '[{\"op\": \"remove\", \"path\": \"/missing\"}]' >/etc/patches/kubeletconfiguration+json.json")
	for _, h := range []lab.Host{"w1", "w2"} {
		c.ssh(h, "mkdir /etc/patches")
	}
	c.wantText(c.kwiz(exitRefused, addArgs("w4", "--yes")...), "kubeadm's dry run on w4 fails")
	c.ssh("w4", "rm -r /etc/patches")

	if nodes := c.nodes(); len(nodes) != 3 {
		c.Errorf("the nodes are %v", nodes)
	}
	c.wantNothingLeft()
}

func adminLacksPermissions(c cluster) {
	const super = "kubectl --kubeconfig /etc/kubernetes/super-admin.conf "
	c.ssh("cp1", super+"create clusterrole reader --verb=get,list,watch --resource='*.*' && "+
		super+"create clusterrolebinding reader --clusterrole=reader --group=kubeadm:cluster-admins && "+
		super+"delete clusterrolebinding kubeadm:cluster-admins")
	defer c.ssh("cp1", super+"create clusterrolebinding kubeadm:cluster-admins --clusterrole=cluster-admin --group=kubeadm:cluster-admins")
	c.wantText(c.kwiz(exitRefused, addArgs("w4", "--yes")...), "admin.conf is not permitted to create secrets in kube-system")
	c.wantText(c.kwiz(exitRefused, "drain", "w1", "--yes"), "create pods/eviction")
}

// editAPIServer adds flags to cp1's API server, and waits until it serves with them.
func (c cluster) editAPIServer(flags ...string) {
	c.Helper()
	c.ssh("cp1", "sed -i 's|^    - kube-apiserver$|&\\n    - "+strings.Join(flags, `\n    - `)+"|' /etc/kubernetes/manifests/kube-apiserver.yaml")
	c.must(lab.Await(c.Context(), "cp1's API server with the flags", 2*time.Minute, func() error {
		_, err := c.lab.SSH(c.Context(), "cp1", "grep -qaF -- "+flags[0]+" /proc/$(pgrep -x kube-apiserver)/cmdline")
		_, unready := c.lab.Kubectl(c.Context(), "get", "--raw=/readyz")
		return errors.Join(err, unready)
	}))
}

// workerJoinsAHardenedCluster takes no anonymous request, approves no certificate by itself, and has an endpoint
// whose name only /etc/hosts knows.
func workerJoinsAHardenedCluster(c cluster) {
	c.must(c.lab.WriteFile(c.Context(), "cp1", "/etc/kubernetes/pki/authn.yaml", `---
{apiVersion: apiserver.config.k8s.io/v1,
  kind: AuthenticationConfiguration, anonymous: {enabled: true, conditions: [{path: /livez}, {path: /readyz}]}}`))
	c.editAPIServer("--authentication-config=/etc/kubernetes/pki/authn.yaml")
	defer c.without("clusterrolebinding", "kubeadm:node-autoapprove-bootstrap")()
	defer c.editConfigMap("kubelet-config", "kind: KubeletConfiguration", "serverTLSBootstrap: true")()
	info := c.kubectl("get", "--namespace=kube-public", "configmap", "cluster-info", "--output=yaml")
	replace := func(manifest string) {
		c.kubectl("delete", "--namespace=kube-public", "configmap", "cluster-info")
		c.apply(manifest)
	}
	replace(strings.ReplaceAll(info, "https://10.77.0.11:", "https://kubernetes:"))
	defer replace(info)
	c.changesNothing(exitRefused, "no connection from w4 to kubernetes:6443", addArgs("w4", "--yes")...)

	for _, h := range []lab.Host{"w1", "w2"} {
		c.ssh(h, `echo '10.77.0.11 kubernetes' >>/etc/hosts
			mkdir -p /etc/resolvers && cp /etc/resolv.conf /etc/resolvers/pods.conf
			sed -i 's|"$| --max-open-files=999999 --resolv-conf=/etc/resolvers/pods.conf"|' /var/lib/kubelet/kubeadm-flags.env
			echo 'podPidsLimit: 4321' >>/var/lib/kubelet/config.yaml
			echo '{"auths": {"lab.invalid": {"auth": "dXNlcjpodW50ZXIy"}}}' >/var/lib/kubelet/config.json`)
		c.must(c.lab.WriteFile(c.Context(), h, "/etc/kubernetes/manifests/agent.yaml",
			`---
{apiVersion: v1, kind: Pod, metadata: {name: agent}, spec: {containers: [{name: agent, image: "`+lab.WebImage+`"}]}}`))
	}
	c.ssh("w1", "echo 'maxPods: 222' >>/var/lib/kubelet/config.yaml; systemctl restart kubelet")

	out := c.kwiz(exitDone, addArgs("w4", "--yes")...)
	c.wantJoined("w4")
	c.wantNoWarning(out)
	c.wantText(out, "does not get maxPods")
	config := c.kubectl("get", "--raw=/api/v1/nodes/w4/proxy/configz") // which takes the serving certificate
	for _, setting := range []string{`"podPidsLimit":4321`, `"maxOpenFiles":999999`, `"maxPods":110`, "pods.conf", `"serverTLSBootstrap":true`} {
		c.wantText(config, setting)
	}
	c.ssh("w4", "grep -q auths /var/lib/kubelet/config.json && test -f /etc/resolvers/pods.conf")
	c.kubectl("wait", "pod/agent-w4", "--for=create", "--for=condition=Ready", "--timeout=2m")
	if strings.Contains(out+c.journals(), "dXNlcjpodW50ZXIy") {
		c.Error("the registry's password is in the output or a journal")
	}
	c.kwiz(exitDone, "node", "remove", "w4", "--yes")
}

func replacementKeepsWhatIsNotTheMachines(c cluster) {
	c.ssh("w1", "grep -q maxPods /var/lib/kubelet/config.yaml || echo 'maxPods: 222' >>/var/lib/kubelet/config.yaml")
	c.kubectl("label", "node", "w1", "pool=a", "topology.topolvm.io/node=w1", "topology.csi.lab.invalid/rack=r7")
	c.kubectl("patch", "csinode", "w1", "--type=merge",
		`--patch={"spec": {"drivers": [{"name": "csi.lab.invalid", "nodeID": "x", "topologyKeys": ["topology.csi.lab.invalid/rack"]}]}}`)
	c.kwiz(exitDone, replaceArgs("w1", "w4", "--yes")...)
	got := c.kubectl("get", "node", "w4", "--output=jsonpath={.status.capacity.pods} {.metadata.labels}")
	if !strings.HasPrefix(got, "222 ") || !strings.Contains(got, `"pool":"a"`) || strings.Contains(got, "topology") {
		c.Errorf("w4's pods and labels are %s", got)
	}
}

// failedJoinLeavesNoVoter has cp4's API server crash on a file that only cp4 has, once its member is a voter.
func failedJoinLeavesNoVoter(c cluster) {
	defer c.withPatches()()
	c.ssh("cp1", "mkdir -p /etc/patches")
	c.must(c.lab.WriteFile(c.Context(), "cp4", "/etc/patches/kube-apiserver+json.json",
		`[{"op": "add", "path": "/spec/containers/0/command/-", "value": "--audit-policy-file=/missing"}]`))
	out := c.kwiz(exitFailed, addArgs("cp4", "--yes")...)
	c.wantText(out, "the etcd member is promoted")
	c.wantText(out, "kube-apiserver keeps crashing")
	c.wantText(out, "/missing")
	c.ssh("cp4", "rm -r /etc/patches")
	if members := c.etcdMembers(); len(members) != 1 {
		c.Errorf("etcd's members are %+v", members)
	}
}

func controlPlaneRunsAsItsPeer(c cluster) {
	c.ssh("cp1", "cd /etc/kubernetes/pki; mkdir clients; cp front-proxy-ca.crt clients/ca.crt")
	c.must(c.lab.WriteFile(c.Context(), "cp1", "/etc/kubernetes/pki/encryption.conf", `---
{apiVersion: apiserver.config.k8s.io/v1,
  kind: EncryptionConfiguration, resources: [{resources: [secrets], providers: [
    {aescbc: {keys: [{name: k, secret: MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY=}]}}, {identity: {}}]}]}`))
	c.ssh("cp1", `sed -i 's|--listen-metrics-urls=[^ ]*|&,http://10.77.0.11:2381|' /etc/kubernetes/manifests/etcd.yaml
		sed -i 's|127.0.0.1|10.77.0.11|' /etc/kubernetes/manifests/kube-scheduler.yaml`)
	c.ssh("cp1", "sed -i /requestheader-client-ca-file/d /etc/kubernetes/manifests/kube-apiserver.yaml")
	c.editAPIServer("--encryption-provider-config=/etc/kubernetes/pki/encryption.conf",
		"--requestheader-client-ca-file=/etc/kubernetes/pki/clients/ca.crt")
	c.ssh("cp1", "until curl -sf http://10.77.0.11:2381/health; do sleep 1; done")
	c.must(lab.Await(c.Context(), "a write", time.Minute, func() error {
		_, err := c.lab.Kubectl(c.Context(), "create", "secret", "generic", "kept", "--from-literal=a=b")
		return err
	}))
	c.kubectl("label", "node", "cp1", "node.kubernetes.io/exclude-from-external-load-balancers-")

	c.wantText(c.kwiz(exitDone, addArgs("cp4", "--yes")...), "│ --encryption-provider-config")
	c.wantJoined("cp4")
	c.wantVoters()
	c.wantText(c.ssh("cp4", "kubectl --kubeconfig /etc/kubernetes/admin.conf --server https://10.77.0.14:6443 get secret kept -o jsonpath={.data.a}"), "Yg==")
	c.ssh("cp4", "test -f /etc/kubernetes/pki/clients/ca.crt && curl -sf http://10.77.0.14:2381/health && curl -skf https://10.77.0.14:10259/livez")
	if labels := c.kubectl("get", "node", "cp4", "--output=jsonpath={.metadata.labels}"); strings.Contains(labels, "exclude-from") {
		c.Errorf("cp4's labels are %s", labels)
	}
}
