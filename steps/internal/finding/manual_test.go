package finding

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestTheManualListsEveryKind(t *testing.T) {
	manual, err := os.ReadFile("../../../docs/findings.md")
	if err != nil {
		t.Fatal(err)
	}
	columns := map[Weight]string{Warns: "warning | –", Blocks: "block | yes", Final: "block | no"}
	var got, want []string
	for _, k := range Kinds {
		want = append(want, fmt.Sprintf("| `%s` | %s |", k.ID, columns[k.Weight]))
	}
	for _, row := range regexp.MustCompile("(?m)^(\\| `[^|]+\\|[^|]+\\|[^|]+\\|) [^ |]").FindAllSubmatch(manual, -1) {
		got = append(got, string(row[1]))
	}
	slices.Sort(got)
	slices.Sort(want)
	if !slices.Equal(got, want) {
		t.Errorf("the rows of docs/findings.md begin\n%s\nand should begin, each before its meaning,\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}
