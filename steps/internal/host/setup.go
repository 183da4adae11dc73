package host

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"kwiz/steps/internal/lists"
)

// Setup is the state of what a node needs besides Kubernetes' own binaries.
type Setup struct {
	Modules       map[string]Module
	Sysctls       map[string]string // by their paths below /proc/sys
	SysctlsAtBoot map[string]string
	Swapping      bool
	Proxied       bool              // commands on it get a proxy from their environment
	Routes        map[string]string // its own address, by destination
	Listeners     map[string]string // a program and its process, by port
	Binaries      map[string]string // their paths
	Plugins       []string          // the paths of the CNI plugins, in the usual directories and containerd's
	ReadOnly      []string          // of /usr/local and /opt
	Containerd    Containerd
	Files         map[string]File
}

// Module is a kernel module. One that is built in is live without being loaded.
type Module struct{ Live, Loaded, AtBoot bool }

// Containerd is the state of a host's containerd, if that is installed.
type Containerd struct {
	Effective        []byte   // its configuration with all defaults and imports; empty if it cannot read it
	Unit             string   // the file
	Launchers        []string // the unit's drop-ins that say how it is started
	Config           string   // the file that its unit names, if any
	Running, Enabled bool
	CRIDown          bool // it runs, but does not serve the CRI
	Outdated         bool // its files have changed since it started
}

// File is a small file, which may hold a secret.
type File struct {
	Content []byte
	Mode    int
}

// Setup reads the host's Setup, with its routes to the IP addresses and the files at or below the paths.
func (h Host) Setup(ctx context.Context, addresses, paths []string) (*Setup, error) {
	r, err := h.report(ctx, "setup", append([]string{strings.Join(addresses, " ")}, paths...)...)
	if err != nil {
		return nil, err
	} else if len(r) == 0 { // an empty answer must not look like a bare host
		return nil, errCutShort
	}
	s, err := parseSetup(r)
	if err != nil {
		return nil, fmt.Errorf("the host's answer arrived damaged: %w", err)
	}
	return s, nil
}

func parseSetup(r report) (s *Setup, err error) {
	byName := func(key string) map[string]string { return maps.Collect(r.pairs(key, " ")) }
	unit := maps.Collect(r.pairs("unit", "="))
	s = &Setup{
		Sysctls: byName("sysctl"), SysctlsAtBoot: sysctlsAtBoot(r), Routes: byName("route"),
		Listeners: byName("listener"), Binaries: byName("program"), Plugins: lists.Distinct(r["plugin"]),
		ReadOnly: r["read-only"],
		Swapping: r.has("swapping"), Proxied: r.has("proxied"), Modules: map[string]Module{}, Files: map[string]File{},
		Containerd: Containerd{
			Unit: unit["FragmentPath"], Running: unit["ActiveState"] == "active", Outdated: r.has("outdated"),
			Launchers: r["launcher"], Config: r.text("config"), CRIDown: r.has("cri-down"),
			Enabled: unit["UnitFileState"] == "enabled" || unit["UnitFileState"] == "static",
		},
	}
	names := func(key string) []string { return lists.Map(r[key], strings.TrimSpace) }
	live, loaded, listed := names("module"), names("loaded"), names("listed")
	for _, name := range slices.Concat(live, loaded, listed) {
		s.Modules[name] = Module{
			Live: slices.Contains(live, name), Loaded: slices.Contains(loaded, name),
			AtBoot: slices.Contains(listed, name),
		}
	}
	for octal, rest := range r.pairs("file", " ") {
		encoded, name, _ := strings.Cut(rest, " ")
		mode, _ := strconv.ParseUint(octal, 8, 12)
		content, err := base64.StdEncoding.DecodeString(encoded)
		if err != nil {
			return nil, err
		}
		s.Files[name] = File{content, int(mode) & 0o777}
	}
	if r.has("effective") {
		s.Containerd.Effective, err = base64.StdEncoding.DecodeString(r.text("effective"))
	}
	return s, err
}

// sysctlsAtBoot reads sysctl.d as systemd does: in order of file name, and of files with one name only that in /etc.
func sysctlsAtBoot(r report) map[string]string {
	files := map[string][]string{}
	for file, line := range r.pairs("at-boot", ":") {
		files[file] = append(files[file], line)
	}
	rank := func(file string) int {
		holds := func(dir string) bool { return strings.HasPrefix(file, dir) }
		return slices.IndexFunc([]string{"/etc/", "/run/", ""}, holds)
	}
	names := slices.SortedFunc(maps.Keys(files), func(a, b string) int {
		return cmp.Or(cmp.Compare(path.Base(a), path.Base(b)), rank(a)-rank(b))
	})
	values := map[string]string{}
	for _, file := range slices.CompactFunc(names, func(a, b string) bool { return path.Base(a) == path.Base(b) }) {
		for _, line := range files[file] {
			key, value, _ := strings.Cut(line, "=")
			if key = strings.Trim(key, "- \t"); strings.HasPrefix(key, "net.") {
				key = strings.NewReplacer(".", "/", "/", ".").Replace(key)
			}
			values[key] = strings.TrimSpace(value)
		}
	}
	return values
}

// Tune applies settings that were written to the running host; tune.sh lists the arguments.
func (h Host) Tune(ctx context.Context, words ...string) error {
	return h.do(ctx, "tune", nil, words...)
}

// GetOSPackages downloads the distribution's packages, or installs them. Each choice is names with commas between.
func (h Host) GetOSPackages(ctx context.Context, m Manager, install bool, choices []string) error {
	action := string(Keep)
	if install {
		action = "install"
	}
	return whenBusy(h.do(ctx, "os-packages", nil, append([]string{action, string(m)}, choices...)...))
}
