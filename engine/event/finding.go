package event

import "slices"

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
