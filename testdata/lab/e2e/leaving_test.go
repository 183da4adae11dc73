//go:build full

package e2e

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"kwiz/testdata/lab"
)

// TestLeaving removes a worker with volumes, and then control planes that are the endpoint, in one way after another.
func TestLeaving(t *testing.T) {
	c := start(t, lab.Small)
	c.subtest("volumes-survive", volumesSurvive)
	c.kwiz(exitDone, addArgs("cp4", "--yes")...)
	c.subtest("single-point-of-failure", singlePointOfFailure)
	c.subtest("endpoint-down", endpointDown)
	c.subtest("old-address-in-use", oldAddressInUse)
	c.inTurn([]step{
		{"no-credential-stays", noCredentialStays},
		{"address-cannot-move", addressCannotMove},
		{"service-hands-over", serviceHandsOver},
		{"daemon-set-hands-over", daemonSetHandsOver},
	})
}

func volumesSurvive(c cluster) {
	const mount = "/var/lib/kubelet/plugins/kubernetes.io/csi/nfs.example/my 1st/globalmount"
	c.ssh("w2", `mkdir -p /srv/share/inner /srv/other /srv/local '`+mount+`'
		echo precious | tee /srv/share/file /srv/other/file /srv/local/file
		mount --bind /srv/share '`+mount+`'
		mount --bind /srv/other '`+mount+`/inner'
		systemd-run --quiet --unit=reader --working-directory='`+mount+`' sleep 900`)
	c.apply(`apiVersion: v1
kind: PersistentVolume
metadata: {name: idle}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  local: {path: /srv/local}
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [w2]}]}]}}
`)

	out := c.kwiz(exitRefused, "node", "remove", "w2", "--yes")
	for _, words := range []string{"busy-mount", "sleep (PID", "globalmount/inner", "local-volume", "/srv/local"} {
		c.wantText(strings.Join(strings.Fields(out), " "), words)
	}
	c.wantCordoned()
	c.ssh("w2", "systemctl is-active kubelet")

	c.kwiz(exitDone, "node", "remove", "w2", "--yes", "--allow=busy-mount")
	c.wantRemoved("w2")
	if data := c.ssh("w2", "cat /srv/share/file /srv/other/file /srv/local/file"); strings.Count(data, "precious") != 3 {
		c.Errorf("the volumes hold %q", data)
	}
}

// status gives the IDs of the findings in their order, and the nodes that count as Ready.
func (c cluster) status() (findings, ready []string) {
	c.Helper()
	var s struct {
		Findings []struct{ ID string }
		Nodes    []struct {
			Name  string
			Ready bool
		}
	}
	c.must(json.Unmarshal([]byte(c.kwiz(exitDone, "status", "--json")), &s))
	for _, f := range s.Findings {
		findings = append(findings, f.ID)
	}
	for _, n := range s.Nodes {
		if n.Ready {
			ready = append(ready, n.Name)
		}
	}
	return findings, ready
}

func singlePointOfFailure(c cluster) {
	if findings, ready := c.status(); !slices.Equal(findings, []string{"single-endpoint"}) || len(ready) != len(c.nodes()) {
		c.Errorf("the findings are %v, and %v are Ready", findings, ready)
	}
	c.changesNothing(exitRefused, "endpoint-away", "node", "reboot", "cp1", "--yes")
	c.kwiz(exitDone, "node", "reboot", "cp4", "--dry-run")
}

func endpointDown(c cluster) {
	const rule = " OUTPUT -p tcp -d 10.77.0.11 --dport 6443 --syn -j REJECT"
	c.ssh("w1", "iptables -I"+rule)
	defer c.ssh("w1", "iptables -D"+rule)
	findings, ready := c.status()
	if len(findings) == 0 || findings[0] != "endpoint-down" || slices.Contains(ready, "w1") || !slices.Contains(ready, "cp4") {
		c.Errorf("the findings are %v, and %v are Ready", findings, ready)
	}
	c.kwiz(exitDone, "status")
	c.wantText(c.kwiz(exitRefused, "check"), "endpoint-down")
}

