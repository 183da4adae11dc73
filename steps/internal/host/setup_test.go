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
	failsWith(t, s.host.GetOSPackages(t.Context(), Dnf, false, []string{"this,that"}), "no package repository offers this or that")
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

func TestSetupReadsTheConfigurationThatTheUnitNames(t *testing.T) {
	for words, want := range map[string]string{
		"":                           "",
		"--log-level=info -c ./a":    "/a",
		"--config=./a":               "/a",
		"--config ${CONTAINERD_CFG}": "/a",
	} {
		s := newSandbox(t, "find")
		s.put("/a", "own")
		s.put("/unit", "Environment=A=b CONTAINERD_CFG=./a\nMainPID=0\nDropInPaths=./start.conf ./limits.conf\n"+
			"ExecStart={ path=./opt/bin/containerd ; argv[]=./opt/bin/containerd "+words+" ; ignore_errors=no }\n")
		s.put("/start.conf", "ExecStart=\n")
		s.put("/limits.conf", "ExecStartPre=\n")
		s.stub("/tools/systemctl", "cat unit")
		s.stub("/tools/containerd", "exit 1")
		s.stub("/opt/bin/containerd", `echo "# $*"; echo "  bin_dirs = ['./one/', './two']"`)
		s.stub("/one/loopback", "")
		s.stub("/two/calico", "")

		got, err := s.host.Setup(t.Context(), nil, nil)
		must(t, err)
		equal(t, "the file for "+words, got.Containerd.Config, want)
		equal(t, "dumped", strings.HasPrefix(string(got.Containerd.Effective), "# --config ./a config dump"), want != "")
		equal(t, "read", len(got.Files["/a"].Content) > 0, want != "")
		equal(t, "the rest", fmt.Sprint(got.Plugins, got.Containerd.Launchers), "[/one/loopback /two/calico] [/start.conf]")
	}
}

func TestTraits(t *testing.T) {
	const chain = "table inet filter {\n\tchain input {\n\t\ttype filter hook input priority filter; policy %s\n\t}\n" +
		"\tchain other {\n\t\tdrop\n\t}\n}\n"
	for _, c := range []struct{ firewalld, iptables, nft, want string }{
		{"inactive", "-P INPUT ACCEPT\n-A INPUT -j KUBE-FIREWALL\n-A INPUT -s 192.0.2.9/32 -j DROP", fmt.Sprintf(chain, "accept;"), ""},
		{"active", "", "", "firewalld"},
		{"inactive", "-P INPUT DROP\n-A INPUT -j ufw-before-input", "", "ufw"},
		{"inactive", "-P INPUT ACCEPT\n-A INPUT -j REJECT --reject-with icmp-host-prohibited", "", "iptables"},
		{"inactive", "-P INPUT ACCEPT", fmt.Sprintf(chain, "drop;"), "nftables"},
		{"inactive", "", fmt.Sprintf(chain, "accept;\n\t\tcounter drop"), "nftables"},
	} {
		s := newSandbox(t)
		for tool, answer := range map[string]string{"systemctl": c.firewalld, "iptables": c.iptables, "nft": c.nft} {
			s.put("/"+tool+".answer", answer)
			s.stub("/tools/"+tool, "cat "+tool+".answer")
		}
		s.put("/proc/modules", "vxlan 1 0\nip_vs_rr 1 0\n")
		s.put("/sys/fs/selinux/enforce", "1")
		s.mkdir("/sys/module/overlay")
		s.stub("/tools/modprobe", `case $3 in ipip) echo insmod ipip.ko ;; br_netfilter) echo 'install /bin/true ' ;; *) exit 1 ;; esac`)
		got, err := s.host.Traits(t.Context(), []string{"overlay", "br_netfilter", "vxlan", "ip_vs", "ipip"})
		must(t, err)
		equal(t, "traits", fmt.Sprint(*got), "{[vxlan] [vxlan overlay ipip] true "+c.want+" false}")
	}
}

func TestAnActiveContainerdMayHaveNoCRI(t *testing.T) {
	const line = "io.containerd.grpc.v1   cri   %s   %s        \nio.containerd.cri.v1   images   -   ok\n"
	for plugins, want := range map[string]bool{
		fmt.Sprintf(line, "linux/amd64", "ok"):  false,
		fmt.Sprintf(line, "-", "ok"):            false,
		fmt.Sprintf(line, "-", "error"):         true,
		"io.containerd.grpc.v1  content  -  ok": true,
	} {
		s := newSandbox(t, "find")
		s.put("/plugins", plugins)
		s.stub("/tools/systemctl", "echo ActiveState=active")
		s.stub("/tools/containerd", "")
		s.stub("/tools/ctr", "cat plugins")
		got, err := s.host.Setup(t.Context(), nil, nil)
		must(t, err)
		equal(t, plugins, got.Containerd.CRIDown, want)
	}
}

func TestBinariesAndScriptsAreFoundWithoutTheirContent(t *testing.T) {
	s := newSandbox(t)
	s.stub("/opt/script", "")
	s.put("/opt/binary", "\x7fELF"+strings.Repeat("x", 1<<20))
	got, err := s.host.FindFiles(t.Context(), "/opt/*")
	must(t, err)
	equal(t, "found", fmt.Sprint(got), "map[/opt/binary:{[] true} /opt/script:{[] false}]")
}
