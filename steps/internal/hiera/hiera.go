// Package hiera reads and edits lists in the text of a Hiera YAML file. It does no I/O.
//
// A key is a top-level key or, failing that, a dotted path into mappings. An edit writes plain UTF-8,
// and keeps every other byte. No error repeats a value from the file, since any value may be a secret.
package hiera

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/rogpeppe/go-internal/diff"
	"go.yaml.in/yaml/v3"

	"kwiz/engine/textfile"
	"kwiz/steps/internal/yamledit"
)

// List returns the items under key. A key without a value has none.
func List(text []byte, key string) ([]string, error) {
	_, list, err := parseList(text, key)
	if err != nil {
		return nil, err
	}
	var items []string
	for _, item := range list.Value.Content {
		items = append(items, item.Value)
	}
	return items, nil
}

// Append adds item to the end of the list under key, unless it is there.
func Append(text []byte, key, item string) ([]byte, error) {
	if item == "" || !utf8.ValidString(item) {
		return nil, fmt.Errorf("%q cannot be an item of %s", item, key)
	}
	edited, err := edit(text, key, item, true)
	if err != nil {
		return nil, fmt.Errorf("%w; by hand, add %q to %s", err, item, key)
	}
	return edited, nil
}

// Remove takes item out of the list under key, as often as it is there.
func Remove(text []byte, key, item string) ([]byte, error) {
	edited, err := edit(text, key, item, false)
	if err != nil {
		return nil, fmt.Errorf("%w; by hand, remove %q from %s", err, item, key)
	}
	return edited, nil
}

// edit makes item present in the list, or absent from it. With nothing to do, it returns the very same text.
func edit(text []byte, key, item string, present bool) ([]byte, error) {
	doc, pair, err := parseList(text, key)
	if err != nil {
		return nil, err
	}
	list, isItem := pair.Value, func(n *yaml.Node) bool { return n.Value == item }
	tied := fmt.Errorf(
		"line %d: the list shares a YAML anchor with other values, and an edit would change those too", pair.Key.Line)
	switch {
	case slices.ContainsFunc(list.Content, isItem) == present:
		return text, nil
	case list.Alias != nil || uses(doc.Root(), list) > 1:
		return nil, tied
	case !present:
		for _, n := range slices.Backward(slices.Clone(list.Content)) {
			if !isItem(n) {
				continue
			}
			if n.Anchor != "" && uses(doc.Root(), n) > 1 {
				return nil, tied
			}
			doc.Remove(n)
		}
	case yamledit.IsNull(list):
		doc.Replace(list, "["+spell(item, nil)+"]")
	default:
		doc.Append(list, spell(item, list.Content))
	}
	edited, err := doc.Text()
	if err != nil || list.Tag != "!!seq" || slices.ContainsFunc(list.Content, isItem) != present {
		return nil, fmt.Errorf("line %d: the list is written in a way that cannot be edited safely", pair.Key.Line)
	}
	return []byte(edited), nil
}

// uses counts the places under root that have the value n, directly or through an alias.
func uses(root, n *yaml.Node) (count int) {
	if root == n || root.Alias == n {
		return 1
	}
	for _, child := range root.Content {
		count += uses(child, n)
	}
	return count
}

// word matches text whose characters need no quotes, in a block or in brackets.
var word = regexp.MustCompile(`^[\w/]([-\w./@=:]*[\w/])?$`)

// spell quotes item like the last of its neighbours, unless it needs stronger quotes.
func spell(item string, neighbours []*yaml.Node) string {
	var style yaml.Style
	if len(neighbours) > 0 {
		style = neighbours[len(neighbours)-1].Style
	} else if strings.Contains(item, ":") {
		style = yaml.SingleQuotedStyle // an old libyaml takes no bare colon in brackets
	}
	needsEscapes := strings.ContainsFunc(item, func(r rune) bool { return !strconv.IsPrint(r) })
	switch {
	case style&yaml.DoubleQuotedStyle != 0 || needsEscapes:
		return strconv.Quote(item)
	case style&yaml.SingleQuotedStyle != 0 || !word.MatchString(item) || yamledit.Ambiguous(item):
		return "'" + strings.ReplaceAll(item, "'", "''") + "'"
	default:
		return item
	}
}

// Diff returns the lines that differ, after "-" or "+", and one on either side, after " ".
func Diff(before, after []byte) []string {
	const header = 3 // lines that name the files
	unified := strings.Split(string(diff.Diff("", evenEndings(before), "", evenEndings(after))), "\n")
	changed := func(i int) bool {
		return i >= header && (strings.HasPrefix(unified[i], "-") || strings.HasPrefix(unified[i], "+"))
	}
	var lines []string
	for i := header; i < len(unified)-1; i++ {
		if changed(i) || strings.HasPrefix(unified[i], " ") && (changed(i-1) || changed(i+1)) {
			lines = append(lines, unified[i])
		}
	}
	return lines
}

// evenEndings decodes text, and ends every line with LF, the last line too.
func evenEndings(text []byte) []byte {
	even := strings.Join(yamledit.Lines(string(textfile.Decode(text))), "\n")
	if even != "" && !strings.HasSuffix(even, "\n") {
		even += "\n"
	}
	return []byte(even)
}
