package prepare

import (
	"fmt"
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"

	"kwiz/steps/internal/host"
	"kwiz/steps/internal/lists"
)

// RegistryDir is where containerd usually has a directory for each registry.
const RegistryDir = "/etc/containerd/certs.d"

// registry is containerd's registry settings: files in directories, tables in its configuration, or both.
type registry struct {
	dirs      []string
	inline    map[string]any
	localPull bool
}

// localPull has containerd 2.1 and later pull as the earlier ones do, and not through the transfer service.
const localPull = "use_local_image_pull"

// localPullKey is the same in every version of the configuration.
var localPullKey = []string{"plugins", "io.containerd.cri.v1.images", localPull}

func (d document) registry() registry {
	r := registry{inline: map[string]any{}, localPull: d.get(localPullKey) == true}
	dirs := d.text(d.key(ofImages, "registry", "config_path"))
	r.dirs = strings.FieldsFunc(dirs, func(r rune) bool { return r == ':' })
	for _, name := range []string{"mirrors", "configs", "auths", "headers"} {
		if table, _ := d.get(d.key(ofImages, "registry", name)).(map[string]any); len(table) > 0 {
			r.inline[name] = table
		}
	}
	return r
}

func (tpl Template) registry() registry {
	peer := tpl.effective()
	r := peer.registry()
	if len(r.dirs) == 0 && peer.version() >= 4 { // it has a default, which its dump does not show
		r.dirs = []string{RegistryDir}
	}
	r.dirs = slices.DeleteFunc(r.dirs, func(dir string) bool { return len(below(tpl.Peer, dir)) == 0 })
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

// adoptRegistry sets in d what differs, and returns the diff.
func (d document) adoptRegistry(current, want registry, can abilities) (shown []string) {
	if !current.satisfies(want) {
		d.set(d.key(ofImages, "registry"), want.table())
		current.dirs, shown = want.dirs, []string{"+" + want.String()}
	}
	// The transfer service of 2.1 to 2.3 takes a list for the name of one directory, and so finds no registry's file.
	needsList := len(want.dirs) > 0 && len(current.dirs) > 1
	if can.transfers && !current.localPull && (want.localPull || needsList) {
		d.set(localPullKey, true)
		shown = append(shown, "+"+localPull+" = true")
	}
	return shown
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
			files[name] = File{name, tpl.Peer.Files[name], []string{"+copied from a control plane"}}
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
