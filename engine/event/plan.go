package event

import (
	"slices"
)

// Plan is the outline of a run: all that a viewer needs to draw it.
type Plan struct {
	Title    string    `json:"title"`
	Findings []Finding `json:"findings,omitempty"`
	Stages   []Stage   `json:"stages,omitempty"`
	Cleanups []Cleanup `json:"owed,omitempty"` // those that the resumed run left pending
	Preview
}

// Preview shows what a plan will come to, for whoever reviews it.
type Preview struct {
	Endpoint string   `json:"endpoint,omitempty"` // of the cluster, before the run
	Summary  []Change `json:"summary,omitempty"`  // what will change, in a few lines

	Versions []VersionChange `json:"versions,omitempty"`
	Members  *Membership     `json:"members,omitempty"`
	Edits    []Edit          `json:"edits,omitempty"`

	Forecast []PodForecast `json:"forecast,omitempty"`
}

// Change is something that a run alters. From is empty for what is new, and for an action such as a reboot.
type Change struct {
	Object string `json:"object"`
	From   string `json:"from,omitempty"`
	To     string `json:"to"`
}

// VersionChange is what a component runs before and after the run: one version or several, or nothing if unknown.
type VersionChange struct {
	Component string `json:"component"`
	From      string `json:"from"`
	To        string `json:"to"`
	Note      string `json:"note,omitempty"`
}

// Membership is etcd's membership before and after the run.
type Membership struct {
	Before Quorum `json:"before"`
	After  Quorum `json:"after"`
}

// Quorum is a set of members.
type Quorum struct {
	Members  []Member `json:"members"`
	Survives int      `json:"survives"` // further failures; negative if it has no quorum
}

// Member is an etcd member.
type Member struct {
	Name    string `json:"name"`
	Version string `json:"version,omitempty"`
	Healthy bool   `json:"healthy"`
	Leader  bool   `json:"leader,omitempty"`
	Learner bool   `json:"learner,omitempty"`
}

// Edit is a change to a file. Each line of its Diff begins with a space, - or +.
type Edit struct {
	File string   `json:"file"`
	Diff []string `json:"diff"`
}

// Stage is a set of lanes that run side by side, at most Window at once.
// A Window of 0 sets no limit.
type Stage struct {
	ID     string `json:"id"`
	Title  string `json:"title"`
	Window int    `json:"window,omitempty"`
	Auto   bool   `json:"auto,omitempty"`   // the run chooses which lanes go together
	Beside bool   `json:"beside,omitempty"` // it does not wait for the last stage before it that is not Beside
	Lanes  []Lane `json:"lanes"`
}

// Lane is one host's steps, in order.
type Lane struct {
	Host  string `json:"host"`
	Steps []Step `json:"steps"`
}

// Step names a step. Path is stage/host/step, and is the same in every run of the same request.
type Step struct {
	Path  string `json:"path"`
	Title string `json:"title"`
}

// PodForecast is what a drain is expected to do to one pod.
type PodForecast struct {
	Node    string  `json:"node"`
	Pod     string  `json:"pod"` // NAMESPACE/NAME, as in the Item that reports on it later
	Outcome Outcome `json:"fate"`
	Reason  string  `json:"reason"`
}

// Outcome sums up a PodForecast in a word.
type Outcome string

// The outcomes.
const (
	Moves    Outcome = "moves"    // it leaves at once, and its replacement fits elsewhere
	Waits    Outcome = "waits"    // it moves, but not yet
	Returns  Outcome = "returns"  // its replacement can run only on the same node
	Stranded Outcome = "stranded" // its replacement fits nowhere, not even there
	Lost     Outcome = "lost"     // nothing replaces it
	Stays    Outcome = "blocked"  // it can never be evicted
	Ends     Outcome = "ends"     // it has finished, is terminating already, or is left to finish
)

// Finding is a problem that was seen before any change.
type Finding struct {
	ID       string   `json:"id"`
	Severity Severity `json:"severity"`
	Object   string   `json:"object"`
	Message  string   `json:"message"`
	Fix      string   `json:"fix"`
	Diff     string   `json:"diff,omitempty"`    // lines that would go, after "-", and come, after "+"
	Final    bool     `json:"final,omitempty"`   // it blocks, and cannot be allowed
	Allowed  bool     `json:"allowed,omitempty"` // the operator overrode it
}

// Severity says whether a finding stops a run.
type Severity string

// The severities.
const (
	Warning Severity = "warning"
	Block   Severity = "block"
)

// Blocks reports whether f prevents a run.
func (f Finding) Blocks() bool { return f.Severity == Block && !f.Allowed }

// Blocked reports whether any of the findings prevents a run.
func Blocked(findings []Finding) bool { return slices.ContainsFunc(findings, Finding.Blocks) }

// Allow returns the findings, with those of the given IDs overridden unless they are final.
func Allow(findings []Finding, ids []string) []Finding {
	findings = slices.Clone(findings)
	for i, f := range findings {
		findings[i].Allowed = f.Allowed || f.Severity == Block && !f.Final && slices.Contains(ids, f.ID)
	}
	return findings
}
