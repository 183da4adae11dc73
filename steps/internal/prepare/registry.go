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
