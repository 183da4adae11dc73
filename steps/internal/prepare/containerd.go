package prepare

import (
	"errors"
	"path"
	"slices"
	"strings"

	"kwiz/steps/internal/host"
)

// usesContainerd reports whether that is the host's runtime, or is to be.
func usesContainerd(f *host.Facts) bool {
	return f.Runtime == "" || strings.Contains(f.Runtime, "containerd")
}

// containerd puts the settings ahead of the install, which then keeps them.
func containerd(h Host, m Template) []Task {
	settings := Task{ID: "containerd-settings", Title: "Give containerd the cluster's settings", Files: slices.Concat(configFile(h, m), registryFiles(h, m), proxyFile(h, m))}
	packages := Task{ID: "packages", Packages: m.packages(h)}
	programs := Task{ID: "containerd-copy", Title: "Copy containerd from a control plane"}
	if !h.installed() && m.copiesContainerd(h) {
		programs.Copies = m.containerdFiles()
	}
	var names []string
	for _, choice := range packages.Packages {
		names = append(names, choice[strings.LastIndexByte(choice, ',')+1:])
	}
	packages.Title = "Install " + strings.Join(names, ", ")

	start := Task{ID: "containerd", Title: "Start containerd"}
	c := h.Containerd
	if c.Running {
		start.Title = "Restart containerd"
	}
	rereads := slices.ContainsFunc(settings.Files, func(f File) bool { return f.Path == configPath || path.Dir(f.Path) == dropIns })
	if !c.Running || !c.Enabled || c.Outdated || rereads {
		start.Tune = []string{"containerd"}
	}
	return []Task{settings, packages, programs, {ID: "plugins", Title: "Copy the standard network plug-ins", Copies: m.plugins(h)}, start}
}

func (h Host) installed() bool { return h.Programs["containerd"] != "" && h.Containerd.Unit != "" }

// Obstacle says why the host cannot be given a container runtime.
func Obstacle(h Host, m Template) error {
	switch {
	case h.Facts.Runtime != "" || h.installed():
		return nil
	case m.Peer != nil && m.Peer.Programs["containerd"] == "":
		return errors.New("the cluster's is not containerd, the only one that kwiz installs")
	case !m.copiesContainerd(h) && len(h.Facts.Managers) == 0:
		return errors.New("it has neither apt nor dnf to install containerd with")
	}
	return nil
}

// copiesContainerd reports whether the peer's came from its makers' archive, and so runs on any distribution.
func (m Template) copiesContainerd(h Host) bool {
	if m.Peer == nil || m.PeerArch != h.Facts.Arch {
		return false
	}
	program := m.Peer.Programs["containerd"]
	return strings.HasPrefix(program, "/usr/local/") || strings.HasPrefix(program, "/opt/")
}

// containerdFiles ends with the unit, by which a copy is known to be whole.
func (m Template) containerdFiles() []string {
	p := m.Peer.Programs
	return slices.DeleteFunc([]string{p["runc"], p["containerd-shim-runc-v2"], p["ctr"], p["containerd"], m.Peer.Containerd.Unit}, func(file string) bool { return file == "" })
}

func (m Template) packages(h Host) (choices []string) {
	if len(h.Facts.Managers) == 0 {
		return nil
	}
	if !h.installed() && !m.copiesContainerd(h) {
		choices = append(choices, "containerd.io,containerd") // Docker's build is the newer, where its source is set up
	}
	// What kubeadm insists on. Newer ones do without some, and so the peer may.
	for _, tool := range [][2]string{{"iptables", "iptables-nft,iptables"}, {"conntrack", "conntrack-tools,conntrack"}, {"ip", "iproute,iproute2"}} {
		if h.Programs[tool[0]] == "" && (m.Peer == nil || m.Peer.Programs[tool[0]] != "") {
			choices = append(choices, tool[1])
		}
	}
	return choices
}

// plugins are those that containerd and most network plug-ins count on finding.
func (m Template) plugins(h Host) []string {
	if m.Peer == nil || m.PeerArch != h.Facts.Arch {
		return nil
	}
	dir := parse(m.Peer.Containerd.Effective).pluginDir()
	if own := parse(h.Containerd.Effective); h.installed() && own.servesKubernetes() && own.pluginDir() != dir {
		return nil
	}
	if slices.Contains(h.Plugins, path.Join(dir, "loopback")) {
		return nil
	}
	plugins := slices.DeleteFunc(slices.Clone(m.Peer.Plugins), func(plugin string) bool { return path.Dir(plugin) != dir || slices.Contains(h.Plugins, plugin) })
	slices.Reverse(plugins) // loopback last, by which a copy is known to be whole
	return plugins
}
