package prepare

import (
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"kwiz/steps/internal/lists"
)

var (
	comment = regexp.MustCompile(`(?m)^[ \t]*[#;].*`)
	// absolutePath does not match in a URL. systemd's units put a dash before a file that may be missing.
	absolutePath = regexp.MustCompile(`(?m)(?:^|[\s"'\[,=])[-@+!]?(/[\w.@+*-]+(?:/[\w.@+*-]+)+)`)
	// pluginDir is the one setting that names a directory of which the kubelet needs every file.
	pluginDir = regexp.MustCompile(`--image-credential-provider-bin-dir[= ]["']?(/[\w.@+/-]+)`)
	// neverCopied matches the distribution's files, a host's state and identity, and what kubeadm writes.
	neverCopied = regexp.MustCompile(`^/(s?bin|lib\w*|boot|dev|proc|run|sys|tmp)/|^/var/(cache|log|run|tmp)/|` +
		`^/usr/(s?bin|lib\w*|share)/|\.log$|/\.(kube|ssh)/|^/etc/(ssh/|hostname$|machine-id$)|` +
		`^/var/lib/kubelet/(pki/|config\.yaml$|instance-config\.yaml$|kubeadm-flags\.env$)|` +
		`^/etc/kubernetes/manifests/|` + kubeadmsFiles)
)

// PathsIn lists what may be files that some settings need, in any syntax. A path may be a pattern with *.
func PathsIn(settings ...[]byte) (paths []string) {
	for _, text := range settings {
		text := comment.ReplaceAllString(string(text), "")
		for _, match := range absolutePath.FindAllStringSubmatch(text, -1) {
			paths = append(paths, path.Clean(match[1]))
		}
		for _, match := range pluginDir.FindAllStringSubmatch(text, -1) {
			paths = append(paths, path.Join(match[1], "*"))
		}
	}
	return lists.Filter(lists.Distinct(paths), MayCopy)
}

// MayCopy reports whether a file may go from host to host because a setting names it.
func MayCopy(file string) bool { return path.IsAbs(file) && !neverCopied.MatchString(file) }

// Lacked is the files that a peer has, and a joining host needs and lacks.
type Lacked struct {
	Copies      []string // each after the files that it names
	Unavailable []string // binaries of another architecture, and certificates in the peer's name with their keys
}

// Wanted lists the patterns of the peer's files that the host needs. Those that it lacks go into Template.Lacked.
func Wanted(h Host, tpl Template) (patterns []string) {
	if tpl.Peer == nil {
		return nil
	}
	if tpl.Patches != "" {
		patterns = append(patterns, path.Join(tpl.Patches, "*"))
	}
	if !h.takesContainerd() {
		return patterns
	}
	return slices.Concat(patterns, tpl.tools(h), tpl.namedByContainerd(h))
}

// tools lists the peer's clients of containerd that the host lacks, and their settings.
func (tpl Template) tools(h Host) (files []string) {
	if tpl.Peer == nil {
		return nil
	}
	for _, tool := range []struct{ name, settings string }{
		{"crictl", "/etc/crictl.yaml"}, {"nerdctl", "/etc/nerdctl/nerdctl.toml"},
	} {
		if binary := tpl.Peer.Binaries[tool.name]; binary != "" && h.Binaries[tool.name] == "" {
			files = append(files, tool.settings, binary)
		}
	}
	return lists.Filter(files, MayCopy)
}

