package ansible

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"kwiz/steps/internal/yamledit"
)

// yamlExtensions are those of the files that Ansible reads as YAML, in the order in which it looks for them.
var yamlExtensions = []string{"", ".yml", ".yaml", ".json"}

// Ansible reads YAML 1.1, in which yes is true and 010 is 8.
var (
	yamlWords = map[string]any{
		"": nil, "~": nil, "null": nil, "Null": nil, "NULL": nil,
		"yes": true, "Yes": true, "YES": true, "true": true, "True": true, "TRUE": true,
		"on": true, "On": true, "ON": true,
		"no": false, "No": false, "NO": false, "false": false, "False": false, "FALSE": false,
		"off": false, "Off": false, "OFF": false,
	}
	yamlInteger = regexp.MustCompile(`^[-+]?(0b[01_]+|0[0-7_]*|[1-9][\d_]*|0x[[:xdigit:]_]+)$`)
	yamlFloat   = regexp.MustCompile(`^([-+]?\d[\d_]*\.[\d_]*|\.\d[\d_]*)([eE][-+]\d+)?$`)
)

// parseDocument parses a file that must hold at most one YAML document.
func parseDocument(path, text string) (*yamledit.Document, error) {
	doc, err := yamledit.Parse(text, yamledit.Options{MaxDepth: maxDepth, MaxValues: maxValues, Visit: trimVault})
	if err != nil {
		return nil, Place{path, err.Line}.Errorf("%s", err.Message)
	}
	if roots := doc.Roots(); len(roots) > 1 {
		return nil, Place{path, roots[1].Line}.Errorf("a second YAML document: the file must contain only one")
	}
	return doc, nil
}

// trimVault lets an edit add lines after an encrypted value that ends the file without a line break.
func trimVault(n *yaml.Node) {
	if n.Tag == "!vault" {
		n.Value = strings.TrimSpace(n.Value)
	}
}

func isMapping(n *yaml.Node) bool { return n.Kind == yaml.MappingNode }

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && valueOf(n) == nil }

// pairsOf lists a mapping's pairs in Ansible's order: merged pairs come first, and a pair
// with a repeated key takes the place of the earlier one.
func pairsOf(n *yaml.Node) (pairs []yamledit.Pair) {
	var merged, own []yamledit.Pair
	for _, p := range yamledit.Written(n) {
		if !p.IsMerge() {
			own = append(own, p)
			continue
		}
		for _, source := range slices.Backward(yamledit.Items(p.Value)) {
			merged = append(merged, pairsOf(source)...)
		}
	}
	index := map[string]int{}
	for _, p := range append(merged, own...) {
		if i, again := index[p.Key.Value]; again {
			pairs[i] = p
		} else {
			index[p.Key.Value], pairs = len(pairs), append(pairs, p)
		}
	}
	return pairs
}

func varsOf(path string, n *yaml.Node) vars {
	found := vars{}
	for _, p := range pairsOf(n) {
		found[p.Key.Value] = Var{valueOf(p.Value), Place{path, p.Key.Line}}
	}
	return found
}

func valueOf(n *yaml.Node) any {
	switch {
	case n.Tag == "!vault" || n.Tag == "!vault-encrypted":
		return vaulted{}
	case n.Kind == yaml.MappingNode:
		pairs := map[string]any{}
		for _, p := range pairsOf(n) {
			pairs[p.Key.Value] = valueOf(p.Value)
		}
		return pairs
	case n.Kind == yaml.SequenceNode:
		items := make([]any, len(n.Content))
		for i, item := range n.Content {
			items[i] = valueOf(item)
		}
		return items
	case n.Tag == "!unsafe":
		return verbatim(n.Value)
	case n.Style != 0 && n.Tag == "!!str":
		return n.Value
	}
	return plainValue(n.Value)
}

func plainValue(text string) any {
	if value, known := yamlWords[text]; known {
		return value
	}
	if len(text) > maxName {
		return text
	}
	digits := strings.ReplaceAll(text, "_", "")
	if whole, err := strconv.ParseInt(digits, 0, 64); err == nil && yamlInteger.MatchString(text) {
		return whole
	}
	if number, err := strconv.ParseFloat(digits, 64); err == nil && yamlFloat.MatchString(text) {
		return number
	}
	return text
}
