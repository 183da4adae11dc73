// Package ansible reads and edits static Ansible inventories. It reads them as
// ansible-core does, but runs nothing and decrypts nothing. Its errors quote no
// variable's value, since any may be a password.
package ansible

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"kwiz/engine/redact"
)

// These limits, far above real use, keep a hostile inventory from exhausting time or memory.
const (
	MaxFileSize = 4 << 20

	maxHosts      = 10_000
	maxGroups     = 10_000
	maxMentions   = 200_000 // of hosts in groups, with every range written out
	maxHostGroups = 200     // that one host is in, directly or not
	maxName       = 1024    // bytes in a host's pattern or a group's name
	maxDepth      = 32      // of values, groups, directories and templates
	maxValues     = 500_000 // in one file, with every alias written out
)

// The groups that every inventory has.
const (
	all       = "all"
	ungrouped = "ungrouped"
)

const vaultHeader = "$ANSIBLE_VAULT"

// Place is where something is written.
type Place struct {
	File string
	Line int // 0 for the whole file
}

func (p Place) String() string {
	if p.Line == 0 {
		return p.File
	}
	return p.File + ":" + strconv.Itoa(p.Line)
}

// Errorf makes an error that starts with the place.
func (p Place) Errorf(format string, args ...any) error {
	return fmt.Errorf("%s: %s", p, fmt.Sprintf(format, args...))
}

// Var is a variable as it is written. Its value is nil, a bool, an int64, a
// float64, a string, a []any or a map[string]any, or of a type of this package's own.
type Var struct {
	Value any
	Place
}

type vars map[string]Var

// Inventory is one inventory file, with the changes made to it since it was read.
type Inventory struct {
	Notes []string // on what Ansible would skip with a warning

	path     string
	dialect  dialect
	hosts    map[string]*host
	order    []*host
	groups   map[string]*group
	mentions int
	changes  changes
}

type host struct {
	name     string
	place    Place
	port     vars // from the pattern that first named it
	entries  []*entry
	shadowed []*entry // entries whose variables went to a group with the host's name
	groups   []*group
}

type group struct {
	name              string
	place             Place
	vars              vars
	priority          int64
	pending           bool // an INI file names it as a child, and its own section is yet to come
	hosts             []*host
	children, parents []*group
}

// entry is a host pattern with its variables, in a group.
type entry struct {
	pattern string
	group   *group
	vars    vars
	line    int // 0 for one that is not in the text
}

func (e *entry) isRange() bool { return strings.Contains(e.pattern, "[") }

var (
	iniSection = regexp.MustCompile(`(?m)^[ \t]*\[[^\s,\]]+\]`)
	yamlKey    = regexp.MustCompile(`(?m)^(---|[\w-]+:|\{.*)(\s|$)`)
)

// Parse reads an inventory's text. Like Ansible, it tries YAML first if the file's name allows that, and then INI.
func Parse(path, text string) (*Inventory, error) {
	file := Place{File: path}
	switch {
	case strings.HasPrefix(text, vaultHeader):
		return nil, file.Errorf("the inventory is encrypted with Ansible Vault, which kwiz does not open")
	case strings.HasPrefix(text, "#!/") && !iniSection.MatchString(text) && !yamlKey.MatchString(text):
		return nil, file.Errorf("the inventory is a script, and kwiz does not run scripts: %s", staticAdvice)
	case strings.ContainsRune(text, 0):
		return nil, file.Errorf("this is not text: save the file as UTF-8")
	}
	var asYAML error
	if slices.Contains(yamlExtensions, strings.ToLower(filepath.Ext(path))) {
		inv, err := parseAs(path, text, readYAML)
		if asYAML = err; err == nil {
			return inv, nil
		}
	}
	inv, err := parseAs(path, text, readINI)
	switch {
	case iniSection.MatchString(text) || !yamlKey.MatchString(text):
	case asYAML != nil:
		return nil, asYAML
	case err != nil:
		return nil, errors.Join(err, file.Errorf("if the file is YAML, its name must end in .yaml or .yml"))
	}
	return inv, err
}

const staticAdvice = "save its hosts with ansible-inventory --list --yaml --export"

func parseAs(path, text string, read func(*Inventory, string) error) (*Inventory, error) {
	inv := &Inventory{path: path, hosts: map[string]*host{}, groups: map[string]*group{}}
	inv.group(all, 0)
	inv.group(ungrouped, 0)
	if err := read(inv, text); err != nil {
		return nil, err
	}
	_, err := inv.depths()
	return inv, err
}

func (inv *Inventory) at(line int) Place { return Place{inv.path, line} }

// group finds a group, or makes it.
func (inv *Inventory) group(name string, line int) *group {
	if inv.groups[name] == nil {
		inv.groups[name] = &group{name: name, place: inv.at(line), vars: vars{}, priority: 1}
	}
	return inv.groups[name]
}

// declare finds or makes a group that the text names, within the limits.
func (inv *Inventory) declare(name string, line int) (*group, error) {
	switch {
	case name == "" || len(name) > maxName:
		return nil, inv.at(line).Errorf("a group's name must have 1 to %d bytes", maxName)
	case inv.groups[name] == nil && len(inv.groups) >= maxGroups:
		return nil, inv.at(line).Errorf("more than %d groups", maxGroups)
	}
	return inv.group(name, line), nil
}

