package member

import (
	"strings"
	"testing"

	"kwiz/steps/internal/release"
)

func TestPackageFor(t *testing.T) {
	f, template := twoMembers()
	for offered, want := range map[string]string{
		"3.5.21-1 1:3.5.16+dfsg-4 3.4.23-4": "1:3.5.16+dfsg-4",
		"3.6.5-1 3.5.21-1 3.5.9-1":          "3.5.21-1",
		"3.6.5-1 3.4.23-4":                  "", // below the floor of 3.6
	} {
		equal(t, offered, packageFor(f, template, strings.Fields(offered)), want)
	}
	f.Etcd[0].Version = release.Reported("3.4.23")
	got := packageFor(f, template, []string{"3.6.5-1", "3.5.16-4"})
	equal(t, "the next minor", got, "3.5.16-4")
}
