package drift

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/release"
)

// record is what a host keeps of a comparison, for the runs that can no longer make it: one that resumes after the
// old kubeadm is gone, and a later one, to which a kept edit looks like kubeadm's own work.
type record struct {
	Kubeadm, Kubelet release.Version // the host's, at the time
	Files            map[string]Versions
	Outcomes         map[string]Outcome
	Flags            []byte
	Objects          Objects

	Applied     map[string][]byte // see History
	AppliedWith release.Version   // the host's kubeadm
}

// Applied is the Stock of a file as kwiz config apply has last recorded it, or nil.
func (n *Node) Applied(file string) []byte { return n.record.Applied[file] }

// RecordApplied is the content for host.DriftRecord, once some files have been brought to a new Stock.
// With it, a later comparison can tell a setting that was deleted from a ConfigMap from one that was added by hand.
func (n *Node) RecordApplied(stock host.Files) []byte {
	r := n.record
	r.Applied = host.Files{}
	maps.Copy(r.Applied, n.record.Applied)
	maps.Copy(r.Applied, stock)
	text, _ := json.Marshal(r) // it came from JSON
	return text
}

// parseRecord takes a damaged record for none, with which more counts as an edit and not less.
func parseRecord(text []byte) (r record) {
	if json.Unmarshal(text, &r) != nil {
		return record{}
	}
	return r
}

// NeedsRecord reports whether the host has anything to Record.
func (n *Node) NeedsRecord() bool {
	return n != nil && !n.underway && (n.Flags != nil || slices.ContainsFunc(n.Files, func(f *File) bool {
		return len(f.Changes) > 0 || f.Path != host.KubeletConfig
	}))
}

// Record is the step that leaves the comparison on the host. It has to run before the host's kubeadm is replaced.
func Record(s *cluster.Survey, m *cluster.Machine, n *Node, objects Objects) engine.Step {
	node, _ := s.Facts.Node(m.Name)
	return engine.Step{
		ID: "record-edits", Title: "Record edits to kubeadm's files", Timeout: s.Timeouts.Step, Harmless: true,
		Do: func(ctx context.Context) error {
			r := record{
				Kubeadm: m.Binary(host.Kubeadm).Version, Kubelet: node.Kubelet, Flags: n.Flags,
				Files: map[string]Versions{}, Outcomes: map[string]Outcome{},
			}
			if m.RunsAPIServer() {
				r.Objects = objects
			}
			for _, file := range n.Files {
				if !file.Unsure {
					r.Files[file.Path] = file.Versions
				}
				for _, c := range slices.Concat(file.Changes.Only(Kept), file.Changes.Only(Pending)) {
					r.Outcomes[c.id(file.Path)] = c.Outcome
				}
			}
			text, err := json.Marshal(r)
			if err != nil {
				return err
			}
			return s.Host(m).Write(ctx, host.DriftRecord, text, 0o600)
		},
	}
}
