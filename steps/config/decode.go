package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"go.yaml.in/yaml/v3"

	"kwiz/engine/redact"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/yamledit"
)

// decoder reads nodes into values. It records each problem and carries on.
type decoder struct {
	file       string
	dir        string            // where relative paths start
	anchors    map[string]string // the anchors' names, by their masked spelling
	operations []string          // that hooks may name; nil takes any
	found      []problem
}

var kindNames = map[yaml.Kind]string{
	yaml.ScalarNode: "a single value", yaml.SequenceNode: "a list", yaml.MappingNode: "a mapping",
}

// decodeValue checks a value that comes from no file, by the rules of the file. It returns the first problem.
func decodeValue(text, dir string, decode func(*decoder, *yaml.Node)) error {
	doc, err := yamledit.Parse(text, yamledit.Options{MaxDepth: maxDepth, MaxValues: maxValues})
	if err != nil {
		return errors.New(err.Message)
	}
	d := &decoder{dir: dir}
	if decode(d, doc.Root()); len(d.found) > 0 {
		return errors.New(d.found[0].message)
	}
	return nil
}

// isBlank reports whether n counts as left out.
func isBlank(n *yaml.Node) bool {
	return yamledit.IsNull(n) || n.Kind == yaml.ScalarNode && strings.TrimSpace(n.Value) == ""
}

// literal returns n for a place where "null" is a word like any other.
func literal(n *yaml.Node) *yaml.Node {
	word := *n
	word.Tag = ""
	return &word
}

// field reads the value of one key. name is the key, for messages.
type field func(name string, value *yaml.Node)

// fields reads a mapping whose keys are fixed, in any letter case.
func (d *decoder) fields(name string, n *yaml.Node, known map[string]field) {
	for _, p := range d.pairs(name, n, strings.ToLower) {
		written := p.Key.Value
		if key := nearest(written, slices.Sorted(maps.Keys(known))); strings.EqualFold(key, written) {
			known[key](key, p.Value)
		} else {
			d.add(p.Key.Line, "unknown key %s in %s; the nearest known key is %q", redact.Quote(written), name, key)
		}
	}
}

// pairs lists a mapping's pairs, merged ones included. Keys with one identity are the same key.
func (d *decoder) pairs(name string, n *yaml.Node, identity func(string) string) []yamledit.Pair {
	if !d.expect(name, n, yaml.MappingNode) {
		return nil
	}
	var pairs []yamledit.Pair
	seen := map[string]int{}
	for _, p := range yamledit.Pairs(n) {
		id := identity(p.Key.Value)
		if line, again := seen[id]; !again {
			seen[id] = p.Key.Line
			pairs = append(pairs, p)
		} else if !p.Merged {
			d.add(p.Key.Line, "duplicate key %s, first on line %d", redact.Quote(p.Key.Value), line)
		}
	}
	return pairs
}

// exact is the identity of keys whose letter case counts.
func exact(key string) string { return key }

// expect reports whether n is of that kind. A key without a value counts as left out.
func (d *decoder) expect(name string, n *yaml.Node, want yaml.Kind) bool {
	switch {
	case yamledit.IsNull(n):
	case n.Kind == want:
		return true
	case n.Kind == yaml.ScalarNode:
		d.add(n.Line, "%s must be %s, not %s", name, kindNames[want], redact.Quote(n.Value))
	default:
		d.add(n.Line, "%s must be %s, not %s", name, kindNames[want], kindNames[n.Kind])
	}
	return false
}

// value reads a scalar into to, which keeps its default if the scalar is empty.
func value[T any](d *decoder, to *T, parse func(string) (T, error)) field {
	return func(name string, n *yaml.Node) {
		if !d.expect(name, n, yaml.ScalarNode) || n.Value == "" {
			return
		}
		parsed, err := parse(n.Value)
		switch {
		case err != nil:
			d.add(n.Line, "%s: %v", name, err)
		case !Printable(n.Value):
			d.add(n.Line, "%s: %s contains a character that is unprintable or not UTF-8", name, redact.Quote(n.Value))
		default:
			*to = parsed
		}
	}
}

// values reads a list of scalars, or a single one, dropping repeats.
func values[T comparable](d *decoder, to *[]T, parse func(string) (T, error)) field {
	return func(name string, n *yaml.Node) {
		if n.Kind != yaml.ScalarNode && !d.expect(name, n, yaml.SequenceNode) {
			return
		}
		for _, item := range yamledit.Items(n) {
			var v T
			value(d, &v, parse)(name, item)
			*to = append(*to, v)
		}
		*to = lists.Distinct(*to)
	}
}

// section reads a nested mapping.
func (d *decoder) section(known map[string]field) field {
	return func(name string, n *yaml.Node) { d.fields(name, n, known) }
}

func nearest(key string, known []string) string {
	key = strings.ToLower(key[:min(len(key), 64)])
	if i := slices.IndexFunc(known, func(k string) bool { return strings.EqualFold(k, key) }); i >= 0 {
		return known[i]
	}
	distance := func(k string) int { return levenshtein.ComputeDistance(key, strings.ToLower(k)) }
	return slices.MinFunc(known, func(a, b string) int { return cmp.Compare(distance(a), distance(b)) })
}

// maxProblems bounds the report on a file that is no configuration at all.
const maxProblems = 100

type problem struct {
	line    int
	message string
}

// add records a problem once, however many aliases lead to it.
func (d *decoder) add(line int, format string, args ...any) {
	if len(d.found) > maxProblems {
		return
	}
	if next := (problem{line, fmt.Sprintf(format, args...)}); !slices.Contains(d.found, next) {
		d.found = append(d.found, next)
	}
}

// err returns one line per problem, in the file's order.
func (d *decoder) err() error {
	slices.SortStableFunc(d.found, func(a, b problem) int { return cmp.Compare(a.line, b.line) })
	errs := lists.Map(d.found, func(p problem) error { return fmt.Errorf("%s:%d: %s", d.file, p.line, p.message) })
	if len(errs) > maxProblems {
		errs[maxProblems] = fmt.Errorf("%s: too many problems to list", d.file)
	}
	return errors.Join(errs...)
}
