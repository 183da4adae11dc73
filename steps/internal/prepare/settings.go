package prepare

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"kwiz/steps/internal/host"
	"kwiz/steps/internal/release"
)

const usualConfig = "/etc/containerd/config.toml"

// configOf is the file that a host's containerd reads.
func configOf(s *host.Setup) string { return cmp.Or(s.Containerd.Config, usualConfig) }

// configPath is the file that the host's containerd reads, or will read once it is there.
func (tpl Template) configPath(h Host) string {
	if tpl.copiesContainerd(h) {
		return configOf(tpl.Peer)
	}
	return configOf(h.Setup)
}

// SettingsPaths lists the files and directories in which a host's containerd has its settings, beside the usual file.
func SettingsPaths(s *host.Setup) []string {
	paths := parse(s.Containerd.Effective).registry().dirs
	if configOf(s) != usualConfig {
		paths = append(paths, configOf(s))
	}
	return paths
}

// effective is the peer's configuration, with its defaults and imports.
func (tpl Template) effective() document {
	if tpl.Peer == nil {
		return document{}
	}
	return parse(tpl.Peer.Containerd.Effective)
}

// abilities are what one containerd has and another lacks.
type abilities struct {
	version    int64 // the newest of the configuration that it reads
	pluginDirs bool  // it takes a list of directories for CNI plugins
	transfers  bool  // it may pull through the transfer service
}

// abilities are those of the containerd that the host has, or will get. Its own dump shows which settings it knows.
// Of a package that is yet to be installed nothing is known, so the result suits any.
func (tpl Template) abilities(h Host) abilities {
	d := parse(h.Containerd.Effective)
	if tpl.copiesContainerd(h) {
		d = tpl.effective()
	}
	return abilities{
		version:    max(2, d.version()),
		pluginDirs: d.get(d.key(ofRuntime, "cni", "bin_dirs")) != nil,
		transfers:  d.get(localPullKey) != nil || !d.enablesCRI(),
	}
}

// settings are the containerd settings that must match the cluster's.
type settings struct {
	systemd  bool
	sandbox  string
	cni      cni
	registry registry
}

func (d document) settings() settings {
	systemd, _ := d.get(d.runtimeKey("options", "SystemdCgroup")).(bool)
	return settings{systemd, d.text(d.sandboxKey()), d.cni(), d.registry()}
}

func (tpl Template) settings(can abilities) settings {
	sandbox := cmp.Or(tpl.effective().settings().sandbox, tpl.Sandbox)
	want := settings{!tpl.Cgroupfs, sandbox, tpl.cni(), tpl.registry()}
	if len(want.cni.pluginDirs) > 1 && !can.pluginDirs { // a finding, which was overridden
		want.cni.pluginDirs = want.cni.pluginDirs[:1]
	}
	return want
}

// Sandbox is the image of the sandboxes in a host's containerd.
func Sandbox(s *host.Setup) string { return parse(s.Containerd.Effective).settings().sandbox }

// FirstSandbox is a host's sandbox image in a cluster not yet created: the one in its file, or else kubeadm's.
func FirstSandbox(s *host.Setup, v release.Version) string {
	var own string
	if s != nil {
		d := parse(s.Files[configOf(s)].Content)
		own = d.text(d.sandboxKey())
	}
	return cmp.Or(own, "registry.k8s.io/pause:"+release.Of(v).Pause)
}

// change shows a setting's old value, if it had one, and its new one.
func change(setting, old, fresh string) []string {
	if old == "" {
		return []string{"+" + setting + fresh}
	}
	return []string{"-" + setting + old, "+" + setting + fresh}
}

// adopt sets in d the cluster's settings that differ from the current ones, and returns the diff.
func (d document) adopt(current settings, tpl Template, can abilities) (shown []string) {
	want := tpl.settings(can)
	if current.systemd != want.systemd {
		d.nameRuntimeType()
		d.set(d.runtimeKey("options", "SystemdCgroup"), want.systemd)
		shown = change("SystemdCgroup = ", fmt.Sprint(current.systemd), fmt.Sprint(want.systemd))
	}
	if want.sandbox != "" && current.sandbox != want.sandbox {
		d.set(d.sandboxKey(), want.sandbox)
		shown = append(shown, change("sandbox image ", current.sandbox, want.sandbox)...)
	}
	shown = append(shown, d.adoptCNI(current.cni, want.cni)...)
	return append(shown, d.adoptRegistry(current.registry, want.registry, can)...)
}

// configFile edits the host's own configuration if that enables the CRI. Otherwise it starts from the peer's.
func configFile(h Host, tpl Template) []File {
	file, can := File{Path: tpl.configPath(h), File: host.File{Mode: 0o644}}, tpl.abilities(h)
	own, exists := h.Files[file.Path]
	// A package may have any default for the CNI plugins, so its file must name the directory.
	settingsOf := func(d document, defaultsAreKnown bool) settings {
		s := d.settings()
		if defaultsAreKnown || tpl.copiesContainerd(h) {
			s.cni = s.cni.orUsual()
		}
		return s
	}
	d, now, dumped := parse(own.Content), parse(own.Content), h.Binaries["containerd"] != ""
	if dumped {
		now = parse(h.Containerd.Effective)
	}
	current := settingsOf(now, dumped)
	switch {
	case exists && now.enablesCRI():
		file.Mode = own.Mode
	case now.enablesCRI() && (document{}).adopt(current, tpl, can) == nil:
		return nil // its defaults are right
	case tpl.canCopyConfig(h):
		file.File, file.Shown = tpl.Peer.Files[configOf(tpl.Peer)], []string{"+copied from a control plane"}
		if d = parse(file.Content); d.version() > can.version {
			d.toVersion2()
			file.Content, file.Shown = nil, []string{"+copied from a control plane, rewritten as version 2"}
		}
		if !can.pluginDirs {
			d.remove(d.key(ofRuntime, "cni", "bin_dirs"))
		}
		current = settingsOf(d, false)
	default:
		d, file.Shown = document{"version": int64(2)}, []string{"+version = 2"} // any containerd reads it
		current = settingsOf(d, false)
	}
	changed := d.adopt(current, tpl, can)
	file.Shown = append(file.Shown, changed...)
	if file.Shown == nil {
		return nil
	}
	if file.Content == nil || changed != nil {
		if d.get(d.runtimeKey()) != nil {
			d.nameRuntimeType()
		}
		file.Content, _ = toml.Marshal(d) // it holds only what was read as TOML
	}
	if inline := tpl.registry().inline; inline["configs"] != nil || inline["auths"] != nil {
		file.Mode = 0o600 // those hold passwords
	}
	return []File{file}
}

// readsPeersVersion reports whether the host's containerd reads the peer's files as they are.
func (tpl Template) readsPeersVersion(h Host) bool {
	own := parse(tpl.Peer.Files[configOf(tpl.Peer)].Content)
	return tpl.abilities(h).version >= max(tpl.effective().version(), own.version())
}

// canCopyConfig reports whether the peer's configuration enables the CRI, and the host can read the files it imports.
func (tpl Template) canCopyConfig(h Host) bool {
	if tpl.Peer == nil {
		return false
	}
	own := configOf(tpl.Peer)
	d := parse(tpl.Peer.Files[own].Content)
	imports, _ := d["imports"].([]any)
	isOtherFile := func(name any) bool { return name != own && !strings.Contains(fmt.Sprint(name), "*") }
	return d.enablesCRI() && (tpl.readsPeersVersion(h) || !slices.ContainsFunc(imports, isOtherFile))
}
