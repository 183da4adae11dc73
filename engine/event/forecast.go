package event

// PodForecast is what a drain is expected to do to one pod.
type PodForecast struct {
	Node    string  `json:"node"`
	Pod     string  `json:"pod"` // NAMESPACE/NAME, as in the Item that reports on it later
	Outcome Outcome `json:"fate"`
	Reason  string  `json:"reason"`
}

// Outcome is an PodForecast in a word.
type Outcome string

// The fates.
const (
	Moves    Outcome = "moves"    // it leaves at once, and its replacement fits elsewhere
	Waits    Outcome = "waits"    // it moves, but not yet
	Returns  Outcome = "returns"  // its replacement can run only on the same node
	Stranded Outcome = "stranded" // its replacement fits nowhere, not even there
	Lost     Outcome = "lost"     // nothing replaces it
	Stays    Outcome = "blocked"  // it can never be evicted
	Ends     Outcome = "ends"     // it has finished, or is terminating already
)
