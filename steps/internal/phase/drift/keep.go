package drift

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"sigs.k8s.io/yaml"

	"kwiz/engine"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/lists"
)

// Edits reach kubeadm as patches, so that no file is without them even for a moment.

// Edited lists the files with edits that are kept.
func (n *Node) Edited() []*File {
	if n == nil {
		return nil
	}
	return lists.Filter(n.Files, func(f *File) bool { return len(f.Changes.Only(Kept)) > 0 })
}

// EditedSettings is equal for nodes on which the same settings are edited, whatever their values.
func (n *Node) EditedSettings() (names string) {
	for _, file := range n.Edited() {
		names += fmt.Sprint(file.Path, lists.Map(file.Changes.Only(Kept), func(c Change) Path { return c.Path }))
	}
	return names
}

// Apply gives kubeadm's rendering of the node's files the edits that are kept.
func (n *Node) Apply(next host.Rendering) (host.Rendering, error) {
	edited := host.Rendering{Files: maps.Clone(next.Files), Refused: next.Refused}
	for _, file := range n.Edited() {
		name := path.Base(file.Path)
		text, err := file.Changes.Apply(next.Files[name])
		if err != nil {
			return edited, fmt.Errorf("%s: %w", file.Path, err)
		}
		edited.Files[name] = text
	}
	return edited, nil
}

// NextKubeletConfig is the kubelet's configuration once kubeadm has written it again, with the edits that are kept.
func (n *Node) NextKubeletConfig(live []byte) []byte {
	file := n.File(string(host.Kubelet))
	if next, err := file.Changes.Apply(file.Stock); err == nil && next != nil {
		return next
	}
	return live
}

// Patches are the operator's own, which are in dir, and then those that add the edits to the files in next.
// They are nil if the operator's own will do.
func (n *Node) Patches(ctx context.Context, h host.Host, dir string, next host.Rendering) (host.Files, error) {
	patches := host.Files{}
	for _, file := range n.Edited() {
		if stock := next.Files[path.Base(file.Path)]; stock != nil {
			if file.Program == kubeadm.Etcd {
				file, patches["etcd~kwiz~flags+json.json"] = file.splitFlags()
			}
			name, patch, err := file.patch(stock)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", file.Path, err)
			}
			patches[name] = patch
		}
	}
	if len(patches) == 0 {
		return nil, nil
	}
	if dir == "" {
		return patches, nil
	}
	names, err := h.List(ctx, dir)
	if err != nil {
		return nil, err
	}
	own, err := h.Read(ctx, lists.Map(names, func(name string) string { return path.Join(dir, name) })...)
	for name, text := range own {
		patches[path.Base(name)] = text
	}
	return patches, err
}

// splitFlags returns the file without its edited flags, and a JSON patch that appends those; the last value counts.
// A strategic patch would replace the whole command, with the list of members that only kubeadm join knows.
func (f *File) splitFlags() (_ *File, patch []byte) {
	rest, additions := &File{Path: f.Path, Program: f.Program}, []object{}
	for _, c := range f.Changes.Only(Kept) {
		if !c.Path.IsFlag() {
			rest.Changes = append(rest.Changes, c)
			continue
		}
		args, _ := c.Live.([]any)
		for _, arg := range args {
			additions = append(additions, object{"op": "add", "path": "/spec/containers/0/command/-", "value": arg})
		}
	}
	patch, _ = json.Marshal(additions) // it came from YAML
	return rest, patch
}

// patch has a name that sorts last, and so kubeadm applies it last.
func (f *File) patch(stock []byte) (name string, patch []byte, err error) {
	edited, err := f.Changes.Apply(stock)
	if err == nil {
		edited, err = yaml.YAMLToJSON(edited)
	}
	if err == nil {
		stock, err = yaml.YAMLToJSON(stock)
	}
	if err != nil {
		return "", nil, err
	}
	if f.Path == host.KubeletConfig {
		patch, err = jsonpatch.CreateMergePatch(stock, edited)
		return "kubeletconfiguration~kwiz+merge.json", patch, err
	}
	patch, err = strategicpatch.CreateTwoWayMergePatch(stock, edited, corev1.Pod{})
	return f.Program + "~kwiz+strategic.json", patch, err
}

// AsPatches spells edits to the file as kubeadm's patches, which still fit when a later kubeadm writes the file.
// Their names have the suffix. A patch can add a flag, but cannot take one out.
func (f *File) AsPatches(edits Changes, suffix string) (host.Files, error) {
	patches, rest := host.Files{}, &File{Path: f.Path, Program: f.Program, Changes: edits}
	if slices.ContainsFunc(edits, func(c Change) bool { return c.Path.IsFlag() }) {
		rest, patches[f.Program+suffix+"+json.json"] = rest.splitFlags()
	}
	if len(rest.Changes) == 0 {
		return patches, nil
	}
	name, patch, err := rest.patch(f.Stock)
	patches[strings.Replace(name, "~kwiz", suffix, 1)] = patch
	return patches, err
}

// Forfeit marks as Lost the edit that adds a setting with which the program's next version does not start.
// It reports whether there is such an edit.
func (n *Node) Forfeit(program, setting, why string) bool {
	changes := n.File(program).Changes
	i := slices.IndexFunc(changes, func(c Change) bool {
		return c.Outcome == Kept && c.Stock == nil && strings.TrimPrefix(c.Path.last(), "--") == setting
	})
	if i >= 0 {
		changes[i].Outcome, changes[i].Why = Lost, why
	}
	return i >= 0
}

// KeepFlags brings back what kubeadm has lost in rewriting kubeadm-flags.env, for which there are no patches.
func (n *Node) KeepFlags(ctx context.Context, h host.Host) error {
	if n == nil || n.Flags == nil {
		return nil
	}
	files, err := h.Read(ctx, host.KubeletFlags)
	written := files[host.KubeletFlags]
	if whole := kubeadm.UndoRewrite(n.Flags, written); err == nil && !bytes.Equal(whole, written) {
		engine.Logf(ctx, "restoring the edits to %s", host.KubeletFlags)
		return h.Replace(ctx, host.KubeletFlags, whole)
	}
	return err
}