func oldAddressInUse(c cluster) {
	c.apply(`apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent}
spec:
  selector: {matchLabels: {app: agent}}
  template:
    metadata: {labels: {app: agent}}
    spec:
      nodeSelector: {pool: none}
      containers: [{name: agent, image: ` + lab.WebImage + `, env: [{name: KUBERNETES_SERVICE_HOST, value: 10.77.0.11}]}]
---
apiVersion: v1
kind: Secret
metadata: {name: deployer}
stringData: {config: "server: https://10.77.0.11:6443"}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: unrelated}
data: {targets: "10.77.0.11:9100 10.77.0.111:6443", NO_PROXY: 10.77.0.11}
`)
	defer c.kubectl("delete", "daemonset/agent", "secret/deployer")
	out := c.kwiz(exitRefused, "node", "remove", "cp1", "--yes")
	c.wantText(out, "DaemonSet default/agent")
	c.wantText(out, "Secret default/deployer")
	if found := strings.Count(out, "endpoint-in-use ·"); found != 2 {
		c.Errorf("%d objects are named, want 2", found)
	}
}

// holdAddress takes the floating address whenever nobody answers on it, and leaves it behind when it is stopped.
// Its request for a host that does not exist does the work of a gratuitous ARP.
const (
	floatingAddress = "10.77.0.100"
	holdAddress     = `while true; do timeout 2 bash -c ": </dev/tcp/$VIP/22" || ip addr add $VIP/32 dev eth0; ` +
		`curl -sm1 --interface $VIP 10.77.0.99; sleep 1; done`
)

// hasAddress reports whether the host has the floating address.
func (c cluster) hasAddress(h lab.Host) bool {
	return strings.Contains(c.ssh(h, "ip -brief address"), floatingAddress+"/")
}

// noCredentialStays also moves the endpoint to an address that a service on cp4 holds.
func noCredentialStays(c cluster) {
	c.must(c.lab.WriteFile(c.Context(), "cp4", "/etc/float.sh", "VIP="+floatingAddress+"\n"+holdAddress+"\n"))
	c.must(c.lab.WriteFile(c.Context(), "cp4", "/etc/systemd/system/float.service",
		"[Service]\nExecStart=/bin/bash /etc/float.sh\n[Install]\nWantedBy=multi-user.target\n"))
	c.ssh("cp4", "systemctl enable --now float")
	c.ssh("cp1", `cd /etc/kubernetes
		mkdir -p /root/.kube /home/ops/.kube /etc/ssl/etcd tmp/backup /etc/nginx
		cp admin.conf /root/.kube/config
		cp admin.conf 'admin.conf.1234.2030-01-02@10:00:00~'
		cp super-admin.conf tmp/backup/
		cp -a pki pki.bak
		cp pki/etcd/ca.key /etc/ssl/etcd/ca-key.pem
		tar -czf /root/pki.tgz pki
		tar -czf /root/all.tgz pki manifests
		openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=other -keyout /etc/nginx/tls.key -out /etc/nginx/tls.crt
		cp admin.conf /home/ops/.kube/config
		kubectl --kubeconfig=/home/ops/.kube/config config set-credentials other --token=of-another-cluster`)

	out := c.kwiz(exitDone, "node", "remove", "cp1", "--yes", "--endpoint="+floatingAddress)
	left := c.ssh("cp1", `grep -rlE 'PRIVATE KEY|client-key-data' /etc/kubernetes /etc/ssl/etcd /etc/nginx /home /root/.kube /var/lib/kwiz
		ls /root/*.tgz; grep -o of-another-cluster /home/ops/.kube/config`)
	if want := "/etc/nginx/tls.key\n/root/all.tgz\nof-another-cluster"; left != want {
		c.Errorf("left on cp1:\n%s\nwant:\n%s", left, want)
	}
	_, report, _ := strings.Cut(out, "✓ Done")
	c.wantText(report, "/root/all.tgz")
	c.wantText(report, "/var/lib/etcd.removed-")

	kubeconfig := strings.ReplaceAll(c.ssh("cp4", "cat /etc/kubernetes/admin.conf"), lab.Host("cp4").Address(), floatingAddress)
	c.must(os.WriteFile(c.lab.Kubeconfig(), []byte(kubeconfig), 0o600))
	c.kwiz(exitDone, addArgs("cp1", "--yes")...)
}

