//go:build full

package e2e

import (
	"slices"
	"strings"
	"testing"

	"kwiz/testdata/lab"
	"kwiz/testdata/lab/probe"
)

// TestThreeMinors goes from the oldest release that conda-forge has to the newest, behind keepalived's address.
func TestThreeMinors(t *testing.T) {
	c := start(t, lab.Floating)
	c.kubectl("label", "nodes", "w1", "w2", "pool=a")
	c.inTurn([]step{
		{"all-but-one-pool", allButOnePool},
		{"the-pool-follows", thePoolFollows},
	})
}

func allButOnePool(c cluster) {
	out := c.throughFloatingAddress("upgrade", lab.NewestVersion, "-l", "pool=a", "--yes")
	c.wantText(out, strings.Join(c.layout.Releases(), " → "))
	c.wantText(out, "Restart etcd at v3.6.11")
	for h, node := range c.nodes() {
		want := lab.NewestVersion
		if h == "w3" {
			want = lab.OldVersion
		}
		if !node.Ready || node.Version != want {
			c.Errorf("node %s is %+v, want it Ready at %s", h, node, want)
		}
	}
	c.wantEtcd("3.7.", c.layout.ControlPlanes...)
	c.wantKubeadmsAddons(lab.NewestVersion)
	c.wantServices()
}

func thePoolFollows(c cluster) {
	c.ssh("w3", "grep -q pod-infra-container-image /var/lib/kubelet/kubeadm-flags.env")
	c.throughFloatingAddress("upgrade", lab.NewestVersion, "--yes")
	c.wantUpgraded()
	c.wantCordoned()
	c.wantNothingLeft()
	c.wantServices()
	c.changesNothing(exitDone, "Nothing to do", "upgrade", lab.NewestVersion, "--yes")
}

// throughFloatingAddress runs kwiz while a client writes to that address alone, and pods call web.
func (c cluster) throughFloatingAddress(args ...string) (out string) {
	c.must(c.lab.AwaitWeb(c.Context()))
	var report probe.Report
	var err error
	c.seamless(func() {
		report, err = probe.During(c.Context(), c.lab, []lab.Host{lab.FloatingEndpoint}, func() (err error) {
			out, err = c.tryKwiz(args...)
			return err
		})
	})
	c.Log("RESULT:", report)
	if c.must(err); report.FewestReady < fewestReady {
		c.Errorf("want %d replicas at the least", fewestReady)
	}
	return out
}

// wantEtcd asks each host's member for its version, which must begin as given.
func (c cluster) wantEtcd(version string, hosts ...lab.Host) {
	c.Helper()
	for _, h := range hosts {
		got := c.ssh(h, "curl -fsS -m 10 http://127.0.0.1:2381/metrics | grep '^etcd_server_version'")
		if !strings.Contains(got, `server_version="`+version) {
			c.Errorf("%s has %s, want %s", h, got, version)
		}
	}
}

func (c cluster) wantKubeadmsAddons(version string) {
	c.Helper()
	images, err := c.lab.KubeadmImages(c.Context(), version)
	c.must(err)
	got := c.kubectl("get", "--namespace=kube-system", "deployment/coredns", "daemonset/kube-proxy",
		"--output=jsonpath={.items[*].spec.template.spec.containers[0].image}")
	if want := []string{images["coredns"], images["kube-proxy"]}; !slices.Equal(strings.Fields(got), want) {
		c.Errorf("the add-ons have %s, want %s", got, want)
	}
}

// TestUnevenVersions has a pinned etcd, a worker that is a minor ahead, and one that skips a minor.
func TestUnevenVersions(t *testing.T) {
	start(t, lab.Small.Between(lab.OlderVersion, lab.NewVersion)).inTurn([]step{
		{"a-dropped-gate-is-refused", func(c cluster) {
			defer c.editConfigMap("kubelet-config", "kind: KubeletConfiguration", "featureGates: {DevicePluginCDIDevices: true}")()
			c.changesNothing(exitRefused, "kubelet "+lab.OldVersion+" refuses DevicePluginCDIDevices in the ConfigMap kube-system/kubelet-config",
				"upgrade", lab.NewVersion, "--yes")
		}},
		{"etcd-is-pinned", func(c cluster) {
			c.kwiz(exitDone, "etcd", "upgrade", "3.5.32", "--yes")
			c.wantText(c.kubeadmConfig(), "imageTag: 3.5.32-0")
		}},
		{"a-kubelet-gets-ahead", func(c cluster) {
			c.ssh("w2", `cd /usr/local/bin; for name in kubeadm kubelet kubectl; do
				curl -fsS -o new `+lab.Mirror+`/release/`+lab.OldVersion+`/bin/linux/amd64/$name; chmod +x new; mv new $name
			done; systemctl restart kubelet`)
			c.kubectl("wait", "node/w2", "--for=jsonpath={.status.nodeInfo.kubeletVersion}="+lab.OldVersion, "--timeout=2m")
			c.wantText(c.kwiz(exitDone, "status"), "kubelet-skew")
		}},
		{"the-pin-ends-and-the-worker-is-finished", func(c cluster) {
			c.kwiz(exitDone, "upgrade", lab.OldVersion, "--nodes", "w2", "--yes")
			c.ssh("w2", "test -f /var/lib/kubelet/instance-config.yaml") // which the kubeadm of this minor is the first to write
			if config := c.kubeadmConfig(); strings.Contains(config, "imageTag") {
				c.Errorf("etcd is still pinned:\n%s", config)
			}
			c.wantEtcd("3.6.", "cp1")
		}},
		{"a-worker-skips-a-minor", func(c cluster) {
			c.kwiz(exitDone, "upgrade", lab.NewVersion, "--nodes", "w2", "--yes")
			c.kwiz(exitDone, "upgrade", lab.NewVersion, "--yes")
			c.ssh("w1", "test -f /var/lib/kubelet/instance-config.yaml")
			c.wantUpgraded()
			c.wantServices()
		}},
	})
}

func (c cluster) kubeadmConfig() string {
	c.Helper()
	return c.kubectl("get", "configmap", "kubeadm-config", "--namespace=kube-system", "--output=yaml")
}
