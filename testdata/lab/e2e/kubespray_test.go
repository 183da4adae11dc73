//go:build full

package e2e

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"kwiz/testdata/lab"
)

// TestKubespray is driven by the cluster's inventory alone. Any of its subtests can be run without the others,
// and one that fails does not stop the rest.
func TestKubespray(t *testing.T) {
	c := start(t, lab.Kubespray)
	for _, s := range []step{
		{"missing-member", missingSprayedMember},
		{"add-worker", addSprayedWorker},
		{"add-control-plane", addSprayedPlane},
		{"remove-first-control-plane", removeSprayedFirst},
		{"no-credentials-left", noSprayedCredentialsLeft},
		{"etcd-upgrade", upgradeSprayedEtcd},
		{"remove-worker", removeSprayedWorker},
		{"upgrade", upgradeSprayed},
	} {
		c.subtest(s.name, s.test)
	}
}

// TestKubesprayConfig changes settings and the endpoint, and finds the settings after an upgrade.
func TestKubesprayConfig(t *testing.T) {
	layout := lab.Kubespray
	layout.Spares = nil
	c := start(t, layout)
	changes := c.file(clusterKind + "apiServer: {extraArgs: [{name: audit-log-maxage, value: '12'}]}\n---\n" +
		kubeletKind + "maxPods: 150")
	review := c.kwiz(exitDone, c.byInventory("config", "apply", "-f", changes, "--dry-run")...)
	c.wantText(review, "kubespray-reverts · kubelet_max_pods")
	inPlace := c
	inPlace.restartsKubelets = true
	inPlace.sprayed("config", "apply", "-f", changes)

	endpoint := lab.Host("cp2").Address() + ":6443"
	c.sprayed("endpoint", "set", endpoint)
	c.wantText(c.kubeadmConfig(), "controlPlaneEndpoint: "+endpoint)
	c.wantEverywhere(layout.ControlPlanes, "grep -c 'controlPlaneEndpoint.*"+endpoint+"' /etc/kubernetes/kubeadm-config.yaml", "1")

	c.sprayed("upgrade", lab.NewVersion)
	c.wantFlag("kube-apiserver", "--audit-log-maxage=12", 1)
	c.wantMaxPods("150", layout.Nodes()...)
	c.wantText(c.kwiz(exitDone, "config", "diff", "--inventory", c.lab.Inventory()), "No differences")
}

// TestKubesprayRecovery replaces the dead host that had the endpoint, and then works on etcd.
func TestKubesprayRecovery(t *testing.T) {
	start(t, lab.Kubespray).inTurn([]step{
		{"replace-dead", replaceSprayedDead},
		{"replace-worker", replaceSprayedWorker},
		{"restore", restoreSprayed},
		{"defrag", func(c cluster) { c.kwiz(exitDone, c.byInventory("etcd", "defrag")...) }},
		{"reboot", rebootSprayed},
	})
}

func (c cluster) byInventory(args ...string) []string {
	return append(args, "--inventory", c.lab.Inventory(), "--yes")
}

// sprayed runs a change under the probe, and again to find nothing to do.
func (c cluster) sprayed(args ...string) {
	c.Helper()
	c.layout.ControlPlanes = c.controlPlanes() // for the probe
	c.harmless(func() error { _, err := c.tryKwiz(c.byInventory(args...)...); return err })
	c.wantText(c.kwiz(exitDone, c.byInventory(args...)...), "Nothing to do")
	c.wantNothingLeft()
	c.wantServices()
}

const (
	proxyFiles = "$(ls /etc/nginx/nginx.conf /etc/haproxy/haproxy.cfg 2>/dev/null)"
	// proxyState changes with a reload, a restart, or an edit.
	proxyState = "pgrep -x 'nginx|haproxy|kubelet'; stat -c '%n %y' /etc/kubernetes/kubelet* /etc/kubernetes/manifests/* " + proxyFiles
)

var listedServer = regexp.MustCompile(`10\.77\.0\.\d+`)

// sprayedMembers gives the members' names by host, as the nodes that are there imply them.
func (c cluster) sprayedMembers() map[lab.Host]lab.Host {
	members, nodes := map[lab.Host]lab.Host{"cp1": "etcd1", "cp2": "etcd2", "w1": "etcd3", "cp4": "etcd4"}, c.nodes()
	maps.DeleteFunc(members, func(h, _ lab.Host) bool { return nodes[h].Version == "" })
	return members
}

