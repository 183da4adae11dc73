package etcd

import (
	"strings"
	"testing"

	"kwiz/steps/internal/release"
)

func TestCanRun(t *testing.T) {
	for _, c := range []struct{ members, version, objection string }{
		{"3.4.23", "3.4.1", ""},
		{"3.4.23", "3.5.16", ""},
		{"3.5.16 3.4.23", "3.4.23", ""},
		{"3.5.26 silent", "3.6.0", ""},
		{"3.6.11", "3.7.4", ""},
		{"3.5.16", "3.4.37", "older minor"},
		{"3.5.32 3.4.23", "3.6.5", "more than one minor"},
		{"3.5.32 3.5.25", "3.6.5", "at v3.5.26 or later"},
		{"3.6.10", "3.7.0", "at v3.6.11 or later"},
		{"3.7.4", "3.8.0", "supports etcd 3.4 to 3.7"},
		{"3.4.23", "4.4.0", "supports etcd 3.4 to 3.7"},
	} {
		var members Members
		for version := range strings.FieldsSeq(c.members) {
			members = append(members, Member{Version: release.Reported(version)})
		}
		err := members.CanRun(release.Reported(c.version))
		if (err == nil) != (c.objection == "") || err != nil && !strings.Contains(err.Error(), c.objection) {
			t.Errorf("%s among %s: got %v, want %q", c.version, c.members, err, c.objection)
		}
	}
}

func TestToolsCanBumpTheRevision(t *testing.T) {
	for members, want := range map[string]string{"3.4.23": "v3.4.27", "3.4.30": "v3.4.30", "3.5.9": "v3.5.10", "3.6.0": "v3.6.0"} {
		if got := ToolsFor(release.Reported(members)).String(); got != want {
			t.Errorf("%s: got %s, want %s", members, got, want)
		}
	}
}
