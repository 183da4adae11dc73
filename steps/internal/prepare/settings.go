package prepare

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"kwiz/steps/internal/host"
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
	if h.Binaries["containerd"] != "" {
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