// variable asks Ansible for a host's variable.
func (c cluster) variable(h lab.Host, name string) any {
	c.Helper()
	out, err := c.lab.Command(c.Context(), "ansible-inventory", "--inventory", c.lab.Inventory(), "--host", string(h)).Output()
	c.must(err)
	var variables map[string]any
	c.must(json.Unmarshal(out, &variables))
	return variables[name]
}

// wantSprayed checks every place that lists the control planes, or etcd's members.
func (c cluster) wantSprayed(members map[lab.Host]lab.Host) {
	c.Helper()
	wantAddresses := func(where, text string, hosts []lab.Host) {
		c.Helper()
		var want []string
		for _, h := range hosts {
			want = append(want, h.Address())
		}
		if got := slices.Compact(slices.Sorted(slices.Values(listedServer.FindAllString(text, -1)))); !slices.Equal(got, want) {
			c.Errorf("%s lists %v, want %v:\n%s", where, got, want, text)
		}
	}
	planes, hosts := c.controlPlanes(), slices.Sorted(maps.Keys(members))
	for h, node := range c.nodes() {
		if !node.Ready {
			c.Errorf("%s is %+v", h, node)
		}
		c.ssh(h, "grep -E 'server: https://(localhost|127.0.0.1):6443' /etc/kubernetes/kubelet.conf; test -L /etc/kubernetes/pki -a -s /etc/kubernetes/ssl/ca.crt")
		c.ssh(h, "crictl info; test -s /etc/crictl.yaml; grep -x 30000-32767 /proc/sys/net/ipv4/ip_local_reserved_ports; grep -R reserved_ports /etc/sysctl.d")
		if h.IsControlPlane() {
			wantAddresses(string(h)+"'s API server", c.ssh(h, "pgrep -a kube-apiserver | grep -o 'etcd-servers=[^ ]*'"), hosts)
			wantAddresses(string(h)+"'s kubeadm-config.yaml", c.ssh(h, "grep :2379 /etc/kubernetes/kubeadm-config.yaml"), hosts)
			wantAddresses(string(h)+"'s certSANs", c.ssh(h, "sed -n '/certSANs/,$p' /etc/kubernetes/kubeadm-config.yaml"), planes)
			c.wantText(c.ssh(h, "openssl x509 -noout -subject -in /etc/ssl/etcd/ssl/node-"+string(h)+".pem"), "etcd-node-"+string(h))
			c.ssh(h, "grep lab.invalid/patched /etc/kubernetes/manifests/kube-scheduler.yaml; systemctl is-active k8s-certs-renew.timer")
			continue
		}
		wantAddresses(string(h)+"'s proxy", c.ssh(h, "cat "+proxyFiles), planes)
		// Each API server's certificate is its own, so the proxy that runs shows whom it reaches.
		for _, plane := range planes {
			c.ssh(h, "serial() { openssl s_client -connect $1:6443 </dev/null 2>/dev/null | openssl x509 -noout -serial; }; want=$(serial "+plane.Address()+`)
				for try in $(seq 40); do [ "$(serial 127.0.0.1)" != "$want" ] || exit 0; sleep 5 | openssl s_client -connect 127.0.0.1:6443 >/dev/null 2>&1 & done; exit 1`)
		}
	}
	client, err := c.lab.EtcdClient()
	c.must(err)
	for _, h := range hosts {
		wantAddresses(string(h)+"'s etcd.env", c.ssh(h, "grep ^ETCD_INITIAL_CLUSTER= /etc/etcd.env"), hosts)
		c.ssh(h, "grep -x ETCD_NAME="+string(members[h])+" /etc/etcd.env; cd /etc/ssl/etcd/ssl; openssl verify -CAfile ca.pem {member,admin}-"+string(h)+".pem")
		c.ssh(h, "grep admin-"+string(h)+"-key.pem /usr/local/bin/etcdctl.sh; test -s /etc/ssl/etcd/ssl/ca-key.pem")
		for _, other := range hosts {
			sums := "cd /etc/ssl/etcd/ssl; sha256sum {member,admin}-" + string(other) + "{,-key}.pem"
			if other.IsControlPlane() {
				sums += "; ls node-" + string(other) + "{,-key}.pem"
			}
			if got, want := c.ssh(h, sums), c.ssh(other, sums); got != want {
				c.Errorf("%s has\n%s\nand %s has\n%s", h, got, other, want)
			}
		}
		got, err := client.Members(c.Context(), h)
		if err != nil || len(got) != len(members) || !slices.Contains(got, lab.EtcdMember{Name: members[h]}) {
			c.Errorf("%s has the members %+v (error: %v), want %v", h, got, err, members)
		}
	}
	c.wantText(c.kubectl("get", "configmap", "kube-proxy", "--namespace=kube-system", "--output=yaml"), "server: https://127.0.0.1:6443")
}

