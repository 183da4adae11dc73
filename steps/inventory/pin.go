package inventory

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"kwiz/engine/textfile"
	"kwiz/steps/config"
	"kwiz/steps/internal/atomicfile"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/release"
	"kwiz/steps/inventory/internal/ansible"
)

// rewrite is a change to one file of variables, or to the inventory's own.
type rewrite struct {
	file string
	// apply returns the new text, and the lines that differ. The diff shows the variable alone: a host's line may
	// also hold a password.
	apply func(text string) (edited string, diff []string, _ error)
}

func (source) PinEdits(path string, pin config.Pin) (edits []config.PinEdit, _ error) {
	rewrites, problem := rewritesFor(path, pin)
	for _, r := range rewrites {
		_, diff, _ := r.run() // rewritesFor has tried it
		edits = append(edits, config.PinEdit{File: r.file, Diff: diff})
	}
	return edits, problem
}

func (source) SetPin(path string, pin config.Pin) error {
	rewrites, problem := rewritesFor(path, pin)
	if len(rewrites) == 0 && errors.Is(problem, errUnreadable) {
		return problem
	}
	for _, r := range rewrites {
		if err := os.MkdirAll(filepath.Dir(r.file), 0o755); err != nil { //nolint:gosec // as Ansible's users have it
			return err
		}
		if err := atomicfile.Create(r.file, nil, 0o644); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
		err := atomicfile.Update(r.file, func() (atomicfile.Edit, error) {
			text, _, err := r.run()
			return atomicfile.Edit{
				ByHand: fmt.Sprint("set ", pin.Variable, " to ", pin.Version), Text: text,
				Err: err,
			}, nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (r rewrite) run() (edited string, diff []string, _ error) {
	var text string
	if _, err := os.Stat(r.file); !errors.Is(err, fs.ErrNotExist) {
		if text, err = textfile.Read(r.file, ansible.MaxFileSize); err != nil {
			return "", nil, err
		}
	}
	return r.apply(text)
}

var errUnreadable = errors.New("the inventory cannot be read")

// rewritesFor lists the changes that can be made. Its error names those that cannot.
func rewritesFor(path string, pin config.Pin) (rewrites []rewrite, _ error) {
	inv, err := read(path)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errUnreadable, err)
	}
	r, err := inv.reader()
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errUnreadable, err)
	}
	var problems []string
	try := func(change rewrite) {
		if _, _, err := change.run(); err != nil {
			problems = append(problems, err.Error())
		} else {
			rewrites = append(rewrites, change)
		}
	}
	names, hosts := r.hosts()
	seen, missing := map[ansible.Place]bool{}, false
	for i, name := range names {
		if !slices.Contains(pin.Hosts, hosts[i].Name) {
			continue
		}
		v := r.origin(name, pin.Variable)
		if missing = missing || !v.set; !v.set || seen[v.Place] {
			continue
		}
		seen[v.Place] = true
		value, _ := r.view.Resolve(name, v.Value)
		text, _ := ansible.Text(value)
		if old, err := release.Parse(text); err != nil {
			problems = append(problems, v.Errorf("%s is not a plain version", v.name).Error())
		} else if old.Compare(pin.Version) < 0 {
			try(raise(v, text, pin.Version))
		}
	}
	if missing && pin.SetIfMissing {
		try(define(fileForAll(filepath.Dir(r.path)), pin))
	}
	if problems != nil {
		return rewrites, errors.New(strings.Join(problems, "; "))
	}
	return rewrites, nil
}

var onlyReference = regexp.MustCompile(`^\{\{\s*(\w+)\s*\}\}$`)

// origin finds a host's variable or, if that is just {{ name }}, the variable that holds its value.
func (r *reader) origin(host, name string) (v variable) {
	for seen := []string{}; !slices.Contains(seen, name); {
		found, set := r.view.Var(host, name)
		if !set {
			break
		}
		v, seen = variable{Var: found, host: host, name: name, set: true}, append(seen, name)
		if text, _ := found.Value.(string); onlyReference.MatchString(text) {
			name = onlyReference.FindStringSubmatch(text)[1]
		}
	}
	return v
}

// raise replaces a version on the line of its variable. It keeps the v, or does without, as the old value has it.
func raise(v variable, old string, version release.Version) rewrite {
	fresh := version.String()
	if !strings.HasPrefix(old, "v") {
		fresh = fresh[1:]
	}
	assignment := regexp.MustCompile(`(\b` + v.name + `["']?\s*[:=]\s*(?:&\S+\s+)?["']*)` +
		regexp.QuoteMeta(old) + `\b`)
	return rewrite{v.File, func(text string) (string, []string, error) {
		lines := strings.SplitAfter(text, "\n")
		if v.Line < 1 || v.Line > len(lines) || !assignment.MatchString(lines[v.Line-1]) {
			return "", nil, v.Errorf("%s does not have its value on this line", v.name)
		}
		lines[v.Line-1] = assignment.ReplaceAllString(lines[v.Line-1], "${1}"+fresh)
		return strings.Join(lines, ""), []string{"-" + v.name + ": " + old, "+" + v.name + ": " + fresh}, nil
	}}
}

// define adds the variable at the end of a file. From 2.28 on, kubespray's versions have no v.
func define(file string, pin config.Pin) rewrite {
	return rewrite{file, func(text string) (string, []string, error) {
		line, end := pin.Variable+": "+pin.Version.String()[1:], "\n"
		if strings.Contains(text, "\r\n") {
			end = "\r\n"
		}
		if text != "" && !strings.HasSuffix(text, "\n") {
			text += end
		}
		if text += line + end; !ansible.Defines(file, text, pin.Variable) {
			return "", nil, fmt.Errorf("%s is not set, and cannot be added to %s", pin.Variable, file)
		}
		return text, []string{"+" + line}, nil
	}}
}

// fileForAll is a file from which Ansible reads variables for every host. It need not exist yet.
func fileForAll(dir string) string {
	stem := filepath.Join(dir, "group_vars", "all")
	for _, file := range lists.Map([]string{"", ".yml", ".yaml", ".json"},
		func(end string) string { return stem + end }) {
		if info, err := os.Stat(file); err == nil && info.IsDir() {
			return filepath.Join(file, "all.yml")
		} else if err == nil {
			return file
		}
	}
	return stem + ".yml"
}