func addressCannotMove(c cluster) {
	c.changesNothing(exitRefused, "endpoint-stuck", "node", "remove", "cp4", "--yes")

	defer c.configured("timeouts: {request: 2s}")()
	c.wantText(c.kwiz(exitFailed, "node", "remove", "cp4", "--yes", "--allow=endpoint-stuck"), "hand-over")
	c.ssh("cp4", "systemctl is-enabled float && systemctl is-active float && systemctl is-active kubelet")
	c.awaitEndpoint()
	if members := c.etcdMembers(); len(members) != 2 {
		c.Errorf("etcd's members are %+v", members)
	}
}

func serviceHandsOver(c cluster) {
	c.apply(`apiVersion: apps/v1
kind: DaemonSet
metadata: {name: float, namespace: kube-system}
spec:
  selector: {matchLabels: {app: float}}
  template:
    metadata: {labels: {app: float}}
    spec:
      hostNetwork: true
      nodeSelector: {node-role.kubernetes.io/control-plane: ""}
      tolerations: [{operator: Exists}]
      volumes: [{name: usr, hostPath: {path: /usr}}, {name: lib, hostPath: {path: /usr/lib}}, {name: lib64, hostPath: {path: /usr/lib64}}]
      containers:
      - name: float
        image: ` + lab.WebImage + `
        command: [/usr/bin/bash, -c, '` + holdAddress + `']
        env: [{name: VIP, value: ` + floatingAddress + `}, {name: PATH, value: "/usr/bin:/usr/sbin"}]
        securityContext: {privileged: true}
        volumeMounts: [{name: usr, mountPath: /usr}, {name: lib, mountPath: /lib}, {name: lib64, mountPath: /lib64}]
`)
	c.kubectl("rollout", "status", "--namespace=kube-system", "daemonset/float", "--timeout=2m")
	c.wantText(c.kwiz(exitDone, "node", "remove", "cp4", "--yes"), "disabled float.service")
	c.wantHandedOver("cp4", "cp1")
	if state := c.ssh("cp4", "systemctl is-enabled float || systemctl is-active float || true"); state != "disabled\ninactive" {
		c.Errorf("the service on cp4 is %q", state)
	}
}

func daemonSetHandsOver(c cluster) {
	c.kwiz(exitDone, "node", "replace", "cp1", "cp4", "--address", lab.Host("cp4").Address(), "--yes")
	c.wantHandedOver("cp1", "cp4")
	if findings, ready := c.status(); len(findings) > 0 || !slices.Equal(ready, []string{"cp4", "w1"}) {
		c.Errorf("the findings are %v, and %v are Ready", findings, ready)
	}
}

func (c cluster) wantHandedOver(from, to lab.Host) {
	c.Helper()
	if c.hasAddress(from) || !c.hasAddress(to) {
		c.Errorf("%s has the address: %t; %s has it: %t", from, c.hasAddress(from), to, c.hasAddress(to))
	}
	c.ssh("w1", "kubectl --kubeconfig=/etc/kubernetes/kubelet.conf get node w1")
	if _, exists := c.nodes()[from]; exists {
		c.Errorf("%s is still a node", from)
	}
}

func (c cluster) awaitEndpoint() {
	c.Helper()
	c.must(lab.Await(c.Context(), "the endpoint to answer", 2*time.Minute, func() error {
		_, err := c.lab.Kubectl(c.Context(), "get", "--raw=/readyz", "--request-timeout=5s")
		return err
	}))
}
