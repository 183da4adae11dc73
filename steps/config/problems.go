package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
)

// maxProblems bounds the report on a file that is no configuration at all.
const maxProblems = 100

type problem struct {
	line    int
	message string
}

// add records a problem once, however many aliases lead to it.
func (d *decoder) add(line int, format string, args ...any) {
	if len(d.found) > maxProblems {
		return
	}
	if next := (problem{line, fmt.Sprintf(format, args...)}); !slices.Contains(d.found, next) {
		d.found = append(d.found, next)
	}
}

// err returns one line per problem, in the file's order.
func (d *decoder) err() error {
	slices.SortStableFunc(d.found, func(a, b problem) int { return cmp.Compare(a.line, b.line) })
	errs := make([]error, len(d.found))
	for i, found := range d.found {
		errs[i] = fmt.Errorf("%s:%d: %s", d.file, found.line, found.message)
	}
	if len(errs) > maxProblems {
		errs[maxProblems] = fmt.Errorf("%s: too many problems to list", d.file)
	}
	return errors.Join(errs...)
}
