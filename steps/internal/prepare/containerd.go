package prepare

import (
	"errors"
	"path"
	"slices"
	"strings"

	"kwiz/steps/internal/lists"
)

// containerd lists the tasks for containerd. The settings come before the install, which then keeps them.
func containerd(h Host, tpl Template, getsNamedFiles bool) []Task {
	settings := Task{ID: "containerd-settings", Title: "Configure containerd"}
	settings.Files = slices.Concat(configFile(h, tpl), registryFiles(h, tpl), proxyFile(h, tpl.Proxy))
	packages := Task{ID: "packages", Packages: tpl.packages(h)}
	binaries := Task{ID: "containerd-copy", Title: "Copy containerd from a control plane"}
	if tpl.copiesContainerd(h) {
		binaries.Copies = tpl.containerdFiles()
	}
	lastName := func(choice string) string { return choice[strings.LastIndexByte(choice, ',')+1:] }
	packages.Title = "Install " + strings.Join(lists.Map(packages.Packages, lastName), ", ")

	start := Task{ID: "containerd", Title: "Start containerd"}
	c := h.Containerd
	if c.Running {
		start.Title = "Restart containerd"
	}
	needsRestart := func(f File) bool { return f.Path == tpl.configPath(h) || path.Dir(f.Path) == dropIns }
	// containerd stays active if its CRI refuses the settings, so that is no proof.
	works := c.Running && !c.CRIDown
	if !works || !c.Enabled || c.Outdated || getsNamedFiles || slices.ContainsFunc(settings.Files, needsRestart) {
		start.Tune = []string{"containerd"}
	}
	plugins := Task{ID: "plugins", Title: "Copy the standard CNI plugins", Copies: tpl.plugins(h)}
	return []Task{settings, packages, binaries, plugins, start}
}

func (h Host) installed() bool { return h.Binaries["containerd"] != "" && h.Containerd.Unit != "" }

// takesContainerd is false for a host that runs another runtime, which it keeps.
func (h Host) takesContainerd() bool {
	return h.Facts.Runtime == "" || strings.Contains(h.Facts.Runtime, "containerd")
}

// Obstacle says why the host cannot be given a container runtime.
func Obstacle(h Host, tpl Template) error {
	switch {
	case h.Facts.Runtime != "" || h.installed():
		return nil
	case tpl.Peer != nil && tpl.Peer.Binaries["containerd"] == "":
		return errors.New("the cluster's runtime is not containerd, the only runtime that kwiz installs")
	case !tpl.copiesContainerd(h) && len(h.Facts.Managers) == 0:
		return errors.New("the host has neither apt nor dnf to install containerd with")
	}
	return nil
}

// copiesContainerd reports whether the host is to get the peer's containerd. It can if that is from the upstream
// archive, and so runs on any distribution, and if it can be written to the same place.
func (tpl Template) copiesContainerd(h Host) bool {
	if h.installed() || tpl.Peer == nil || tpl.PeerArch != h.Facts.Arch {
		return false
	}
	holds := func(dir string) bool {
		return within(tpl.Peer.Binaries["containerd"], dir) && !slices.Contains(h.ReadOnly, dir)
	}
	return holds("/usr/local") || holds("/opt")
}

// containerdFiles lists the files to copy. The unit comes last: its presence shows that the copy is complete.
func (tpl Template) containerdFiles() []Copy {
	p, c := tpl.Peer.Binaries, tpl.Peer.Containerd
	binaries := []string{p["runc"], p["containerd-shim-runc-v2"], p["ctr"], p["containerd"]}
	files := lists.Distinct(slices.Concat(binaries, c.Launchers, []string{c.Unit}))
	return lists.Map(files, func(file string) Copy { return Copy{From: file, To: file} })
}

func (tpl Template) packages(h Host) (choices []string) {
	if len(h.Facts.Managers) == 0 {
		return nil
	}
	if !h.installed() && !tpl.copiesContainerd(h) {
		choices = append(choices, "containerd.io,containerd") // Docker's build is newer, if its repository is set up
	}
	// kubeadm requires these tools. Newer versions do without some, so the peer may lack them.
	for _, tool := range []struct{ binary, packages string }{
		{"iptables", "iptables-nft,iptables"}, {"conntrack", "conntrack-tools,conntrack"}, {"ip", "iproute,iproute2"},
	} {
		if h.Binaries[tool.binary] == "" && (tpl.Peer == nil || tpl.Peer.Binaries[tool.binary] != "") {
			choices = append(choices, tool.packages)
		}
	}
	return choices
}
