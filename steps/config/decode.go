package config

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// decoder reads nodes into values, noting each problem and carrying on.
type decoder struct {
	*problems
	folder string // where relative paths start
}

// field reads the value of one key. name is the key, for messages.
type field func(name string, value *node)

// fields reads a mapping whose keys are fixed, in any letter case.
func (d *decoder) fields(name string, n *node, known map[string]field) {
	for _, p := range d.pairs(name, n, strings.ToLower) {
		if key := nearest(p.key.text, slices.Sorted(maps.Keys(known))); strings.EqualFold(key, p.key.text) {
			known[key](key, p.value)
		} else {
			d.add(p.key.line(), "unknown key %s in %s; the nearest known key is %q", quote(p.key.text), name, key)
		}
	}
}

// pairs lists a mapping's pairs, merged ones included. Keys with one identity are the same key.
func (d *decoder) pairs(name string, n *node, identity func(string) string) []pair {
	if !d.expect(name, n, mapping) {
		return nil
	}
	var pairs []pair
	seen := map[string]int{}
	for i, p := range slices.Concat(n.pairs, n.merged) {
		id := identity(p.key.text)
		if line, again := seen[id]; !again {
			seen[id] = p.key.line()
			pairs = append(pairs, p)
		} else if i < len(n.pairs) {
			d.add(p.key.line(), "duplicate key %s, first on line %d", quote(p.key.text), line)
		}
	}
	return pairs
}

// exact is the identity of keys whose letter case counts.
func exact(key string) string { return key }

// expect reports whether n is of that kind. A key without a value counts as left out.
func (d *decoder) expect(name string, n *node, want kind) bool {
	switch {
	case n.null:
	case n.kind == want:
		return true
	case n.kind == scalar:
		d.add(n.line(), "%s must be %s, not %s", name, want, quote(n.text))
	default:
		d.add(n.line(), "%s must be %s, not %s", name, want, n.kind)
	}
	return false
}

// value reads a scalar into to, which keeps its default if the scalar is empty.
func value[T any](d *decoder, to *T, parse func(string) (T, error)) field {
	return func(name string, n *node) {
		if !d.expect(name, n, scalar) || n.text == "" {
			return
		}
		parsed, err := parse(n.text)
		switch {
		case err != nil:
			d.add(n.line(), "%s: %v", name, err)
		case !printable(n.text):
			d.add(n.line(), "%s: %s holds a character that is unprintable or not UTF-8", name, quote(n.text))
		default:
			*to = parsed
		}
	}
}

// values reads a list of scalars, or a single one, dropping repeats.
func values[T comparable](d *decoder, to *[]T, parse func(string) (T, error)) field {
	return func(name string, n *node) {
		items := n.items
		if n.kind == scalar {
			items = []item{{node: n}}
		} else if !d.expect(name, n, list) {
			return
		}
		var zero T
		seen := map[T]bool{zero: true}
		for _, item := range items {
			var v T
			value(d, &v, parse)(name, item.node)
			if !seen[v] {
				seen[v] = true
				*to = append(*to, v)
			}
		}
	}
}

// section reads a nested mapping.
func (d *decoder) section(known map[string]field) field {
	return func(name string, n *node) { d.fields(name, n, known) }
}

func asIs(s string) (string, error) { return s, nil }

func checked(check func(string) error) func(string) (string, error) {
	return func(s string) (string, error) { return s, check(s) }
}

func nearest(key string, known []string) string {
	key = strings.ToLower(key[:min(len(key), 64)])
	if i := slices.IndexFunc(known, func(k string) bool { return strings.EqualFold(k, key) }); i >= 0 {
		return known[i]
	}
	distance := func(k string) int { return levenshtein.ComputeDistance(key, strings.ToLower(k)) }
	return slices.MinFunc(known, func(a, b string) int { return cmp.Compare(distance(a), distance(b)) })
}
