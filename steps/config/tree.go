package config

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
)

type kind string

const (
	scalar  kind = "a single value"
	list    kind = "a list"
	mapping kind = "a mapping"
)

// node is a YAML value with its aliases resolved. A scalar keeps its text, so 010 is not 8.
type node struct {
	kind    kind
	text    string
	null    bool
	written token.Type // what YAML takes a scalar for
	items   []item
	pairs   []pair // those written here
	merged  []pair // those taken from elsewhere by "<<", strongest first
	size    int    // how many nodes it stands for

	first, last *token.Token // where it is written
	flow, alias bool
}

type item struct {
	*node
	dash *token.Token // in a block list
}

type pair struct {
	key, value *node
	colon      *token.Token
}

func (n *node) line() int { return n.first.Position.Line }

// blank reports whether n counts as left out.
func (n *node) blank() bool { return n.null || n.kind == scalar && strings.TrimSpace(n.text) == "" }

// own finds a key that is written in the mapping itself.
func (n *node) own(key string) (pair, bool) {
	i := slices.IndexFunc(n.pairs, func(p pair) bool { return strings.EqualFold(p.key.text, key) })
	if i < 0 || n.alias {
		return pair{}, false
	}
	return n.pairs[i], true
}

// literal is n where the word null is just a word.
func literal(n *node) *node {
	word := *n
	word.null = false
	return &word
}

// parseTree returns nil if the tokens are not one YAML document.
func parseTree(tokens token.Tokens, p *problems) *node {
	docs := documents(tokens)
	switch {
	case len(docs) == 0:
		p.add(1, "the file is empty: it needs a list of hosts")
		return nil
	case len(docs) > 1:
		p.add(docs[1][0].Position.Line, "a second YAML document: the file must hold only one")
		return nil
	}
	file, err := parser.Parse(docs[0], 0, parser.AllowDuplicateMapKey())
	if err != nil {
		line, message := 1, err.Error()
		if syntax, ok := errors.AsType[yaml.Error](err); ok && syntax.GetToken() != nil {
			line, message = syntax.GetToken().Position.Line, syntax.GetMessage()
		}
		if !printable(message) {
			message = strconv.Quote(message)
		}
		p.add(line, "not valid YAML: %.200s", message)
		return nil
	}
	b := builder{problems: p, anchors: map[string]*node{}}
	if root := b.build(file.Docs[0].Body); !b.broken {
		return root
	}
	return nil
}

// documents lists those that have content. The parser would silently drop all that follows an empty one.
func documents(tokens token.Tokens) []token.Tokens {
	var docs []token.Tokens
	between, directiveLine := true, 0
	for _, t := range tokens {
		switch {
		case t.Type == token.DirectiveType:
			between, directiveLine = true, t.Position.Line
		case t.Type == token.DocumentHeaderType || t.Type == token.DocumentEndType:
			between = true
		case t.Type == token.CommentType || t.Position.Line == directiveLine:
		case between:
			docs, between = append(docs, token.Tokens{t}), false
		default:
			docs[len(docs)-1] = append(docs[len(docs)-1], t)
		}
	}
	return docs
}

// builder turns the parser's syntax tree into nodes.
type builder struct {
	*problems
	anchors map[string]*node
	values  int
	broken  bool // the nodes are not fit to be decoded
}

func (b *builder) build(from ast.Node) *node {
	at := from.GetToken()
	n := &node{kind: scalar, written: at.Type, first: at, last: at}
	before := b.values
	b.values++
	switch from := from.(type) {
	case *ast.AnchorNode:
		*n = *b.build(from.Value)
		n.first = from.Start
		b.anchors[from.Name.GetToken().Value] = n
	case *ast.AliasNode:
		name := from.Value.GetToken()
		if target, ok := b.anchors[name.Value]; !ok {
			b.refuse(n, "the alias %s has no anchor before it", quoteMarked("*"+name.Value))
		} else if !b.broken {
			*n = *target
			b.values += target.size
		}
		n.first, n.last, n.alias = from.Start, name, true
	case *ast.TagNode:
		if !strings.HasPrefix(at.Value, "!!") || at.Value == "!!binary" || from.Value == nil {
			b.refuse(n, "the tag %s is not supported", quoteMarked(at.Value))
			break
		}
		*n = *b.build(from.Value)
		n.first = at
	case *ast.MappingKeyNode:
		*n = *b.build(from.Value)
		n.first = at
	case *ast.MappingNode:
		b.mapping(n, from)
	case *ast.SequenceNode:
		b.list(n, from)
	case *ast.LiteralNode:
		n.text, n.last = strings.TrimSpace(from.Value.Value), from.Value.Token
		b.values += len(n.text) / maxScalar
	case *ast.NullNode:
		n.null = true
		if at.Type != token.ImplicitNullType {
			n.text = at.Value
		}
	default:
		n.text = at.Value
	}
	n.size = b.values - before
	if b.values > maxValues && !b.broken {
		b.refuse(n, "more than %d values, counting what aliases stand for", maxValues)
	}
	return n
}

func (b *builder) refuse(n *node, format string, args ...any) {
	b.add(n.line(), format, args...)
	b.broken = true
}

func (b *builder) list(n *node, from *ast.SequenceNode) {
	n.kind, n.flow = list, from.IsFlowStyle
	for i, value := range from.Values {
		next := item{node: b.build(value)}
		if !n.flow {
			next.dash = from.Entries[i].Start
		}
		n.items = append(n.items, next)
		n.last = next.last
	}
	if n.flow {
		n.last = from.End
	}
}

func (b *builder) mapping(n *node, from *ast.MappingNode) {
	n.kind, n.flow = mapping, from.IsFlowStyle
	for i, entry := range from.Values {
		next := pair{key: b.build(entry.Key), value: b.build(entry.Value), colon: entry.Start}
		if next.value.last.Type == token.ImplicitNullType && next.value.kind == scalar {
			next.value.first, next.value.last = next.colon, next.colon
		}
		if i == 0 && !n.flow {
			n.first = next.key.first
		}
		n.last = next.value.last
		switch {
		case next.key.text == "<<":
			b.merge(n, next.value)
		case next.key.kind != scalar:
			b.refuse(next.key, "a key must be %s, not %s", scalar, next.key.kind)
		default:
			n.pairs = append(n.pairs, next)
		}
	}
	if n.flow {
		n.last = from.End
	}
}

func (b *builder) merge(into, from *node) {
	sources := from.items
	if from.kind != list {
		sources = []item{{node: from}}
	}
	for _, source := range sources {
		if b.broken {
			return
		}
		if source.kind != mapping {
			b.refuse(from, `"<<" merges mappings, not %s`, source.kind)
		}
		into.merged = append(append(into.merged, source.pairs...), source.merged...)
	}
}
