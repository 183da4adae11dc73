package restore

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"kwiz/engine/event"
	"kwiz/steps/config"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/ops/backup"
	"kwiz/steps/op"
)

// data says where etcd's data comes from.
func (r *Facts) data() string {
	switch {
	case r.Source == FromMember:
		return fmt.Sprintf("that of %s, raft index %d", r.Survivors[0].Name, r.Survivors[0].Log.Index)
	case r.File != nil && r.File.Snapshot.Hash == r.hash:
		return fmt.Sprintf("snapshot %s, revision %d", filepath.Base(r.File.Path), r.File.Snapshot.Revision)
	case r.hash != "":
		return "the data that the unfinished run has chosen"
	}
	return ""
}

// summary leaves out the current revision and members if no member answers.
func (r *Facts) summary() (changes []event.Change) {
	f := r.Cluster
	data, revision := event.Change{Object: "etcd data", To: r.data()}, int64(0)
	for _, m := range f.Etcd {
		revision = max(revision, m.Revision)
	}
	if revision > 0 && r.Source == FromFile {
		data.From = fmt.Sprint("revision ", revision)
	}
	switch r.Source {
	case InPlace:
		changes = []event.Change{{Object: "etcd data", To: "stays as it is"}}
	case FromFile:
		o := r.Origin
		taken := lists.Distinct([]string{backup.Age(o.Time, f.Time), o.Kubernetes.String(), o.Occasion})
		changes = []event.Change{data, {Object: "Snapshot taken", To: strings.Join(taken, ", ")}}
	default:
		changes = []event.Change{data}
	}
	if r.Source != InPlace {
		changes = append(changes, op.MembersChange(f.Etcd, r.Rebuild.Members)...)
	}
	changes = append(changes, r.hostChanges()...)
	switch {
	case r.Source == InPlace || !f.Etcd.HasQuorum():
	case len(r.Servers) == 0:
		changes = append(changes, event.Change{Object: "etcd", To: "down while the data is replaced"})
	default:
		changes = append(changes, event.Change{Object: "etcd and the API", To: "down while the data is replaced"})
	}
	return changes
}

func (r *Facts) hostChanges() (changes []event.Change) {
	if rebuilt := r.Record.Rebuilt; len(rebuilt) > 0 {
		changes = append(changes, event.Change{Object: finding.Some(rebuilt), From: "blank", To: "rebuilt"})
	}
	if old := r.Record.OldEndpoints; r.movesEndpoint() {
		changes = append(changes, event.Change{Object: "controlPlaneEndpoint", From: old[0], To: r.Record.Endpoint})
	}
	return changes
}

// movesEndpoint is false where only the snapshot has another endpoint than the hosts.
func (r *Facts) movesEndpoint() bool {
	return len(r.Record.OldEndpoints) > 0 && (len(r.toRepoint()) > 0 || len(r.Record.Rebuilt) > 0)
}

func (r *Facts) results() (changes []event.Change) {
	if data := r.data(); data != "" {
		changes = []event.Change{{Object: "etcd data", To: "restored from " + strings.TrimPrefix(data, "that of ")}}
	}
	if r.Cluster.APIProblem != nil { // or else the runner compares
		changes = append(changes, r.hostChanges()...)
	}
	return changes
}

func (r *Facts) next() (next []string) {
	f := r.Cluster
	if r.movesEndpoint() && f.APIProblem != nil {
		next = append(next, "Point kubeconfigs outside the cluster to https://"+r.Record.Endpoint+".")
	}
	for _, m := range f.Surveyed() {
		switch {
		case !m.WasRead() && (m.Is(config.ControlPlane) || m.Is(config.Etcd)):
			next = append(next, "Remove the host that was left out: `kwiz node remove "+m.Name+" --dead`.")
		case !m.WasRead() && r.movesEndpoint():
			next = append(next, "When "+m.Name+" is back, run `kwiz endpoint set "+r.Record.Endpoint+"`.")
		}
	}
	inSnapshot := cluster.NodeNames(r.Origin.Nodes)
	blankWorkers := lists.Filter(cluster.Names(f.Surveyed()), func(name string) bool {
		return r.Record.Nodes == nil && slices.Contains(inSnapshot, name) && r.mayBeGone(name)
	})
	if len(blankWorkers) > 0 {
		next = append(next, "Add the blank workers: `kwiz node add "+strings.Join(blankWorkers, " ")+"`.")
	}
	if f.Config.Puppet != nil && len(r.Record.Rebuilt) > 0 {
		next = append(next, "Update the lists of etcd members in Hiera before Puppet runs again.")
	}
	if r.Source != InPlace && len(r.Blanks) < len(r.Members) {
		next = append(next,
			"When you no longer need the old data, "+
				"delete it next to each member's data directory: it contains Secrets.")
	}
	return next
}
