// Package prepare works out what a host lacks to become a node. It does no I/O.
package prepare

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"strings"

	"kwiz/steps/internal/host"
)

// Template is what a cluster expects of a node's host.
type Template struct {
	Peer         *host.Setup // a control plane's setup; nil if the cluster is not yet created
	PeerArch     string
	Cgroupfs     bool              // the kubelets' driver, rather than systemd
	Sandbox      string            // the pause image, if there is no peer
	Swap, IPv6   bool              // the kubelets tolerate swap; the pods have IPv6 addresses
	ImageMirrors map[string]string // by registry
	Proxy        host.Proxy
	Patches      string // the directory of kubeadm's patches, if all hosts have the same
	Lacked       Lacked // of the files that Wanted lists
}

// Host is a host that is to join.
type Host struct {
	*host.Setup
	Facts *host.Facts
}

// Task is one change to a host. Its parts are done in the order of the fields.
type Task struct {
	ID, Title string
	Files     []File
	Packages  []string // for host.GetOSPackages
	Copies    []Copy
	Tune      []string // for host.Tune
}

// Copy is a binary or a unit's file to copy from the peer, or if Local from elsewhere on the host.
type Copy struct {
	From, To string
	Local    bool
}

// File is a file to write.
type File struct {
	Path string
	host.File
	Shown []string // lines for a review, each after + or -, and without secrets
}

// Tasks lists what the host lacks, in the order to do it. What is right already is left alone.
func Tasks(h Host, tpl Template) []Task {
	tasks := []Task{swap(h, tpl), modules(h, tpl), sysctls(h, tpl)}
	tasks = append(tasks, peerFiles(h, tpl)...)
	if h.takesContainerd() {
		isNamed := func(t Task) bool { return t.ID == namedFilesTask && !t.empty() }
		tasks = append(tasks, containerd(h, tpl, slices.ContainsFunc(tasks, isNamed))...)
	}
	return slices.DeleteFunc(tasks, Task.empty)
}

func (t Task) empty() bool { return len(t.Files)+len(t.Packages)+len(t.Copies)+len(t.Tune) == 0 }

// ownFile is a file that kwiz generates. It holds no secrets, so the review shows every line.
func ownFile(path string, lines []string) []File {
	f := File{Path: path, File: host.File{Mode: 0o644}}
	for _, line := range lines {
		f.Content, f.Shown = append(f.Content, line+"\n"...), append(f.Shown, "+"+line)
	}
	return []File{f}
}

// lacking lists those of the files that the host does not have as they are.
func lacking(have *host.Setup, files map[string]File) (missing []File) {
	for _, path := range slices.Sorted(maps.Keys(files)) {
		if own, exists := have.Files[path]; !exists || !bytes.Equal(own.Content, files[path].Content) {
			missing = append(missing, files[path])
		}
	}
	return missing
}

func within(name, dir string) bool {
	return strings.HasPrefix(name+"/", strings.TrimSuffix(dir, "/")+"/")
}

const (
	fstab       = "/etc/fstab"
	modulesFile = "/etc/modules-load.d/kwiz.conf"
	sysctlFile  = "/etc/sysctl.d/zz-kwiz.conf" // after 99-sysctl.conf, where hardening guides turn forwarding off
)

func swap(h Host, tpl Template) Task {
	t := Task{ID: "swap", Title: "Disable swap permanently"}
	if tpl.Swap {
		return t
	}
	edited := File{Path: fstab, File: host.File{Mode: h.Files[fstab].Mode}}
	for line := range strings.Lines(string(h.Files[fstab].Content)) {
		f := strings.Fields(line)
		isSwap := len(f) > 2 && f[0][0] != '#' && f[2] == "swap"
		if isSwap && (len(f) == 3 || !slices.Contains(strings.Split(f[3], ","), "noauto")) {
			edited.Shown = append(edited.Shown, "-"+strings.Join(f, " "), "+# "+strings.Join(f, " "))
			line = "# " + line
		}
		edited.Content = append(edited.Content, line...)
	}
	if edited.Shown != nil {
		t.Files = []File{edited}
	}
	if h.Swapping {
		t.Tune = []string{"swap"}
	}
	return t
}

// bridged reports whether the CNI plugin may need bridges to pass through iptables. Not all do.
func (tpl Template) bridged() bool {
	return tpl.Peer == nil || tpl.Peer.Sysctls["net/bridge/bridge-nf-call-iptables"] == "1"
}

// Modules lists the kernel modules that kwiz loads.
func (tpl Template) Modules() []string {
	if tpl.bridged() {
		return []string{"overlay", "br_netfilter"}
	}
	return []string{"overlay"}
}

func modules(h Host, tpl Template) Task {
	builtIn := func(name string) bool { return h.Modules[name].Live && !h.Modules[name].Loaded }
	wanted := slices.DeleteFunc(tpl.Modules(), builtIn)
	t := Task{ID: "modules", Title: "Load kernel modules " + strings.Join(wanted, " and ")}
	if slices.ContainsFunc(wanted, func(name string) bool { return !h.Modules[name].AtBoot }) {
		t.Files = ownFile(modulesFile, wanted)
	}
	if absent := slices.DeleteFunc(wanted, func(name string) bool { return h.Modules[name].Live }); len(absent) > 0 {
		t.Tune = append([]string{"modules"}, absent...)
	}
	return t
}

func sysctls(h Host, tpl Template) Task {
	wanted := map[string]string{"net/ipv4/ip_forward": "1"}
	if tpl.bridged() {
		wanted["net/bridge/bridge-nf-call-iptables"] = "1"
	}
	if tpl.IPv6 && tpl.bridged() {
		wanted["net/bridge/bridge-nf-call-ip6tables"] = "1"
	}
	if tpl.IPv6 {
		wanted["net/ipv6/conf/all/forwarding"] = "1"
		// A host that forwards ignores routers' advertisements, and would lose the default route that it has from them.
		for key, value := range h.Sysctls {
			if strings.HasSuffix(key, "/accept_ra") && value != "0" {
				wanted[key] = "2"
			}
		}
	}
	if tpl.Peer != nil && tpl.Peer.Sysctls[reservedPorts] != "" {
		wanted[reservedPorts] = joinPorts(tpl.Peer.Sysctls[reservedPorts], h.Sysctls[reservedPorts])
	}

	t := Task{ID: "sysctls", Title: "Enable IP forwarding"}
	var lines, live []string
	persistent := true
	acceptRAFirst := func(a, b string) int {
		return cmp.Or(strings.Count(b, "accept_ra")-strings.Count(a, "accept_ra"), cmp.Compare(a, b))
	}
	for _, key := range slices.SortedFunc(maps.Keys(wanted), acceptRAFirst) {
		lines = append(lines, strings.NewReplacer("/", ".", ".", "/").Replace(key)+" = "+wanted[key])
		atBoot, said := h.SysctlsAtBoot[key]
		if key == reservedPorts {
			atBoot = joinPorts(atBoot)
		}
		onByDefault := !said && strings.HasPrefix(key, "net/bridge/")
		persistent = persistent && (atBoot == wanted[key] || onByDefault)
		if h.Sysctls[key] != wanted[key] {
			live = append(live, key+"="+wanted[key])
		}
	}
	if !persistent {
		t.Files = ownFile(sysctlFile, lines)
	}
	if live == nil {
		t.Title = "Enable IP forwarding at boot"
	} else {
		t.Tune = append([]string{"sysctls"}, live...)
	}
	if wanted[reservedPorts] != "" {
		t.Title = "Enable IP forwarding, reserve ports " + wanted[reservedPorts]
	}
	return t
}
