package prepare

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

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

// enablesCRI is false for the file that Docker's package brings.
func (d document) enablesCRI() bool {
	disabled, _ := d["disabled_plugins"].([]any)
	isCRI := func(name any) bool { return name == "cri" || strings.HasSuffix(fmt.Sprint(name), ".cri") }
	return len(d) > 0 && !slices.ContainsFunc(disabled, isCRI)
}

func (d document) remove(key []string) { unstructured.RemoveNestedField(d, key...) }

func (d document) table(key ...string) map[string]any {
	table, _ := d.get(key).(map[string]any)
	return table
}

// nameRuntimeType is needed wherever the default runtime has a table: to containerd 1, that replaces all its defaults.
func (d document) nameRuntimeType() {
	if d.text(d.runtimeKey("runtime_type")) == "" {
		d.set(d.runtimeKey("runtime_type"), "io.containerd.runc.v2")
	}
}

// toVersion2 undoes containerd's own migration of a configuration, so that any containerd reads it.
// Settings that only containerd 2 knows stay: containerd 1 ignores them.
func (d document) toVersion2() {
	runtime, images := d.key(ofRuntime), d.key(ofImages)
	runtimeTable, imagesTable, sandbox := d.table(runtime...), d.table(images...), d.text(d.sandboxKey())
	d.remove(runtime)
	d.remove(images)

	d["version"] = int64(2)
	for name, value := range runtimeTable {
		d.set(d.key(ofRuntime, name), value)
	}
	for name, value := range imagesTable {
		switch name {
		case "snapshotter", "disable_snapshot_annotations", "discard_unpacked_layers":
			d.set(d.key(ofImages, "containerd", name), value)
		case "pinned_images":
		case localPull, "runtime_platforms":
			d.set(append(images, name), value)
		default:
			d.set(d.key(ofImages, name), value)
		}
	}
	if sandbox != "" {
		d.set(d.sandboxKey(), sandbox)
	}
	d.nameRuntimeType()
	// Version 4 has made plugins of these.
	for _, server := range []string{"grpc", "ttrpc", "debug", "metrics"} {
		plugin := []string{"plugins", "io.containerd.server.v1." + server}
		for name, value := range d.table(plugin...) {
			d.set([]string{server, name}, value)
		}
		d.remove(plugin)
	}
}
