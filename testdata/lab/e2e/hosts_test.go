//go:build full

package e2e

import (
	"os"
	"slices"
	"strings"
	"testing"

	"kwiz/testdata/lab"
)

// TestHostsAsTheyCome joins hosts that are not ready for it.
func TestHostsAsTheyCome(t *testing.T) {
	start(t, lab.Layout{ControlPlanes: []lab.Host{"cp1"}, Workers: []lab.Host{"w1"}, Spares: []lab.Host{"cp4", "w4", "w5"}}).inTurn([]step{
		{"bare-hosts-through-a-proxy", bareHostsThroughAProxy},
		{"control-plane-gets-what-is-shared", controlPlaneGetsWhatIsShared},
	})
}

func (c cluster) rewriteConfig(old, fresh string) {
	c.Helper()
	c.wantText(c.config(), old)
	c.must(os.WriteFile(c.lab.Config(), []byte(strings.Replace(c.config(), old, fresh, 1)), 0o600))
}

// bareHostsThroughAProxy has w4 without containerd, and w5 with the settings that Docker's package brings.
func bareHostsThroughAProxy(c cluster) {
	proxy, err := c.lab.StartProxy(c.Context())
	c.must(err)
	c.ssh("w4", `mkdir /srv/debs && cd /srv/debs && cp /var/cache/apt/archives/*.deb .
		for deb in containerd_* runc_* conntrack_*; do
			dpkg-deb -f "$deb" && printf 'Filename: ./%s\nSize: %s\nSHA256: %.64s\n\n' "$deb" "$(wc -c <"$deb")" "$(sha256sum "$deb")"
		done >Packages
		echo 'deb [trusted=yes] file:/srv/debs ./' >/etc/apt/sources.list
		systemctl disable --now containerd && dpkg --purge containerd runc conntrack && rm -rf /etc/containerd /run/containerd /usr/lib/cni/loopback
		echo '/swapfile none swap sw 0 0' >>/etc/fstab; echo 0 >/proc/sys/net/ipv4/ip_forward`)
	c.ssh("w5", `echo 'disabled_plugins = ["cri"]' >/etc/containerd/config.toml && systemctl restart containerd
		echo https_proxy=`+proxy.URL+` >>/etc/environment
		ip link add outside type bridge && ip link set outside up && ip address add 198.51.100.5/24 dev outside && ip route replace default dev outside
		ip route add 10.244.0.0/16 via 10.77.0.1`)
	c.rewriteConfig(lab.Mirror+`"`, lab.MirrorBehindProxy+`", images: {images.lab.invalid: "https://cache.lab.invalid"}`)
	c.rewriteConfig("hosts:\n", "proxy: {http: '"+proxy.URL+"', https: '"+proxy.URL+"', noProxy: 10.77.0.1}\nkubelet: {maxPods: 42}\nhosts:\n"+
		"  - {name: w4, address: "+lab.Host("w4").Address()+", labels: {pool: a}, taints: [gpu=yes:NoSchedule]}\n"+
		"  - {name: w5, address: "+lab.Host("w5").Address()+", kubelet: {maxPods: 43}}\n")
	const files = "find /etc -newer /etc/machine-id -type f -printf '%p %T@\\n'"
	before := c.ssh("w1", files)

	c.changesNothing(exitDone, "/etc/containerd/config.toml on w4, w5", "node", "add", "w4", "w5", "--dry-run")
	out := c.kwiz(exitDone, "node", "add", "w4", "w5", "--yes")
	c.wantText(c.kubectl("get", "nodes", "w4", "w5", "--output=jsonpath={range .items[*]}{.status.addresses[0].address} {.status.capacity.pods} {.spec.taints[?(@.key=='gpu')].value};{end}"),
		"10.77.0.24 42 yes;10.77.0.25 43 ;")
	for _, h := range []lab.Host{"w4", "w5"} {
		c.wantJoined(h)
		c.runBarePod("on-"+string(h), h)
		c.wantText(c.ssh(h, `tr '\0' ' ' </proc/$(pidof containerd)/environ`), "10.77.0.11,cp1,"+h.Address())
		c.ssh(h, "systemctl is-enabled containerd; grep -q cache.lab.invalid /etc/containerd/certs.d/images.lab.invalid/hosts.toml")
	}
	c.ssh("w4", "grep -x 1 /proc/sys/net/ipv4/ip_forward; grep -r 'ip_forward = 1' /etc/sysctl.d; grep '^# /swapfile' /etc/fstab")
	if asked := proxy.Asked(); len(asked) == 0 || slices.ContainsFunc(asked, func(to string) bool { return "http://"+to != lab.MirrorBehindProxy }) {
		c.Errorf("the proxy was asked for %v, want the mirror and nothing else", asked)
	}
	if journals := c.journals(); strings.Contains(out+journals, lab.ProxyPassword) {
		c.Error("the proxy's password is in the output or a journal")
	}
	if after := c.ssh("w1", files); after != before {
		c.Errorf("w1's files were\n%s\nand are\n%s", before, after)
	}
	c.changesNothing(exitDone, "Nothing to do", "node", "add", "w4", "w5", "--yes")
	c.rewriteConfig(lab.MirrorBehindProxy, lab.Mirror)
	c.rewriteConfig("proxy:", "#")
}

