// Package prepare works out what a host lacks to become a node. It does no I/O.
package prepare

import (
	"bytes"
	"maps"
	"slices"
	"strings"

	"kwiz/steps/internal/host"
)

// Template is what a cluster expects of a node's host.
type Template struct {
	Peer         *host.Setup // a control plane's; nil for a cluster that is yet to be made
	PeerArch     string
	Cgroupfs     bool              // the kubelets' driver, rather than systemd
	Sandbox      string            // the image, where there is no peer to go by
	Swap, IPv6   bool              // the kubelets tolerate it; the pods have it
	ImageMirrors map[string]string // by registry
	Proxy        host.Proxy
}

// Host is one that is to join.
type Host struct {
	*host.Setup
	Facts *host.Facts
}

// Task is one change to a host. Its parts are done in the order of the fields.
type Task struct {
	ID, Title string
	Files     []File
	Packages  []string // for host.GetOSPackages
	Copies    []string // programs and units, from the peer
	Tune      []string // for host.Tune
}

// File is one to write.
type File struct {
	Path string
	host.File
	Shown []string // lines for a review, each after + or -, and without secrets
}

// Tasks lists what the host lacks, in the order to do it. What is right already is left alone.
func Tasks(h Host, m Template) []Task {
	tasks := []Task{swap(h, m), modules(h, m), sysctls(h, m)}
	if usesContainerd(h.Facts) {
		tasks = append(tasks, containerd(h, m)...)
	}
	return slices.DeleteFunc(tasks, Task.empty)
}

func (t Task) empty() bool { return len(t.Files)+len(t.Packages)+len(t.Copies)+len(t.Tune) == 0 }

// written is a file of kwiz's own, all of which can be shown.
func written(path string, lines []string) []File {
	f := File{Path: path, File: host.File{Mode: 0o644}}
	for _, line := range lines {
		f.Content, f.Shown = append(f.Content, line+"\n"...), append(f.Shown, "+"+line)
	}
	return []File{f}
}

// lacking lists those of the files that the host does not have as they are.
func lacking(have *host.Setup, files map[string]File) (missing []File) {
	for _, path := range slices.Sorted(maps.Keys(files)) {
		if own, exists := have.Files[path]; !exists || !bytes.Equal(own.Content, files[path].Content) {
			missing = append(missing, files[path])
		}
	}
	return missing
}

func within(name, dir string) bool {
	return strings.HasPrefix(name+"/", strings.TrimSuffix(dir, "/")+"/")
}
