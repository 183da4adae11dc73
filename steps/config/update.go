package config

import (
	"errors"
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"kwiz/engine/redact"
	"kwiz/steps/internal/atomicfile"
	"kwiz/steps/internal/yamledit"
)

// AddHost appends h to the file's hosts. If a host of that name is there, only
// its address and roles are brought in line. It is safe to repeat.
//
// The file is written as plain UTF-8, and the rest of its text stays as it is. Where that
// cannot be done, the file is left alone and the error gives the edit to make by hand.
func AddHost(path string, h Host) error {
	h = h.WithDefaults()
	return update(path, func(doc *document) (string, error) {
		var loaded Host
		written, dir := style{flow: true, quoted: true}.host(h), filepath.Dir(doc.config.Path)
		err := decodeValue(written, dir, func(d *decoder, n *yaml.Node) { loaded = d.host(n) })
		if err != nil {
			return "", fmt.Errorf("cannot add the host %s: %w", redact.Quote(h.Name), err)
		}
		if i := doc.config.index(h.Name); i >= 0 {
			return doc.correct(i, h, loaded.Roles), nil
		}
		return doc.add(h, loaded), nil
	})
}

// add writes h in the style of the last entry. loaded is h as Load will return it.
func (doc *document) add(h, loaded Host) (byHand string) {
	s := doc.styleOf(doc.hosts.Content[len(doc.hosts.Content)-1])
	doc.config.Hosts = append(doc.config.Hosts, loaded)
	doc.Append(doc.hosts, s.host(h))
	return "add this entry to hosts: " + style{flow: true}.host(h)
}

// correct gives host i the address of h, and these roles.
func (doc *document) correct(i int, h Host, roles []Role) (byHand string) {
	old, entry := &doc.config.Hosts[i], doc.hosts.Content[i]
	moved, sameRoles := old.Address != h.Address, old.Has(roles) && h.Has(old.Roles)
	if !moved && sameRoles {
		return ""
	}
	s := doc.styleOf(entry)
	if s.nextRole != "" {
		s.nextRole = "\n" // the editor indents a value to the column of the old one
	}
	set := func(key, value string) {
		if p, ok := ownPair(entry, key); ok {
			doc.Replace(p.Value, value)
		} else {
			doc.Append(entry, s.pair(key, value))
		}
	}
	if moved {
		old.Address = h.Address
		set("address", s.scalar(h.Address))
	}
	if !sameRoles {
		old.Roles = roles
		set("roles", s.roles(roles))
	}
	return fmt.Sprintf(`give the host %q on line %d "address: %s" and "roles: %s"`,
		h.Name, entry.Line, yamledit.Scalar(h.Address), style{}.roles(h.Roles))
}

// ownPair finds a key, in any letter case, that is written in the mapping itself.
func ownPair(mapping *yaml.Node, key string) (yamledit.Pair, bool) {
	for _, p := range yamledit.Written(mapping) {
		if strings.EqualFold(p.Key.Value, key) {
			return p, mapping.Alias == nil
		}
	}
	return yamledit.Pair{}, false
}

// RemoveHost takes the named host out of the file, with the care of AddHost. It is safe to repeat.
func RemoveHost(path, name string) error {
	return update(path, func(doc *document) (string, error) {
		if i := doc.config.index(name); i >= 0 {
			return doc.remove(i), nil
		}
		return "", nil
	})
}

func (doc *document) remove(i int) (byHand string) {
	name, entry := doc.config.Hosts[i].Name, doc.hosts.Content[i]
	doc.config.Hosts = slices.Delete(doc.config.Hosts, i, i+1)
	doc.Remove(entry)
	return fmt.Sprintf("delete the host %q, which starts on line %d", name, entry.Line)
}

// SetPatches sets kubeadm.patches in a file that has none, with the care of AddHost. It is safe to repeat.
func SetPatches(path, dir string) error {
	return update(path, func(doc *document) (string, error) {
		if doc.config.Kubeadm.Patches == dir {
			return "", nil
		}
		doc.config.Kubeadm.Patches = dir
		value := yamledit.Scalar(dir)
		section, hasSection := ownPair(doc.Root(), "kubeadm")
		switch {
		case !hasSection:
			doc.Append(doc.Root(), "kubeadm: {patches: "+value+"}")
		case section.Value.Kind != yaml.MappingNode:
			doc.Replace(section.Value, "{patches: "+value+"}")
		default:
			if key, hasKey := ownPair(section.Value, "patches"); hasKey {
				doc.Replace(key.Value, value)
			} else {
				doc.Append(section.Value, "patches: "+value)
			}
		}
		return "set kubeadm.patches to " + value, nil
	})
}

// update lets change edit both the text and the configuration of a document. change returns
// the edit as an instruction for the operator, or "" if it had nothing to do.
func update(path string, change func(*document) (byHand string, _ error)) error {
	return atomicfile.Update(path, func() (edit atomicfile.Edit, _ error) {
		doc, err := read(path)
		if err != nil {
			return edit, err
		}
		if edit.ByHand, err = change(doc); edit.ByHand != "" {
			edit.Text, edit.Err = doc.result()
		}
		return edit, err
	})
}

// result returns the edited text, if it reads back as the edited configuration.
func (doc *document) result() (string, error) {
	text, err := doc.Text()
	if err != nil {
		return "", err
	}
	got, err := parse(doc.config.Path, text)
	switch {
	case err != nil:
		return "", fmt.Errorf("the edit would make the file invalid (%w)", err)
	case len(text) > maxFileSize:
		return "", fmt.Errorf("the edit would make the file larger than %d MiB", maxFileSize>>20)
	case !reflect.DeepEqual(got.config, doc.config):
		return "", errors.New("the edit would change more than this host")
	}
	return text, nil
}
