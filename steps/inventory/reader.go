package inventory

import (
	"errors"
	"fmt"

	"kwiz/steps/config"
	"kwiz/steps/inventory/internal/ansible"
)

var errNotSingle = errors.New("it must be a single value")

// maxProblems bounds the notes, and the errors, on one inventory.
const maxProblems = 100

// reader reads an inventory's variables. It leaves out a value that it cannot use, and names it in a note.
// If the value is required to identify or reach a host, that is an error.
type reader struct {
	inv  inventory
	view *ansible.View
	path string // absolute

	notes, errs []error
	said        map[string]bool
}

func (r *reader) note(at ansible.Place, format string, args ...any) {
	r.report(&r.notes, at.Errorf(format, args...))
}

func (r *reader) fail(at ansible.Place, format string, args ...any) {
	r.report(&r.errs, at.Errorf(format, args...))
}

// report records a problem once, however many hosts have it.
func (r *reader) report(to *[]error, err error) {
	switch {
	case r.said[err.Error()] || len(*to) > maxProblems:
	case len(*to) == maxProblems:
		*to = append(*to, fmt.Errorf("%s: too many problems to list", r.inv.path))
	default:
		r.said[err.Error()], *to = true, append(*to, err)
	}
}

// variable is a host's variable, as it is written.
type variable struct {
	ansible.Var
	host, name    string
	set, required bool
}

// find takes the first of the names that has a value.
func (r *reader) find(host string, names ...string) variable {
	for _, prefix := range []string{ownPrefix, ""} {
		for _, name := range names {
			if v, set := r.view.Var(host, prefix+name); set && v.Value != nil && v.Value != "" {
				return variable{Var: v, host: host, name: prefix + name, set: true}
			}
		}
	}
	return variable{}
}

func (v variable) require() variable {
	v.required = true
	return v
}

// with returns v with another value.
func (v variable) with(value any) variable {
	v.Value = value
	return v
}

// value returns v's value with its templates filled in, or nil if that cannot be done.
func (r *reader) value(v variable) any {
	value, err := r.view.Resolve(v.host, v.Value)
	switch {
	case !v.set:
		return nil
	case errors.Is(err, ansible.ErrTooMuch):
		r.fail(ansible.Place{File: r.inv.path}, "%v", err)
	case err != nil && v.required:
		r.fail(v.Place, "%s cannot be known: %v; set %s%[1]s beside it", v.name, err, ownPrefix)
	case err != nil:
		r.reject(v, err)
	default:
		return value
	}
	return nil
}

func (r *reader) reject(v variable, why error) {
	if v.required {
		r.fail(v.Place, "%s: %v", v.name, why)
	} else {
		r.note(v.Place, "%s is left out: %v", v.name, why)
	}
}

// single parses a scalar whose templates are filled in. A missing or rejected value gives the zero result.
func single[T any](r *reader, v variable, value any, parse func(string) (T, error)) (result T) {
	text, isScalar := ansible.Text(value)
	if value == nil || isScalar && text == "" {
		return result
	}
	got, err := parse(text)
	switch {
	case !isScalar:
		r.reject(v, errNotSingle)
	case !config.Printable(text):
		r.reject(v, errors.New("it contains a character that is unprintable or not UTF-8"))
	case err != nil:
		r.reject(v, err)
	default:
		return got
	}
	return result
}

func parsed[T any](r *reader, v variable, parse func(string) (T, error)) T {
	return single(r, v, r.value(v), parse)
}

// setting reads the first of the names that has a value.
func setting[T any](r *reader, host string, parse func(string) (T, error), names ...string) T {
	return parsed(r, r.find(host, names...), parse)
}

// texts reads a list, or a single value.
func (r *reader) texts(v variable, parse func(string) (string, error)) (texts []string) {
	value := r.value(v)
	items, isList := value.([]any)
	if !isList {
		items = []any{value}
	}
	for _, item := range items {
		if text := single(r, v, item, parse); text != "" {
			texts = append(texts, text)
		}
	}
	return texts
}