// wantGroups asks Ansible which of kubespray's groups have h.
func (c cluster) wantGroups(h lab.Host, want ...string) {
	c.Helper()
	var got []string
	for _, group := range []string{"kube_control_plane", "kube_node", "etcd"} {
		out, err := c.lab.Command(c.Context(), "ansible-inventory", "--inventory", c.lab.Inventory(), "--graph", group).Output()
		if c.must(err); strings.Contains(string(out), "--"+string(h)+"\n") {
			got = append(got, group)
		}
	}
	if !slices.Equal(got, want) {
		c.Errorf("the inventory has %s in %v, want %v", h, got, want)
	}
}

// missingSprayedMember lists w2 among the members, which it is not.
func missingSprayedMember(c cluster) {
	if out := c.kwiz(exitDone, "status", "--inventory", c.lab.Inventory()); strings.Contains(out, "missing-member") {
		c.Errorf("a member is missing from the start")
	}
	text, err := os.ReadFile(c.lab.Inventory())
	c.must(err)
	defer func() { c.must(os.WriteFile(c.lab.Inventory(), text, 0o600)) }()
	c.must(os.WriteFile(c.lab.Inventory(), append(slices.Clone(text), "[etcd]\nw2\n"...), 0o600))
	c.wantText(c.kwiz(exitDone, "status", "--inventory", c.lab.Inventory()), "missing-member")
}

// addSprayedWorker starts from a host without containerd. A broken file there keeps the CRI down until it is deleted.
func addSprayedWorker(c cluster) {
	const spec = "/etc/containerd/cri-base.json"
	c.ssh("w4", "systemctl disable --now containerd; dpkg --purge containerd runc; rm -rf /etc/containerd /run/containerd")
	c.wantText(c.kwiz(exitDone, c.byInventory(addArgs("w4", "--dry-run")...)...), "cri-base.json")
	c.must(c.lab.WriteFile(c.Context(), "w4", spec, "broken"))
	for _, args := range [][]string{addArgs("w4"), {"resume"}} {
		out, err := c.tryKwiz(c.byInventory(args...)...)
		if err == nil {
			c.Fatal("kwiz is done, with a CRI that cannot answer")
		}
		c.wantText(out, "containerd does not start")
		c.ssh("w4", "test ! -e /etc/kubernetes/bootstrap-kubelet.conf -a ! -e /etc/kubernetes/kubelet.conf")
	}
	c.ssh("w4", "rm "+spec)

	c.ssh("w4", "echo 0 >/proc/sys/kernel/panic") // the host's private file; the kubelet will not start like this
	before := c.ssh("w1", proxyState) + c.ssh("w2", proxyState)
	c.sprayed(addArgs("w4")...)
	c.wantSprayed(c.sprayedMembers())
	c.wantGroups("w4", "kube_node")
	if after := c.ssh("w1", proxyState) + c.ssh("w2", proxyState); after != before {
		c.Errorf("the other workers changed from\n%s\nto\n%s", before, after)
	}
	const facts = `--output=jsonpath={.status.capacity.pods} {.status.addresses[0].address} born={.metadata.labels.born}.`
	c.wantText(c.kubectl("get", "node", "w4", facts), "90 10.77.0.24 born=.")
	c.kubectl("get", "--raw=/api/v1/nodes/w4/proxy/healthz") // the kubelet listens on its own address, and trusts the CA
	const runtime = "cd /usr/local/bin; sha256sum containerd runc crictl nerdctl " + spec + "; stat -c '%n %U' /etc/kubernetes{,/manifests}"
	if got, want := c.ssh("w4", runtime), c.ssh("w1", runtime); got != want {
		c.Errorf("w4 has\n%s\nwant\n%s", got, want)
	}
}

