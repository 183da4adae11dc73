package reconfigure

import (
	"bytes"
	"context"
	"maps"
	"path"
	"slices"

	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/phase/drift"
	"kwiz/steps/internal/phase/rollout"
	"kwiz/steps/internal/prepare"
)

// Node is how one host differs from the Target.
type Node struct {
	*cluster.Machine
	inspection *host.Inspection
	drift      *drift.Node

	files   []*File
	copies  host.Files // the request's, that the host lacks or has otherwise
	kubelet kubeletFacts
}

// File is a manifest, or a file of the kubelet's.
type File struct {
	Path, Program string
	Next          []byte
	Changes       drift.Changes // from what runs to Next
	Edits         drift.Changes // the manual ones that the request does not touch

	stock []byte // as kubeadm writes it from the Target; nil if the file is not kubeadm's
}

// readNode compares a host with the Target. It changes nothing.
func (t *Target) readNode(ctx context.Context, s *cluster.Survey, m *cluster.Machine) (_ *Node, err error) {
	n, h := &Node{Machine: m}, s.Host(m)
	if n.inspection, err = h.Inspect(ctx, m.Facts); err != nil {
		return nil, err
	}
	withPods := m.RunsAPIServer() && t.concernsPods()
	if n.drift, err = drift.ReadNode(ctx, s, m, n.inspection, t.stored, withPods); err != nil {
		return nil, err
	}
	if withPods {
		if err := t.readManifests(ctx, s, n); err != nil {
			return nil, err
		}
	}
	if withPods && len(t.copies) > 0 {
		have, err := h.Read(ctx, slices.Collect(maps.Keys(t.copies))...)
		if err != nil {
			return nil, err
		}
		n.copies = maps.Clone(t.copies)
		maps.DeleteFunc(n.copies, func(name string, content []byte) bool { return bytes.Equal(have[name], content) })
	}
	if t.concernsKubelets() {
		err = t.readKubelet(ctx, s, n)
	}
	return n, err
}

func (t *Target) readManifests(ctx context.Context, s *cluster.Survey, n *Node) (err error) {
	var next host.Rendering
	if t.changesCluster() {
		if next, err = t.render(ctx, s, n.Machine, drift.ManifestParts(s.Facts, n.Machine)...); err != nil {
			return err
		}
	}
	for _, component := range kubeadm.Components {
		manifest := n.drift.File(component)
		if manifest.Path == "" {
			continue
		}
		stock := manifest.Stock
		if t.changesCluster() {
			stock = next.Files[path.Base(manifest.Path)]
		}
		if _, err := t.update(n, manifest, manifest.Stock, stock); err != nil {
			return err
		}
	}
	return nil
}

// update adds one of kubeadm's files to the node, with what kubeadm writes differently after the change.
// A manual edit stays, unless the request is about that very setting.
func (t *Target) update(n *Node, current *drift.File, before, after []byte) (*File, error) {
	requested, err := drift.Between(before, after)
	if err != nil {
		return nil, err
	}
	discards := func(setting drift.Path) bool { return t.discardEdits || t.Names(current.Program, setting) }
	file := &File{Path: current.Path, Program: current.Program, stock: after}
	file.Next, file.Changes, file.Edits, err = current.Update(requested, discards)
	n.files = append(n.files, file)
	return file, err
}

func (n *Node) changed() []*File {
	return lists.Filter(n.files, func(f *File) bool { return len(f.Changes) > 0 })
}

// nextManifest is a component's manifest after the change.
func (n *Node) nextManifest(component string) []byte {
	if i := slices.IndexFunc(n.files, func(f *File) bool { return f.Program == component }); i >= 0 {
		return n.files[i].Next
	}
	_, manifest := n.Manifest(component)
	return manifest
}

// readersOf lists the components that have to restart for a file.
func (n *Node) readersOf(file string) []string {
	return lists.Filter(kubeadm.Components, func(component string) bool {
		return prepare.Reads(n.nextManifest(component), file)
	})
}

// change is all that the host gets.
func (n *Node) change() (c rollout.Change) {
	for name, content := range n.copies {
		c.Set(name, content, n.readersOf(name)...)
	}
	stock := host.Files{}
	for _, file := range n.files {
		if len(file.Changes) > 0 {
			c.Set(file.Path, file.Next, file.Program)
		}
		if file.stock != nil {
			stock[file.Path] = file.stock
		}
	}
	if len(n.changed()) > 0 {
		c.Set(host.DriftRecord, n.drift.RecordApplied(stock))
	}
	c.Checkpoints = n.staleCheckpoints()
	return c
}
