package ansible

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"
)

// View is the variables of an inventory's hosts at one moment, with those of group_vars and host_vars.
type View struct {
	Notes []string // on files that are left out

	layers map[string][]vars // by host, the strongest first
	work   int
}

// View reads the files beside the inventory. Hosts count as members of further groups, as after
// a playbook's group_by: implied lists, for such a group, the groups whose members it gets.
func (inv *Inventory) View(implied map[string][]string) (*View, error) {
	path, err := filepath.Abs(inv.path)
	if err != nil {
		return nil, err
	}
	depths, err := inv.depths()
	if err != nil {
		return nil, err
	}
	extra := map[string][]*group{}
	for name, sources := range implied {
		g := inv.groups[name]
		if g == nil {
			g = &group{name: name, priority: 1}
			depths[g] = 1
		}
		for _, member := range inv.Members(sources...) {
			extra[member] = append(extra[member], g)
		}
	}

	v := &View{layers: map[string][]vars{}}
	files, filed := varFiles{dir: filepath.Dir(inv.path)}, map[*group]vars{}
	for _, h := range inv.order {
		groups, err := inv.ancestry(h, extra[h.name])
		if err != nil {
			return nil, err
		}
		slices.SortFunc(groups, func(a, b *group) int {
			return cmp.Or(depths[a]-depths[b], cmp.Compare(a.priority, b.priority), cmp.Compare(a.name, b.name))
		})
		var written, beside []vars
		for _, g := range groups {
			if _, read := filed[g]; !read {
				if filed[g], err = files.load("group_vars", g.name); err != nil {
					return nil, err
				}
			}
			written, beside = append(written, g.vars), append(beside, filed[g])
		}
		own, err := files.load("host_vars", h.name)
		if err != nil {
			return nil, err
		}
		short, _, _ := strings.Cut(h.name, ".")
		magic := vars{
			"inventory_hostname":       {verbatim(h.name), h.place},
			"inventory_hostname_short": {verbatim(short), h.place},
			"inventory_file":           {verbatim(path), h.place},
			"inventory_dir":            {verbatim(filepath.Dir(path)), h.place},
		}
		layers := slices.Concat(written, beside, h.layers(), []vars{own, magic})
		layers = slices.DeleteFunc(layers, func(l vars) bool { return len(l) == 0 })
		slices.Reverse(layers)
		v.layers[h.name] = layers
	}
	v.Notes = files.notes
	return v, nil
}

// layers lists what the inventory itself sets on a host, the weakest first.
func (h *host) layers() []vars {
	layers := []vars{h.port}
	for _, e := range h.entries {
		if !slices.Contains(h.shadowed, e) {
			layers = append(layers, e.vars)
		}
	}
	return layers
}

// ancestry lists all the groups that a host is in.
func (inv *Inventory) ancestry(h *host, extra []*group) ([]*group, error) {
	loose := inv.groups[ungrouped]
	found := map[*group]bool{inv.groups[all]: true}
	// Many paths may lead to one group, but its parents are queued only once.
	for queue := slices.Concat(h.groups, extra); len(queue) > 0; queue = queue[1:] {
		if g := queue[0]; !found[g] && g != loose {
			if found[g] = true; len(found) > maxHostGroups {
				return nil, tooManyGroups(h)
			}
			queue = append(queue, g.parents...)
		}
	}
	if len(found) == 1 {
		found[loose] = true
	}
	return slices.Collect(maps.Keys(found)), nil
}

// Var finds a host's variable as it is written.
func (v *View) Var(host, name string) (Var, bool) {
	for _, layer := range v.layers[host] {
		if found, set := layer[name]; set {
			return found, true
		}
	}
	return Var{}, false
}
