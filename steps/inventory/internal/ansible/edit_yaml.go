package ansible

import (
	"cmp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"kwiz/steps/internal/yamledit"
)

func (s Setting) yaml() string {
	if text, isText := s.Value.(string); isText {
		return yamledit.Scalar(text)
	}
	text, _ := Text(s.Value)
	return text
}

func spellPairs(settings []Setting) (pairs []string) {
	for _, s := range settings {
		pairs = append(pairs, s.Name+": "+s.yaml())
	}
	return pairs
}

func (*tree) spell(name string, settings []Setting) string {
	return yamledit.Scalar(name) + ": {" + strings.Join(spellPairs(settings), ", ") + "}"
}

// under writes a key, with entries nested below it.
func (t *tree) under(key string, entries ...string) string {
	return yamledit.Scalar(key) + ":" + t.nest(entries...)
}

// nest puts each entry on a new line, indented as far as the file indents its own.
func (t *tree) nest(entries ...string) (text string) {
	step := 2
	for _, p := range pairsOf(t.Root()) {
		if isMapping(p.Value) && yamledit.IsBlock(p.Value) && p.Value.Content[0].Column > p.Key.Column {
			step = p.Value.Content[0].Column - p.Key.Column
			break
		}
	}
	for _, entry := range entries {
		text += strings.ReplaceAll("\n"+entry, "\n", "\n"+strings.Repeat(" ", step))
	}
	return text
}

func (t *tree) append(g *group, name string, settings []Setting) {
	host := t.under(name, spellPairs(settings)...)
	switch {
	case t.hosts[g] != nil:
		t.extend(t.hosts[g], host)
	case t.groups[g] != nil:
		t.extend(t.groups[g], t.under("hosts", host))
	default:
		t.extend(cmp.Or(t.children, t.Root()), t.under(g.name, t.under("hosts", host)))
	}
}

// extend adds an entry to a block mapping, or makes a block mapping of an empty value.
func (t *tree) extend(n *yaml.Node, entry string) {
	switch {
	case yamledit.IsBlock(n):
		t.Append(n, entry)
	case isNull(n) || len(n.Content) == 0 && n.Value == "":
		t.Replace(n, t.nest(entry))
	default:
		t.Refuse(n)
	}
}

func (t *tree) replace(e *entry, patterns []string) {
	key := t.entries[e].Key
	if t.inline[e] {
		t.Refuse(key)
	}
	source := t.Source(key)
	for _, pattern := range slices.Backward(patterns) {
		t.InsertAfter(key, strings.Replace(source, e.pattern, pattern, 1))
	}
	t.Remove(key)
}

func (t *tree) set(e *entry, name string, settings []Setting) {
	p := t.entries[e]
	if t.inline[e] || p.Value.Alias != nil {
		t.Refuse(p.Key)
	}
	if e.isRange() {
		p.Key = t.InsertAfter(p.Key, t.under(name, spellPairs(settings)...))
		t.entries[e] = p // the range's next host goes below this one
		return
	}
	for _, s := range settings {
		own := yamledit.Written(p.Value)
		switch i := slices.IndexFunc(own, func(old yamledit.Pair) bool { return old.Key.Value == s.Name }); {
		case i >= 0:
			t.Replace(own[i].Value, s.yaml())
		case len(own) > 0:
			t.Append(p.Value, s.Name+": "+s.yaml())
		default:
			t.extend(p.Value, s.Name+": "+s.yaml())
		}
	}
}
