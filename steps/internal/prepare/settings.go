package prepare

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"kwiz/steps/internal/host"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/release"
)

const configPath = "/etc/containerd/config.toml"

// document is a configuration of containerd, in any of its versions.
type document map[string]any

// parse treats a broken configuration as empty.
func parse(text []byte) document {
	d := document{}
	if toml.Unmarshal(text, &d) != nil {
		return document{}
	}
	return d
}

func (d document) version() int64 {
	v, _ := d["version"].(int64)
	return max(v, 1)
}

// The two parts of the CRI's settings, which were one before version 3.
const (
	ofRuntime = "runtime"
	ofImages  = "images"
)

func (d document) key(part string, within ...string) []string {
	plugin := "io.containerd.cri.v1." + part
	switch d.version() {
	case 1:
		plugin = "cri"
	case 2:
		plugin = "io.containerd.grpc.v1.cri"
	}
	return append([]string{"plugins", plugin}, within...)
}

func (d document) get(key []string) any {
	value, _, _ := unstructured.NestedFieldNoCopy(d, key...)
	return value
}

func (d document) text(key []string) string {
	text, _ := d.get(key).(string)
	return text
}

func (d document) set(key []string, value any) {
	table := map[string]any(d)
	for _, name := range key[:len(key)-1] {
		if _, exists := table[name].(map[string]any); !exists {
			table[name] = map[string]any{}
		}
		table = table[name].(map[string]any)
	}
	table[key[len(key)-1]] = value
}

func (d document) runtimeKey(within ...string) []string {
	name := cmp.Or(d.text(d.key(ofRuntime, "containerd", "default_runtime_name")), "runc")
	return d.key(ofRuntime, append([]string{"containerd", "runtimes", name}, within...)...)
}

func (d document) sandboxKey() []string {
	if d.version() < 3 {
		return d.key(ofImages, "sandbox_image")
	}
	return d.key(ofImages, "pinned_images", "sandbox")
}

func (d document) pluginDir() string {
	dirs, _ := d.get(d.key(ofRuntime, "cni", "bin_dirs")).([]any)
	first, _ := append(dirs, "")[0].(string)
	return cmp.Or(d.text(d.key(ofRuntime, "cni", "bin_dir")), first, "/opt/cni/bin")
}

// enablesCRI is false for the file that Docker's package brings.
func (d document) enablesCRI() bool {
	disabled, _ := d["disabled_plugins"].([]any)
	isCRI := func(name any) bool { return name == "cri" || strings.HasSuffix(fmt.Sprint(name), ".cri") }
	return len(d) > 0 && !slices.ContainsFunc(disabled, isCRI)
}

// settings are the containerd settings that must match the cluster's.
type settings struct {
	systemd  bool
	sandbox  string
	registry registry
}

func (d document) settings() settings {
	systemd, _ := d.get(d.runtimeKey("options", "SystemdCgroup")).(bool)
	return settings{systemd, d.text(d.sandboxKey()), d.registry()}
}

func (tpl Template) settings() settings {
	var peer settings
	if tpl.Peer != nil {
		peer = parse(tpl.Peer.Containerd.Effective).settings()
	}
	return settings{!tpl.Cgroupfs, cmp.Or(peer.sandbox, tpl.Sandbox), tpl.registry()}
}

// FirstSandbox is a host's sandbox image in a cluster not yet created: the one in its file, or else kubeadm's.
func FirstSandbox(s *host.Setup, v release.Version) string {
	var own string
	if s != nil {
		d := parse(s.Files[configPath].Content)
		own = d.text(d.sandboxKey())
	}
	return cmp.Or(own, "registry.k8s.io/pause:"+release.Of(v).Pause)
}

// adopt sets in d the wanted settings that differ from the current ones, and returns the diff.
func (d document) adopt(current, want settings) (shown []string) {
	if current.systemd != want.systemd {
		if d.text(d.runtimeKey("runtime_type")) == "" { // a runtime that is named at all loses its defaults
			d.set(d.runtimeKey("runtime_type"), "io.containerd.runc.v2")
		}
		d.set(d.runtimeKey("options", "SystemdCgroup"), want.systemd)
		shown = append(shown, fmt.Sprint("-SystemdCgroup = ", current.systemd),
			fmt.Sprint("+SystemdCgroup = ", want.systemd))
	}
	if want.sandbox != "" && current.sandbox != want.sandbox {
		d.set(d.sandboxKey(), want.sandbox)
		if current.sandbox != "" {
			shown = append(shown, "-sandbox image "+current.sandbox)
		}
		shown = append(shown, "+sandbox image "+want.sandbox)
	}
	if !current.registry.satisfies(want.registry) {
		d.set(d.key(ofImages, "registry"), want.registry.table())
		shown = append(shown, "+"+want.registry.String())
	}
	return shown
}

