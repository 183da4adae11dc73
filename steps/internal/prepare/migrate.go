package prepare

import (
	"maps"
	"reflect"
	"slices"

	"github.com/pelletier/go-toml/v2"

	"kwiz/steps/internal/host"
	"kwiz/steps/internal/lists"
)

// ContainerdConfig is the file that a host's containerd reads. Its text is nil if there is none.
func ContainerdConfig(s *host.Setup) (file string, text []byte) {
	return configOf(s), s.Files[configOf(s)].Content
}

// IsForContainerd1 reports whether a configuration is in a version from before containerd 2.
func IsForContainerd1(config []byte) bool { return parse(config).version() < 3 }

// WithoutImports keeps a migration from copying the imported files' settings into the main one.
func WithoutImports(config []byte) []byte {
	d := parse(config)
	d["imports"] = []any{}
	text, _ := toml.Marshal(d) // it came from TOML
	return text
}

// Migrated finishes the output of containerd config migrate: it gets the old file's imports back, and the sandbox image
// that the host has, which may be the only one that it can pull. Unless defaults is nil, what equals those is left out.
func Migrated(s *host.Setup, migrated, defaults []byte) ([]byte, error) {
	_, old := ContainerdConfig(s)
	d := parse(migrated)
	version := d["version"]
	dropDefaults(d, parse(defaults))
	d["version"] = version
	if delete(d, "imports"); parse(old)["imports"] != nil {
		d["imports"] = parse(old)["imports"]
	}
	if sandbox := Sandbox(s); sandbox != "" {
		d.set(d.sandboxKey(), sandbox)
	}
	return toml.Marshal(d)
}

// dropDefaults keeps a runtime's type, without which its table is not complete.
func dropDefaults(table, defaults map[string]any) {
	for name, value := range table {
		inner, isTable := value.(map[string]any)
		innerDefaults, hasDefaults := defaults[name].(map[string]any)
		switch {
		case isTable && hasDefaults:
			if dropDefaults(inner, innerDefaults); len(inner) == 0 {
				delete(table, name)
			}
		case name != "runtime_type" && reflect.DeepEqual(value, defaults[name]):
			delete(table, name)
		}
	}
}

// DataDirs lists the directories in which a containerd with this whole configuration keeps its data.
func DataDirs(effective []byte) []string {
	d := parse(effective)
	dirs := []string{d.text([]string{"root"}), d.text([]string{"state"})}
	for _, plugin := range slices.Sorted(maps.Keys(d.table("plugins"))) {
		dirs = append(dirs, d.text([]string{"plugins", plugin, "root_path"}))
	}
	return lists.Distinct(dirs)
}

// RemovedRuntimes lists the runtimes of a configuration whose shims containerd 2 no longer has.
// It starts with them, and fails only at a pod.
func RemovedRuntimes(effective []byte) (types []string) {
	d := parse(effective)
	runtimes := d.key(ofRuntime, "containerd", "runtimes")
	for _, name := range slices.Sorted(maps.Keys(d.table(runtimes...))) {
		kind := d.text(slices.Concat(runtimes, []string{name, "runtime_type"}))
		if kind == "io.containerd.runtime.v1.linux" || kind == "io.containerd.runc.v1" {
			types = append(types, kind)
		}
	}
	return types
}

// SameSettings reports whether two outputs of containerd config dump mean the same. A runtime's options are in a dump
// only if the file has them, so one that is false, zero or empty counts as unset.
func SameSettings(a, b []byte) bool {
	return reflect.DeepEqual(withoutZeros(parse(a)), withoutZeros(parse(b)))
}

func withoutZeros(table map[string]any) map[string]any {
	maps.DeleteFunc(table, func(_ string, value any) bool {
		if inner, isTable := value.(map[string]any); isTable {
			return len(withoutZeros(inner)) == 0
		}
		return reflect.ValueOf(value).IsZero()
	})
	return table
}
