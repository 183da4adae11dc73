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
	Peer         *host.Setup // a control plane's setup; nil if the cluster is not yet created
	PeerArch     string
	Cgroupfs     bool              // the kubelets' driver, rather than systemd
	Sandbox      string            // the pause image, if there is no peer
	Swap, IPv6   bool              // the kubelets tolerate swap; the pods have IPv6 addresses
	ImageMirrors map[string]string // by registry
	Proxy        host.Proxy
}

// Host is a host that is to join.
type Host struct {
	*host.Setup
	Facts *host.Facts
}

// Task is one change to a host. Its parts are done in the order of the fields.
type Task struct {
	ID, Title string
	Files     []File
	Packages  []string // for host.GetOSPackages
	Copies    []string // binaries and units, from the peer
	Tune      []string // for host.Tune
}

// File is a file to write.
type File struct {
	Path string
	host.File
	Shown []string // lines for a review, each after + or -, and without secrets
}

// Tasks lists what the host lacks, in the order to do it. What is right already is left alone.
func Tasks(h Host, m Template) []Task {
	tasks := []Task{swap(h, m), modules(h, m), sysctls(h, m)}
	if h.Facts.Runtime == "" || strings.Contains(h.Facts.Runtime, "containerd") {
		tasks = append(tasks, containerd(h, m)...)
	}
	return slices.DeleteFunc(tasks, Task.empty)
}

func (t Task) empty() bool { return len(t.Files)+len(t.Packages)+len(t.Copies)+len(t.Tune) == 0 }

// ownFile is a file that kwiz generates. It holds no secrets, so the review shows every line.
func ownFile(path string, lines []string) []File {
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
