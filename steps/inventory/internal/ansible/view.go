package ansible

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"kwiz/engine/textfile"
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

// Limits on all of group_vars and host_vars together.
const (
	maxVarFiles = 50_000
	maxVarBytes = 32 << 20
	maxVarItems = 2_000_000 // values, with every alias written out
)

// varFiles reads group_vars and host_vars.
type varFiles struct {
	dir                 string
	notes               []string
	files, bytes, items int
}

// load reads the first of NAME, NAME.yml, NAME.yaml and NAME.json, which may be a directory.
func (f *varFiles) load(kind, name string) (vars, error) {
	if strings.ContainsRune(name, filepath.Separator) || strings.Trim(name, ".") == "" {
		return nil, nil
	}
	for _, extension := range yamlExtensions {
		path := filepath.Join(f.dir, kind, name+extension)
		if info, err := os.Stat(path); err == nil {
			found := vars{}
			return found, f.read(path, info, found, 0)
		} else if errors.Is(err, fs.ErrPermission) {
			return nil, textfile.WithPath(path, err)
		}
	}
	return nil, nil
}

func (f *varFiles) read(path string, info fs.FileInfo, into vars, depth int) error {
	switch {
	case depth > maxDepth:
		return Place{File: path}.Errorf("directories are nested more than %d deep", maxDepth)
	case info.IsDir():
		return f.readDir(path, into, depth)
	case info.Mode().IsRegular():
		return f.readFile(path, into)
	}
	return nil
}

func (f *varFiles) readDir(dir string, into vars, depth int) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return textfile.WithPath(dir, err)
	}
	if f.files += len(entries); f.files > maxVarFiles {
		return Place{File: dir}.Errorf("more than %d files of variables", maxVarFiles)
	}
	for _, entry := range entries {
		name := entry.Name()
		path, extension := filepath.Join(dir, name), filepath.Ext(name)
		info, err := os.Stat(path)
		ignored := name[0] == '.' || strings.HasSuffix(name, "~") || !slices.Contains(yamlExtensions, extension)
		if err != nil || ignored || info.IsDir() && extension != "" {
			continue
		}
		if err := f.read(path, info, into, depth+1); err != nil {
			return err
		}
	}
	return nil
}

func (f *varFiles) readFile(path string, into vars) error {
	at := Place{File: path}
	text, err := textfile.Read(path, MaxFileSize)
	switch f.bytes += len(text); {
	case err != nil:
		return err
	case f.bytes > maxVarBytes:
		return at.Errorf("the files of variables hold more than %d MiB", maxVarBytes>>20)
	case strings.HasPrefix(text, vaultHeader):
		f.notes = append(f.notes, path+": it is encrypted with Ansible Vault, so its variables are left out")
		return nil
	}
	doc, err := parseDocument(path, text)
	if err != nil {
		return err
	}
	root := doc.Root()
	switch f.items += doc.Values; {
	case f.items > maxVarItems:
		return at.Errorf("the files of variables hold more than %d values, counting what aliases stand for",
			maxVarItems)
	case !isMapping(root) && !isNull(root):
		at.Line = root.Line
		return at.Errorf("a file of variables must be a YAML mapping, with NAME: VALUE on each line")
	}
	maps.Copy(into, varsOf(path, root))
	return nil
}
