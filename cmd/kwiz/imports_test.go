package main_test

import (
	"bytes"
	"io/fs"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// A ban keeps the packages under from from importing those under to, directly or through others.
type ban struct {
	from, to []string
	except   []string // may be imported, and what they import is not held against from
	reason   string
}

var (
	drawing    = []string{"github.com/charmbracelet", "github.com/muesli"}
	ansiParser = "github.com/charmbracelet/x/ansi" // strips escapes from hosts' output; it draws nothing
)

var bans = []ban{
	{
		from: []string{"kwiz/engine"}, to: []string{"kwiz/steps", "kwiz/tui", "kwiz/cmd"},
		reason: "imports run cmd → tui → steps → engine: the engine runs any plan, and only emits events",
	},
	{
		from: []string{"kwiz/steps"}, to: []string{"kwiz/tui", "kwiz/cmd"},
		reason: "imports run cmd → tui → steps → engine: an operation is the same in the wizard, under --yes and in a replay",
	},
	{
		from: []string{"kwiz/tui"}, to: []string{"kwiz/cmd"},
		reason: "imports run cmd → tui → steps → engine: cmd is flags and wiring only",
	},
	{
		from: []string{"kwiz/engine"}, to: []string{"k8s.io", "sigs.k8s.io", "go.etcd.io"},
		reason: "the engine knows nothing of Kubernetes or etcd; that belongs in steps",
	},
	{
		from: []string{"kwiz/steps/internal/phase"}, to: []string{"kwiz/steps/internal/ops"},
		reason: "a phase serves several operations, and knows none of them",
	},
	{
		from: []string{"kwiz/steps/op"}, to: []string{"kwiz/steps/internal/ops", "kwiz/steps/internal/phase"},
		reason: "op, and the survey, checks and steps below it, hold for every operation",
	},
	{
		from: []string{"kwiz/steps/config"}, to: []string{"kwiz/steps/inventory"},
		reason: "config knows nothing of Ansible: an inventory reaches it as a config.Source",
	},
	{
		from: []string{"kwiz/engine", "kwiz/steps", "kwiz/cmd"}, to: drawing, except: []string{"kwiz/tui", ansiParser},
		reason: "only tui draws, so that a new major version of its libraries changes nothing else",
	},
}

func TestImports(t *testing.T) {
	imports := importGraph(t)
	for _, b := range bans {
		packages := slices.DeleteFunc(slices.Sorted(maps.Keys(imports)), func(p string) bool { return !under(p, b.from) })
		if len(packages) == 0 {
			t.Errorf("no package is under %q", b.from)
		}
		for _, p := range packages {
			if chain := b.breach(imports, p, map[string]bool{}); chain != nil {
				t.Errorf("%s\n\t%s", strings.Join(chain, " imports "), b.reason)
			}
		}
	}
}

func TestABanFindsAnIndirectImport(t *testing.T) {
	imports := map[string][]string{"a": {"bb", "excused", "library"}, "excused": {"b"}, "library": {"b/inner"}}
	got := ban{to: []string{"b"}, except: []string{"excused"}}.breach(imports, "a", map[string]bool{})
	if want := []string{"a", "library", "b/inner"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

// breach is a chain of imports from p to a banned package, if there is one.
func (b ban) breach(imports map[string][]string, p string, seen map[string]bool) []string {
	if seen[p] || under(p, b.except) {
		return nil
	}
	if seen[p] = true; under(p, b.to) {
		return []string{p}
	}
	for _, next := range imports[p] {
		if chain := b.breach(imports, next, seen); chain != nil {
			return append([]string{p}, chain...)
		}
	}
	return nil
}

func under(p string, roots []string) bool {
	return slices.ContainsFunc(roots, func(root string) bool { return strings.HasPrefix(p+"/", root+"/") })
}

// importGraph maps the product's packages, and all that they depend on, to their imports.
func importGraph(t *testing.T) map[string][]string {
	const root = "../.."
	// go test caches a result until a file changes that the test itself has looked at.
	for _, dir := range []string{"cmd", "tui", "steps", "engine"} {
		if err := filepath.Walk(filepath.Join(root, dir), func(_ string, _ fs.FileInfo, err error) error { return err }); err != nil {
			t.Fatal(err)
		}
	}

	var complaints bytes.Buffer
	list := exec.CommandContext(t.Context(), "go", "list", "-buildvcs=false", "-deps", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./...")
	list.Dir, list.Stderr = root, &complaints
	out, err := list.Output()
	if err != nil {
		t.Fatalf("go list: %v\n%s", err, &complaints)
	}
	imports := map[string][]string{}
	for line := range strings.Lines(string(out)) {
		words := strings.Fields(line)
		imports[words[0]] = words[1:]
	}
	return imports
}
