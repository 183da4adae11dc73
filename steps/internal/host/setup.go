package host

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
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
	Programs      map[string]string // their paths
	Plugins       []string          // the paths of the standard CNI plugins
	Containerd    Containerd
	Files         map[string]File
}

// Module is a kernel module. One that is built in is live without being loaded.
type Module struct{ Live, Loaded, AtBoot bool }

// Containerd is the state of a host's containerd, if that is installed.
type Containerd struct {
	Effective        []byte // its configuration with all defaults and imports; empty if it cannot read it
	Unit             string // the file
	Running, Enabled bool
	Outdated         bool // its files have changed since it started
}

// File is a small file, which may hold a secret.
type File struct {
	Content []byte
	Mode    int
}

// Setup reads the host's Setup, with its routes to the IP addresses and the files at or below the paths.
func (h Host) Setup(ctx context.Context, addresses, paths []string) (*Setup, error) {
	out, err := h.ask(ctx, "setup", append([]string{strings.Join(addresses, " ")}, paths...)...)
	if err != nil {
		return nil, err
	}
	return parseSetup(out)
}

func parseSetup(out string) (*Setup, error) {
	if !strings.HasSuffix(out, "\n") { // an empty answer must not look like a bare host
		return nil, errors.New("the host's answer was cut short")
	}
	s := &Setup{
		Modules: map[string]Module{}, Sysctls: map[string]string{}, Files: map[string]File{},
		Routes: map[string]string{}, Listeners: map[string]string{}, Programs: map[string]string{},
	}
	atBoot := map[string][]string{}
	for line := range strings.Lines(out) {
		key, value, _ := strings.Cut(strings.TrimRight(line, "\r\n"), " ")
		first, rest, _ := strings.Cut(value, " ")
		var err error
		switch key {
		case "module", "loaded", "listed":
			m := s.Modules[first]
			m.Live = m.Live || key == "module"
			m.Loaded = m.Loaded || key == "loaded"
			m.AtBoot = m.AtBoot || key == "listed"
			s.Modules[first] = m
		case "sysctl":
			s.Sysctls[first] = rest
		case "at-boot":
			file, setting, _ := strings.Cut(value, ":")
			atBoot[file] = append(atBoot[file], setting)
		case "route":
			s.Routes[first] = rest
		case "listener":
			s.Listeners[first] = rest
		case "program":
			s.Programs[first] = rest
		case "plugin":
			s.Plugins = append(s.Plugins, value)
		case "swapping":
			s.Swapping = true
		case "proxied":
			s.Proxied = true
		case "outdated":
			s.Containerd.Outdated = true
		case "effective":
			s.Containerd.Effective, err = base64.StdEncoding.DecodeString(value)
		case "unit":
			s.Containerd.note(value)
		case "file":
			encoded, name, _ := strings.Cut(rest, " ")
			mode, _ := strconv.ParseUint(first, 8, 12)
			file := File{Mode: int(mode) & 0o777}
			file.Content, err = base64.StdEncoding.DecodeString(encoded)
			s.Files[name] = file
		}
		if err != nil {
			return nil, fmt.Errorf("the host's answer arrived damaged: %w", err)
		}
	}
	s.SysctlsAtBoot = sysctlsAtBoot(atBoot)
	return s, nil
}

func (c *Containerd) note(property string) {
	switch name, value, _ := strings.Cut(property, "="); name {
	case "ActiveState":
		c.Running = value == "active"
	case "UnitFileState":
		c.Enabled = value == "enabled" || value == "static"
	case "FragmentPath":
		c.Unit = value
	}
}

// sysctlsAtBoot reads sysctl.d as systemd does: in order of file name, and of files with one name only that in /etc.
func sysctlsAtBoot(files map[string][]string) map[string]string {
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