// configFile edits the host's own config.toml if that enables the CRI. Otherwise it starts from the peer's.
func configFile(h Host, tpl Template) []File {
	own, exists := h.Files[configPath]
	file := File{Path: configPath, File: host.File{Mode: 0o644}}
	d, current := parse(own.Content), parse(own.Content)
	if h.Programs["containerd"] != "" {
		current = parse(h.Containerd.Effective)
	}
	switch {
	case exists && current.enablesCRI():
		file.Mode = own.Mode
	case current.enablesCRI() && (document{}).adopt(current.settings(), tpl.settings()) == nil:
		return nil // its defaults are right
	case tpl.canCopyConfig(h):
		file.File, file.Shown = tpl.Peer.Files[configPath], []string{"+a control plane's file"}
		d, current = parse(file.Content), parse(file.Content)
	default:
		d, current, file.Shown = document{"version": int64(2)}, nil, []string{"+version = 2"} // any containerd reads it
	}
	changed := d.adopt(current.settings(), tpl.settings())
	file.Shown = append(file.Shown, changed...)
	if file.Shown == nil {
		return nil
	}
	if file.Content == nil || changed != nil {
		file.Content, _ = toml.Marshal(d) // it holds only what was read as TOML
	}
	if inline := tpl.registry().inline; inline["configs"] != nil || inline["auths"] != nil {
		file.Mode = 0o600 // those hold passwords
	}
	return []File{file}
}

// canCopyConfig reports whether the peer's config.toml is self-contained, and readable by the host's containerd.
func (tpl Template) canCopyConfig(h Host) bool {
	if tpl.Peer == nil {
		return false
	}
	d := parse(tpl.Peer.Files[configPath].Content)
	imports, _ := d["imports"].([]any)
	readable := max(2, parse(h.Containerd.Effective).version())
	isOtherFile := func(name any) bool { return name != configPath && !strings.Contains(fmt.Sprint(name), "*") }
	sameContainerd := !h.installed() && tpl.copiesContainerd(h)
	return d.enablesCRI() && (d.version() <= readable || sameContainerd) &&
		!slices.ContainsFunc(imports, isOtherFile)
}

// RegistryDir is where containerd usually has a directory for each registry.
const RegistryDir = "/etc/containerd/certs.d"

// registry is containerd's registry settings: files in directories, tables in its configuration, or both.
type registry struct {
	dirs   []string
	inline map[string]any
}

func (d document) registry() registry {
	r := registry{inline: map[string]any{}}
	dirs := d.text(d.key(ofImages, "registry", "config_path"))
	r.dirs = strings.FieldsFunc(dirs, func(r rune) bool { return r == ':' })
	for _, name := range []string{"mirrors", "configs", "auths", "headers"} {
		if table, _ := d.get(d.key(ofImages, "registry", name)).(map[string]any); len(table) > 0 {
			r.inline[name] = table
		}
	}
	return r
}

// RegistryDirs lists the directories in which a host's containerd looks for registry settings.
func RegistryDirs(s *host.Setup) []string { return parse(s.Containerd.Effective).registry().dirs }

func (tpl Template) registry() registry {
	r := registry{inline: map[string]any{}}
	if tpl.Peer != nil {
		r = parse(tpl.Peer.Containerd.Effective).registry()
		r.dirs = slices.DeleteFunc(r.dirs, func(dir string) bool { return len(below(tpl.Peer, dir)) == 0 })
	}
	// containerd refuses to have both kinds of mirror.
	if mirrors, inUse := r.inline["mirrors"].(map[string]any); inUse {
		for name, mirror := range tpl.ImageMirrors {
			mirrors[name] = map[string]any{"endpoint": []any{mirror}}
		}
		r.dirs = nil
	} else if len(tpl.ImageMirrors) > 0 && len(r.dirs) == 0 {
		r.dirs = []string{RegistryDir}
	}
	return r
}

// satisfies reports whether r has all the wanted settings. It may have more.
func (r registry) satisfies(want registry) bool {
	for name, wanted := range want.inline {
		have, _ := r.inline[name].(map[string]any)
		for key, value := range wanted.(map[string]any) {
			if !reflect.DeepEqual(have[key], value) {
				return false
			}
		}
	}
	return len(lists.Without(want.dirs, r.dirs...)) == 0
}

func (r registry) table() map[string]any {
	table := maps.Clone(r.inline)
	table["config_path"] = strings.Join(r.dirs, ":")
	return table
}

// String leaves out the values, because some are passwords.
func (r registry) String() string {
	return "registry settings: " + strings.Join(append(slices.Sorted(maps.Keys(r.inline)), r.dirs...), ", ")
}

// registryFiles lists the peer's registry files, and a hosts.toml for each configured mirror.
func registryFiles(h Host, tpl Template) []File {
	dirs, files := tpl.registry().dirs, map[string]File{}
	if len(dirs) == 0 { // any mirrors are in config.toml
		return nil
	}
	for _, dir := range dirs {
		for _, name := range below(tpl.Peer, dir) {
			files[name] = File{name, tpl.Peer.Files[name], []string{"+a control plane's file"}}
		}
	}
	for name, mirror := range tpl.ImageMirrors {
		lines := []string{fmt.Sprintf("[host.%q]", mirror), `capabilities = ["pull", "resolve"]`}
		if strings.Contains(mirror, "/v2/") { // a registry that keeps the mirror below a path of its own
			lines = append(lines, "override_path = true")
		}
		file := ownFile(path.Join(dirs[0], name, "hosts.toml"), lines)[0]
		files[file.Path] = file
	}
	return lacking(h.Setup, files)
}

func below(s *host.Setup, dir string) (names []string) {
	if s == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.Files)), func(name string) bool { return !within(name, dir) })
}