func (c cluster) journals() string {
	c.Helper()
	out, err := c.lab.Command(c.Context(), "sh", "-c", `cat "$KWIZ_STATE_DIR"/runs/*.jsonl`).Output()
	c.must(err)
	return string(out)
}

func controlPlaneGetsWhatIsShared(c cluster) {
	const (
		audit = `apiServer:
  extraArgs: [{name: audit-policy-file, value: /etc/kubernetes/audit/policy.yaml}, {name: audit-log-path, value: /var/log/audit/audit.log}]
  extraVolumes:
  - {name: policy, hostPath: /etc/kubernetes/audit, mountPath: /etc/kubernetes/audit, readOnly: true}
  - {name: log, hostPath: /var/log/audit, mountPath: /var/log/audit, pathType: DirectoryOrCreate}
`
		vip = "---\n{apiVersion: v1, kind: Pod, metadata: {name: vip, namespace: kube-system}, spec: {hostNetwork: true, containers: [{name: vip, image: '" +
			lab.WebImage + "', env: [{name: node, value: cp1}]}]}}"
	)
	c.must(c.lab.WriteFile(c.Context(), "cp1", "/etc/kubernetes/audit/policy.yaml", "---\n{apiVersion: audit.k8s.io/v1, kind: Policy, rules: [{level: Metadata, resources: [{resources: [pods]}]}]}"))
	c.must(c.lab.WriteFile(c.Context(), "cp1", "/etc/kubernetes/manifests/vip.yaml", vip))
	c.must(c.lab.WriteFile(c.Context(), "cp1", "audit.yaml", audit))
	c.ssh("cp1", `sed -i '/^kind: ClusterConfiguration/r audit.yaml' init.yaml
		kubeadm init phase upload-config kubeadm --config init.yaml
		kubeadm init phase control-plane apiserver --config init.yaml
		until pgrep -f audit-policy-fil[e]; do pkill -KILL -x kube-apiserver || true; sleep 3; done`)
	c.must(c.lab.AwaitHealthy(c.Context(), c.layout, c.layout.Nodes()))
	c.ssh("cp1", `echo "cp1's own" >/var/log/audit/earlier.log`)

	c.kwiz(exitDone, addArgs("cp4", "--yes")...)
	c.wantJoined("cp4")
	c.kubectl("get", "pods", "--server=https://"+lab.Host("cp4").Address()+":6443")
	c.ssh("cp4", "grep -q kubectl /var/log/audit/audit.log; test ! -e /var/log/audit/earlier.log")
	c.kubectl("wait", "--namespace=kube-system", "pod/vip-cp4", "--for=create", "--timeout=2m")
	c.wantText(c.kubectl("get", "--namespace=kube-system", "pod/vip-cp4", "--output=jsonpath={.spec.containers[0].env[0].value}"), "cp4")
	c.changesNothing(exitDone, "Nothing to do", addArgs("cp4", "--yes")...)
}
