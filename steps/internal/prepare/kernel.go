package prepare

import (
	"cmp"
	"maps"
	"slices"
	"strings"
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
	edited := File{Path: fstab}
	edited.Mode = h.Files[fstab].Mode
	for line := range strings.Lines(string(h.Files[fstab].Content)) {
		if f := strings.Fields(line); len(f) > 2 && f[0][0] != '#' && f[2] == "swap" && (len(f) == 3 || !slices.Contains(strings.Split(f[3], ","), "noauto")) {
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

// bridged reports whether the network plug-in may need bridges to pass through iptables. Not all do.
func (m Template) bridged() bool {
	return m.Peer == nil || m.Peer.Sysctls["net/bridge/bridge-nf-call-iptables"] == "1"
}

func modules(h Host, m Template) Task {
	wanted := []string{"overlay"}
	if m.bridged() {
		wanted = append(wanted, "br_netfilter")
	}
	wanted = slices.DeleteFunc(wanted, func(name string) bool { return h.Modules[name].Live && !h.Modules[name].Loaded })
	t := Task{ID: "modules", Title: "Load " + strings.Join(wanted, " and ") + ", now and at boot"}
	if slices.ContainsFunc(wanted, func(name string) bool { return !h.Modules[name].AtBoot }) {
		t.Files = written(modulesFile, wanted)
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
	first := func(key string) int { return -strings.Count(key, "accept_ra") }
	for _, key := range slices.SortedFunc(maps.Keys(wanted), func(a, b string) int { return cmp.Or(first(a)-first(b), cmp.Compare(a, b)) }) {
		lines = append(lines, strings.NewReplacer("/", ".", ".", "/").Replace(key)+" = "+wanted[key])
		atBoot, said := h.SysctlsAtBoot[key]
		persistent = persistent && (atBoot == wanted[key] || !said && strings.HasPrefix(key, "net/bridge/")) // those start at 1
		if h.Sysctls[key] != wanted[key] {
			live = append(live, key+"="+wanted[key])
		}
	}
	if !persistent {
		t.Files = written(sysctlFile, lines)
	}
	if live == nil {
		t.Title = "Keep forwarding on at boot"
	} else {
		t.Tune = append([]string{"sysctls"}, live...)
	}
	return t
}
