//go:build full

package e2e

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"kwiz/testdata/lab"
)

// networkManifest stands in for a plug-in's: it has a kind of its own, and a pod on every node that brings no network.
const networkManifest = `apiVersion: net.lab.invalid/v1
kind: Pool
metadata: {name: pods}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: plugin, namespace: network}
spec:
  selector: {matchLabels: {app: plugin}}
  template:
    metadata: {labels: {app: plugin}}
    spec:
      tolerations: [{operator: Exists}]
      containers: [{name: plugin, image: "` + lab.WebImage + `"}]
---
apiVersion: v1
kind: List
items:
- {apiVersion: v1, kind: Namespace, metadata: {name: network}}
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata: {name: pools.net.lab.invalid}
  spec:
    group: net.lab.invalid
    scope: Cluster
    names: {plural: pools, kind: Pool}
    versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
`

// TestCreate makes a cluster of the newest Kubernetes, of three control planes and three workers, with all that is optional.
func TestCreate(t *testing.T) {
	c := start(t, lab.Bare.Between(lab.NewestVersion, lab.NewestVersion))
	manifest := filepath.Join(t.TempDir(), "network.yaml")
	c.must(os.WriteFile(manifest, []byte(networkManifest), 0o600))
	c.rewriteConfig("hosts:\n", "certs: {extraSANs: [api.lab.invalid]}\nhosts:\n")
	c.rewriteConfig("w2, address", "w2, labels: {pool: a}, taints: [gpu=yes:NoSchedule], kubelet: {maxPods: 43}, address")
	args := []string{"create", "--version", lab.NewestVersion, "--audit", "--encrypt-secrets", "--network", manifest, "--kubeconfig", c.lab.Kubeconfig(), "--yes"}

	c.ssh("w3", "mkdir -p /etc/kubernetes/pki && echo old >/etc/kubernetes/pki/ca.crt")
	c.wantText(c.kwiz(exitRefused, args...), "an earlier install left /etc/kubernetes/pki/ca.crt")
	c.ssh("cp1", "! command -v kubeadm")
	began := time.Now()
	out := c.kwiz(exitDone, append(args, "--allow", "leftovers")...)
	t.Logf("kwiz create took %.1f s", time.Since(began).Seconds())

	c.wantCreated(lab.NewestVersion)
	c.must(c.lab.DeployWeb(c.Context()))
	c.wantServices()
	members, err := c.lab.EtcdMembers(c.Context(), "cp3")
	c.must(err)
	if len(members) != 3 || slices.ContainsFunc(members, func(m lab.EtcdMember) bool { return m.IsLearner }) {
		t.Errorf("etcd's members are %v, want three voters", members)
	}
	if info, err := os.Stat(c.lab.Kubeconfig()); err != nil || info.Mode() != 0o600 {
		t.Errorf("the kubeconfig is %v (%v), want the mode 0600", info, err)
	}
	c.wantText(c.kubectl("get", "node", "w2", "--output=jsonpath={.metadata.labels.pool} {.status.capacity.pods} {.spec.taints[?(@.key=='gpu')].value}"), "a 43 yes")
	c.kubectl("get", "pool/pods")
	c.kubectl("rollout", "status", "daemonset/plugin", "--namespace=network", "--timeout=2m")

	// Each API server must read what another has encrypted, and keep a log of its own.
	const plain = "for-nobody-to-read"
	c.kubectl("create", "secret", "generic", "word", "--from-literal=word="+plain)
	for _, h := range c.layout.ControlPlanes {
		c.wantText(c.kubectl("get", "secret", "word", "--output=jsonpath={.data.word}", "--server=https://"+h.Address()+":6443", "--tls-server-name=api.lab.invalid"),
			base64.StdEncoding.EncodeToString([]byte(plain)))
		c.must(lab.Await(c.Context(), "the request in "+string(h)+"'s audit log", 10*time.Second, func() error {
			_, err := c.lab.SSH(c.Context(), h, `grep '"requestURI":"/api/v1/namespaces/default/secrets/word","verb":"get","user":{"username":"kubernetes-admin"' /var/log/kubernetes/audit/audit.log`)
			return err
		}))
	}
	if stored := c.storedInEtcd("/registry/secrets/default/word"); !strings.HasPrefix(stored, "k8s:enc:secretbox:") || strings.Contains(stored, plain) {
		t.Errorf("etcd has the Secret as %q", stored)
	}
	key := c.ssh("cp1", `sed -n 's/.*secret: "\(.*\)".*/\1/p' /etc/kubernetes/encryption/config.yaml`)
	if strings.Contains(out+c.journals(), key) {
		t.Error("the encryption key is in the output or a journal")
	}

	c.wantText(c.kwiz(exitDone, args...), "Nothing to do")
	c.wantText(c.kwiz(exitDone, "create", "--yes"), "Nothing to do")
	c.wantText(c.kwiz(exitRefused, "create", "--pod-subnet", "10.50.0.0/16", "--yes"), "created-otherwise")
	c.wantText(c.kwiz(exitDone, "status"), "etcd 3/3")
}

func (c cluster) storedInEtcd(key string) string {
	c.Helper()
	var reply struct{ Kvs []struct{ Value []byte } }
	c.must(json.Unmarshal([]byte(c.ssh("cp2", fmt.Sprintf(`cd /etc/kubernetes/pki/etcd
		curl -fsS --cacert ca.crt --cert healthcheck-client.crt --key healthcheck-client.key -d '{"key":%q}' https://127.0.0.1:2379/v3/kv/range`,
		base64.StdEncoding.EncodeToString([]byte(key))))), &reply))
	if len(reply.Kvs) != 1 {
		c.Fatalf("etcd has no %s", key)
	}
	return string(reply.Kvs[0].Value)
}

