package host

import (
	"encoding/base64"
	"net/netip"
	"time"

	"golang.org/x/net/dns/dnsmessage"
)

const podUID = "01234567-89ab-cdef-0123-456789abcdef"

var destinations = Destinations{
	Pods:    []netip.AddrPort{netip.MustParseAddrPort("10.244.1.2:10002"), netip.MustParseAddrPort("10.244.2.2:10003")},
	Service: netip.MustParseAddrPort("10.96.0.1:443"), ServiceName: "kubernetes.default.svc.cluster.local",
}

// runningPod arranges a pod under the systemd driver, with a monitor on the host's network after it.
// nsenter answers by the destination, as the code in cases says.
func runningPod(cases string) func(*sandbox) {
	return func(s *sandbox) {
		s.process(10, 1, "pause")
		s.process(11, 1, "conmon")
		s.link("net:[pod]", "/proc/10/ns/net")
		for _, dir := range []string{"/proc/10", "/proc/11"} {
			s.put(dir+"/cgroup", "0::/kubepods.slice/kubepods-pod01234567_89ab_cdef_0123_456789abcdef.slice/1.scope\n")
			s.put(dir+"/root/etc/resolv.conf", "search cluster.local\nnameserver 10.96.0.10\n")
		}
		s.quietStub("/tools/nsenter", `[ "$1" = --net=./proc/10/ns/net ] || exit 9
			case "$*" in `+cases+` esac`)
	}
}

func dnsAnswer(address [4]byte) string {
	header := dnsmessage.ResourceHeader{Name: dnsmessage.MustNewName("kubernetes."), Class: dnsmessage.ClassINET}
	answer := dnsmessage.Resource{Header: header, Body: &dnsmessage.AResource{A: address}}
	packet, _ := (&dnsmessage.Message{Answers: []dnsmessage.Resource{answer}}).Pack()
	return base64.StdEncoding.EncodeToString(packet)
}

func reachFromPod(c *caller) {
	reach, err := c.ReachFromPod(c.ctx, podUID, destinations, time.Second)
	c.note(err, reach.Pod, reach.Service, reach.DNS)
}

var joinCases = []scriptCase{
	{
		scripts: "pod", name: "reaches one of two pods, the Service and DNS", call: reachFromPod,
		arrange: runningPod(`*udp/10.96.0.10/53*) echo ` + dnsAnswer([4]byte{10, 96, 0, 1}) + ` ;; *10.244.1.2*) exit 124 ;;`),
	},
	{
		scripts: "pod", name: "says why it does not", realOnly: true, call: reachFromPod,
		arrange: runningPod(`*udp/*) echo ` + dnsAnswer([4]byte{192, 0, 2, 1}) + ` ;; *10.244.1.2*) exit 124 ;;
			*10.244.2.2*) exit 124 ;; *) echo 'bash: connect: Network is unreachable' >&2; exit 1 ;;`),
		want: "error: 10.244.2.2: no answer | error: 10.96.0.1:443: network is unreachable | " +
			"error: 10.96.0.10 does not resolve kubernetes.default.svc.cluster.local to 10.96.0.1",
	},
	{
		scripts: "old-bridges", name: "deletes only a bridge without ports",
		call: func(c *caller) { c.note(c.DeleteOldBridges(c.ctx)) },
		arrange: func(s *sandbox) {
			s.quietStub("/tools/ip", `case $* in *"master kube-bridge") echo '7: veth1' ;; *delete*) echo "ip $*" >>calls ;; esac`)
		},
		ran: lines("ip link delete cni0 type bridge"),
	},
	{
		scripts: "hosts-entry", name: "ends the last line first",
		before:  tree{"/etc/hosts": "127.0.0.1 localhost"},
		call:    func(c *caller) { c.note(c.AddHostsEntry(c.ctx, "192.0.2.10", "api")) },
		changes: tree{"/etc/hosts": "127.0.0.1 localhost\n192.0.2.10 api\n"},
	},
	{
		scripts: "preflight", name: "fails with kubeadm's error",
		call: func(c *caller) { c.note(c.JoinPreflight(c.ctx, &Facts{}, []byte("{"), nil)) },
		arrange: func(s *sandbox) {
			s.quietStub("/tools/unshare", `shift; "$@"`)
			s.quietStub("/usr/local/bin/kubeadm", `echo "error: the configuration is not YAML" >&2; exit 1`)
		},
		want: "error: error: the configuration is not YAML",
	},
	{
		scripts: "preflight", name: "shows kubeadm files that the host does not keep", realOnly: true,
		call: func(c *caller) {
			keys := Files{"/etc/kubernetes/pki/ca.key": []byte("hunter2"), "/etc/kubernetes/pki/etcd/ca.key": []byte("etcd")}
			c.note(c.JoinPreflight(c.ctx, &Facts{}, []byte("kind: JoinConfiguration"), keys))
		},
		arrange: func(s *sandbox) {
			// The stubs stand for a mount namespace: what is written in it is gone afterwards.
			s.quietStub("/tools/unshare", `shift; sed 's| /| ./|' | "$@"; rm -r etc/kubernetes/pki/*`)
			s.stub("/tools/mount", "")
			s.quietStub("/usr/local/bin/kubeadm", `echo "$1 $2 $3 $(cat "$5") $(cat etc/kubernetes/pki/etcd/ca.key)" >>calls`)
		},
		ran: lines("mount -t tmpfs -o mode=700 kwiz ./etc/kubernetes/pki", "join phase preflight kind: JoinConfiguration etcd"),
	},
}
