package config

import (
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"kwiz/engine/event"
	"kwiz/engine/redact"
	"kwiz/engine/textfile"
	"kwiz/steps/internal/yamledit"
)

// These limits, far above real use, keep a hostile file from exhausting time or memory.
const (
	maxFileSize = 1 << 20
	maxDepth    = 32
	maxEntries  = 10_000   // in one list or mapping
	maxScalar   = 1024     // bytes in one key or value
	maxBlock    = 16 << 10 // bytes in a block scalar, which may be a script
	maxValues   = 200_000  // keys and values, with every alias written out
)

// Load reads a kwiz.yaml. Its error has one line, "FILE:LINE: …", for each problem in the file.
// If operations are given, its hooks may name only those, also when it is reloaded.
func Load(path string, operations ...string) (*Config, error) {
	doc, err := read(path, operations...)
	if err != nil {
		return nil, err
	}
	if operations != nil {
		doc.config.Source = kwizYAML{operations}
	}
	return doc.config, nil
}

// document is a valid file: what it means, and how it is written.
type document struct {
	*yamledit.Document
	config *Config
	hosts  *yaml.Node // its items match config.Hosts
}

func read(path string, operations ...string) (*document, error) {
	text, err := textfile.Read(path, maxFileSize)
	if err != nil {
		return nil, err
	}
	return parse(path, text, operations...)
}

func parse(path, text string, operations ...string) (*document, error) {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	d := &decoder{file: path, dir: filepath.Dir(absolute), operations: operations}
	parsed, syntax := yamledit.Parse(text, yamledit.Options{
		MaxDepth: maxDepth, MaxValues: maxValues, Prepare: d.tidy, Visit: d.visit,
	})
	if syntax != nil && len(d.found) == 0 {
		d.add(syntax.Line, "%s", syntax.Message)
	}
	if err := d.err(); err != nil {
		return nil, err
	}

	doc := &document{Document: parsed}
	switch roots := slices.DeleteFunc(slices.Clone(parsed.Roots()), yamledit.IsOmitted); len(roots) {
	case 0:
		d.add(1, "the file is empty: it needs a list of hosts")
	case 1:
		doc.config, doc.hosts = d.config(roots[0])
		doc.config.Path = absolute
	default:
		d.add(roots[1].Line, "a second YAML document: the file must contain only one")
	}
	if err := d.err(); err != nil {
		return nil, err
	}
	return doc, nil
}

// visit prepares a node for decoding, and reports what no kwiz.yaml may hold under any key.
func (d *decoder) visit(n *yaml.Node) {
	d.unmask(n)
	if n.Style&yaml.TaggedStyle != 0 {
		d.dropTag(n)
	}
	if n.Value == "<<" {
		n.Tag = "!!merge" // also in quotes, as JSON has it
	}
	isScript := n.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0
	pairs := yamledit.Written(n)
	switch {
	case len(n.Content)-len(pairs) > maxEntries:
		d.add(n.Line, "more than %d entries in one list or mapping", maxEntries)
	case isScript && len(n.Value) > maxBlock:
		d.add(n.Line, "a block of text is longer than %d KiB", maxBlock>>10)
	case isScript:
		n.Value = strings.TrimSpace(n.Value)
	case len(n.Value) > maxScalar:
		d.add(n.Line, "%s is longer than %d bytes", redact.Quote(n.Value), maxScalar)
	}
	for _, p := range pairs {
		if !yamledit.IsBlock(n) {
			splitTightPair(p)
		}
		if p.Key.Kind != yaml.ScalarNode {
			d.add(p.Key.Line, "a key must be a single value, not %s", kindNames[p.Key.Kind])
		}
		for _, source := range yamledit.Items(p.Value) {
			if p.IsMerge() && source.Kind != yaml.MappingNode {
				d.add(p.Value.Line, `"<<" merges mappings, not %s`, kindNames[source.Kind])
			}
		}
	}
}

// dropTag ignores a standard tag, such as !!str, and reports any other.
func (d *decoder) dropTag(n *yaml.Node) {
	if tag := n.Tag; !strings.HasPrefix(tag, "!!") || tag == "!!binary" {
		if strings.Trim(tag, "!abcdefghijklmnopqrstuvwxyz-_") != "" { // it may be a password that starts with "!"
			tag = "!" + event.Redacted
		}
		d.add(n.Line, "the tag %s is not supported", redact.Quote(tag))
		return
	}
	n.Tag = ""
	n.Tag = n.ShortTag() // which is now the one that YAML infers
}
