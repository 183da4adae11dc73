package ansible

import (
	"cmp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"kwiz/engine/redact"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/yamledit"
)

// tree is the dialect of a YAML inventory. It knows where each group and entry is written.
type tree struct {
	*yamledit.Document
	groups   map[*group]*yaml.Node // a group's last definition
	hosts    map[*group]*yaml.Node // its last "hosts"
	children *yaml.Node            // the last "children" of the group all
	entries  map[*entry]yamledit.Pair
	inline   map[*entry]bool // not on lines of its own
}

func readYAML(inv *Inventory, text string) error {
	doc, err := parseDocument(inv.path, text)
	if err != nil {
		return err
	}
	root := doc.Root()
	if !isMapping(root) {
		return inv.at(root.Line).Errorf("a YAML inventory must be a mapping of groups")
	}
	t := &tree{
		Document: doc, groups: map[*group]*yaml.Node{}, hosts: map[*group]*yaml.Node{},
		entries: map[*entry]yamledit.Pair{}, inline: map[*entry]bool{},
	}
	inv.dialect = t
	for _, p := range pairsOf(root) {
		if p.Key.Value == "plugin" && !isMapping(p.Value) {
			return inv.at(p.Key.Line).Errorf("the file sets up an inventory plugin, and kwiz does not run plugins: %s",
				staticAdvice)
		}
		if _, err := t.readGroup(inv, p); err != nil {
			return err
		}
	}
	return nil
}

func (t *tree) readGroup(inv *Inventory, p yamledit.Pair) (*group, error) {
	if !isMapping(p.Value) && !isNull(p.Value) {
		inv.note(p.Key.Line, "%s is skipped, as in Ansible: a group must be a mapping", redact.Quote(p.Key.Value))
		return inv.groups[p.Key.Value], nil
	}
	g, err := inv.declare(p.Key.Value, p.Key.Line)
	if err != nil {
		return nil, err
	}
	t.groups[g] = p.Value
	for _, section := range pairsOf(p.Value) {
		if err := t.readSection(inv, g, section); err != nil {
			return nil, err
		}
	}
	return g, nil
}

func (t *tree) readSection(inv *Inventory, g *group, section yamledit.Pair) (err error) {
	kind, line, pairs := section.Key.Value, section.Key.Line, pairsOf(section.Value)
	switch {
	case kind != "hosts" && kind != "vars" && kind != "children":
		inv.note(line, "%s in the group %s is skipped, as in Ansible: a group has hosts, vars and children",
			redact.Quote(kind), redact.Quote(g.name))
		return nil
	case isText(section.Value): // Ansible takes a word for a key without a value
		pairs = []yamledit.Pair{{Key: section.Value, Value: yamledit.Null()}}
	case !isMapping(section.Value) && !isNull(section.Value):
		return inv.at(line).Errorf("%s of the group %s must be a mapping: write NAME: for each, without a dash",
			kind, redact.Quote(g.name))
	}
	if kind == "hosts" {
		t.hosts[g] = section.Value
	} else if kind == "children" && g.name == all {
		t.children = section.Value
	}
	for _, p := range pairs {
		switch kind {
		case "hosts":
			err = t.readHost(inv, g, section.Value, p)
		case "children":
			err = t.readChild(inv, g, p)
		default:
			err = g.set(p.Key.Value, Var{valueOf(p.Value), inv.at(p.Key.Line)})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func isText(n *yaml.Node) bool {
	if n.Kind != yaml.ScalarNode {
		return false
	}
	_, is := valueOf(n).(string)
	return is
}

func (t *tree) readChild(inv *Inventory, g *group, p yamledit.Pair) error {
	child, err := t.readGroup(inv, p)
	switch {
	case err != nil:
		return err
	case child == nil:
		return inv.at(p.Key.Line).Errorf("the group %s must be a mapping", redact.Quote(p.Key.Value))
	}
	return inv.nest(g, child, p.Key.Line)
}

func (t *tree) readHost(inv *Inventory, g *group, hosts *yaml.Node, p yamledit.Pair) error {
	at := inv.at(p.Key.Line)
	if !isText(p.Key) {
		return at.Errorf(
			"YAML does not read the host %s as a string: put the name in quotes", redact.Quote(p.Key.Value))
	}
	if !isMapping(p.Value) && !isNull(p.Value) && valueOf(p.Value) != "" {
		return at.Errorf("the variables of the host %s must be a mapping", redact.Quote(p.Key.Value))
	}
	e := &entry{pattern: p.Key.Value, group: g, vars: varsOf(inv.path, p.Value), line: p.Key.Line}
	t.entries[e], t.inline[e] = p, !isMapping(hosts) || hosts.Style&yaml.FlowStyle != 0
	return inv.enter(e)
}

func (inv *Inventory) note(line int, format string, args ...any) {
	inv.Notes = append(inv.Notes, inv.at(line).Errorf(format, args...).Error())
}

func (s Setting) yaml() string {
	if text, isText := s.Value.(string); isText {
		return yamledit.Scalar(text)
	}
	text, _ := Text(s.Value)
	return text
}

func (s Setting) yamlPair() string { return s.Name + ": " + s.yaml() }

func spellPairs(settings []Setting) []string { return lists.Map(settings, Setting.yamlPair) }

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
			t.Append(p.Value, s.yamlPair())
		default:
			t.extend(p.Value, s.yamlPair())
		}
	}
}
