package finding

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite docs/findings.md")

const intro = `# Findings

<!-- Generated: go test ./steps/internal/finding -update -->

A finding is a problem that kwiz sees before its first change. A run reports all of its findings at once.

| Effect | Meaning |
|---|---|
| warns | The run continues. |
| blocks | The run is refused with exit status 3, also under ´--yes´ and ´--dry-run´. To override the finding for all its objects, pass ´--allow ID,...´ or type the ID at the wizard's review. |
| blocks, no override | The run is refused until the problem is fixed. |

The tables give the effect in an operation. ´kwiz status´ only warns, unless the cluster cannot be read or a host key is
in doubt. ´kwiz check´ shows ´locked´ and the findings of a drain as warnings.
`

func manual() string {
	effects := map[Weight]string{Warns: "warns", Blocks: "blocks", Final: "blocks, no override"}
	var page strings.Builder
	page.WriteString(strings.ReplaceAll(intro, "´", "`"))
	for _, s := range sections {
		fmt.Fprintf(&page, "\n## %s\n\n", s.title)
		if s.note != "" {
			fmt.Fprintf(&page, "%s\n\n", s.note)
		}
		page.WriteString("| ID | Effect | Meaning | Fix |\n|---|---|---|---|\n")
		for _, r := range s.rows {
			fmt.Fprintf(&page, "| <a id=%q></a>`%[1]s` | %s | %s | %s |\n",
				r.kind.ID, effects[r.kind.Weight], r.meaning, r.kind.On("").Fix)
		}
	}
	return page.String()
}

func TestTheManualIsUpToDate(t *testing.T) {
	const file = "../../../docs/findings.md"
	if *update {
		if err := os.WriteFile(file, []byte(manual()), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if page, err := os.ReadFile(file); err != nil || string(page) != manual() {
		t.Errorf("docs/findings.md is out of date (%v): run this test with -update", err)
	}
}

func TestEveryKindHasOneMeaning(t *testing.T) {
	count := map[string]int{}
	for _, s := range sections {
		for _, r := range s.rows {
			count[r.kind.ID]++
			if !strings.HasSuffix(r.meaning, ".") || strings.Contains(r.meaning, ". ") {
				t.Errorf("the meaning of %s is not one sentence: %s", r.kind.ID, r.meaning)
			}
		}
	}
	for _, k := range Kinds {
		if count[k.ID] != 1 {
			t.Errorf("%s has %d rows in meanings_test.go, want 1", k.ID, count[k.ID])
		}
	}
}