func (g *group) set(name string, v Var) error {
	if name != "ansible_group_priority" {
		g.vars[name] = v
		return nil
	}
	text, _ := Text(v.Value)
	priority, err := strconv.ParseInt(text, 10, 64)
	if g.priority = priority; err != nil {
		return v.Errorf("%s must be a whole number", name)
	}
	return nil
}

func (inv *Inventory) nest(parent, child *group, line int) error {
	if slices.Contains(child.parents, parent) {
		return nil
	}
	if len(child.parents) >= maxHostGroups {
		return inv.at(line).Errorf("the group %s is in more than %d groups", redact.Quote(child.name), maxHostGroups)
	}
	parent.children, child.parents = append(parent.children, child), append(child.parents, parent)
	return nil
}

// enter puts the hosts that an entry names into its group.
func (inv *Inventory) enter(e *entry) error {
	at := inv.at(e.line)
	p, err := parsePattern(e.pattern)
	if err != nil {
		return at.Errorf("%s: %v", redact.Quote(e.pattern), err)
	}
	for _, name := range p.names() {
		h := inv.hosts[name]
		if h == nil {
			h = &host{name: name, place: at}
			if p.port != 0 {
				h.port = vars{"ansible_port": {p.port, at}}
			}
			inv.hosts[name], inv.order = h, append(inv.order, h)
		}
		if h.entries = append(h.entries, e); !slices.Contains(h.groups, e.group) {
			h.groups, e.group.hosts = append(h.groups, e.group), append(e.group.hosts, h)
		}
		// If a group has the host's name already, Ansible gives the entry's variables to that group.
		if namesake := inv.groups[name]; namesake != nil && !namesake.pending {
			maps.Copy(namesake.vars, e.vars)
			h.shadowed = append(h.shadowed, e)
		}
		switch inv.mentions++; {
		case len(inv.hosts) > maxHosts:
			return at.Errorf("more than %d hosts", maxHosts)
		case len(h.groups) > maxHostGroups:
			return tooManyGroups(h)
		case inv.mentions > maxMentions:
			return at.Errorf("hosts are named more than %d times, with ranges expanded", maxMentions)
		}
	}
	return nil
}

func tooManyGroups(h *host) error {
	return h.place.Errorf("the host %s is in more than %d groups", redact.Quote(h.name), maxHostGroups)
}

// depths returns each group's longest distance from the group all. The variables of a deeper group win.
func (inv *Inventory) depths() (map[*group]int, error) {
	const underWay = -1
	depths := map[*group]int{}
	var measure func(g *group, below int) error
	measure = func(g *group, below int) error {
		switch depth, known := depths[g]; {
		case depth == underWay, g.name == all && len(g.parents) > 0:
			return g.place.Errorf("the group %s is among its own children", redact.Quote(g.name))
		case below+depth > maxDepth:
			return g.place.Errorf("groups are nested more than %d deep", maxDepth)
		case known || g.name == all:
			return nil
		}
		depths[g] = underWay
		depth := 1
		for _, parent := range g.parents {
			if err := measure(parent, below+1); err != nil {
				return err
			}
			depth = max(depth, depths[parent]+1)
		}
		depths[g] = depth
		return nil
	}
	for _, name := range inv.Groups() {
		if err := measure(inv.groups[name], 0); err != nil {
			return nil, err
		}
	}
	return depths, nil
}

// Groups lists the groups by name.
func (inv *Inventory) Groups() []string { return slices.Sorted(maps.Keys(inv.groups)) }

// Hosts lists every host, in the order in which they are first named.
func (inv *Inventory) Hosts() (names []string) {
	for _, h := range inv.order {
		names = append(names, h.name)
	}
	return names
}

// GroupsOf lists the groups that name a host themselves, except for the two that every inventory has.
func (inv *Inventory) GroupsOf(name string) (names []string) {
	for _, g := range inv.hosts[name].groups {
		if g.name != all && g.name != ungrouped {
			names = append(names, g.name)
		}
	}
	return names
}

// IsWithin reports whether a group is the outer one, or a child of it at any depth.
func (inv *Inventory) IsWithin(name, outer string) bool {
	seen := map[*group]bool{nil: true}
	for queue := []*group{inv.groups[name]}; len(queue) > 0; queue = queue[1:] {
		if g := queue[0]; !seen[g] {
			seen[g], queue = true, append(queue, g.parents...)
		}
	}
	return name == outer || inv.groups[outer] != nil && seen[inv.groups[outer]]
}

// Where tells where a host is first named, if it is.
func (inv *Inventory) Where(name string) (Place, bool) {
	if h := inv.hosts[name]; h != nil {
		return h.place, true
	}
	return Place{}, false
}

// Members lists the hosts of these groups in Ansible's order: a group's own, then its children's, level by level.
func (inv *Inventory) Members(groups ...string) (names []string) {
	seenGroups, seenHosts := map[*group]bool{nil: true}, map[*host]bool{}
	for _, name := range groups {
		for queue := []*group{inv.groups[name]}; len(queue) > 0; queue = queue[1:] {
			g := queue[0]
			if seenGroups[g] {
				continue
			}
			seenGroups[g], queue = true, append(queue, g.children...)
			for _, h := range g.hosts {
				if !seenHosts[h] {
					seenHosts[h], names = true, append(names, h.name)
				}
			}
		}
	}
	return names
}
