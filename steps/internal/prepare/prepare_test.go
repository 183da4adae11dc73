package prepare

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"kwiz/steps/internal/host"
	"kwiz/steps/internal/lists"
)

const (
	oneX = `version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "images.example/pause:3.10"
containerd.runtimes.runc = { runtime_type = "io.containerd.runc.v2", options = { SystemdCgroup = true } }
`
	twoX = `version = 3
[plugins.'io.containerd.cri.v1.images'.pinned_images]
sandbox = 'images.example/pause:3.10'
[plugins.'io.containerd.cri.v1.runtime'.containerd.runtimes.runc.options]
SystemdCgroup = true
`
	login = "[plugins.\"io.containerd.grpc.v1.cri\".registry.configs.\"images.example\".auth]\npassword = \"hunter2\"\n"
)

// ready is a host that lacks nothing.
func ready(config string) Host {
	on := map[string]string{"net/ipv4/ip_forward": "1", "net/bridge/bridge-nf-call-iptables": "1"}
	h := Host{
		Facts: &host.Facts{Arch: "amd64", Managers: []host.Manager{host.Apt}, State: host.State{Runtime: "unix:///run/containerd/containerd.sock", Files: host.Files{}}},
		Setup: &host.Setup{
			Modules: map[string]host.Module{"overlay": {Live: true}, "br_netfilter": {Live: true, Loaded: true, AtBoot: true}},
			Sysctls: on, SysctlsAtBoot: map[string]string{"net/ipv4/ip_forward": "1"},
			Binaries:   map[string]string{"containerd": "/usr/bin/containerd", "runc": "/usr/bin/runc", "iptables": "/sbin/iptables"},
			Containerd: host.Containerd{Unit: "/lib/systemd/system/containerd.service", Running: true, Enabled: true},
			Files:      map[string]host.File{},
		},
	}
	h.put(usualConfig, config)
	return h
}

func (h Host) put(name, text string) {
	h.Files[name] = host.File{Content: []byte(text), Mode: 0o644}
	if name == usualConfig && h.Binaries["containerd"] != "" {
		h.Containerd.Effective = []byte(text)
	} else if within(name, dropIns) {
		h.Facts.Files[name] = []byte(text)
	}
}

func fresh() Host {
	return Host{Facts: &host.Facts{Arch: "amd64", Managers: []host.Manager{host.Dnf}, State: host.State{Files: host.Files{}}}, Setup: &host.Setup{Files: map[string]host.File{}}}
}

func like(peer Host) Template { return Template{Peer: peer.Setup, PeerArch: peer.Facts.Arch} }

// outline gives each task as its ID, and what it installs, copies and tunes.
func outline(tasks []Task) string {
	var lines []string
	for _, t := range tasks {
		lines = append(lines, strings.Join(slices.Concat([]string{t.ID}, t.Packages, lists.Map(t.Copies, func(c Copy) string { return c.To }), t.Tune[min(1, len(t.Tune)):]), " "))
	}
	return strings.Join(lines, "; ")
}

func write(h Host, tasks []Task) (shown string) {
	for _, t := range tasks {
		for _, f := range t.Files {
			h.put(f.Path, string(f.Content))
			shown += strings.Join(f.Shown, "\n") + "\n"
		}
	}
	return shown
}

func equal(t *testing.T, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %#v\nwant %#v", got, want)
	}
}

