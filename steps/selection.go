package steps

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/kube"
)

func (r Request) validateSelection() error {
	if r.Selector == "" {
		return r.validateNames()
	}
	if len(r.Names) > 0 {
		return errors.New("give names or --selector, not both")
	}
	return validateSelector("--selector", r.Selector)
}

// validateSelector refuses what an unset variable leaves of a selector, where that would match everything.
func validateSelector(flag, text string) error {
	requirements, err := labels.ParseToRequirements(text)
	if err != nil {
		return fmt.Errorf("%s: %w", flag, err)
	}
	if len(requirements) == 0 {
		return fmt.Errorf("%s is empty", flag)
	}
	for _, r := range requirements {
		excludes := r.Operator() == selection.NotEquals || r.Operator() == selection.NotIn
		isRole := strings.HasPrefix(r.Key(), "node-role.kubernetes.io/") // whose value is empty by convention
		if excludes && !isRole && slices.Contains(r.ValuesUnsorted(), "") {
			return fmt.Errorf("%s: the value to exclude for %s is empty; for those without the label, write !%[2]s",
				flag, r.Key())
		}
	}
	return nil
}

// chooses reports whether r names the node or selects it by label. One that does neither of any chooses all.
func (r Request) chooses(node kube.Node) bool {
	if len(r.Names) > 0 {
		return slices.Contains(r.Names, node.Name)
	}
	selector, err := labels.Parse(r.Selector)
	return err == nil && selector.Matches(labels.Set(node.Labels))
}

// selectNodes lists the nodes that r names, or selects by label.
func (r Request) selectNodes(f *cluster.Facts) ([]string, error) {
	if r.Selector == "" {
		return r.Names, requireNodes(f, r.Names)
	}
	var names []string
	for _, node := range only(f.Nodes, r.chooses) {
		names = append(names, node.Name)
	}
	if names == nil {
		return nil, usagef("no node matches %q", r.Selector)
	}
	return names, nil
}
