package event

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
	Members *Membership `json:"members,omitempty"`
	Edits   []Edit      `json:"edits,omitempty"`

	Forecast []PodForecast `json:"forecast,omitempty"`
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
	Ends     Outcome = "ends"     // it has finished, or is terminating already
)
