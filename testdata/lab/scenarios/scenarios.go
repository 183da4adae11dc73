// Package scenarios runs the tests of package e2e one at a time, and remembers those that have passed.
package scenarios

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

// Run runs the named scenarios, such as "Create" for TestCreate. Without names, it runs all that this kwiz has not
// passed with these tests; once all have passed, the next run starts over. It keeps its files in dir.
func Run(ctx context.Context, dir, kwiz string, names []string) error {
	tests := filepath.Join(dir, "e2e.test")
	if out, err := exec.CommandContext(ctx, "go", "test", "-c", "-tags=full", "-o", tests, "./e2e").CombinedOutput(); err != nil {
		return fmt.Errorf("compile the scenarios, which must be done in testdata/lab: %w\n%s", err, out)
	}
	list, err := exec.CommandContext(ctx, tests, "-test.list=^Test").Output()
	if err != nil {
		return err
	}
	var all []string
	for test := range strings.FieldsSeq(string(list)) {
		all = append(all, strings.TrimPrefix(test, "Test"))
	}
	passed, err := openRecord(dir, kwiz, tests)
	if err != nil {
		return err
	}
	return passed.run(ctx, all, names, func(name string) error {
		cmd := exec.CommandContext(ctx, tests, "-test.v", "-test.timeout=120m", "-test.run=^Test"+name+"$")
		cmd.Dir, cmd.Stdout, cmd.Stderr = "e2e", os.Stdout, os.Stderr
		cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
		return cmd.Run()
	})
}

// record is a directory with a file for each scenario that has passed.
type record string

// openRecord finds the record that belongs to the contents of some files.
func openRecord(dir string, files ...string) (record, error) {
	hash := sha256.New()
	for _, file := range files {
		content, err := os.ReadFile(file)
		if err != nil {
			return "", err
		}
		hash.Write(content)
	}
	dir = filepath.Join(dir, fmt.Sprintf("passed-%.8x", hash.Sum(nil)))
	return record(dir), os.MkdirAll(dir, 0o755)
}

func (r record) file(name string) string { return filepath.Join(string(r), name) }

func (r record) has(name string) bool {
	_, err := os.Stat(r.file(name))
	return err == nil
}

// run goes on after a failure, so that one run shows them all.
func (r record) run(ctx context.Context, all, names []string, scenario func(name string) error) error {
	for _, name := range names {
		if !slices.Contains(all, name) {
			return fmt.Errorf("no scenario %q: choose among %s", name, strings.Join(all, ", "))
		}
	}
	if len(names) == 0 {
		names = slices.DeleteFunc(slices.Clone(all), r.has)
		log.Printf("%d of %d scenarios have passed before, as %s records", len(all)-len(names), len(all), r)
	}
	var failed []string
	for _, name := range names {
		if err := errors.Join(ctx.Err(), os.RemoveAll(r.file(name))); err != nil {
			return err
		}
		began := time.Now()
		if err := scenario(name); err != nil {
			failed = append(failed, name)
			continue
		}
		log.Printf("%s has passed, in %v", name, time.Since(began).Round(time.Second))
		if err := os.WriteFile(r.file(name), nil, 0o644); err != nil {
			return err
		}
	}
	if len(failed) > 0 {
		return fmt.Errorf("these scenarios have failed: %s", strings.Join(failed, " "))
	}
	if slices.ContainsFunc(all, func(name string) bool { return !r.has(name) }) {
		return nil
	}
	return os.RemoveAll(string(r))
}
