package kubeadm

import (
	"strings"
	"testing"

	"kwiz/steps/internal/release"
)

const stockPod = `metadata: {name: etcd, creationTimestamp: null}
spec:
  containers:
  - name: etcd
    image: registry.example:5000/etcd:3.5.21-0
    command: [etcd, --name=cp1, --initial-cluster=cp1=a, "--etcd-servers=a,b", --snapshot-count=10000]
    resources: {requests: {cpu: 100m}}
    volumeMounts: [{name: data, mountPath: /data}, {name: certs, mountPath: /certs}]
status: {}
`

func TestDrift(t *testing.T) {
	for _, c := range []struct{ name, old, edited, want string }{
		{"layout", "spec:\n", "# mine\nspec:  \n", ""},
		{"order", `--name=cp1, --initial-cluster=cp1=a, "--etcd-servers=a,b"`, `"--etcd-servers=b,a", --name=cp1`, ""},
		{"a member that joined", "--initial-cluster=cp1=a", `"--initial-cluster=cp1=a,cp2=b", --initial-cluster-state=existing`, ""},
		{"another tag", "3.5.21-0", "3.5.32-0", ""},
		{"a mount that kubeadm would add", "{name: data, mountPath: /data}, ", "", ""},
		{"another registry", "registry.example:5000", "mine", "- image: mine/etcd; + image: registry.example:5000/etcd"},
		{"a flag added", "--name=cp1", "--name=cp1, --quota=8", "- --quota=8"},
		{"a flag changed", "=10000", "=5", "- --snapshot-count=5; + --snapshot-count=10000"},
		{"a flag taken out", ", --snapshot-count=10000", "", "+ --snapshot-count=10000"},
		{"another server", "=a,b", "=a,c", "- --etcd-servers=a,c; + --etcd-servers=a,b"},
		{"a request", "100m", "2", "- resources.requests.cpu: 2; + resources.requests.cpu: 100m"},
		{"a mount", "[{name: data,", "[{name: audit, mountPath: /audit}, {name: data,", "- volumeMounts[audit].mountPath: /audit"},
		{
			"a second container", "  containers:\n", "  containers:\n  - {name: kms, image: kms, env: [{name: A, value: hunter2}]}\n",
			"- spec.containers[kms].env[A].value: …; - spec.containers[kms].image: kms",
		},
		{
			"secrets", "--name=cp1", `--name=cp1, --client-secret=hunter2, "--url=https://me:hunter2@a/b", --tls-key=/key`,
			"- --client-secret=…; - --tls-key=/key; - --url=https://…a/b",
		},
	} {
		manifest := strings.Replace(stockPod, c.old, c.edited, 1)
		if got := strings.Join(Drift(Etcd, []byte(manifest), []byte(stockPod)), "; "); got != c.want || manifest == stockPod {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestForNode(t *testing.T) {
	c, err := ParseClusterConfig([]byte("apiVersion: kubeadm.k8s.io/v1beta3\nkind: ClusterConfiguration\nkubernetesVersion: v1.30.3\n"))
	if err != nil {
		t.Fatal(err)
	}
	got, err := c.ForNode("cp1", "unix:///cri.sock", "/patches", []byte(`
metadata: {annotations: {kubeadm.kubernetes.io/kube-apiserver.advertise-address.endpoint: "[fd00::1]:8443"}}
spec: {containers: [{name: kube-apiserver, image: "api:v1.29.4", command: [--advertise-address=192.0.2.1]}]}`), release.Reported("v1.29.4"))
	const want = `apiVersion: kubeadm.k8s.io/v1beta3
kind: InitConfiguration
localAPIEndpoint:
  advertiseAddress: fd00::1
  bindPort: 8443
nodeRegistration:
  criSocket: unix:///cri.sock
  name: cp1
patches:
  directory: /patches
---
apiVersion: kubeadm.k8s.io/v1beta3
kind: ClusterConfiguration
kubernetesVersion: v1.29.4
`
	if err != nil || string(got) != want {
		t.Errorf("got %v and\n%s", err, got)
	}
}
