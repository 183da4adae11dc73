// Package ops_test runs the checks of every operation against one hand-built cluster.
package ops_test

import (
	"slices"
	"strings"
	"testing"

	"kwiz/engine/event"
	"kwiz/steps/internal/finding"
)

// A story changes a healthy cluster of so many control planes, and runs a check on it.
// It wants the findings as "ID OBJECT; …", with a ? after the ID of a warning.
type story struct {
	name          string
	controlPlanes int
	mutate        func(*world)
	ask           question
	want          string
}

var stories = map[string][]story{
	"add": addStories, "remove": removeStories, "drain": drainStories, "upgrade": upgradeStories, "reach": reachStories, "health": healthStories,
	"replace": replaceStories, "external": externalStories, "etcd": etcdStories, "reboot": rebootStories, "preflight": preflightStories,
	"certs": certsStories, "create": createStories, "template": templateStories, "verify": verifyStories, "backup": backupStories, "recover": recoverStories,
}

func (s story) findings() finding.List {
	w := newWorld(s.controlPlanes)
	if s.mutate != nil {
		s.mutate(w)
	}
	return s.ask(w)
}

func summary(fs finding.List) string {
	var parts []string
	for _, f := range fs {
		if f.Severity == event.Warning {
			f.ID += "?"
		}
		parts = append(parts, f.ID+" "+f.Object)
	}
	return strings.Join(parts, "; ")
}

func TestStories(t *testing.T) {
	for topic, stories := range stories {
		for _, s := range stories {
			t.Run(topic+"/"+s.name, func(t *testing.T) {
				fs := s.findings()
				if got := summary(fs); got != s.want {
					t.Errorf("got  %s\nwant %s\n%+v", got, s.want, fs)
				}
				for _, f := range fs {
					if f.Message == "" || strings.Contains(f.Message, "%!") || strings.Contains(f.Message, "<nil>") {
						t.Errorf("%s does not explain itself: %+v", f.ID, f)
					}
				}
			})
		}
	}
}

// inPractice has the kinds that need the runner or a host's programs. The practice cluster's tests raise them.
var inPractice = []finding.Kind{
	finding.Resumed, finding.ConfigDrift, finding.UnsafeSetting, finding.NotMounted, finding.SettingOverridden, finding.KeyInUse,
	finding.NotAdopted, finding.KubesprayReverts, finding.OtherRuntime, finding.DownloadFailed, finding.ContainerdPackaged,
}

func TestEveryKindHasAStoryAtItsFullWeight(t *testing.T) {
	var found finding.List
	for _, stories := range stories {
		for _, s := range stories {
			found = append(found, s.findings()...)
		}
	}
	for _, k := range finding.Kinds {
		if slices.Contains(inPractice, k) {
			continue
		}
		allowed := event.Allow(found, []string{k.ID})
		if !slices.ContainsFunc(allowed, func(f event.Finding) bool {
			return f.ID == k.ID && f.Allowed == (k.Weight == finding.Blocks) && f.Blocks() == (k.Weight == finding.Final)
		}) {
			t.Errorf("no story provokes %s as a finding that %s", k.ID, k.Weight)
		}
	}
}

func TestFindingsAreOneHarmlessLine(t *testing.T) {
	w := newWorld(1)
	w.node("w1").Problem = "\x1b[2Jout of\nmemory, 100%s"
	if got, want := status(w)[0].Message, "out of memory, 100%s"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
