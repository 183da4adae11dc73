//go:build full

package e2e

import (
	"strings"
	"testing"

	"kwiz/testdata/lab"
)

// lone is a control plane, and a spare to become its worker.
var lone = lab.Layout{ControlPlanes: []lab.Host{"cp1"}, Spares: []lab.Host{"w4"}}

// manager is a package manager, as an operator who follows Kubernetes' manual uses it.
type manager struct {
	prepare  func(cluster, lab.Host)
	install  string // of the starting version, from the repository at $repository
	source   string // the file that names the repository
	versions string // prints those of the three packages
	intact   string // fails if a package's files were changed
	busy     string // has the unit named other hold the manager's lock
	pinned   string // fails unless a routine upgrade leaves the three alone
}

func TestUpgradeByApt(t *testing.T) {
	upgradeBy(t, manager{
		prepare: func(cluster, lab.Host) {},
		install: `mkdir -p /etc/apt/keyrings
			curl -fsS -o /etc/apt/keyrings/kubernetes.asc "$repository/deb/Release.key"
			echo "deb [signed-by=/etc/apt/keyrings/kubernetes.asc] $repository/deb/ /" >/etc/apt/sources.list.d/kubernetes.list
			apt-get update -qq
			apt-get install -qq -y kubeadm kubelet kubectl
			apt-mark hold kubeadm kubelet kubectl`,
		source:   "/etc/apt/sources.list.d/kubernetes.list",
		versions: `dpkg-query -W -f '${db:Status-Status} v${source:Upstream-Version}\n' kubeadm kubelet kubectl`,
		intact:   `test -z "$(dpkg --verify kubeadm kubelet kubectl)"`,
		busy:     `systemd-run --unit=other perl -e 'open F, ">>/var/lib/dpkg/lock-frontend"; fcntl F, 6, $_ = pack "ssx28", 1, 0 or die; sleep'`,
		pinned:   `test "$(apt-mark showhold | xargs)" = "kubeadm kubectl kubelet"`,
	})
}

func TestUpgradeByDnf(t *testing.T) {
	upgradeBy(t, manager{
		prepare: func(c cluster, h lab.Host) { c.must(c.lab.GiveDnf(c.Context(), h)) },
		install: `printf '%s\n' '[kubernetes]' name=Kubernetes "baseurl=$repository/rpm/" gpgcheck=1 \
				"gpgkey=$repository/rpm/repodata/repomd.xml.key" 'exclude=kubelet kubeadm kubectl cri-tools kubernetes-cni' >/etc/yum.repos.d/kubernetes.repo
			dnf install -q -y --disableexcludes=kubernetes kubeadm kubelet kubectl`,
		source:   "/etc/yum.repos.d/kubernetes.repo",
		versions: `rpm -q --qf 'installed v%{VERSION}\n' kubeadm kubelet kubectl`,
		intact:   `rpm --verify kubeadm kubelet kubectl`,
		pinned:   `grep -x 'exclude=kubelet kubeadm kubectl cri-tools kubernetes-cni' /etc/yum.repos.d/kubernetes.repo`,
	})
}

