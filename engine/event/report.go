package event

// Report is the state in which a run has left the cluster. It is read back from the cluster at the run's end.
type Report struct {
	Changes  []Change  `json:"changes,omitempty"`
	Pods     []PodMove `json:"pods,omitempty"`
	Cordoned []string  `json:"cordoned,omitempty"` // every node that is cordoned now, by this run or not
	Next     []string  `json:"next,omitempty"`     // what the operator has to do now, a sentence each
	Problem  string    `json:"problem,omitempty"`  // why the cluster could not be read back
}

// PodMove says where the evicted pods of one workload went.
type PodMove struct {
	Workload string     `json:"workload"` // NAMESPACE/NAME of the controller, or of a pod that has none
	From     []PodCount `json:"from"`
	To       []PodCount `json:"to,omitempty"`       // the pods that have been created since
	NotReady int        `json:"notReady,omitempty"` // those of To that are scheduled, and not ready yet
	Unread   bool       `json:"unread,omitempty"`   // To is not known
}

// PodCount is a number of pods on a node. Node is empty for those that are not scheduled.
type PodCount struct {
	Node string `json:"node,omitempty"`
	Pods int    `json:"pods"`
}
