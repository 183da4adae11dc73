package cluster

import (
	"testing"

	"kwiz/steps/internal/etcd"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/release"
)

func TestStale(t *testing.T) {
	for name, c := range map[string]struct {
		mutate        func(*Facts, *Machine)
		joiner, stale bool
	}{
		"down on a known host":       {func(*Facts, *Machine) {}, false, false},
		"on a host that is off":      {func(_ *Facts, m *Machine) { m.powerOff() }, false, false},
		"on one that was not read":   {func(f *Facts, m *Machine) { delete(f.Machines, m.Name) }, false, false},
		"on no known host":           {func(f *Facts, m *Machine) { delete(f.Machines, m.Name); f.Config.Hosts = f.Config.Hosts[1:] }, false, true},
		"never started":              {func(f *Facts, _ *Machine) { f.Etcd[0].Name = "" }, false, true},
		"on a newcomer":              {func(*Facts, *Machine) {}, true, true},
		"of a join that is to go on": {func(_ *Facts, m *Machine) { m.Jobs[host.JoinEtcd] = host.Unfinished }, true, false},
		"answering, with no leader":  {func(f *Facts, _ *Machine) { f.Etcd[0].Version = f.Etcd[1].Version }, true, false},
	} {
		f, e1 := twoMembers()
		f.Etcd[0].Problem, f.Etcd[0].Version = "down", release.Version{}
		c.mutate(f, e1)
		var joining []*Machine
		var want etcd.Members
		if c.joiner {
			joining = append(joining, e1)
		}
		if c.stale {
			want = f.Etcd[:1]
		}
		equal(t, name, f.Stale(joining...), want)
	}
}
