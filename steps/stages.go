package steps

import (
	"slices"

	"kwiz/engine"
	"kwiz/steps/internal/act"
	"kwiz/steps/internal/cluster"
)

// stage gives each of the machines a lane, at most window of them running at once.
func stage(id, title string, window int, machines []*cluster.Machine, steps func(*cluster.Machine) []engine.Step) engine.Stage {
	s := engine.Stage{ID: id, Title: title, Window: window}
	for _, m := range machines {
		s.Lanes = append(s.Lanes, engine.On(m.Name, steps(m)...))
	}
	return s
}

// each is a stage with one step for each of the machines.
func each(id, title string, window int, machines []*cluster.Machine, step func(*cluster.Machine) engine.Step) engine.Stage {
	return stage(id, title, window, machines, func(m *cluster.Machine) []engine.Step { return []engine.Step{step(m)} })
}

// Windows of a stage.
const (
	inTurn   = 1
	together = 20 // at once for a small cluster, without a stampede in a large one
)

// when is the items if needed, and none otherwise.
func when[T any](needed bool, items ...T) []T {
	if needed {
		return items
	}
	return nil
}

// The lanes of work that is no one host's.
const (
	etcdLane  = "etcd"
	localLane = "kwiz"
)

// onNoHost makes a lane whose label may well be a host's name too.
func onNoHost(label string, steps ...engine.Step) engine.Lane {
	return engine.Lane{Host: label, NoHost: true, Steps: steps}
}

func onEtcd(id, title string, steps ...engine.Step) engine.Stage {
	return engine.Stage{ID: id, Title: title, Lanes: []engine.Lane{onNoHost(etcdLane, steps...)}}
}

// snapshotStage saves etcd, if needed.
func snapshotStage(a act.Actor, needed bool) engine.Stage {
	return onEtcd("snapshot", "Snapshot etcd", when(needed, a.Snapshot())...)
}

func only[T any](all []T, keep func(T) bool) []T {
	return except(all, func(item T) bool { return !keep(item) })
}

func except[T any](all []T, drop func(T) bool) []T { return slices.DeleteFunc(slices.Clone(all), drop) }
