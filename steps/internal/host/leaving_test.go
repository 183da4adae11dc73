package host

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
)

const (
	aKey      = "-----BEGIN PRIVATE KEY-----\n"
	netAdmin  = "00000000a80435fb" // a container's usual capabilities, and NET_ADMIN
	allPowers = "000001ffffffffff"
)

var leavingCases = []scriptCase{
	{
		scripts: "volumes", name: "a host without mounts",
		call: func(c *caller) { c.note(c.Mounts(c.ctx)); c.note(c.Unmount(c.ctx)) },
		want: "[]",
	},
	{
		scripts: "withdraw", name: "a host without a kubelet or a floating address",
		call: func(c *caller) {
			c.note(c.Holders(c.ctx, []string{"10.77.0.100"}))
			c.note(c.Withdraw(c.ctx, []string{"10.77.0.100"}, true), c.UndoWithdraw(c.ctx))
		},
		want:    "{[] []}",
		arrange: func(s *sandbox) { s.quietStub("/tools/systemctl", `[ "$1" != is-active ]`) },
	},
	{
		scripts: "credentials", name: "finds files by their contents, and deletes those that it is told to",
		before: tree{
			"/etc/a b~": aKey, "/etc/deep/down/config": "contexts:\n", "/etc/fstab": "none", "/srv/key": aKey,
			"/var/tokens": "named", "/var/lib/etcd.removed-1/snap/db": "",
		},
		call: func(c *caller) {
			found, err := c.FindCredentials(c.ctx, "/var/lib/etcd", []string{"/etc", "/var/tokens", "/usr/none"})
			c.note(slices.Sorted(maps.Keys(found.Files)), found.EtcdData, err, c.DeleteCredentials(c.ctx, []string{"/etc/a b~"}))
		},
		want:    "[/etc/a b~ /etc/deep/down/config /var/tokens] | [/var/lib/etcd.removed-1]",
		changes: tree{"/etc/a b~": deleted},
	},
}

func TestANameWithANewlineCannotPassForAnotherFile(t *testing.T) {
	s := newStubbedHost(t)
	s.put("/etc/x\nshared y", aKey)
	found, err := s.host.FindCredentials(t.Context(), "/var/lib/etcd", []string{"/etc"})
	must(t, err)
	equal(t, "what was found", fmt.Sprint(found), "{map[] [] [] []}")
}

func TestMounts(t *testing.T) {
	s := newStubbedHost(t)
	dir := s.path(KubeletDir)
	s.mkdir(KubeletDir)
	s.put("/proc/mounts", strings.NewReplacer("DIR", dir).Replace(lines(
		"/dev/sdb DIR ext4", "/dev/sdc DIR-old/a ext4", "tmpfs DIR/pods/1/secret tmpfs",
		`nas:/a DIR/plugins/my\0401st nfs4`, `/dev/sdd DIR/plugins/my\0401st/inner ext4`, "")))
	for id, group := range map[int]string{10: "/system.slice/backup.service", 11: "/kubepods/pod1/a"} {
		s.process(id, 1, "rsync")
		s.put(fmt.Sprint("/proc/", id, "/cgroup"), "0::"+group+"\n")
		s.link(dir+"/plugins/my 1st/file", fmt.Sprint("/proc/", id, "/fd/3"))
	}
	mounts, err := s.host.Mounts(t.Context())
	must(t, err)
	equal(t, "the mounts", fmt.Sprint(mounts),
		"[{/var/lib/kubelet/plugins/my 1st [rsync (PID 10)]} {/var/lib/kubelet/plugins/my 1st/inner []}]")

	s.stub("/tools/umount", "")
	failsWith(t, s.host.Unmount(t.Context()), "still mounted")
	equal(t, "the calls", strings.ReplaceAll(s.content("/calls"), "umount --lazy --no-canonicalize "+dir, ""),
		lines("/plugins/my 1st/inner", "/plugins/my 1st", "/pods/1/secret", ""))
}

// floatingHost has a pod and a service that hold 10.0.0.9, and others that only seem to.
func floatingHost(t *testing.T) *sandbox {
	s := newStubbedHost(t)
	s.put("/net", "")
	for id, p := range map[int]struct{ group, capabilities, command, environment string }{
		10: {"/kubepods/pod1/vip", netAdmin, "kube-vip manager", "address=10.0.0.9"},
		11: {"/system.slice/keepalived.service", allPowers, "keepalived", ""},
		12: {"/kubepods/pod2/cni", allPowers, "cilium-agent", "KUBERNETES_SERVICE_HOST=10.0.0.9"},
		13: {"/system.slice/haproxy.service", allPowers, "haproxy -f /etc/lb.cfg", "no_proxy=10.0.0.9"},
		14: {"/kubepods/pod3/web", "00000000a80425fb", "web 10.0.0.9", ""},
		15: {"/kubepods/pod4/other", netAdmin, "ingress-vip 10.0.0.99", ""},
		16: {"/kubepods/pod5/api", "00000000a80425fb", "kube-apiserver", ""},
	} {
		dir := fmt.Sprint("/proc/", id)
		s.process(id, 1, strings.Fields(p.command)...)
		s.put(dir+"/cgroup", "0::"+p.group+"\n")
		s.put(dir+"/status", "CapEff:\t"+p.capabilities+"\n")
		s.put(dir+"/environ", p.environment+"\x00")
		s.link(s.path("/net"), dir+"/ns/net")
		s.link(s.root, dir+"/root")
	}
	s.link(s.path("/net"), "/proc/self/ns/net")
	s.put("/etc/keepalived/keepalived.conf", "virtual_ipaddress {\n  10.0.0.9/24\n}\n")
	s.put("/etc/lb.cfg", "bind 10.0.0.9:6443\n")
	s.quietStub("/on-signal", `rm -r "proc/$1"`)
	s.quietStub("/tools/systemctl", "case $1 in is-enabled) echo enabled ;; is-active) ;; *) "+noteCall+" ;; esac")
	s.quietStub("/tools/ip", `[ "$1" = -o ] || { `+noteCall+`; exit; }; printf '2: eth0 inet %s\n' 10.0.0.99/32 10.0.0.9/24`)
	return s
}

func TestWithdraw(t *testing.T) {
	s, addresses := floatingHost(t), []string{"10.0.0.9", "api.example"}
	holders, err := s.host.Holders(t.Context(), addresses)
	must(t, err)
	equal(t, "the holders", fmt.Sprint(holders), "{[kube-vip] [keepalived.service]}")
	equal(t, "the calls of a search", s.content("/calls"), "")

	must(t, s.host.Withdraw(t.Context(), addresses, true))
	must(t, s.host.UndoWithdraw(t.Context()))
	equal(t, "the calls", s.content("/calls"), lines(
		"systemctl stop kubelet", "systemctl disable --quiet keepalived.service", "systemctl stop keepalived.service",
		"kill -s TERM 10", "kill -s TERM 15", "ip addr del 10.0.0.9/24 dev eth0", "kill -s TERM 16",
		"systemctl start kubelet", "systemctl enable keepalived.service", "systemctl start keepalived.service", ""))
	equal(t, "the list is left", s.exists(Withdrawn), false)
}

func TestStopKubeletEndsOnlyThePodsThatMayHoldAnAddress(t *testing.T) {
	s := floatingHost(t)
	must(t, s.host.StopKubelet(t.Context()))
	equal(t, "the calls", s.content("/calls"), lines("systemctl stop kubelet", "kill -s TERM 10", "kill -s TERM 15", ""))
}
