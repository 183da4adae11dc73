package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"kwiz/engine/event"
	"kwiz/engine/redact"
)

// maxProblems bounds the report on a file that is no configuration at all.
const maxProblems = 100

// problems collects what is wrong with one file.
type problems struct {
	file  string
	found []problem
}

type problem struct {
	line    int
	message string
}

// add records a problem once, however many aliases lead to it.
func (p *problems) add(line int, format string, args ...any) {
	if len(p.found) > maxProblems {
		return
	}
	if next := (problem{line, fmt.Sprintf(format, args...)}); !slices.Contains(p.found, next) {
		p.found = append(p.found, next)
	}
}

// err gives one line per problem, in the file's order.
func (p *problems) err() error {
	slices.SortStableFunc(p.found, func(a, b problem) int { return cmp.Compare(a.line, b.line) })
	errs := make([]error, len(p.found))
	for i, found := range p.found {
		errs[i] = fmt.Errorf("%s:%d: %s", p.file, found.line, found.message)
	}
	if len(errs) > maxProblems {
		errs[maxProblems] = fmt.Errorf("%s: too many problems to list", p.file)
	}
	return errors.Join(errs...)
}

// quote makes text from the file short, harmless to a terminal, and free of secrets.
func quote(s string) string { return redact.Quote(s) }

// quoteMarked is quote for an alias or a tag. One that is no plain word may be a password that starts with * or !.
func quoteMarked(s string) string {
	if strings.Trim(s, "*!abcdefghijklmnopqrstuvwxyz-_") != "" {
		s = s[:1] + event.Redacted
	}
	return quote(s)
}
