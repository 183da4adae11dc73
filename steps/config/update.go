package config

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"reflect"
	"slices"

	"github.com/goccy/go-yaml/lexer"
)

// AddHost appends h to the file's hosts. If a host of that name is there, only
// its address and roles are brought in line. It is safe to repeat.
//
// The rest of the file stays as it is, byte for byte. Where that cannot be
// done, the file is left alone and the error gives the edit to make by hand.
func AddHost(path string, h Host) error {
	h = h.withDefaults()
	return update(path, func(doc *document) (*change, error) {
		loaded, err := asLoaded(h, filepath.Dir(doc.config.Path))
		if err != nil {
			return nil, err
		}
		hosts := slices.Clone(doc.config.Hosts)
		i := doc.config.index(h.Name)
		if i < 0 {
			return &change{
				hosts:  append(hosts, loaded),
				edit:   func(e *editor) { e.add(h) },
				byHand: "add this entry to hosts: " + style{flow: true}.host(h),
			}, nil
		}
		moved, recast := hosts[i].Address != h.Address, !hosts[i].has(loaded.Roles) || !loaded.has(hosts[i].Roles)
		if !moved && !recast {
			return nil, nil
		}
		if hosts[i].Address = h.Address; recast {
			hosts[i].Roles = loaded.Roles
		}
		return &change{
			hosts: hosts,
			edit: func(e *editor) {
				if moved {
					e.setAddress(i, h.Address)
				}
				if recast {
					e.setRoles(i, h.Roles)
				}
			},
			byHand: fmt.Sprintf("give the host %q on line %d \"address: %s\" and \"roles: %s\"",
				h.Name, doc.hosts.items[i].line(), style{}.scalar(h.Address), style{}.roles(h.Roles)),
		}, nil
	})
}

// RemoveHost takes the named host out of the file, with the care of AddHost. It is safe to repeat.
func RemoveHost(path, name string) error {
	return update(path, func(doc *document) (*change, error) {
		i := doc.config.index(name)
		if i < 0 {
			return nil, nil
		}
		return &change{
			hosts:  slices.Delete(slices.Clone(doc.config.Hosts), i, i+1),
			edit:   func(e *editor) { e.remove(i) },
			byHand: fmt.Sprintf("delete the host %q, which starts on line %d", name, doc.hosts.items[i].line()),
		}, nil
	})
}

// change is one update, said three ways.
type change struct {
	hosts  []Host // what the file must mean afterwards
	edit   func(*editor)
	byHand string
}

// update carries out the change that plan returns, if any.
func update(path string, plan func(*document) (*change, error)) error {
	// A file that cannot be written is no obstacle until it needs a change.
	file, lockErr := lock(path)
	if lockErr == nil {
		defer file.unlock()
	}
	doc, err := read(path)
	if err != nil {
		return err
	}
	c, err := plan(doc)
	if c == nil {
		return err
	}
	data, err := c.apply(doc)
	if err = cmp.Or(err, lockErr); err == nil {
		err = file.replace(data)
	}
	if err != nil {
		return fmt.Errorf("%s was left as it is: %w\nby hand, %s", path, err, c.byHand)
	}
	return nil
}

// apply returns the file's new content, having read it back to see that nothing else changed.
func (c *change) apply(doc *document) ([]byte, error) {
	e, err := newEditor(doc)
	if err != nil {
		return nil, err
	}
	c.edit(e)
	data, err := doc.encoding.NewEncoder().Bytes([]byte(e.result()))
	if err != nil {
		return nil, err
	}
	got, err := parse(doc.config.Path, data)
	if err != nil {
		return nil, fmt.Errorf("the edit would make it invalid (%w)", err)
	}
	want := *doc.config
	want.Hosts = c.hosts
	if !reflect.DeepEqual(got.config, &want) {
		return nil, errors.New("the edit would change more than this host")
	}
	return data, nil
}

// asLoaded checks h, and returns it as Load would from a file in folder.
func asLoaded(h Host, folder string) (Host, error) {
	d := decoder{problems: new(problems), folder: folder}
	var loaded Host
	if entry := parseTree(lexer.Tokenize(style{flow: true, quoted: true}.host(h)), d.problems); entry != nil {
		loaded = d.host(entry)
	}
	if len(d.found) > 0 {
		return Host{}, fmt.Errorf("cannot add the host %s: %s", quote(h.Name), d.found[0].message)
	}
	return loaded, nil
}
