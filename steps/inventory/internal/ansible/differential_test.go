package ansible

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

var inventories = flag.Int("inventories", 12, "how many generated inventories to compare with ansible-inventory")

// TestAgreesWithAnsible compares the members of every group, and every variable of every host.
func TestAgreesWithAnsible(t *testing.T) {
	if _, err := exec.LookPath("ansible-inventory"); err != nil && os.Getenv("CI") == "" {
		t.Skip("ansible-inventory is missing: install ansible-core")
	}
	for seed := range *inventories {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			folder := t.TempDir()
			name, files := generate(seed)
			for file, text := range files {
				must(t, os.MkdirAll(filepath.Dir(filepath.Join(folder, file)), 0o700))
				must(t, os.WriteFile(filepath.Join(folder, file), []byte(text), 0o600))
			}
			path := filepath.Join(folder, name)
			inv, err := Parse(path, files[name])
			must(t, err)
			if got, want := listing(t, inv), ansibleListing(t, path); !slices.Equal(got, want) {
				lacking := func(a, b []string) string {
					return strings.Join(slices.DeleteFunc(slices.Clone(a), func(line string) bool { return slices.Contains(b, line) }), "\n")
				}
				t.Errorf("only kwiz has\n%s\nonly Ansible has\n%s\nin\n%s", lacking(got, want), lacking(want, got), files[name])
			}
		})
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func memberLine(group, host string) string { return group + " has " + host }

func valueLine(host, name string, value any) string {
	text, _ := json.Marshal(value)
	return fmt.Sprintf("%s.%s = %s", host, name, text)
}

func listing(t *testing.T, inv *Inventory) (lines []string) {
	view, err := inv.View(nil)
	must(t, err)
	for _, group := range groupNames {
		for _, host := range inv.Members(group) {
			lines = append(lines, memberLine(group, host))
		}
	}
	for host := range inv.hosts {
		for _, name := range variableNames {
			if v, set := view.Var(host, name); set {
				lines = append(lines, valueLine(host, name, v.Value))
			}
		}
	}
	return slices.Sorted(slices.Values(lines))
}

func ansibleListing(t *testing.T, path string) (lines []string) {
	cmd := exec.Command("ansible-inventory", "--list", "--inventory", path)
	cmd.Dir, cmd.Env = t.TempDir(), append(os.Environ(), "HOME="+t.TempDir(), "LC_ALL=C.UTF-8", "ANSIBLE_INVENTORY_UNPARSED_FAILED=1")
	var complaints strings.Builder
	cmd.Stderr = &complaints
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v\n%s", err, &complaints)
	}
	var groups map[string]struct {
		Hosts, Children []string
		Hostvars        map[string]map[string]any
	}
	must(t, json.Unmarshal(out, &groups))
	for _, group := range groupNames {
		for queue := []string{group}; len(queue) > 0; queue = append(queue[1:], groups[queue[0]].Children...) {
			for _, host := range groups[queue[0]].Hosts {
				lines = append(lines, memberLine(group, host))
			}
		}
	}
	for host, vars := range groups["_meta"].Hostvars {
		for name, value := range vars {
			lines = append(lines, valueLine(host, name, value))
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(lines)))
}
