package prepare

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"kwiz/steps/internal/lists"
)

// Where upstream's containerd looks by default. Debian's has another directory for the plugins.
const (
	usualPluginDir = "/opt/cni/bin"
	usualConfDir   = "/etc/cni/net.d"
)

var (
	// basicPlugins are those that CNI providers expect to find. loopback comes last: it shows that a copy is complete.
	basicPlugins = strings.Fields("tuning firewall bandwidth portmap ptp host-local bridge loopback")
	// otherStandardFiles are the rest of upstream's archive.
	otherStandardFiles = strings.Fields(
		"dhcp dummy host-device ipvlan macvlan sbr static tap vlan vrf LICENSE README.md")
)

// cni is where containerd looks for the CNI plugins and their configuration. A provider's DaemonSet puts its files in
// the same place on every node. If containerd looks elsewhere for the plugins, the node is Ready and starts no pod.
type cni struct {
	pluginDirs []string // nil if containerd's default applies
	confDir    string
}

func (d document) cni() cni {
	c := cni{confDir: cmp.Or(d.text(d.key(ofRuntime, "cni", "conf_dir")), usualConfDir)}
	if dir := d.text(d.key(ofRuntime, "cni", "bin_dir")); dir != "" {
		c.pluginDirs = []string{path.Clean(dir)}
		return c
	}
	dirs, _ := d.get(d.key(ofRuntime, "cni", "bin_dirs")).([]any)
	for _, dir := range dirs {
		if dir, isText := dir.(string); isText {
			c.pluginDirs = append(c.pluginDirs, path.Clean(dir))
		}
	}
	return c
}

func (c cni) orUsual() cni {
	if c.pluginDirs == nil {
		c.pluginDirs = []string{usualPluginDir}
	}
	return c
}

// cni is the peer's, with only those of its directories that hold a provider's plugin, or else with the one that a
// provider would use. It is zero if there is no peer with containerd.
func (tpl Template) cni() cni {
	effective := tpl.effective()
	if !effective.enablesCRI() {
		return cni{}
	}
	c := effective.cni().orUsual()
	inUse := lists.Filter(c.pluginDirs, func(dir string) bool {
		return slices.ContainsFunc(tpl.Peer.Plugins, func(plugin string) bool {
			name := path.Base(plugin)
			isStandard := slices.Contains(basicPlugins, name) || slices.Contains(otherStandardFiles, name)
			return path.Dir(plugin) == dir && !isStandard
		})
	})
	switch {
	case len(inUse) > 0:
		c.pluginDirs = inUse
	case slices.Contains(c.pluginDirs, usualPluginDir):
		c.pluginDirs = []string{usualPluginDir}
	default:
		c.pluginDirs = c.pluginDirs[:1]
	}
	return c
}

// adoptCNI sets in d what differs, and returns the diff.
func (d document) adoptCNI(current, want cni) (shown []string) {
	if len(lists.Without(want.pluginDirs, current.pluginDirs...)) > 0 {
		one, many := d.key(ofRuntime, "cni", "bin_dir"), d.key(ofRuntime, "cni", "bin_dirs")
		// containerd refuses to have both. Only 2.1 and later know bin_dirs, and they warn of bin_dir.
		if len(want.pluginDirs) > 1 || d.version() > 2 && d.get(many) != nil {
			d.remove(one)
			d.set(many, lists.Map(want.pluginDirs, func(dir string) any { return dir }))
		} else {
			d.remove(many)
			d.set(one, want.pluginDirs[0])
		}
		shown = change("CNI plugins in ", strings.Join(current.pluginDirs, ", "), strings.Join(want.pluginDirs, ", "))
	}
	if want.confDir != "" && path.Clean(current.confDir) != path.Clean(want.confDir) {
		d.set(d.key(ofRuntime, "cni", "conf_dir"), want.confDir)
		shown = append(shown, change("CNI configuration in ", current.confDir, want.confDir)...)
	}
	return shown
}

// UnreachablePlugins lists the directories in which the peer has its CNI providers' plugins, if they are several and
// the host's containerd can look in only one.
func UnreachablePlugins(h Host, tpl Template) []string {
	if dirs := tpl.cni().pluginDirs; len(dirs) > 1 && h.takesContainerd() && !tpl.abilities(h).pluginDirs {
		return dirs
	}
	return nil
}

// plugins lists the basic CNI plugins that the host lacks. They come from the peer, or, if that has none that the host
// can run, from where the host has them now.
func (tpl Template) plugins(h Host) (copies []Copy) {
	dirs := tpl.cni().pluginDirs
	if dirs == nil || slices.Contains(h.Plugins, path.Join(dirs[0], "loopback")) {
		return nil
	}
	var peers []string
	if tpl.PeerArch == h.Facts.Arch {
		peers = tpl.effective().cni().orUsual().pluginDirs
	}
	for _, name := range basicPlugins {
		to := path.Join(dirs[0], name)
		atPeer := slices.IndexFunc(peers, func(dir string) bool {
			return slices.Contains(tpl.Peer.Plugins, path.Join(dir, name))
		})
		own := slices.IndexFunc(h.Plugins, func(plugin string) bool { return path.Base(plugin) == name })
		switch {
		case slices.Contains(h.Plugins, to):
		case atPeer >= 0:
			copies = append(copies, Copy{From: path.Join(peers[atPeer], name), To: to})
		case own >= 0:
			copies = append(copies, Copy{From: h.Plugins[own], To: to, Local: true})
		}
	}
	return copies
}
