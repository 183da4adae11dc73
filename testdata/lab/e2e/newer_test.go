//go:build full

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"kwiz/testdata/lab"
)

// TestNewerHosts mixes Debian 12 and containerd 1.6 with Debian 13, containerd 2, apt 3, uutils and sudo-rs.
func TestNewerHosts(t *testing.T) {
	c := start(t, lab.Layout{ControlPlanes: []lab.Host{"cp1"}, Spares: []lab.Host{"w4", "w5", "w6"}})
	for _, h := range []lab.Host{"w4", "w6"} {
		c.must(c.lab.WipeAsNewer(c.Context(), h))
		c.ssh(h, `useradd --create-home ops && cp -r .ssh ~ops && chown -R ops ~ops
			echo 'ops ALL=(ALL:ALL) NOPASSWD: ALL' >/etc/sudoers.d/ops && chmod 440 /etc/sudoers.d/ops`)
		c.rewriteConfig("hosts:\n", "hosts:\n  - {name: "+string(h)+", address: "+h.Address()+", ssh: {user: ops}}\n")
	}
	c.wantText(c.ssh("w4", "readlink -f $(command -v tail); coreutils --help"), "/usr/bin/coreutils\ncoreutils 0.")
	c.wantText(c.ssh("w4", "sudo --version 2>&1"), "sudo-rs")
	c.inTurn([]step{
		{"newer-host", newerHostBesideOlderPeer},
		{"newer-peer", olderHostBesideNewerPeer},
		{"expired-key", expiredKeyUnderApt3},
	})
	c.subtest("scripts", scriptsUnderUutils)
}

// newerHostBesideOlderPeer has a host whose unit names a file of version 4, with other directories for the CNI plugins
// and a list of them for the registries, and whose /usr/local is read-only.
func newerHostBesideOlderPeer(c cluster) {
	c.ssh("cp1", `mkdir -p /opt/kubernetes && ln /usr/local/bin/kube* /opt/kubernetes
		sed -i 's|/usr/local/bin|/opt/kubernetes|' /etc/systemd/system/kubelet.service && systemctl daemon-reload`)
	c.ssh("w4", `containerd config migrate |
			sed "s|/usr/lib/cni|/opt/cni/bin|; s|/etc/cni/net.d|/etc/cni/own.d|; s|/etc/containerd/certs.d|&:/etc/docker/certs.d|" >/etc/containerd/node.toml
		grep -x 'version = 4' /etc/containerd/node.toml
		rm -r /etc/containerd/config.toml /etc/containerd/certs.d /usr/lib/cni
		printf '[Service]\nExecStart=\nExecStart=/usr/bin/containerd --config /etc/containerd/node.toml\n' >/etc/systemd/system/containerd.service.d/node.conf
		systemctl daemon-reload && systemctl restart containerd
		mount --bind -o ro /usr/local /usr/local
		iptables -A INPUT -p tcp -j ACCEPT && iptables -P INPUT DROP`)
	c.changesNothing(exitRefused, "firewall-differs", "node", "add", "w4", "--yes")
	c.ssh("w4", "iptables -P INPUT ACCEPT && iptables -F INPUT")

	c.kwiz(exitDone, "node", "add", "w4", "--yes")
	c.wantJoined("w4")
	c.ssh("w4", "ls /opt/kubernetes/kubeadm /opt/kubernetes/kubelet; test ! -e /etc/containerd/config.toml")
	c.must(c.lab.DeployWeb(c.Context()))
	c.wantServices()
	c.changesNothing(exitDone, "Nothing to do", "node", "add", "w4", "--yes")
}

// olderHostBesideNewerPeer has a peer with a file of version 4, and a host with containerd 1.6 and Docker's settings.
func olderHostBesideNewerPeer(c cluster) {
	c.must(c.lab.GiveNewerContainerd(c.Context(), "cp1"))
	c.ssh("cp1", `containerd config migrate | sed 's/max_container_log_line_size = .*/max_container_log_line_size = 4242/' >migrated
		grep -x 'version = 4' migrated && mv migrated /etc/containerd/config.toml && systemctl restart containerd`)
	c.ssh("w5", `echo 'disabled_plugins = ["cri"]' >/etc/containerd/config.toml && systemctl restart containerd`)
	c.kwiz(exitDone, addArgs("w5", "--yes")...)
	c.wantJoined("w5")
	c.wantText(c.ssh("w5", "containerd config dump"), "max_container_log_line_size = 4242")
	c.wantServices()
}

// expiredKeyUnderApt3 has a peer with packages, whose copy of their signing key has expired.
func expiredKeyUnderApt3(c cluster) {
	const key = "/etc/apt/keyrings/kubernetes.asc"
	repository := lab.Repository(lab.OldVersion) + "/deb/"
	c.must(c.lab.ServeRepositories(c.Context()))
	c.ssh("cp1", `mkdir -p /etc/apt/keyrings && curl -fsS -o `+key+` `+repository+`Release.key
		echo "deb [signed-by=`+key+`] `+repository+` /" >/etc/apt/sources.list.d/kubernetes.list
		apt-get update -qq && apt-get install -qq -y kubeadm kubelet kubectl
		rm /usr/local/bin/kube* /etc/systemd/system/kubelet.service && systemctl daemon-reload
		cp /usr/share/keyrings/debian-archive-bookworm-stable.gpg /etc/apt/keyrings/kubernetes.gpg
		sed -i s/kubernetes.asc/kubernetes.gpg/ /etc/apt/sources.list.d/kubernetes.list`)
	c.changesNothing(exitRefused, "package-signature", "node", "add", "w6", "--yes")

	c.ssh("cp1", "curl -fsS -o "+key+" "+lab.ExpiredKey+"; sed -i s/kubernetes.gpg/kubernetes.asc/ /etc/apt/sources.list.d/kubernetes.list")
	c.wantText(c.kwiz(exitDone, "node", "add", "w6", "--yes"), "package-key-expired")
	c.wantJoined("w6")
	c.ssh("w6", "dpkg --status kubelet && apt-get update --error-on=any")
	c.wantServices()
}

// scriptsUnderUutils runs the tests of the host scripts on a newer host, where they find its tools.
func scriptsUnderUutils(c cluster) {
	tests := filepath.Join(c.TempDir(), "host.test")
	build := exec.CommandContext(c.Context(), "go", "test", "-C", "../../..", "-c", "-o", tests, "./steps/internal/host")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		c.Fatalf("%v:\n%s", err, out)
	}
	c.must(c.lab.Copy(c.Context(), tests, "w6", "/srv/host.test"))
	c.ssh("w6", "runuser -u ops -- sudo /srv/host.test >&2")
}