func addSprayedPlane(c cluster) {
	const masters = "pgrep -ox 'nginx|haproxy'"
	before := c.ssh("w1", masters) + c.ssh("w2", masters)
	c.kubectl("create", "secret", "generic", "sealed", "--from-literal=word=open")
	c.sprayed(addArgs("cp4")...) // the inventory has kube_control_plane as a child of etcd
	c.wantSprayed(c.sprayedMembers())
	c.wantGroups("cp4", "kube_control_plane", "etcd")
	if after := c.ssh("w1", masters) + c.ssh("w2", masters); after != before {
		c.Errorf("the proxies were restarted, rather than reloaded")
	}
	c.kubectl("get", "secret", "sealed", "--server=https://10.77.0.14:6443")
	c.wantText(c.kubectl("get", "node", "cp4", "--output=jsonpath={.status.capacity.pods}"), "100")
	c.ssh("cp4", `cd /etc/kubernetes; kubeadm config validate --config kubeadm-config.yaml
		grep 'advertiseAddress: "10.77.0.14"' kubeadm-config.yaml; grep node-cp4-key.pem kubeadm-config.yaml
		grep 'controlPlaneEndpoint: "10.77.0.14:6443"' kubeadm-config.yaml
		for file in {admin,controller-manager,scheduler,kubelet}.conf /root/.kube/config; do grep 'server: https://127.0.0.1:6443' $file; done
		kubectl get nodes; pgrep -x kube-scheduler; pgrep kube-controller
		grep 03:20:00 /etc/systemd/system/k8s-certs-renew.timer; test -x /usr/local/bin/k8s-certs-renew.sh`)
	for _, use := range []string{"member", "admin", "node"} {
		certificate := c.ssh("cp4", "openssl x509 -noout -subject -ext subjectAltName -in /etc/ssl/etcd/ssl/"+use+"-cp4.pem")
		for _, name := range []string{"CN = etcd-" + use + "-cp4", "DNS:cp1", "DNS:cp2", "DNS:w1", "DNS:cp4", "10.77.0.11", "10.77.0.14"} {
			c.wantText(certificate, name)
		}
	}
}

func removeSprayedFirst(c cluster) {
	c.follow("cp1", "cp2")
	c.sprayed("node", "remove", "cp1")
	c.wantSprayed(c.sprayedMembers())
	c.wantGroups("cp1")
	c.ssh("cp1", "! pgrep -x 'etcd|kubelet|kube-apiserver'; test ! -e /etc/kubernetes/ssl/ca.key")
	places := c.kubectl("get", "configmaps", "--all-namespaces", "--output=jsonpath={.items[*].data}")
	for _, h := range c.controlPlanes() {
		places += c.ssh(h, "cat /etc/kubernetes/kubeadm-config.yaml")
	}
	if strings.Contains(places, "10.77.0.11") {
		c.Errorf("cp1 is still named in\n%s", places)
	}
}

// noSprayedCredentialsLeft looks for keys and kubeconfigs, backups included, on a control plane that was removed.
func noSprayedCredentialsLeft(c cluster) {
	if _, isNode := c.nodes()["cp1"]; isNode {
		c.follow("cp1", "cp2")
		c.kwiz(exitDone, c.byInventory("node", "remove", "cp1")...)
	}
	const search = "grep -rlsE --exclude-dir=cache 'PRIVATE KEY|client-key-data|secretbox' /etc/kubernetes /etc/ssl/etcd /root/.kube /var/lib/kubelet || true"
	if left := c.ssh("cp1", search); left != "" {
		c.Errorf("cp1 still has\n%s", left)
	}
}

func upgradeSprayed(c cluster) {
	dns := func() string {
		return c.kubectl("get", "deployment/coredns", "configmap/coredns", "--namespace=kube-system", "--output=jsonpath={.items[0].metadata.generation} {.items[1].data}")
	}
	before := dns()
	review := c.kwiz(exitDone, c.byInventory("upgrade", lab.NewVersion, "--dry-run")...)
	c.wantText(review, "+ │ kube_version: "+lab.NewVersion[1:])
	c.wantText(review, "+ │ UpgradeConfiguration.apply.kubernetesVersion: "+lab.NewVersion)
	c.sprayed("upgrade", lab.NewVersion)
	c.wantSprayed(c.sprayedMembers())
	for h, node := range c.nodes() {
		if node.Version != lab.NewVersion || node.Cordoned {
			c.Errorf("%s is %+v", h, node)
		}
		if got := c.variable(h, "kube_version"); got != lab.NewVersion[1:] {
			c.Errorf("the inventory gives %s the kube_version %v", h, got)
		}
		if h.IsControlPlane() {
			c.wantAPIServer(h, lab.NewVersion)
			c.ssh(h, "test $(grep -c 'kubernetesVersion: "+lab.NewVersion+"$' /etc/kubernetes/kubeadm-config.yaml) = 2")
		}
	}
	if after := dns(); after != before {
		c.Errorf("CoreDNS changed from\n%s\nto\n%s", before, after)
	}
	c.wantText(c.kubectl("get", "daemonset", "kube-proxy", "--namespace=kube-system", "--output=wide"), "kube-proxy:"+lab.NewVersion)
}

