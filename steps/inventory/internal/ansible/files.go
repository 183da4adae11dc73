package ansible

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"kwiz/engine/textfile"
)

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
		return Place{File: dir}.Errorf("more than %d variable files", maxVarFiles)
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
		return at.Errorf("the variable files contain more than %d MiB", maxVarBytes>>20)
	case strings.HasPrefix(text, vaultHeader):
		f.notes = append(f.notes, path+": the file is encrypted with Ansible Vault, so its variables are ignored")
		return nil
	}
	doc, err := parseDocument(path, text)
	if err != nil {
		return err
	}
	root := doc.Root()
	switch f.items += doc.Values; {
	case f.items > maxVarItems:
		return at.Errorf("the variable files contain more than %d values, with aliases expanded", maxVarItems)
	case !isMapping(root) && !isNull(root):
		at.Line = root.Line
		return at.Errorf("a variable file must be a YAML mapping, with NAME: VALUE on each line")
	}
	maps.Copy(into, varsOf(path, root))
	return nil
}

// Defines reports whether text is a valid file of variables that sets the named one.
func Defines(path, text, name string) bool {
	doc, err := parseDocument(path, text)
	if err != nil || !isMapping(doc.Root()) {
		return false
	}
	_, set := varsOf(path, doc.Root())[name]
	return set
}