// upgradeBy moves cp1 to packages. The worker must then get them as cp1 did, and both the next minor's.
func upgradeBy(t *testing.T, m manager) {
	c := start(t, lone)
	c.must(c.lab.ServeRepositories(t.Context()))
	m.prepare(c, "cp1")
	m.prepare(c, "w4")
	c.ssh("cp1", "repository="+lab.Repository(lab.OldVersion)+"\n"+m.install+`
		systemctl disable kubelet
		rm /usr/local/bin/kube* /etc/systemd/system/kubelet.service
		systemctl daemon-reload
		systemctl enable kubelet
		systemctl restart kubelet`)

	c.kwiz(exitDone, addArgs("w4", "--yes")...)
	c.wantJoined("w4")
	c.wantPackages(m, "w4", lab.OldVersion)

	c.wantText(c.kwiz(exitRefused, "upgrade", "v1.35.99", "--dry-run"), "packaged-install")
	c.rewriteConfig("kubeadm:", "# kubeadm:")
	c.wantText(c.kwiz(exitRefused, "upgrade", lab.NewVersion, "--dry-run"), "cgroup-v1")
	c.rewriteConfig("# kubeadm:", "kubeadm:")
	review := c.kwiz(exitDone, "upgrade", lab.NewVersion, "--dry-run")
	c.wantText(review, "runtime-behind")
	c.wantStock(review)
	c.wantPackages(m, "cp1", lab.OldVersion)

	run := c.launch("upgrade", lab.NewVersion)
	if m.busy != "" {
		run.until(starts("workers/w4/upgrade"))
		c.ssh("w4", m.busy)
		run.until(event{"log", "workers/w4/install-kubelet", "Could not get lock"})
		c.ssh("w4", "systemctl stop other")
	}
	c.must(run.wait())
	c.wantUpgraded()
	for _, h := range []lab.Host{"cp1", "w4"} {
		c.wantPackages(m, h, lab.NewVersion)
		if pids := strings.Fields(c.ssh(h, "cat /var/log/kubelet-package")); len(pids) != 2 || pids[0] != pids[1] {
			c.Errorf("the package restarted %s's kubelet: its processes were %v", h, pids)
		}
	}
	c.wantText(c.kwiz(exitDone, "upgrade", lab.NewVersion, "--yes"), "Nothing to do")
}

func (c cluster) wantPackages(m manager, h lab.Host, version string) {
	c.Helper()
	if got := c.ssh(h, m.versions) + "\n"; got != strings.Repeat("installed "+version+"\n", 3) {
		c.Errorf("%s's packages are\n%swant them at %s", h, got, version)
	}
	if got := c.ssh(h, "cat "+m.source); !strings.Contains(got, lab.Repository(version)) {
		c.Errorf("%s's source is\n%s\nwant %s", h, got, lab.Repository(version))
	}
	c.ssh(h, m.intact+"\n"+m.pinned)
	if left := c.ssh(h, "find /usr/local/bin /var/cache/kwiz* /var/lib/kwiz/downloads /var/lib/kwiz/installing -type f 2>/dev/null || true"); left != "" {
		c.Errorf("left on %s:\n%s", h, left)
	}
}

// wantStock requires that a preflight made all its checks, and found nothing that only an operator could have done.
func (c cluster) wantStock(out string) {
	c.Helper()
	for _, id := range []string{"unchecked", "manifest-", "edits-", "addon-kept", "change-pending", "kubelet-flag", "removed-api", "keys-differ"} {
		if strings.Contains(out, id) {
			c.Errorf("a stock cluster has the finding %s", id)
		}
	}
}

// TestPushAndPreflight changes no control plane.
func TestPushAndPreflight(t *testing.T) {
	start(t, lone).inTurn([]step{{"push", hostWithoutMirror}, {"hand-edit", handEditBlocksUpgrade}})
}

func hostWithoutMirror(c cluster) {
	c.ssh("w4", "iptables -A OUTPUT -p tcp --dport 8080 -j DROP")
	c.ssh("w4", "! curl -s --max-time 1 "+lab.Mirror)
	c.kwiz(exitDone, addArgs("w4", "--yes")...)
	c.wantJoined("w4")
}

func handEditBlocksUpgrade(c cluster) {
	c.wantStock(c.kwiz(exitDone, "upgrade", lab.NewVersion, "--dry-run"))
	c.ssh("cp1", `sed -i 's/--leader-elect=true/--leader-elect=false/' /etc/kubernetes/manifests/kube-scheduler.yaml`)
	c.ssh("w4", `echo KUBELET_EXTRA_ARGS=--pod-infra-container-image=pause >/etc/default/kubelet`)
	out := c.kwiz(exitRefused, "upgrade", lab.NewVersion, "--yes")
	for _, words := range []string{"edits-kept", "+ --leader-elect=false", "- --leader-elect=true", "refuses pod-infra-container-image in /etc/default/kubelet", "10-lab.conflist"} {
		c.wantText(out, words)
	}
}
