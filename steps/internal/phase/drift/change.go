// Package drift compares what kubeadm owns, on hosts and in the API, with what kubeadm itself says that it would write.
// It tells an operator's edit from a change that is pending in the ConfigMaps, and keeps the edits.
package drift

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/lists"
)

// Outcome is what becomes of a difference when kubeadm next writes.
type Outcome string

// The outcomes.
const (
	Kept    Outcome = "kept"    // an operator's edit, which stays
	Pending Outcome = "pending" // a change of a ConfigMap or a patch, which takes effect
	Lost    Outcome = "lost"    // it may be an edit, and cannot stay
)

// Change is a setting that is not as kubeadm would write it. A nil value is one that is not set.
type Change struct {
	Path        Path
	Live, Stock any
	Outcome     Outcome
	Why         string // it is Lost
}

// Changes are those of one file or object.
type Changes []Change

// differences has every setting as Kept.
func differences(live, stock settings) (changes Changes) {
	either := maps.Clone(live)
	maps.Copy(either, stock)
	for _, key := range slices.Sorted(maps.Keys(either)) {
		if !equal(live[key], stock[key]) {
			change := Change{Path: strings.Split(key, "\n"), Live: live[key], Stock: stock[key], Outcome: Kept}
			changes = append(changes, change)
		}
	}
	return changes
}

// Only lists the changes with an outcome.
func (cs Changes) Only(outcome Outcome) Changes {
	return lists.Filter(cs, func(c Change) bool { return c.Outcome == outcome })
}

// Apply gives a document the edits that are kept. Without any, it returns the very text.
func (cs Changes) Apply(text []byte) ([]byte, error) {
	edits := cs.Only(Kept)
	if len(edits) == 0 || text == nil {
		return text, nil
	}
	var doc any
	if err := yaml.Unmarshal(text, &doc); err != nil {
		return nil, err
	}
	for _, edit := range edits {
		doc = set("", doc, edit.Path, edit.Live)
	}
	return yaml.Marshal(doc)
}

// Diff leads from what is there to what kubeadm would write. For an edit that is kept, it leads the other way.
// Values that may be secret are left out.
func (cs Changes) Diff() (diff []string) {
	for _, c := range cs {
		from, to := lines(c.Path, c.Live), lines(c.Path, c.Stock)
		if c.Outcome == Kept {
			from, to = to, from
		}
		for _, line := range lists.Without(from, to...) {
			diff = append(diff, "- "+kubeadm.HideSecrets(line))
		}
		for _, line := range lists.Without(to, from...) {
			diff = append(diff, "+ "+kubeadm.HideSecrets(line))
		}
	}
	return diff
}

// UnifiedDiff is Diff for a plan's preview, which has no space after the sign.
func (cs Changes) UnifiedDiff() []string {
	return lists.Map(cs.Diff(), func(line string) string { return strings.Replace(line, " ", "", 1) })
}

func lines(at Path, value any) []string {
	if args, isList := value.([]any); isList && at.IsFlag() {
		return lists.Map(args, func(arg any) string { return fmt.Sprint(arg) })
	}
	if fields, isObject := value.(object); isObject && len(fields) == 0 {
		return []string{at.String() + ": {}"}
	}
	return kubeadm.Lines(at.String(), value)
}

// id is the same for as long as a file has the setting with this value.
func (c Change) id(file string) string {
	text, _ := json.Marshal([]any{file, c.Path, c.Live}) // it came from YAML
	return fmt.Sprintf("%.12x", sha256.Sum256(text))
}