func removeSprayedWorker(c cluster) {
	c.sprayed("node", "remove", "w2")
	c.wantGroups("w2")
	c.ssh("w2", "! pgrep -x 'haproxy|kubelet'")
	if node, exists := c.nodes()["w2"]; exists {
		c.Errorf("w2 is still there: %+v", node)
	}
}

func replaceSprayedDead(c cluster) {
	c.must(c.lab.Off(c.Context(), "cp1"))
	c.follow("cp1", "cp2")
	// Until then the API server's own check of etcd may fail, which rightly blocks the removal.
	c.must(lab.Await(c.Context(), "cp1 to be given up", 4*time.Minute, func() error {
		_, err := c.lab.Kubectl(c.Context(), "wait", "node/cp1", "--for=condition=Ready=Unknown", "--timeout=20s")
		return err
	}))
	c.kwiz(exitDone, c.byInventory(replaceArgs("cp1", "cp4", "--dead")...)...)
	c.wantSprayed(map[lab.Host]lab.Host{"cp2": "etcd2", "w1": "etcd3", "cp4": "etcd4"})
	c.wantGroups("cp4", "kube_control_plane", "etcd")
}

// replaceSprayedWorker has only the worker with haproxy for the new one to follow.
func replaceSprayedWorker(c cluster) {
	c.ssh("w1", "mv /etc/kubernetes/manifests/nginx-proxy.yml .; sed -i s/localhost:6443/10.77.0.12:6443/ /etc/kubernetes/kubelet.conf; systemctl restart kubelet")
	c.kubectl("wait", "pod/nginx-proxy-w1", "--namespace=kube-system", "--for=delete", "--timeout=2m")
	c.kwiz(exitDone, c.byInventory(replaceArgs("w1", "w4")...)...)
	c.wantSprayed(map[lab.Host]lab.Host{"cp2": "etcd2", "cp4": "etcd4", "w4": "etcd5"})
	c.wantGroups("w4", "kube_node", "etcd")
	c.ssh("w4", "pgrep -x haproxy")
}

func restoreSprayed(c cluster) {
	file := filepath.Join(c.TempDir(), "etcd.db")
	c.kubectl("create", "configmap", "before")
	c.kwiz(exitDone, c.byInventory("etcd", "snapshot", file)...)
	c.kubectl("create", "configmap", "after")
	c.kwiz(exitDone, c.byInventory("etcd", "restore", file)...)
	if got := c.kubectl("get", "configmaps", "before", "after", "--ignore-not-found", "--output=name"); got != "configmap/before" {
		c.Errorf("the cluster has %q", got)
	}
}

func upgradeSprayedEtcd(c cluster) {
	c.must(os.WriteFile(filepath.Join(filepath.Dir(c.lab.Inventory()), "group_vars", "all", "etcd.yml"),
		[]byte(`etcd_download_url: "`+lab.EtcdMirror+`/v{{ etcd_version }}/etcd-v{{ etcd_version }}-linux-{{ image_arch }}.tar.gz"`+"\n"), 0o600))
	const curl = "cd /etc/ssl/etcd/ssl; curl -fsS --cacert ca.pem --cert admin-w1.pem --key admin-w1-key.pem https://127.0.0.1:2379"
	upgrade := c.byInventory("etcd", "upgrade", lab.NewEtcd)
	c.ssh("w1", curl+"/v2/keys/flannel -X PUT -d value=1")
	c.wantText(c.kwiz(exitRefused, upgrade...), "/flannel")
	// The store is empty now. But the log keeps these requests, at which 3.6 would panic.
	c.ssh("w1", curl+"/v2/keys/flannel -X DELETE; "+curl+"/health")
	c.kwiz(exitDone, upgrade...)
	for h := range c.sprayedMembers() {
		c.wantText(c.ssh(h, "/proc/$(pgrep -x etcd)/exe --version"), lab.NewEtcd[1:])
		c.ssh(h, "grep _CORRUPT_CHECK /etc/etcd.env; ! grep -aE 'ENABLE_V2|SNAPSHOT_COUNT' /etc/etcd.env /proc/$(pgrep -x etcd)/environ")
		if got := c.variable(h, "etcd_version"); got != lab.NewEtcd[1:] {
			c.Errorf("the inventory gives %s the etcd_version %v", h, got)
		}
	}
	c.wantText(c.kwiz(exitDone, upgrade...), "Nothing to do")
}

func rebootSprayed(c cluster) {
	c.kwiz(exitDone, c.byInventory("node", "reboot", "w4", "cp4")...)
	c.wantSprayed(map[lab.Host]lab.Host{"cp2": "etcd2", "cp4": "etcd4", "w4": "etcd5"})
}