// namedByContainerd lists the paths in containerd's settings, as the host will have them.
func (tpl Template) namedByContainerd(h Host) []string {
	text := h.Files[tpl.configPath(h)].Content
	for _, file := range configFile(h, tpl) {
		text = file.Content
	}
	config := parse(text)
	imports, _ := config["imports"].([]any)
	delete(config, "imports")
	paths := slices.Concat(pathsAmong(map[string]any(config)), tpl.runtimeBinaries(config))

	// An older containerd would not start with the peer's imports.
	for _, name := range imports {
		if name, _ := name.(string); name != "" && tpl.readsPeersVersion(h) {
			if !path.IsAbs(name) {
				name = path.Join(path.Dir(tpl.configPath(h)), name)
			}
			paths = append(paths, name)
		}
	}
	for _, dir := range tpl.registry().dirs {
		for _, name := range below(tpl.Peer, dir) {
			paths = append(paths, lists.Without(PathsIn(tpl.Peer.Files[name].Content), below(tpl.Peer, dir)...)...)
		}
	}
	if tpl.copiesContainerd(h) {
		for _, name := range append([]string{tpl.Peer.Containerd.Unit}, tpl.Peer.Containerd.Launchers...) {
			paths = append(paths, PathsIn(tpl.Peer.Files[name].Content)...)
		}
	}
	return lists.Filter(lists.Without(lists.Distinct(paths), tpl.configPath(h)), MayCopy)
}

// pathsAmong lists the paths in a value of a document, at any depth.
func pathsAmong(value any) (paths []string) {
	switch value := value.(type) {
	case string:
		return PathsIn([]byte(value))
	case []any:
		for _, item := range value {
			paths = append(paths, pathsAmong(item)...)
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			paths = append(paths, pathsAmong(value[key])...)
		}
	}
	return paths
}

// runtimeBinaries lists the shims and the runtimes that the configuration names without a path.
// Those of upstream's archives are beside containerd, or in /usr/local/bin.
func (tpl Template) runtimeBinaries(d document) (paths []string) {
	runtimes := d.key(ofRuntime, "containerd", "runtimes")
	for _, name := range slices.Sorted(maps.Keys(d.table(runtimes...))) {
		get := func(key ...string) string { return d.text(slices.Concat(runtimes, []string{name}, key)) }
		binaries := []string{get("options", "BinaryName")}
		// The type io.containerd.runsc.v1 is served by containerd-shim-runsc-v1, which starts runsc.
		if words := strings.Split(get("runtime_type"), "."); len(words) == 4 && words[2] != "runc" {
			binaries = append(binaries, "containerd-shim-"+words[2]+"-"+words[3], words[2])
		}
		for _, binary := range binaries {
			if binary != "" && !path.IsAbs(binary) {
				beside := path.Dir(tpl.Peer.Binaries["containerd"])
				paths = append(paths, path.Join(beside, binary), path.Join("/usr/local/bin", binary))
			}
		}
	}
	return paths
}

func (h Host) cannotWrite(file string) bool {
	return slices.ContainsFunc(h.ReadOnly, func(dir string) bool { return within(file, dir) })
}

// Unavailable lists the files that the host's settings name, and that the peer's copies cannot stand in for.
func Unavailable(h Host, tpl Template) []string {
	files := slices.Concat(tpl.Lacked.Unavailable, lists.Filter(tpl.Lacked.Copies, h.cannotWrite))
	return lists.Without(files, tpl.tools(h)...)
}

// peerFiles divides the files to copy among three tasks.
func peerFiles(h Host, tpl Template) []Task {
	var named, tools, patches []string
	for _, file := range lists.Reject(tpl.Lacked.Copies, h.cannotWrite) {
		switch {
		case tpl.Patches != "" && within(file, tpl.Patches):
			patches = append(patches, file)
		case slices.Contains(tpl.tools(h), file):
			tools = append(tools, file)
		case !tpl.copiesContainerd(h) || !slices.Contains(tpl.containerdFiles(), Copy{From: file, To: file}):
			named = append(named, file)
		}
	}
	task := func(id, purpose string, files []string) Task {
		return Task{
			ID: id, Title: "Copy " + strings.Join(lists.Map(files, path.Base), ", ") + purpose,
			Copies: lists.Map(files, func(file string) Copy { return Copy{From: file, To: file} }),
		}
	}
	return []Task{
		task("patches", " for kubeadm", patches), task("tools", "", tools),
		task(namedFilesTask, " for containerd", named),
	}
}

const namedFilesTask = "containerd-files"