func TestTasks(t *testing.T) {
	for name, c := range map[string]struct {
		spoil func(*Host, *Template)
		want  string
	}{
		"all is right":                 {func(*Host, *Template) {}, ""},
		"right, in a newer containerd": {func(h *Host, _ *Template) { h.put(usualConfig, twoX) }, ""},
		"a fresh host": {
			func(h *Host, _ *Template) { *h = fresh() },
			"modules overlay br_netfilter; sysctls net/bridge/bridge-nf-call-iptables=1 net/ipv4/ip_forward=1; containerd-settings; " +
				"packages containerd.io,containerd iptables-nft,iptables; containerd",
		},
		"the peer's containerd came as an archive": {func(h *Host, m *Template) {
			delete(h.Binaries, "containerd")
			m.Peer.Binaries["containerd"], m.Peer.Plugins = "/usr/local/bin/containerd", []string{"/opt/cni/bin/loopback", "/opt/cni/bin/bridge", "/usr/lib/cni/ptp"}
		}, "containerd-copy /usr/bin/runc /usr/local/bin/containerd /lib/systemd/system/containerd.service; plugins /opt/cni/bin/bridge /opt/cni/bin/loopback"},
		"the peers do without bridges": {func(h *Host, m *Template) {
			m.Peer.Sysctls, h.Sysctls = nil, map[string]string{"net/ipv4/ip_forward": "1"}
			delete(h.Modules, "br_netfilter")
		}, ""},
		"right only until the next boot": {func(h *Host, _ *Template) {
			h.Modules["br_netfilter"], h.SysctlsAtBoot, h.Containerd.Enabled = host.Module{Live: true, Loaded: true}, nil, false
		}, "modules; sysctls; containerd"},
		"IPv6 keeps its default route": {
			func(h *Host, m *Template) { m.IPv6, h.Sysctls["net/ipv6/conf/eth0/accept_ra"] = true, "1" },
			"sysctls net/ipv6/conf/eth0/accept_ra=2 net/bridge/bridge-nf-call-ip6tables=1 net/ipv6/conf/all/forwarding=1",
		},
		"swap":                     {func(h *Host, _ *Template) { h.Swapping = true }, "swap"},
		"swap that is tolerated":   {func(h *Host, m *Template) { h.Swapping, m.Swap = true, true }, ""},
		"the other driver":         {func(_ *Host, m *Template) { m.Cgroupfs = true }, "containerd-settings; containerd"},
		"edited and not restarted": {func(h *Host, _ *Template) { h.Containerd.Outdated = true }, "containerd"},
		"another runtime":          {func(h *Host, m *Template) { h.Facts.Runtime, m.Cgroupfs = "unix:///run/crio/crio.sock", true }, ""},
	} {
		t.Run(name, func(t *testing.T) {
			h, m := ready(oneX), like(ready(oneX))
			c.spoil(&h, &m)
			equal(t, outline(Tasks(h, m)), c.want)
		})
	}
}

func TestOnlySwapLeavesFstab(t *testing.T) {
	const others = "# /swap none swap sw\r\n//nas/x /x cifs password=hunter2 0 0\n/spare none swap noauto 0 0\n"
	h := ready(oneX)
	h.put(fstab, others+"UUID=1\tnone swap sw 0 0")
	equal(t, write(h, Tasks(h, like(h))), "-UUID=1 none swap sw 0 0\n+# UUID=1 none swap sw 0 0\n")
	equal(t, string(h.Files[fstab].Content), others+"# UUID=1\tnone swap sw 0 0")
}

func TestEveryConfigurationEndsWithTheClustersSettings(t *testing.T) {
	for _, peer := range []string{oneX + login, twoX, "imports = ['/etc/elsewhere.toml']\n" + oneX} {
		for _, own := range []string{"", "broken [", `disabled_plugins = ["cri"]`, "root = '/data'", "version = 2\nroot = '/data'", "version = 3\nroot = '/data'"} {
			h, m := ready(own), like(ready(peer))
			m.ImageMirrors = map[string]string{"docker.io": "https://cache.example"}
			m.Proxy = host.Proxy{HTTPS: "http://ops:hunter2%21@proxy.example", Exempt: []string{"localhost"}}
			wanted := Wanted(h, m)
			shown := write(h, Tasks(h, m))

			d := parse(h.Files[usualConfig].Content)
			got, proxy := d.settings(), string(h.Facts.Files[dropIns+"/http-proxy.conf"])
			switch {
			case !got.systemd || got.sandbox != "images.example/pause:3.10" || !d.enablesCRI(),
				d["imports"] != nil && !slices.Contains(wanted, "/etc/elsewhere.toml"),
				(got.registry.inline["configs"] != nil) != strings.Contains(peer, login), !slices.Contains(got.registry.dirs, RegistryDir),
				!strings.Contains(string(h.Files[RegistryDir+"/docker.io/hosts.toml"].Content), `[host."https://cache.example"]`),
				!strings.Contains(proxy, `"HTTPS_PROXY=http://ops:hunter2%%21@proxy.example"`):
				t.Errorf("from %q, beside %q, came\n%s%s", own, peer, h.Files[usualConfig].Content, proxy)
			case strings.Contains(own, "/data") && d["root"] != "/data", d.version() > max(2, parse([]byte(own)).version()):
				t.Errorf("%q became\n%s", own, h.Files[usualConfig].Content)
			case strings.Contains(shown, "hunter2"):
				t.Errorf("a password is shown in\n%s", shown)
			}
			equal(t, outline(Tasks(h, m)), "")
		}
	}
}

