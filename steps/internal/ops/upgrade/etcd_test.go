package upgrade

import (
	"fmt"
	"testing"

	"kwiz/steps/internal/release"
)

func TestMembersGetAPatchOnlyBelowTheFloorOfTheNextMinor(t *testing.T) {
	for way, want := range map[[2]string]string{
		{"3.6.8", "3.7.0"}: "[v3.6.11]", {"3.6.11", "3.7.0"}: "[]", {"3.6.5", "3.6.8"}: "[]",
		{"3.5.21", "3.6.5"}: "[v3.5.32 v3.5.26]", {"3.5.26", "3.6.5"}: "[]", {"3.5.21", "3.7.0"}: "[]", {"", "3.6.5"}: "[]",
	} {
		if got := fmt.Sprint(patchesFor(release.Reported(way[0]), release.Reported(way[1]))); got != want {
			t.Errorf("from %s to %s: got %s, want %s", way[0], way[1], got, want)
		}
	}
}
