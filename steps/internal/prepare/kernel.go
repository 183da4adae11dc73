package prepare

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"kwiz/steps/internal/host"
)

const (
	fstab       = "/etc/fstab"
	modulesFile = "/etc/modules-load.d/kwiz.conf"
	sysctlFile  = "/etc/sysctl.d/zz-kwiz.conf" // after 99-sysctl.conf, where hardening guides turn forwarding off
)

func swap(h Host, m Template) Task {
	t := Task{ID: "swap", Title: "Turn swap off, now and at boot"}
	if m.Swap {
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
func (m Template) bridged() bool {
	return m.Peer == nil || m.Peer.Sysctls["net/bridge/bridge-nf-call-iptables"] == "1"
}

func modules(h Host, m Template) Task {
	wanted := []string{"overlay"}
	if m.bridged() {
		wanted = append(wanted, "br_netfilter")
	}
	builtIn := func(name string) bool { return h.Modules[name].Live && !h.Modules[name].Loaded }
	wanted = slices.DeleteFunc(wanted, builtIn)
	t := Task{ID: "modules", Title: "Load " + strings.Join(wanted, " and ") + ", now and at boot"}
	if slices.ContainsFunc(wanted, func(name string) bool { return !h.Modules[name].AtBoot }) {
		t.Files = ownFile(modulesFile, wanted)
	}
	if absent := slices.DeleteFunc(wanted, func(name string) bool { return h.Modules[name].Live }); len(absent) > 0 {
		t.Tune = append([]string{"modules"}, absent...)
	}
	return t
}

func sysctls(h Host, m Template) Task {
	wanted := map[string]string{"net/ipv4/ip_forward": "1"}
	if m.bridged() {
		wanted["net/bridge/bridge-nf-call-iptables"] = "1"
	}
	if m.IPv6 && m.bridged() {
		wanted["net/bridge/bridge-nf-call-ip6tables"] = "1"
	}
	if m.IPv6 {
		wanted["net/ipv6/conf/all/forwarding"] = "1"
		// A host that forwards ignores routers' advertisements, and would lose the default route that it has from them.
		for key, value := range h.Sysctls {
			if strings.HasSuffix(key, "/accept_ra") && value != "0" {
				wanted[key] = "2"
			}
		}
	}

	t := Task{ID: "sysctls", Title: "Turn forwarding on, now and at boot"}
	var lines, live []string
	persistent := true
	acceptRAFirst := func(a, b string) int {
		return cmp.Or(strings.Count(b, "accept_ra")-strings.Count(a, "accept_ra"), cmp.Compare(a, b))
	}
	for _, key := range slices.SortedFunc(maps.Keys(wanted), acceptRAFirst) {
		lines = append(lines, strings.NewReplacer("/", ".", ".", "/").Replace(key)+" = "+wanted[key])
		atBoot, said := h.SysctlsAtBoot[key]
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
		t.Title = "Keep forwarding on at boot"
	} else {
		t.Tune = append([]string{"sysctls"}, live...)
	}
	return t
}
