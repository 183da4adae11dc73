package op

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/etcd"
	"kwiz/steps/internal/step"
)

// Plan is an operation's own work.
type Plan struct {
	Title   string // by default the request's
	Stages  []Stage
	Preview event.Preview
	Inputs  map[string]string  // a Digest of each local file that the work depends on, by its description
	Affects []*cluster.Machine // hosts that the work changes without a step on them, as an edit of Hiera does

	// For the report of a run that is done. The runner itself reads back the nodes (their number, versions,
	// cordons and reboots), etcd's members and their versions, the endpoint, the pods and the snapshots.
	Results []event.Change // what else is different then
	Next    []string       // what the operator has to do then, a sentence each, with commands in backticks
}

// Stage is lanes that run side by side: at most Window at once, or all if it is 0. Empty lanes and stages are dropped.
type Stage struct {
	ID, Title string
	Window    int
	Lanes     []engine.Lane
	Role      Role

	// As in engine.Stage. The runner lets no stage that may stop a member of etcd run Beside another.
	Admit              func(ctx context.Context, running, waiting []string) []string
	Background, Beside bool
}

// Role tells the runner where the operator's hooks go.
type Role int

// The roles.
const (
	Rolling     Role = iota + 1 // it takes one node after another out of service; see AroundEachTurn
	Admit                       // after it, every new host exists
	Deprovision                 // until it, every leaving host still exists
)

// As gives the stage a role.
func (s Stage) As(role Role) Stage {
	s.Role = role
	return s
}

// For tells a stage from others of its kind, by a zone or a version.
func (s Stage) For(name string) Stage {
	if name != "" {
		s.ID, s.Title = s.ID+"@"+name, s.Title+" · "+name
	}
	return s
}

// SideBySide has the stages run one after another while the background stage runs too.
func SideBySide(background Stage, stages []Stage) []Stage {
	background.Background = true
	all := []Stage{background}
	for _, stage := range stages {
		stage.Beside = len(background.Lanes) > 0
		all = append(all, stage)
	}
	return all
}

// The windows.
const (
	InTurn   = 1
	Together = 20 // all of a small cluster, without overloading a large one
)

// PerHost gives each of the machines a lane.
func PerHost(id, title string, window int, on []*cluster.Machine, steps func(*cluster.Machine) []engine.Step) Stage {
	s := Stage{ID: id, Title: title, Window: window}
	for _, m := range on {
		s.Lanes = append(s.Lanes, engine.On(m.Name, steps(m)...))
	}
	return s
}

// Each is PerHost with one step in each lane.
func Each(id, title string, window int, on []*cluster.Machine, step func(*cluster.Machine) engine.Step) Stage {
	return PerHost(id, title, window, on, func(m *cluster.Machine) []engine.Step { return []engine.Step{step(m)} })
}

// The labels of the lanes whose work is no one host's. A host may have such a name too.
const (
	EtcdLane  = "etcd"
	LocalLane = "kwiz"
)

// Once is a stage of one such lane.
func Once(id, title, label string, steps ...engine.Step) Stage {
	return Stage{ID: id, Title: title, Lanes: []engine.Lane{{Host: label, NoHost: true, Steps: steps}}}
}

// AutoSnapshot is the stage that saves etcd ahead of a change.
func (e *Env) AutoSnapshot() Stage {
	return Once("snapshot", "Snapshot etcd", EtcdLane, step.AutoSnapshot(e.Survey, e.SnapshotDir, e.Occasion))
}

// WithEdit adds an edit of a file on a host to a preview's. Hosts with the same edit share one entry.
func WithEdit(edits []event.Edit, file, host string, diff []string) []event.Edit {
	if len(diff) == 0 {
		return edits
	}
	for i, e := range edits {
		if strings.HasPrefix(e.File, file+" on ") && slices.Equal(e.Diff, diff) {
			edits[i].File += ", " + host
			return edits
		}
	}
	return append(edits, event.Edit{File: file + " on " + host, Diff: diff})
}

// Membership shows etcd's members before and after. If the leader leaves, a successor leads.
func Membership(before, after etcd.Members) *event.Membership {
	quorum := func(members etcd.Members) event.Quorum {
		q := event.Quorum{Survives: members.Survives()}
		leader, _ := members.Leader()
		for _, m := range members {
			q.Members = append(q.Members, event.Member{
				Name: m.String(), Version: m.Version.String(), Healthy: m.Healthy(),
				Leader: m.ID == leader.ID && members.HasQuorum(), Learner: m.Learner,
			})
		}
		return q
	}
	return &event.Membership{Before: quorum(before), After: quorum(after)}
}

// Digest is equal for equal values.
func Digest(values ...any) string {
	text, _ := json.Marshal(values) // they come from YAML, JSON or files
	return fmt.Sprintf("%x", sha256.Sum256(text))
}
