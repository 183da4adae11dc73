package yamledit

import (
	"regexp"
	"slices"
	"strconv"

	"go.yaml.in/yaml/v3"
)

// Null returns a null that is in no text.
func Null() *yaml.Node { return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null"} }

// IsNull reports whether n is null, ~ or nothing at all.
func IsNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.Tag == "!!null" }

// IsBlock reports whether n is a list or a mapping that is written on lines of its own, without brackets.
func IsBlock(n *yaml.Node) bool {
	return n.Kind != yaml.ScalarNode && n.Style&yaml.FlowStyle == 0 && n.Alias == nil
}

// Pair is a key of a mapping, and its value.
type Pair struct {
	Key, Value *yaml.Node
	Merged     bool // "<<" took the pair from another mapping
}

// IsMerge reports whether the pair's key is "<<".
func (p Pair) IsMerge() bool { return p.Key.Tag == "!!merge" }

// Written returns the pairs as they stand in a mapping, "<<" included. Any other kind of node has none.
func Written(n *yaml.Node) (pairs []Pair) {
	if n.Kind != yaml.MappingNode {
		return nil
	}
	for pair := range slices.Chunk(n.Content, 2) {
		pairs = append(pairs, Pair{Key: pair[0], Value: pair[1]})
	}
	return pairs
}

// Pairs returns a mapping's own pairs and then the merged ones, so the first pair with a given key counts.
func Pairs(n *yaml.Node) []Pair {
	var own, merged []Pair
	for _, p := range Written(n) {
		if !p.IsMerge() {
			own = append(own, p)
			continue
		}
		for _, source := range Items(p.Value) {
			merged = append(merged, Pairs(source)...)
		}
	}
	for i := range merged {
		merged[i].Merged = true
	}
	return append(own, merged...)
}

// Items returns the items of a list. Any other node counts as a list of itself.
func Items(n *yaml.Node) []*yaml.Node {
	if n.Kind == yaml.SequenceNode {
		return n.Content
	}
	return []*yaml.Node{n}
}

// plainWord matches text whose characters need no quotes, in a block or in brackets.
var plainWord = regexp.MustCompile(`^(~/|[\w/])[-\w./@]*$`)

// Scalar writes text as a YAML string, in double quotes if it needs any.
func Scalar(text string) string {
	if plainWord.MatchString(text) && !Ambiguous(text) {
		return text
	}
	return strconv.Quote(text)
}

// Ambiguous reports whether a reader of YAML 1.1 or 1.2 may take text without quotes for something
// else, such as a number, a date or a boolean.
func Ambiguous(text string) bool {
	encoded, _ := yaml.Marshal(text) // a string can always be encoded
	return string(encoded) != text+"\n"
}
