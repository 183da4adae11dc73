package evict

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"time"

	"kwiz/steps/config"
	"kwiz/steps/op"
)

// Options are the flags of kubectl drain. The zero value is the default.
type Options struct {
	Force              bool          `json:"force,omitempty"`
	DeleteEmptyDirData bool          `json:"deleteEmptyDirData,omitempty"`
	RefuseDaemonSets   negated       `json:"refuseDaemonSets,omitempty"`
	DisableEviction    bool          `json:"disableEviction,omitempty"`
	GracePeriod        gracePeriod   `json:"gracePeriod,omitzero"`
	PodSelector        string        `json:"podSelector,omitempty"`
	Timeout            time.Duration `json:"timeout,omitempty"`
	ChunkSize          int64         `json:"chunkSize,omitempty"`
	SkipWaitForDelete  int           `json:"skipWaitForDelete,omitempty"`
	DeleteAfter        time.Duration `json:"deleteAfter,omitempty"`
	WaitForJobs        bool          `json:"waitForJobs,omitempty"`
	Surge              bool          `json:"surge,omitempty"`
}

// Params lists the flags. Sessions of kwiz serve may pass them all.
func (o *Options) Params() []op.Param {
	flag := func(name string, value any, usage string) op.Param {
		return op.Param{Flag: name, Value: value, Usage: usage, Session: true}
	}
	pods := flag("pod-selector", &o.PodSelector, "evict only the pods that match this label `SELECTOR`")
	pods.Kind = op.PodSelector
	return []op.Param{
		flag("force", &o.Force, "evict pods that no controller will replace"),
		flag("delete-emptydir-data", &o.DeleteEmptyDirData, "evict pods whose emptyDir data will be lost"),
		flag("ignore-daemonsets", &o.RefuseDaemonSets, "leave DaemonSet pods on the node"),
		flag("disable-eviction", &o.DisableEviction,
			"delete pods instead of evicting them, ignoring PodDisruptionBudgets"),
		flag("grace-period", &o.GracePeriod,
			"give each pod this many `SECONDS` to stop; if negative, use the pod's own grace period"),
		pods,
		flag("timeout", &o.Timeout,
			"give up on a node's drain after this long (default timeouts.drain, or what its pods need)"),
		flag("delete-after", &o.DeleteAfter,
			"delete a pod whose eviction has been refused for this long (default never)"),
		flag("wait-for-jobs", &o.WaitForJobs, "after the cordon, wait for Job pods to finish before evicting any pod"),
		flag("surge", &o.Surge,
			"start a Deployment's replacement pod first, "+
				"if it has one replica or its PodDisruptionBudget allows no eviction"),
		flag("skip-wait-for-delete-timeout", &o.SkipWaitForDelete,
			"do not wait for pods that have been terminating for this many `SECONDS`"),
		flag("chunk-size", &o.ChunkSize, "list `N` pods at a time (default 500)"),
	}
}

// Form lists the flags that the wizard asks for.
func (o *Options) Form(cfg *config.Config) []op.Field {
	return []op.Field{
		{
			Value: &o.Force, Label: "Bare pods", Help: "--force",
			Hint: "evict pods that no controller will replace", Apart: true,
		},
		{
			Value: &o.DeleteEmptyDirData, Label: "emptyDir data", Help: "--delete-emptydir-data",
			Hint: "evict pods whose emptyDir data will be lost",
		},
		{
			Value: &o.DisableEviction, Label: "Ignore PDBs", Help: "--disable-eviction",
			Hint: "delete pods, ignoring PodDisruptionBudgets",
		},
		{Value: &o.WaitForJobs, Label: "Wait for Jobs", Help: "--wait-for-jobs", Hint: "let Job pods finish first"},
		{Value: &o.Surge, Label: "Surge", Help: "--surge", Hint: "start a single replica's replacement first"},
		{Value: &o.PodSelector, Label: "Pod selector", Help: "a label selector, such as app=web", Hint: "all pods"},
		{
			Value: &o.GracePeriod, Label: "Grace period", Help: "the seconds that each pod gets to stop",
			Hint:    "each pod's own",
			Invalid: "the grace period is a number of seconds, such as 30",
		},
		{
			Value: &o.Timeout, Label: "Timeout", Help: "for draining one node", Hint: cfg.Timeouts.Drain.String(),
			Invalid: "the timeout is a duration, such as 90s or 10m",
		},
	}
}

// Validate also refuses a --delete-after beyond the timeout: it would override findings, and then never delete a pod.
func (o Options) Validate(cfg *config.Config) error {
	if o.Timeout < 0 || o.SkipWaitForDelete < 0 || o.ChunkSize < 0 {
		return errors.New("a timeout or a chunk size cannot be negative")
	}
	deadline := cmp.Or(o.Timeout, cfg.Timeouts.Drain)
	if o.DeleteAfter < 0 || o.DeleteAfter > 0 && o.DeleteAfter >= deadline {
		return fmt.Errorf("--delete-after must be between 0 and the drain's timeout, %v", deadline)
	}
	if o.PodSelector == "" {
		return nil
	}
	return op.ValidateSelector("--pod-selector", o.PodSelector)
}

// negated is a flag that is true by default. It holds the opposite.
type negated bool

func (n *negated) Type() string   { return "bool" }
func (n *negated) String() string { return strconv.FormatBool(!bool(*n)) }

func (n *negated) Set(text string) error {
	value, err := strconv.ParseBool(text)
	*n = negated(!value)
	return err
}

// gracePeriod is in seconds. Without any, each pod has its own.
type gracePeriod struct{ seconds *int64 }

func (g *gracePeriod) Type() string { return "int" }
func (g *gracePeriod) String() string {
	return strconv.FormatInt(*cmp.Or(g.seconds, new(int64(-1))), 10)
}
func (g gracePeriod) MarshalJSON() ([]byte, error)  { return json.Marshal(g.seconds) }
func (g *gracePeriod) UnmarshalJSON(b []byte) error { return g.Set(string(b)) }

func (g *gracePeriod) Set(text string) error {
	seconds, err := strconv.ParseInt(text, 10, 64)
	if g.seconds = nil; seconds >= 0 {
		g.seconds = &seconds
	}
	return err
}
