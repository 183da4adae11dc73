// Package bench times kwiz beside the runbook, on one machine and in one run.
package bench

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"slices"

	"kwiz/testdata/lab"
	"kwiz/testdata/lab/probe"
)

// Run measures the named operations, or all of them, and writes Markdown to w.
// If one fails, what was measured until then is still written.
func Run(ctx context.Context, w io.Writer, names []string) error {
	chosen, startup, err := choose(names)
	if err != nil {
		return err
	}
	kwiz, err := lab.FindKwiz()
	if err != nil {
		return err
	}
	var found results
	if startup {
		if found.startup, err = timeStartup(ctx, kwiz); err != nil {
			return err
		}
	}
	found.comparisons, err = compareAll(ctx, kwiz, chosen)
	for _, other := range others {
		if err == nil && (len(names) == 0 || slices.Contains(names, other.name)) {
			var table string
			table, err = other.measure(ctx, kwiz)
			found.tables = append(found.tables, table)
		}
	}
	_, writeErr := io.WriteString(w, found.markdown())
	return errors.Join(err, writeErr)
}

// others are the measurements that have no runbook, each in a lab of its own.
var others = []struct {
	name    string
	measure func(ctx context.Context, kwiz string) (markdown string, _ error)
}{
	{"delay", timeWithDelay}, {"scale", timeAtScale}, {overviewName, timeOverview}, {"recover", timeRecovery}, {"backup", timeBackup},
}

func compareAll(ctx context.Context, kwiz string, chosen []operation) (done []comparison, err error) {
	var s stage
	defer func() { err = errors.Join(err, s.close()) }()
	for _, op := range chosen {
		c, err := compare(ctx, &s, kwiz, op)
		if err != nil {
			return done, err
		}
		done = append(done, c)
	}
	return done, nil
}

// compare lets kwiz and the runbook take turns, so that a drift in the machine's speed hits both alike.
func compare(ctx context.Context, s *stage, kwiz string, op operation) (comparison, error) {
	c := comparison{name: op.name, probed: !op.bare}
	contenders := []struct {
		name    string
		reports *[]probe.Report
		run     func() error
	}{
		{"kwiz", &c.kwiz, func() error { return op.runKwiz(ctx, s.lab, kwiz) }},
		{"the runbook", &c.runbook, func() error { return op.runbook(ctx, s.lab) }},
	}
	for range op.rounds {
		for _, contender := range contenders {
			if err := s.set(ctx, op); err != nil {
				return c, fmt.Errorf("prepare %s: %w", op.name, err)
			}
			report, err := s.measure(ctx, op, contender.run)
			if err != nil {
				return c, fmt.Errorf("%s by %s: %w", op.name, contender.name, err)
			}
			log.Printf("%s by %s %v", op.name, contender.name, report)
			*contender.reports = append(*contender.reports, report)
		}
		slices.Reverse(contenders)
	}
	return c, nil
}

func (op operation) runKwiz(ctx context.Context, l *lab.Lab, kwiz string) error {
	if op.input == nil {
		return runKwiz(ctx, l, kwiz, op.kwiz)
	}
	file := filepath.Join(filepath.Dir(l.Config()), "input.yaml")
	if err := os.WriteFile(file, []byte(op.input()), 0o600); err != nil {
		return err
	}
	return runKwiz(ctx, l, kwiz, append(slices.Clone(op.kwiz), file))
}

func runKwiz(ctx context.Context, l *lab.Lab, kwiz string, args []string) error {
	if out, err := l.Command(ctx, kwiz, slices.Concat(args, []string{"--yes"})...).CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, out)
	}
	return nil
}
