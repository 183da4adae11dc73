package hiera

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"
	"go.yaml.in/yaml/v3"

	"kwiz/engine/textfile"
	"kwiz/steps/internal/yamledit"
)

// These limits, far above real use, keep a hostile file from exhausting time or memory.
const (
	maxFileSize = 1 << 20
	maxDepth    = 100
	maxValues   = 500_000 // with every alias written out
	maxItems    = 1000    // in the list that is asked for
)

func parse(data []byte) (*yamledit.Document, error) {
	if len(data) > maxFileSize {
		return nil, fmt.Errorf("the file is larger than %d MiB", maxFileSize>>20)
	}
	text, hint := string(textfile.Decode(data)), ""
	for i, line := range yamledit.Lines(text) {
		if !utf8.ValidString(line) { // Puppet would refuse the file
			return nil, fmt.Errorf("line %d: this is not plain UTF-8 text", i+1)
		}
		if typo := yamledit.Typo(line); typo != "" && hint == "" {
			hint = fmt.Sprintf(" (line %d has %s)", i+1, typo)
		}
	}
	doc, err := yamledit.Parse(text, yamledit.Options{MaxDepth: maxDepth, MaxValues: maxValues})
	if err != nil {
		return nil, fmt.Errorf("%w%s", err, hint)
	}
	return doc, nil
}

// parseList finds key in the first YAML document, as Hiera does. Its value must be a list of scalars, or null.
func parseList(text []byte, key string) (*yamledit.Document, *yamledit.Pair, error) {
	doc, err := parse(text)
	if err != nil {
		return nil, nil, err
	}
	list, err := lookup(doc.Root(), key)
	switch {
	case err != nil:
		return nil, nil, err
	case list == nil:
		return nil, nil, missing(doc.Root(), key)
	case list.Value.Kind != yaml.SequenceNode && !yamledit.IsNull(list.Value):
		return nil, nil, fmt.Errorf("line %d: %s is not a list", list.Key.Line, key)
	case len(list.Value.Content) > maxItems:
		return nil, nil, fmt.Errorf("line %d: %s has more than %d items", list.Key.Line, key, maxItems)
	}
	for _, item := range list.Value.Content {
		if item.Kind != yaml.ScalarNode || yamledit.IsNull(item) {
			return nil, nil, fmt.Errorf("line %d: an item of %s is empty, a list or a mapping", item.Line, key)
		}
	}
	return doc, list, nil
}

// lookup returns nil if nothing is at path. Any key on the way may have dots of its own.
func lookup(mapping *yaml.Node, path string) (*yamledit.Pair, error) {
	for end := len(path); end >= 0; end = strings.LastIndex(path[:end], ".") {
		found, err := get(mapping, path[:end])
		if found != nil && end < len(path) {
			found, err = lookup(found.Value, path[end+1:])
		}
		if found != nil || err != nil {
			return found, err
		}
	}
	return nil, nil
}

// get returns the pair with one key, or nil.
func get(mapping *yaml.Node, key string) (found *yamledit.Pair, _ error) {
	for _, p := range yamledit.Pairs(mapping) {
		switch {
		case p.Key.Value != key:
		case found == nil:
			found = &p
		case !p.Merged:
			return nil, fmt.Errorf("line %d: the key %s is also on line %d", p.Key.Line, key, found.Key.Line)
		}
	}
	return found, nil
}

// missing names the key that was probably meant. It suggests only keys that have a list or nothing
// under them, so that it never takes a secret for a key.
func missing(root *yaml.Node, key string) error {
	const longest, enough = 200, 10_000
	nearest, least, compared := "", 0, 0
	var search func(prefix string, mapping *yaml.Node)
	search = func(prefix string, mapping *yaml.Node) {
		for _, p := range yamledit.Pairs(mapping) {
			if len(prefix)+len(p.Key.Value) > longest || compared == enough {
				continue
			}
			path := prefix + p.Key.Value
			if p.Value.Kind == yaml.SequenceNode || yamledit.IsNull(p.Value) && mapping.Style&yaml.FlowStyle == 0 {
				compared++
				if distance := levenshtein.ComputeDistance(key, path); nearest == "" || distance < least {
					nearest, least = path, distance
				}
			}
			search(path+".", p.Value)
		}
	}
	search("", root)
	if nearest == "" {
		return fmt.Errorf("there is no key %s, and no other key has a list", key)
	}
	return fmt.Errorf("there is no key %s; the nearest key with a list is %q", key, nearest)
}
