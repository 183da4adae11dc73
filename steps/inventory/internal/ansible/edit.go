package ansible

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"kwiz/steps/internal/atomicfile"
	"kwiz/steps/internal/lists"
)

// Setting is a variable to write. Its value is a string or an int64.
type Setting struct {
	Name  string
	Value any
}

// changes are made in the Inventory, and not yet in its text.
type changes struct {
	removed  []*host
	joined   []*entry
	settings map[string][]Setting
}

// editor carries out changes.
type editor interface {
	// append adds an entry at the end of a group's hosts.
	append(g *group, name string, settings []Setting)
	// replace writes an entry once for each pattern. Without patterns, it deletes the entry.
	replace(e *entry, patterns []string)
	// set gives variables to one of the hosts that an entry names.
	set(e *entry, name string, settings []Setting)
}

// dialect edits the text of an INI or a YAML inventory.
type dialect interface {
	editor
	// spell writes a host with variables on one line.
	spell(name string, settings []Setting) string
	Text() (string, error)
}

// instructions is the editor that only describes each change, for the operator to make.
type instructions struct {
	dialect dialect
	steps   []string
}

func (in *instructions) say(format string, args ...any) {
	in.steps = append(in.steps, fmt.Sprintf(format, args...))
}

func (in *instructions) append(g *group, name string, settings []Setting) {
	in.say("add to the end of the hosts of the group %s: %s", g.name, in.dialect.spell(name, settings))
}

func (in *instructions) replace(e *entry, patterns []string) {
	if len(patterns) == 0 {
		in.say("delete the entry %s on line %d", e.pattern, e.line)
		return
	}
	in.say("replace %s on line %d by %s, with the same variables", e.pattern, e.line, strings.Join(patterns, " and "))
}

func (in *instructions) set(e *entry, name string, settings []Setting) {
	in.say("give %s on line %d its variables as in: %s", name, e.line, in.dialect.spell(name, settings))
}

// Join puts a host, which may be new, at the end of a group, unless it is a member already.
func (inv *Inventory) Join(name, groupName string) error {
	if slices.Contains(inv.Members(groupName), name) {
		return nil
	}
	g := inv.group(groupName, 0)
	groups := []*group{g}
	if roster := inv.roster(); roster != nil && inv.hosts[name] == nil {
		groups = []*group{roster, g}
	}
	for _, g := range groups {
		e := &entry{pattern: name, group: g}
		if err := inv.enter(e); err != nil {
			return err
		}
		inv.changes.joined = append(inv.changes.joined, e)
	}
	return nil
}

// roster returns the group all or ungrouped, if the inventory lists most hosts there before their other groups.
func (inv *Inventory) roster() *group {
	for _, g := range []*group{inv.groups[all], inv.groups[ungrouped]} {
		if 2*len(g.hosts) > len(inv.order) {
			return g
		}
	}
	return nil
}

// Set gives a host variables of its own.
func (inv *Inventory) Set(name string, settings ...Setting) {
	h, own := inv.hosts[name], vars{}
	if h == nil || len(settings) == 0 {
		return
	}
	for _, s := range settings {
		own[s.Name] = Var{s.Value, h.place}
	}
	if inv.changes.settings == nil {
		inv.changes.settings = map[string][]Setting{}
	}
	h.entries = append(h.entries, &entry{vars: own})
	inv.changes.settings[name] = append(inv.changes.settings[name], settings...)
}

// Remove takes a host out of every group.
func (inv *Inventory) Remove(name string) {
	h := inv.hosts[name]
	if h == nil {
		return
	}
	is := func(other *host) bool { return other == h }
	for _, g := range h.groups {
		g.hosts = slices.DeleteFunc(g.hosts, is)
	}
	delete(inv.hosts, name)
	inv.order, inv.changes.removed = slices.DeleteFunc(inv.order, is), append(inv.changes.removed, h)
}

// Edit writes the changes into the text, and checks that the new text reads back as the changed inventory.
// It may be called only once.
func (inv *Inventory) Edit() atomicfile.Edit {
	byHand := &instructions{dialect: inv.dialect}
	inv.changes.writeRemovals(byHand)
	inv.changes.writeAdditions(byHand, inv)
	edit := atomicfile.Edit{ByHand: strings.Join(byHand.steps, "\nthen ")}

	// Splitting a range makes new entries, so the text is read again after the removals.
	inv.changes.writeRemovals(inv.dialect)
	_, split, err := inv.readBack()
	if edit.Err = err; err != nil {
		return edit
	}
	inv.changes.writeAdditions(split.dialect, split)
	text, edited, err := split.readBack()
	if err == nil && !reflect.DeepEqual(edited.meaning(), inv.meaning()) {
		err = errors.New("the edit would change more than this host")
	}
	edit.Text, edit.Err = text, err
	return edit
}

// readBack returns the edited text, and the inventory that it holds.
func (inv *Inventory) readBack() (string, *Inventory, error) {
	text, err := inv.dialect.Text()
	if err != nil {
		return "", nil, err
	}
	edited, err := Parse(inv.path, text)
	if err != nil {
		return "", nil, fmt.Errorf("the edit would make the inventory invalid (%w)", err)
	}
	return text, edited, nil
}

func (c changes) writeRemovals(to editor) {
	for _, h := range c.removed {
		done := map[string]bool{} // an alias leads to one entry twice
		for _, e := range h.entries {
			if at := fmt.Sprint(e.line, e.pattern); e.line > 0 && !done[at] {
				done[at] = true
				p, _ := parsePattern(e.pattern) // it has been read before
				to.replace(e, p.without(h.name))
			}
		}
	}
}

// writeAdditions writes the new variables and entries at the places that they have in inv.
func (c changes) writeAdditions(to editor, inv *Inventory) {
	settings := maps.Clone(c.settings)
	for _, h := range inv.order {
		if e := h.home(); e != nil && settings[h.name] != nil {
			to.set(e, h.name, settings[h.name])
			delete(settings, h.name)
		}
	}
	for _, e := range c.joined {
		to.append(inv.group(e.group.name, 0), e.pattern, settings[e.pattern])
		delete(settings, e.pattern)
	}
}

// home picks the entry for a host's new variables. It prefers one that is no range, and has variables already.
func (h *host) home() (home *entry) {
	rank := func(e *entry) int {
		if e.isRange() {
			return 0
		}
		return 1 + min(len(e.vars), 1)
	}
	for _, e := range h.entries {
		if e.line > 0 && (home == nil || rank(e) > rank(home)) {
			home = e
		}
	}
	return home
}

// meaning returns the inventory's hosts, groups and variables, without their places in the text.
func (inv *Inventory) meaning() map[string]any {
	values := func(layers ...vars) map[string]any {
		flat := map[string]any{}
		for _, layer := range layers {
			for name, v := range layer {
				flat[name] = v.Value
			}
		}
		return flat
	}
	meaning := map[string]any{}
	for _, h := range inv.order {
		meaning["host "+h.name] = values(h.layers()...)
	}
	for _, g := range inv.groups {
		var hosts, children []string
		if g.name != all { // which has every host and group, whether it names them or not
			hosts = lists.Map(g.hosts, func(h *host) string { return h.name })
			children = lists.Map(g.children, func(child *group) string { return child.name })
		}
		meaning["group "+g.name] = []any{hosts, children, values(g.vars), g.priority}
	}
	return meaning
}
