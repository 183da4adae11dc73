//go:build full

package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"kwiz/testdata/lab"
)

// TestPracticeAgrees asks the practice cluster and a real one the same, and wants the same steps and the same refusals.
func TestPracticeAgrees(t *testing.T) {
	c := start(t, lab.HA.Between(lab.OlderVersion, lab.OldVersion))
	for _, h := range c.layout.Spares { // practice hosts come prepared
		c.must(c.lab.WriteFile(c.Context(), h, "/etc/sysctl.d/node.conf", "net.ipv4.ip_forward=1\n"))
	}
	for _, args := range [][]string{
		addArgs("w4"), addArgs("cp4"), addArgs("w4", "--role", "etcd"), replaceArgs("cp1", "cp4"), replaceArgs("w1", "w4", "--dead"),
		{"node", "remove", "w1"},
		{"node", "remove", "cp1"},
		{"node", "remove", "cp1", "cp2", "cp3"},
		{"node", "reboot", "cp2", "w1"},
		{"drain", "w1", "w2"},
		{"uncordon", "w1"},
		{"upgrade", lab.OldVersion},
		{"upgrade", "v1.32.3"},
		{"etcd", "snapshot", "etcd.db"},
		{"certs", "add-san", "api.lab.invalid"},
	} {
		if practised, actual := c.outline(append([]string{"demo", "--pace", "0"}, args...)), c.outline(args); practised != actual {
			c.Errorf("for %v, the practice cluster has\n%s\nand the real one\n%s", args, practised, actual)
		}
	}
}

// etcdPatch matches the steps that precede a new minor of etcd. The practice cluster's embedded etcd has only one minor.
var etcdPatch = regexp.MustCompile(`^etcd-patch/|/pull-etcd$`)

// outline is the blocking findings of a dry run or, without any, its steps.
func (c cluster) outline(args []string) string {
	c.Helper()
	out, _ := c.kwizCommand(append(args, "--dry-run", "--json")...).Output() // a refusal shows in the findings
	var start struct {
		Plan struct {
			Findings []struct{ ID, Severity string }
			Stages   []struct {
				Lanes []struct{ Steps []struct{ Path string } }
			}
		}
	}
	c.must(json.NewDecoder(bytes.NewReader(out)).Decode(&start))
	var words []string
	for _, f := range start.Plan.Findings {
		if f.Severity == "block" {
			words = append(words, f.ID)
		}
	}
	if words != nil {
		return fmt.Sprint("blocked by ", slices.Compact(slices.Sorted(slices.Values(words))))
	}
	for _, stage := range start.Plan.Stages {
		for _, lane := range stage.Lanes {
			for _, step := range lane.Steps {
				if !etcdPatch.MatchString(step.Path) {
					words = append(words, step.Path)
				}
			}
		}
	}
	return strings.Join(slices.Sorted(slices.Values(words)), " ") // the order of hosts goes by which leads etcd
}