// wantCreated requires a healthy cluster of the layout's hosts, with no token left to join it.
func (c cluster) wantCreated(version string) {
	c.Helper()
	nodes := c.nodes()
	for _, h := range c.layout.Nodes() {
		if node := nodes[h]; !node.Ready || node.Version != version || slices.Contains(node.Taints, "node-role.kubernetes.io/control-plane") != h.IsControlPlane() {
			c.Errorf("%s is %+v", h, node)
		}
	}
	c.must(c.lab.AwaitHealthy(c.Context(), c.layout, c.layout.Nodes()))
	if secrets := c.kubectl("get", "secrets", "--namespace=kube-system", "--output=name"); secrets != "" {
		c.Errorf("there are still %s", secrets)
	}
}

// TestCreateByDefault has no flag, nothing in kwiz.yaml but the way to the hosts and the mirror, and no CNI plugin.
// Its mirror ends at the last release whose defaults allow cgroup v1.
func TestCreateByDefault(t *testing.T) {
	c := start(t, lab.Layout{ControlPlanes: []lab.Host{"cp1"}, Workers: []lab.Host{"w1"}, Bare: true, To: lab.OldVersion})
	c.must(c.lab.WriteConfig(c.layout, c.layout.Members()))
	c.rewriteConfig("kubeadm:", "#")
	for _, h := range c.layout.Nodes() {
		c.ssh(h, "mv /etc/cni/net.d/10-lab.conflist /root")
	}
	c.wantText(c.kwiz(exitDone, "create", "--yes"), "no-network")
	c.wantText(c.kwiz(exitDone, "create", "--yes"), "Nothing to do")
	c.must(c.lab.FetchKubeconfig(c.Context(), "cp1"))
	for _, h := range c.layout.Nodes() {
		c.ssh(h, "cp /root/10-lab.conflist /etc/cni/net.d; grep 'SystemdCgroup = true' /etc/containerd/config.toml")
	}
	c.must(c.lab.AwaitHealthy(c.Context(), c.layout, c.layout.Nodes()))
	c.wantCreated(lab.OldVersion)
}

// TestCreateOverExternalEtcd also leads with IPv6, takes over an old CA, and has kubeadm init fail at its very end.
func TestCreateOverExternalEtcd(t *testing.T) {
	c := start(t, lab.BareExternal)
	c.must(c.lab.Command(c.Context(), "ip", "address", "add", "fd77::1/64", "dev", "br0", "nodad").Run())
	for _, h := range c.layout.Members() {
		c.ssh(h, "ip address add "+ipv6(h)+"/64 dev eth0 nodad")
	}
	c.ssh("cp2", `mkdir -p /etc/kubernetes/ssl && cd /etc/kubernetes/ssl
		openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=kube-ca -days 900 -keyout ca-key.pem -out ca.pem
		openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=old-admin/O=system:masters -CA ca.pem -CAkey ca-key.pem -keyout apiserver-key.pem -out apiserver.pem
		openssl genrsa -out service-account-key.pem 2048`)
	c.ssh("cp1", `curl -fsS `+lab.Mirror+"/release/"+lab.OldVersion+`/bin/linux/amd64/kubeadm | install /dev/stdin /root/kubeadm
		printf '%s\n' '#!/bin/sh' '/root/kubeadm "$@" || exit' '[ "$1" != init ] || [ -e /root/failed ] || { touch /root/failed; echo "error: staged"; exit 1; }' | install /dev/stdin /usr/local/bin/kubeadm`)
	args := []string{"create", "--version", lab.OldVersion, "--pod-subnet", "fd44::/56,10.244.0.0/16", "--encrypt-secrets", "--kubeconfig", c.lab.Kubeconfig(), "--yes"}

	c.wantText(c.kwiz(exitRefused, args...), "old-certificates")
	c.wantText(c.kwiz(1, append(args, "--allow", "old-certificates")...), "error: staged")
	c.wantText(c.kwiz(exitDone, "resume", "--yes"), "undoing the failed kubeadm init")

	c.wantCreated(lab.OldVersion)
	c.wantText(c.kubectl("get", "node", "w1", `--output=jsonpath={.status.addresses[?(@.type=="InternalIP")].address}`), "fd77::21 10.77.0.21")
	c.wantText(c.kubectl("get", "service", "kubernetes", "--output=jsonpath={.spec.clusterIP}"), "fd00:10:96::1")
	c.wantText(c.ssh("cp2", `cd /etc/kubernetes/ssl
		openssl pkey -in service-account-key.pem -pubout | cmp - ../pki/sa.pub
		grep -F 'etcd-servers=https://[fd77::31]:2379,https://[fd77::32]:2379,https://[fd77::33]:2379' ../manifests/kube-apiserver.yaml
		test ! -e ../manifests/etcd.yaml
		curl -gfsS --cacert ca.pem --cert apiserver.pem --key apiserver-key.pem 'https://[fd77::12]:6443/api/v1/secrets'`), "SecretList")
	for _, h := range c.layout.Etcd {
		c.ssh(h, "systemctl is-enabled etcd; test $(stat -c %U /proc/$(pidof etcd)) = etcd; test ! -e /var/lib/kwiz/jobs/join-etcd")
	}
	c.wantText(c.kwiz(exitDone, args...), "Nothing to do")
	c.wantText(c.kwiz(exitDone, "status"), "etcd 3/3")
}