func TestNoProxyFollowsTheHosts(t *testing.T) {
	const before = "[Service]\n# no_proxy=old\nEnvironment=\"HTTP_PROXY=http://p:3128\" \"NO_PROXY=%s\"\n"
	f := &host.Facts{State: host.State{Files: host.Files{dropIns + "/p.conf": []byte(strings.Replace(before, "%s", "own.example,192.0.2.0/24,w1,w10", 1))}}}
	files := Reexempt(f, []string{"192.0.2.24", "2001:db8::24", "w4", "w4.own.example"}, []string{"w1", "192.0.2.21"})
	equal(t, string(files[0].Content), strings.Replace(before, "%s", "own.example,192.0.2.0/24,w10,2001:db8::24,w4", 1))
	equal(t, len(Reexempt(f, []string{"192.0.2.24"}, nil)), 0)
	equal(t, len(Reexempt(&host.Facts{}, []string{"w4"}, nil)), 0)
}

const (
	// As containerd 2.3 dumps it, less most defaults.
	versionFour = `version = 4
root = '/data'
[plugins.'io.containerd.server.v1.metrics']
address = '127.0.0.1:1338'
[plugins.'io.containerd.cri.v1.images']
snapshotter = 'native'
use_local_image_pull = false
pinned_images.sandbox = 'images.example/pause:3.10'
[plugins.'io.containerd.cri.v1.runtime']
enable_unprivileged_ports = true
cni = { bin_dir = '', bin_dirs = ['/opt/cni/bin'], conf_dir = '/etc/cni/net.d' }
containerd.runtimes.runc.options.SystemdCgroup = true
containerd.runtimes.kata.runtime_type = 'io.containerd.kata.v2'
`
	debians  = oneX + "cni.bin_dir = '/usr/lib/cni'\n"
	twoPaths = RegistryDir + ":/etc/docker/certs.d"
)

// apply writes what the host lacks, and returns its configuration.
func apply(h Host, tpl Template) document {
	write(h, Tasks(h, tpl))
	return parse(h.Files[tpl.configPath(h)].Content)
}

func TestANewHostLooksForCNIPluginsWhereItsPeerDoes(t *testing.T) {
	twoDirs := strings.Replace(versionFour, "['/opt/cni/bin']", "['/a', '/b']", 1)
	for name, c := range map[string]struct {
		own, peer, plugins, want string
		unreachable              bool
	}{
		"Debian's beside upstream's": {own: debians, peer: oneX, want: "{[/opt/cni/bin] /etc/cni/net.d}"},
		"the other way round":        {own: oneX, peer: debians + "cni.conf_dir = '/c'", want: "{[/usr/lib/cni] /c}"},
		"2.1 beside Debian's":        {own: versionFour, peer: debians, want: "{[/usr/lib/cni] /etc/cni/net.d}"},
		"a package to come":          {peer: oneX, want: "{[/opt/cni/bin] /etc/cni/net.d}"},
		"one of two is in use":       {own: oneX, peer: twoDirs, plugins: "/a/vlan /b/calico", want: "{[/b] /etc/cni/net.d}"},
		"both are":                   {own: versionFour, peer: twoDirs, plugins: "/a/multus /b/calico", want: "{[/a /b] /etc/cni/net.d}"},
		"and 1.x takes one":          {own: oneX, peer: twoDirs, plugins: "/a/multus /b/calico", want: "{[/a] /etc/cni/net.d}", unreachable: true},
	} {
		t.Run(name, func(t *testing.T) {
			h, tpl := ready(c.own), like(ready(c.peer))
			if c.own == "" {
				h = fresh()
			}
			tpl.Peer.Plugins = strings.Fields(c.plugins)
			equal(t, UnreachablePlugins(h, tpl) != nil, c.unreachable)
			equal(t, fmt.Sprint(apply(h, tpl).cni()), c.want)
			equal(t, configFile(h, tpl), []File(nil))
		})
	}
}

