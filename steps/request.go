package steps

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"kwiz/engine/event"
	"kwiz/steps/config"
	"kwiz/steps/internal/release"
)

// Operation is something that changes a cluster, named by its command.
type Operation string

// The operations.
const (
	AddNode     Operation = "node add"
	RemoveNode  Operation = "node remove"
	ReplaceNode Operation = "node replace"
	RebootNode  Operation = "node reboot"
	Drain       Operation = "drain"
	Uncordon    Operation = "uncordon"
	Upgrade     Operation = "upgrade"
	Snapshot    Operation = "etcd snapshot"
	Restore     Operation = "etcd restore"
	EtcdUpgrade Operation = "etcd upgrade"
	Defrag      Operation = "etcd defrag"
	RenewCerts  Operation = "certs renew"
	AddSAN      Operation = "certs add-san"
	Create      Operation = "create"
	Resume      Operation = "resume" // whatever an earlier run was asked for
)

// Request is what an operator asks for. Its JSON form is kept in journals, for resume.
type Request struct {
	Operation Operation     `json:"operation"`
	Names     []string      `json:"names,omitempty"`    // the nodes; for ReplaceNode the old, then the new; for Upgrade none means all
	Selector  string        `json:"selector,omitempty"` // the nodes by label, instead of by name
	Address   string        `json:"address,omitempty"`  // of one new host; needed unless the configuration has it, or a hook that makes it
	Roles     []config.Role `json:"roles,omitempty"`    // AddNode; by default the configuration's, else worker
	Version   string        `json:"version,omitempty"`  // Upgrade and EtcdUpgrade
	Via       []string      `json:"via,omitempty"`      // Upgrade: the releases of the minors on the way; by default the mirror's newest
	Command   string        `json:"command,omitempty"`  // RebootNode: shell, to run on each host before its reboot
	Pace      Pace          `json:"pace,omitzero"`      // Upgrade and RebootNode
	Dead      bool          `json:"dead,omitempty"`     // RemoveNode and ReplaceNode: the operator vouches that the old hosts are off
	Endpoint  string        `json:"endpoint,omitempty"` // RemoveNode and ReplaceNode: HOST[:PORT] at which nodes are to reach the API
	File      string        `json:"file,omitempty"`     // Snapshot and Restore
	SANs      []string      `json:"sans,omitempty"`     // AddSAN
	Drain     DrainOptions  `json:"drain,omitzero"`     // whatever drains
	Create    CreateOptions `json:"create,omitzero"`    // Create
	Run       string        `json:"-"`                  // Resume: a run's ID or "last"; empty is the latest that has not finished
	Abort     bool          `json:"abort,omitempty"`    // Resume: only put back what the run owes
	Allow     []string      `json:"allow,omitempty"`    // IDs of the findings to lift
	Ticket    string        `json:"-"`
	DryRun    bool          `json:"-"` // planning also looks at what a run would find out in its first, harmless steps

	continues *ending // the unfinished run of the same request, if there is one
	resuming  bool    // that run was asked for by kwiz resume; see left
}

// DrainOptions are the flags of kubectl drain. The zero value is the default.
type DrainOptions struct {
	Force              bool          `json:"force,omitempty"` // evict pods that no controller will replace
	DeleteEmptyDirData bool          `json:"deleteEmptyDirData,omitempty"`
	RefuseDaemonSets   bool          `json:"refuseDaemonSets,omitempty"` // --ignore-daemonsets=false
	DisableEviction    bool          `json:"disableEviction,omitempty"`  // delete pods, whatever their budgets say
	GracePeriod        *int          `json:"gracePeriod,omitempty"`      // seconds; nil leaves it to each pod
	PodSelector        string        `json:"podSelector,omitempty"`
	Timeout            time.Duration `json:"timeout,omitempty"`           // 0 takes the configuration's
	ChunkSize          int64         `json:"chunkSize,omitempty"`         // pods per page of a list; 0 takes the default
	SkipWaitForDelete  int           `json:"skipWaitForDelete,omitempty"` // seconds; do not wait for pods that have been terminating for longer
	DeleteAfter        time.Duration `json:"deleteAfter,omitempty"`       // delete a pod whose eviction has been refused for this long; 0 never does
}

// UsageError is a request that makes no sense, whatever state the cluster is in.
type UsageError struct{ error }

func usagef(format string, args ...any) error { return UsageError{fmt.Errorf(format, args...)} }

// sameWork reports whether both ask for the same end state, by whatever means.
func (r Request) sameWork(o Request) bool {
	names := func(r Request) []string { return append(slices.Sorted(slices.Values(r.Names)), r.newNames()...) }
	return r.Operation == o.Operation && slices.Equal(names(r), names(o)) && r.Selector == o.Selector && r.File == o.File && sameCommand(r.Command, o.Command) &&
		slices.Equal(r.SANs, o.SANs) && release.Reported(r.Version) == release.Reported(o.Version)
}

// sameCommand lets anything stand where a recorded command has had a secret.
func sameCommand(recorded, given string) bool {
	pattern := strings.ReplaceAll(regexp.QuoteMeta(recorded), regexp.QuoteMeta(event.Redacted), ".*")
	same, _ := regexp.MatchString("(?s)^"+pattern+"$", given)
	return same
}
