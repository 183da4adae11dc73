package etcdconf

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"kwiz/steps/internal/lists"
)

// File is one of a member's configuration files.
type File struct {
	Path, Text string
	Kind       Kind
}

// Kind is a file's syntax.
type Kind int

// The kinds.
const (
	Unit Kind = iota
	Environment
	Manifest
)

// Files are in the order in which they override each other.
type Files []File

// Set changes a setting where it is made, or else adds it. The value must need no quoting.
func (fs Files) Set(setting, value string) (Files, error) {
	if strings.ContainsAny(value, " \t\r\n\"'\\$`#") {
		return nil, fmt.Errorf("%q cannot be etcd's %s", value, setting)
	}
	fs = slices.Clone(fs)
	for _, set := range []func(f File, setting, value string) (string, bool){File.setFlag, File.setVariable} {
		found := false
		for i := range fs {
			var here bool
			fs[i].Text, here = set(fs[i], setting, value)
			found = found || here
		}
		if found {
			return fs, nil
		}
	}
	for i, f := range slices.Backward(fs) {
		if text, added := f.add(setting, value); added {
			fs[i].Text = text
			return fs, nil
		}
	}
	return nil, fmt.Errorf("there is no file in which to set etcd's %s", setting)
}

// Rename gives the files as they would be on another host.
func (fs Files) Rename(r Renaming) Files {
	return lists.Map(fs, func(f File) File { return File{f.Path, r.Text(f.Text), f.Kind} })
}

// SetAll is Set for several settings.
func (fs Files) SetAll(settings map[string]string) (_ Files, err error) {
	for _, setting := range slices.Sorted(maps.Keys(settings)) {
		if fs, err = fs.Set(setting, settings[setting]); err != nil {
			return nil, err
		}
	}
	return fs, nil
}

// Variables formats settings as environment variables, NAME=VALUE.
func Variables(settings map[string]string) (all []string) {
	for _, setting := range slices.Sorted(maps.Keys(settings)) {
		all = append(all, variable(setting)+"="+settings[setting])
	}
	return all
}
