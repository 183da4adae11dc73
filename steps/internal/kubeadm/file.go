package kubeadm

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"kwiz/steps/internal/lists"
)

// File is a configuration of kubeadm that a control plane keeps: several documents, with comments.
// Only the fields that it has are ever changed.
type File struct {
	text    []byte
	docs    []*yaml.Node
	changed bool
}

// ParseFile reads a kubeadm configuration. Like kubeadm, it treats a broken file as empty.
func ParseFile(text []byte) *File {
	f := &File{text: text}
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		doc := new(yaml.Node)
		if err := decoder.Decode(doc); errors.Is(err, io.EOF) {
			return f
		} else if err != nil {
			return &File{text: text}
		}
		f.docs = append(f.docs, doc)
	}
}

// ClusterKind and the others are the kinds of document.
const (
	ClusterKind = "ClusterConfiguration"
	initKind    = "InitConfiguration"
	upgradeKind = "UpgradeConfiguration"
)

func child(n *yaml.Node, key string) *yaml.Node {
	for i := 0; n.Kind == yaml.MappingNode && i+1 < len(n.Content); i += 2 {
		if n.Content[i].Value == key {
			return n.Content[i+1]
		}
	}
	return new(yaml.Node)
}

// find gives an empty node for a field that is not there.
func (f *File) find(kind string, field ...string) *yaml.Node {
	for _, doc := range f.docs {
		if len(doc.Content) == 1 && child(doc.Content[0], "kind").Value == kind {
			n := doc.Content[0]
			for _, key := range field {
				n = child(n, key)
			}
			return n
		}
	}
	return new(yaml.Node)
}

// Get is the text of a field.
func (f *File) Get(kind string, field ...string) string { return f.find(kind, field...).Value }

// List is the items of a field.
func (f *File) List(kind string, field ...string) (items []string) {
	if n := f.find(kind, field...); n.Kind == yaml.SequenceNode {
		items = lists.Map(n.Content, func(item *yaml.Node) string { return item.Value })
	}
	return items
}

// Set changes a field that holds text.
func (f *File) Set(value, kind string, field ...string) { f.set(f.find(kind, field...), value) }

func (f *File) set(n *yaml.Node, value string) {
	if n.Kind == yaml.ScalarNode && n.Value != value && value != "" {
		n.Value, n.Tag, f.changed = value, "!!str", true
	}
}

// SetList changes a field that holds a list, in any order.
func (f *File) SetList(items []string, kind string, field ...string) {
	n, old := f.find(kind, field...), f.List(kind, field...)
	if n.Kind != yaml.SequenceNode || len(items) == 0 {
		return
	}
	n.Content = slices.DeleteFunc(n.Content, func(item *yaml.Node) bool { return !slices.Contains(items, item.Value) })
	for _, item := range items {
		if !slices.Contains(old, item) {
			node := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Style: yaml.DoubleQuotedStyle, Value: item}
			n.Content = append(n.Content, node)
		}
	}
	f.changed = f.changed || !slices.Equal(old, f.List(kind, field...))
}

// versionFields are the kind and the path of each field that holds the version of Kubernetes.
var versionFields = [][]string{{ClusterKind, "kubernetesVersion"}, {upgradeKind, "apply", "kubernetesVersion"}}

// SetVersion changes the version of Kubernetes wherever it stands.
func (f *File) SetVersion(version string) {
	for _, field := range versionFields {
		f.Set(version, field[0], field[1:]...)
	}
}

// VersionDiff shows what SetVersion would change.
func (f *File) VersionDiff(version string) (diff []string) {
	for _, field := range versionFields {
		if old, name := f.Get(field[0], field[1:]...), strings.Join(field, "."); old != "" && old != version {
			diff = append(diff, "-"+name+": "+old, "+"+name+": "+version)
		}
	}
	return diff
}

// Settings are the directory of the patches, and the preflight errors that are ignored.
func (f *File) Settings() (patches string, ignored []string) {
	return f.Get(initKind, "patches", "directory"), f.List(initKind, "nodeRegistration", "ignorePreflightErrors")
}

// Adopt adapts a peer's file to another host. It renames the fields that name the peer, and drops its secrets.
func (f *File) Adopt(words, path func(string) string) {
	var rename func(*yaml.Node)
	rename = func(n *yaml.Node) {
		f.set(n, words(n.Value))
		for i, within := range n.Content {
			if n.Kind != yaml.MappingNode || i%2 == 1 {
				rename(within)
			}
		}
	}
	rename(f.find(initKind, "localAPIEndpoint"))
	rename(f.find(initKind, "nodeRegistration"))
	for _, name := range []string{"certFile", "keyFile"} {
		n := f.find(ClusterKind, "etcd", "external", name)
		f.set(n, path(n.Value))
	}
	own := f.find(initKind)
	for i := len(own.Content) - 2; i >= 0; i -= 2 {
		if key := own.Content[i].Value; key == "bootstrapTokens" || key == "certificateKey" {
			own.Content, f.changed = slices.Delete(own.Content, i, i+2), true
		}
	}
}

// Skipped lists the phases that the file has kubeadm leave out of an init or an upgrade.
func (f *File) Skipped() []string {
	return slices.Concat(f.List(initKind, "skipPhases"),
		f.List(upgradeKind, "apply", "skipPhases"), f.List(upgradeKind, "node", "skipPhases"))
}

// Text is the very text that was read, unless a field has changed.
func (f *File) Text() []byte {
	if !f.changed {
		return f.text
	}
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	for _, doc := range f.docs {
		if encoder.Encode(doc) != nil {
			return f.text
		}
	}
	return out.Bytes()
}
