package prepare

import (
	"slices"
	"strings"
	"testing"
)

func TestAMigratedFileHasOnlyTheHostsOwnSettings(t *testing.T) {
	const defaults = `version = 3
root = '/var/lib/containerd'
imports = ['/etc/containerd/conf.d/*.toml']
[plugins.'io.containerd.cri.v1.runtime'.containerd.runtimes.runc]
runtime_type = 'io.containerd.runc.v2'
options = {SystemdCgroup = false, BinaryName = ''}
`
	old := ready("imports = ['own/*.toml']\n" + oneX)
	migrated, err := Migrated(old.Setup, []byte(strings.Replace(defaults, "false", "true", 1)), []byte(defaults))
	want := `version = 3
imports = ['own/*.toml']
plugins.'io.containerd.cri.v1.images'.pinned_images.sandbox = 'images.example/pause:3.10'
[plugins.'io.containerd.cri.v1.runtime'.containerd.runtimes.runc]
runtime_type = 'io.containerd.runc.v2'
options.SystemdCgroup = true
`
	if err != nil || !SameSettings(migrated, []byte(want)) || strings.Contains(string(migrated), "BinaryName") {
		t.Errorf("the file is (%v)\n%s", err, migrated)
	}
	if SameSettings(migrated, []byte(strings.Replace(want, "true", "false", 1))) {
		t.Error("another cgroup driver counts as the same")
	}
}

func TestAShimThatContainerd2LacksIsFound(t *testing.T) {
	got := RemovedRuntimes([]byte(twoX + `[plugins.'io.containerd.cri.v1.runtime'.containerd.runtimes]
old.runtime_type = 'io.containerd.runc.v1'
kata.runtime_type = 'io.containerd.kata.v2'
`))
	if !slices.Equal(got, []string{"io.containerd.runc.v1"}) {
		t.Errorf("the removed runtimes are %v", got)
	}
}