func TestPluginsOfAnotherArchitectureAreNotCopied(t *testing.T) {
	h, tpl := ready(debians), like(ready(oneX))
	h.Plugins, tpl.Peer.Plugins = []string{"/usr/lib/cni/loopback"}, []string{"/opt/cni/bin/loopback"}
	equal(t, tpl.plugins(h), []Copy{{From: "/opt/cni/bin/loopback", To: "/opt/cni/bin/loopback"}})
	tpl.PeerArch = "arm64"
	equal(t, tpl.plugins(h), []Copy{{From: "/usr/lib/cni/loopback", To: "/opt/cni/bin/loopback", Local: true}})
}

func TestAPeersNewerFileIsRewrittenForAnyContainerd(t *testing.T) {
	equal(t, apply(fresh(), like(ready(versionFour))), parse([]byte(`version = 2
root = '/data'
metrics.address = '127.0.0.1:1338'
[plugins.'io.containerd.cri.v1.images']
use_local_image_pull = false
[plugins.'io.containerd.grpc.v1.cri']
enable_unprivileged_ports = true
sandbox_image = 'images.example/pause:3.10'
cni = { bin_dir = '/opt/cni/bin', conf_dir = '/etc/cni/net.d' }
containerd.snapshotter = 'native'
containerd.runtimes.runc = { runtime_type = 'io.containerd.runc.v2', options = { SystemdCgroup = true } }
containerd.runtimes.kata.runtime_type = 'io.containerd.kata.v2'
`)))
}

func TestAListOfRegistryDirectoriesIsNotLeftToTheTransferService(t *testing.T) {
	list, peer := "registry.config_path = '"+twoPaths+"'\n", ready(oneX+"registry.config_path = '"+RegistryDir+"'")
	peer.put(RegistryDir+"/docker.io/hosts.toml", "server = 'https://cache.example'")
	for own, want := range map[string]string{
		oneX + list: twoPaths + " false",
		strings.Replace(versionFour, "snapshotter", list+"snapshotter", 1): twoPaths + " true",
		versionFour: RegistryDir + " false",
	} {
		got := apply(ready(own), like(peer)).registry()
		equal(t, fmt.Sprint(strings.Join(got.dirs, ":"), " ", got.localPull), want)
	}
}

func TestTheFileThatTheUnitNamesIsTheOneThatCounts(t *testing.T) {
	peer := ready(`disabled_plugins = ["cri"]`)
	peer.Containerd.Config, peer.Containerd.Effective = "/etc/peer.toml", []byte(versionFour)
	peer.put("/etc/peer.toml", versionFour)

	h := ready("")
	h.Containerd.Config = "/etc/own.toml"
	equal(t, outline(Tasks(h, like(peer))), "containerd-settings; containerd")
	apply(h, like(peer))
	equal(t, parse(h.Files["/etc/own.toml"].Content)["root"], "/data")

	// A copy of the peer's containerd comes with the drop-in that names its file, unless there is no room for it.
	peer.Binaries["containerd"], peer.Containerd.Launchers = "/usr/local/bin/containerd", []string{dropIns + "/start.conf"}
	h = fresh()
	equal(t, strings.Contains(outline(Tasks(h, like(peer))), "start.conf"), true)
	apply(h, like(peer))
	equal(t, string(h.Files["/etc/peer.toml"].Content), versionFour)
	h.ReadOnly = []string{"/usr/local"}
	equal(t, strings.Contains(outline(Tasks(h, like(peer))), "packages containerd.io"), true)
}
