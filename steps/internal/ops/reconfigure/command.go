// Package reconfigure has kwiz config: diff, apply and adopt. The ConfigMaps kubeadm-config and kubelet-config are the
// truth, and kubeadm on each host says what they come to. apply.go and adopt.go are the runbooks.
package reconfigure

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"

	"kwiz/steps/config"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/phase/evict"
	"kwiz/steps/internal/phase/rolling"
	"kwiz/steps/internal/prepare"
	"kwiz/steps/op"
)

// Options are those of kwiz config apply.
type Options struct {
	File         string        `json:"file,omitempty"`
	Copies       []string      `json:"copies,omitempty"` // each LOCAL:REMOTE
	DiscardEdits bool          `json:"discardEdits,omitempty"`
	Pace         rolling.Pace  `json:"pace,omitzero"`
	Drain        evict.Options `json:"drain,omitzero"`
}

// Apply rolls the cluster's configuration out to the hosts, with the changes in a file.
var Apply = &op.Spec[Options, *Facts]{
	Info: op.Info{
		Name:  "config apply",
		Short: "Roll out kubeadm-config and kubelet-config, or the changes in a file",
		Long: "Roll out the ConfigMaps kubeadm-config and kubelet-config, one host at a time.\n" +
			"With -f, change them first. The file is kubeadm's own YAML, and may hold only the fields to change.\n" +
			"If a host fails, every host is rolled back.",
		Example: "  kwiz config apply -f audit.yaml --file policy.yaml:/etc/kubernetes/audit/policy.yaml\n" +
			"  kwiz config apply --max-unavailable 20% --yes",
		Menu: op.Menu{
			Group: "Cluster", Key: "S", Title: "Apply configuration",
			Summary: "Rolls out kubeadm-config and kubelet-config, with the changes in your file.",
			Points: []string{
				"Each program validates its new settings before anything changes.",
				"Only what changes restarts, one control plane at a time.",
				"If a host fails, every host is rolled back.",
			},
		},
		NeedsNodes: true, Lock: op.LeaseIfPossible, Hooks: op.AroundEachTurn, Sessions: true,
	},
	Params: func(o *Options) []op.Param {
		return slices.Concat([]op.Param{
			{
				Flag: "filename", Short: "f", Value: &o.File, Kind: op.LocalFile,
				Usage: "a `FILE` with a ClusterConfiguration, a KubeletConfiguration or both",
			},
			{
				Flag: "file", Value: &o.Copies, Kind: op.CopiedFiles,
				Usage: "copy a file to every control plane, as `LOCAL:REMOTE`; may be repeated",
			},
			{
				Flag: "discard-edits", Value: &o.DiscardEdits, Session: true,
				Usage: "also undo the manual edits to manifests and kubelet files",
			},
		}, o.Pace.Params(), o.Drain.Params())
	},
	Form: func(o *Options, cfg *config.Config) []op.Field {
		return slices.Concat([]op.Field{
			{
				Value: &o.File, Label: "Changes", Help: "a file in kubeadm's YAML, on this machine",
				Hint: "none: the ConfigMaps as they are",
			},
			{Value: &o.Copies, Label: "Copy files", Help: "LOCAL:REMOTE, for every control plane", Hint: "none"},
			{
				Value: &o.DiscardEdits, Label: "Discard edits", Help: "space switches",
				Hint: "undo manual edits on the hosts",
			},
		}, o.Pace.Form(true), o.Drain.Form(cfg))
	},
	Validate: func(o Options, cfg *config.Config) error {
		return errors.Join(validateCopies(o.Copies), o.Drain.Validate(cfg), o.Pace.Validate())
	},
	Gather: gatherApply,
	Check:  checkApply,
	Plan:   planApply,
}

// plainPath has nothing that a shell's pattern or a list of paths would take for its own.
var plainPath = regexp.MustCompile(`^(/[\w.@+-]+){2,}$`)

func validateCopies(copies []string) error {
	var seen []string
	return errors.Join(lists.Map(copies, func(value string) error {
		_, remote, ok := op.SplitCopy(value)
		switch {
		case !ok:
			return fmt.Errorf("--file: %q is not LOCAL:REMOTE, with an absolute path on the hosts", value)
		case !plainPath.MatchString(remote) || path.Clean(remote) != remote:
			return fmt.Errorf("--file: %q is not the plain path of a file, such as /etc/kubernetes/audit/policy.yaml",
				remote)
		case !prepare.MayCopy(remote):
			return fmt.Errorf("--file: %s belongs to kubeadm or to the operating system", remote)
		case slices.Contains(seen, remote):
			return fmt.Errorf("--file: %s is named twice", remote)
		}
		seen = append(seen, remote)
		return nil
	})...)
}

// Adopt saves the manual edits on the hosts in the ConfigMaps, or as kubeadm's patches.
var Adopt = &op.Spec[struct{}, *Adoption]{
	Info: op.Info{
		Name:    "config adopt",
		Short:   "Save manual edits in the ConfigMaps or as patches, so that kubeadm keeps them",
		Example: "  kwiz config adopt --dry-run",
		Menu: op.Menu{
			Group: "Cluster", Key: "O", Title: "Adopt manual edits",
			Summary: "Saves the manual edits to manifests and kubelet files, so that kubeadm keeps them.",
			Points: []string{
				"An edit that all hosts have goes into kubeadm-config or kubelet-config.",
				"Other edits become kubeadm patches on their hosts.",
				"Nothing is restarted.",
			},
		},
		NeedsNodes: true, Lock: op.HostsAndLease, Sessions: true,
	},
	Gather: gatherAdoption,
	Check:  checkAdoption,
	Plan:   planAdoption,
}
