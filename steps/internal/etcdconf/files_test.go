package etcdconf

import (
	"maps"
	"strings"
	"testing"
)

func settingsOf(s Setup) map[string]string {
	settings := map[string]string{}
	for _, name := range s.Given("") {
		if value := s.Get(name); value != "" {
			settings[name] = value
		}
	}
	return settings
}

func TestSetChangesOneSettingAndNothingElse(t *testing.T) {
	eachSetup(t, func(t *testing.T, _ Layout, files Files) {
		before := read(files)
		for setting, value := range map[string]string{
			"name": "e4", "data-dir": "/srv/etcd", "initial-cluster": "e4=https://[fd00::4]:2380," + initialCluster,
			"initial-cluster-state": "existing", "initial-cluster-token": "", "snapshot-count": "7",
		} {
			edited, err := files.set(setting, value)
			if err != nil {
				t.Fatal(err)
			}
			after, want := read(edited), settingsOf(before)
			want[setting] = value
			maps.DeleteFunc(want, func(_, value string) bool { return value == "" })
			equal(t, "after setting "+setting, settingsOf(after), want)
			if after.IsFlag(setting) && after.env[variable(setting)] != "" {
				t.Errorf("%s is a flag and a variable, with which etcd does not start", setting)
			}
			again, _ := edited.set(setting, value)
			equal(t, "setting "+setting+" again", again, edited)
			for i, f := range files {
				for line := range strings.Lines(f.Text) {
					if strings.ContainsAny(line, "#;") && !strings.Contains(edited[i].Text, line) {
						t.Errorf("setting %s changed the comment %q", setting, line)
					}
				}
				if text := edited[i].Text; strings.Contains(f.Text, "\r") && strings.Count(text, "\n") != strings.Count(text, "\r\n") {
					t.Errorf("setting %s mixed the line endings: %q", setting, text)
				}
			}
		}
	})
}

func TestSetKeepsTheSpelling(t *testing.T) {
	for _, c := range []struct {
		kind              Kind
		text, value, want string
	}{
		{Environment, `ETCD_X="a, b"` + "\n", "v", `ETCD_X="v"` + "\n"},
		{Environment, "ETCD_X=\nETCD_X_Y=b\nMY_ETCD_X=c\n", "v", "ETCD_X=v\nETCD_X_Y=b\nMY_ETCD_X=c\n"},
		{Environment, "export ETCD_X=a\n", "v", "export ETCD_X=a\nETCD_X=v\n"}, // systemd reads neither this line
		{Environment, "\ufeffETCD_X=a\n", "v", "\ufeffETCD_X=a\nETCD_X=v\n"},   // nor this
		{Environment, `A="--x \"a\" --y"`, "v", `A="--x \"v\" --y"`},
		{Environment, `A="--y --x"`, "false", `A="--y --x=false"`},
		{Unit, `Environment="ETCD_X=a b" MY_ETCD_X=c`, "v", `Environment="ETCD_X=v" MY_ETCD_X=c`},
		{Unit, "ExecStart=etcd --x \\\n --y", "false", "ExecStart=etcd --x=false \\\n --y"},
		{Unit, "ExecStart=etcd --x a --y", "", "ExecStart=etcd --x= --y"},
		{Unit, "ExecStart=etcd --x='a b' --x-y=c", "v", "ExecStart=etcd --x='v' --x-y=c"},
		{Manifest, "- --x\n- --y=b\n", "false", "- --x=false\n- --y=b\n"},
		{Manifest, "- --x\n- a\n- --y\n", "", "- --x\n- \"\"\n- --y\n"},
		{Manifest, `args: ["--x=", "--y"]`, "v", `args: ["--x=v", "--y"]`},
		{Manifest, `args: ["--x", "a", "--y"]`, "v", `args: ["--x", "v", "--y"]`},
	} {
		got, err := Files{{Text: c.text, Kind: c.kind}}.set("x", c.value)
		if err != nil {
			t.Fatal(err)
		}
		equal(t, c.text, got[0].Text, c.want)
	}
}

func TestSetRefuses(t *testing.T) {
	for _, value := range []string{"a b", "$HOME", "a\nETCD_Y=b", `"`} {
		if _, err := inEnvironment("").set("name", value); err == nil {
			t.Errorf("%q was taken", value)
		}
	}
	if _, err := inManifest("command: [etcd]").set("name", "e1"); err == nil {
		t.Error("a manifest with no place for a flag took one")
	}
}
