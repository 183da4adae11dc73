package host

import (
	"fmt"
	"io"
	"strings"
	"testing"
)

func TestSetupReadsNowAndAtBoot(t *testing.T) {
	s := newSandbox(t, "find")
	s.put("/proc/filesystems", "nodev\toverlay\n")
	s.put("/proc/modules", "overlay 1 0\n")
	s.put("/proc/swaps", "Filename Type\n/swap file\n")
	s.put("/proc/sys/net/ipv4/ip_forward", "0\n")
	s.put("/etc/modules-load.d/own.conf", "#overlay\nbr_netfilter\n")
	s.put("/lib/sysctl.d/99-z.conf", "net.ipv4.ip_forward=2\n")
	s.put("/etc/sysctl.d/99-z.conf", "net.ipv6.conf.all.forwarding = 1\n")
	s.put("/etc/sysctl.d/10-a.conf", "net.ipv4.ip_forward=1\n")
	s.put("/run/sysctl.d/50-b.conf", "-net/ipv4/ip_forward = 0\n#net.ipv4.ip_forward=1\n")
	s.put("/etc/audit/a policy", "rules")
	s.stub("/tools/ip", `[ "$2" != route ] || [ "$3" != get ] || echo "$4 dev eth1 src 192.0.2.24 uid 0"`)

	got, err := s.host.Setup(t.Context(), []string{"192.0.2.11"}, []string{"/etc/audit", "/" + awkward})
	must(t, err)
	equal(t, "modules", fmt.Sprint(got.Modules), "map[br_netfilter:{false false true} overlay:{true true false}]")
	equal(t, "sysctls", fmt.Sprint(got.Sysctls, got.SysctlsAtBoot), "map[net/ipv4/ip_forward:0] map[net/ipv4/ip_forward:0 net/ipv6/conf/all/forwarding:1]")
	equal(t, "the rest", fmt.Sprint(got.Swapping, got.Routes, got.Binaries["containerd"]), "true map[192.0.2.11:192.0.2.24]")
	equal(t, "a file", string(got.Files["/etc/audit/a policy"].Content), "rules")
}

func TestTuneTouchesOnlyWhatItIsTold(t *testing.T) {
	s := newSandbox(t)
	for _, tool := range []string{"modprobe", "swapoff", "systemctl"} {
		s.stub("/tools/"+tool, "")
	}
	s.put("/proc/sys/net/ipv4/ip_forward", "0\n")
	must(t, s.host.Tune(t.Context(), "sysctls", "net/ipv4/ip_forward=1"))
	must(t, s.host.Tune(t.Context(), "modules", "overlay"))
	must(t, s.host.Tune(t.Context(), "swap"))
	equal(t, "forwarding", s.content("/proc/sys/net/ipv4/ip_forward"), "1\n")
	equal(t, "calls", s.content("/calls"), "modprobe overlay\nsystemctl mask --quiet swap.target\nswapoff -a\n")
}

func TestTheFirstPackageOnOfferIsTakenThroughTheProxy(t *testing.T) {
	s := newSandbox(t)
	s.host.Proxy = Proxy{HTTPS: "http://ops:hunter2@proxy.invalid", Exempt: []string{"a", "b"}}
	s.stub("/tools/dnf", `[ "$1" != install ] || exec sh -c 'echo "$https_proxy $no_proxy" >env'; [ "$4" = containerd ]`)
	must(t, s.host.GetOSPackages(t.Context(), Dnf, true, []string{"containerd.io,containerd"}))
	equal(t, "calls", s.content("/calls"), "dnf -q -y list containerd.io\ndnf -q -y list containerd\ndnf install -y containerd\n")
	equal(t, "environment", s.content("/env"), "http://ops:hunter2@proxy.invalid a,b\n")
	failsWith(t, s.host.GetOSPackages(t.Context(), Dnf, false, []string{"this,that"}), "no package source offers this or that")
}

func TestAJobGetsNoProxyAndOnlyTheExemptionsAskedFor(t *testing.T) {
	for _, proxy := range []Proxy{{Exempt: []string{"localhost"}}, {HTTP: "http://proxy.invalid", Exempt: []string{"localhost"}}} {
		h := Host{Proxy: proxy}
		if script, _ := h.withProxy("job", "", strings.NewReader("")); script != "" {
			t.Errorf("with %+v, a job starts with %s", proxy, script)
		}
		_, stdin := h.Exempting([]string{"cp1"}).withProxy("job", "", strings.NewReader("input"))
		if got, _ := io.ReadAll(stdin); string(got) != "\n\ncp1\ninput" {
			t.Errorf("with %+v, a job reads %q", proxy, got)
		}
	}
}
