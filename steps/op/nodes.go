package op

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"kwiz/steps/config"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/lists"
)

// Selection is nodes by name, or by label. Options embed it.
type Selection struct {
	Names    []string `json:"names,omitempty"`
	Selector string   `json:"selector,omitempty"`
}

// NamesParam is the arguments.
func (s *Selection) NamesParam(kind Kind) Param {
	return Param{Arg: "NAME...", Value: &s.Names, Kind: kind}
}

// SelectorParam is --selector.
func (s *Selection) SelectorParam() Param {
	return Param{
		Flag: "selector", Short: "l", Usage: "choose the nodes by this label `SELECTOR`",
		Value: &s.Selector, Kind: NodeSelector, Session: true,
	}
}

// Field asks by label if that is how the command line chose the nodes.
func (s *Selection) Field(cfg *config.Config) Field {
	if s.Selector == "" {
		return PickField(&s.Names, cfg)
	}
	return Field{
		Value: &s.Selector, Label: "Nodes", Help: "a label selector, such as pool=a",
		Hint: "a label selector", Missing: "a label selector for the nodes",
	}
}

// PickField asks for at least one node.
func PickField(names *[]string, cfg *config.Config) Field {
	f := Field{Value: names, Label: "Nodes", Help: "↑↓ moves, space ticks"}
	if cfg.EtcdOnly() {
		f.Label = "Members"
	}
	f.Missing = "at least one " + Noun(cfg) + "; space ticks it"
	return f
}

// Noun is what the cluster's hosts are called.
func Noun(cfg *config.Config) string {
	if cfg.EtcdOnly() {
		return "member"
	}
	return "node"
}

// Validate wants names or a selector.
func (s Selection) Validate(*config.Config) error {
	if s.Selector == "" {
		return ValidateNames(s.Names)
	}
	if len(s.Names) > 0 {
		return errors.New("give names or --selector, not both")
	}
	return ValidateSelector("--selector", s.Selector)
}

// ValidateNames wants at least one name of a node, and each once.
func ValidateNames(names []string) error {
	if len(names) == 0 {
		return errors.New("name at least one node")
	}
	for i, name := range names {
		if err := config.CheckName(name); err != nil {
			return err
		}
		if slices.Contains(names[:i], name) {
			return fmt.Errorf("%s is named twice", name)
		}
	}
	return nil
}

// ValidateSelector also refuses an empty selector and KEY!=, as left by an unset variable: they match everything.
func ValidateSelector(flag, text string) error {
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
			return fmt.Errorf("%s: the value to exclude for %s is empty; for objects without the label, write !%[2]s",
				flag, r.Key())
		}
	}
	return nil
}

// Has reports whether the node is named or selected. An empty Selection has every node.
func (s Selection) Has(node kube.Node) bool {
	if len(s.Names) > 0 {
		return slices.Contains(s.Names, node.Name)
	}
	selector, err := labels.Parse(s.Selector)
	return err == nil && selector.Matches(labels.Set(node.Labels))
}

// Resolve lists the names of the nodes. A name that no node has, or a selector that matches none, is a UsageError.
func (s Selection) Resolve(f *cluster.Facts) ([]string, error) {
	if s.Selector != "" {
		matching := lists.Filter(f.Nodes, s.Has)
		if len(matching) == 0 {
			return nil, Usagef("no node matches %q", s.Selector)
		}
		return cluster.NodeNames(matching), nil
	}
	for _, name := range s.Names {
		if _, exists := f.Node(name); !exists {
			return nil, UnknownNode(name, cluster.NodeNames(f.Nodes))
		}
	}
	return s.Names, nil
}

// UnknownNode is the error for a mistyped name, with the nearest of the known ones.
func UnknownNode(name string, known []string) error {
	if len(known) == 0 {
		return Usagef("there is no node %q", name)
	}
	distance := func(other string) int { return levenshtein.ComputeDistance(name, other) }
	nearest := slices.MinFunc(known, func(a, b string) int { return cmp.Compare(distance(a), distance(b)) })
	if distance(nearest) <= 1+len(name)/5 {
		return Usagef("there is no node %q; did you mean %s?", name, nearest)
	}
	return Usagef("there is no node %q; kwiz status lists the nodes", name)
}

// Gather is a quicker Env.Read and then Resolve, for work that needs only the API. It refuses without one.
func (s Selection) Gather(ctx context.Context, e *Env) ([]string, error) {
	e.Survey = e.Fleet.QuickSurvey(ctx, e.Config)
	if err := e.NoAPI(e.Survey.Facts.APIProblem); err != nil {
		return nil, err
	}
	return s.Resolve(e.Survey.Facts)
}
