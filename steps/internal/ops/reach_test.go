package ops_test

import (
	"fmt"
	"strings"
	"testing"

	"kwiz/engine/remote"
	"kwiz/steps/internal/check"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/lock"
)

func cutOff(name string, why error) func(*world) {
	return func(w *world) { w.cutOff(name, fmt.Errorf("%s: %w", name, why)) }
}

func locking(looking bool, dead ...string) question {
	return func(w *world) finding.List { return check.Lock(w.Facts, dead, looking) }
}

func withHolder(w *world) { w.Holder = &lock.Holder{Run: "r1"} }

var reachStories = []story{
	{"all is well", 3, nil, reaching("w1"), ""},
	{"the host is down", 3, cutOff("w1", remote.ErrUnreachable), reaching("w1"), "unreachable w1"},
	{"another is down", 3, cutOff("cp2", remote.ErrUnreachable), reaching("w1"), "peer-unreachable? cp2"},
	{"names match exactly", 3, cutOff("w1", remote.ErrUnreachable), reaching("w10"), "peer-unreachable? w1"},
	{"no login", 3, cutOff("w1", remote.ErrLogin), reaching("w1"), "login-failed w1"},
	{"no sudo", 3, cutOff("w1", remote.ErrSudo), reaching("w1"), "no-sudo w1"},
	{"another's key is unknown", 3, cutOff("cp2", &remote.UnknownKeyError{}), reaching("w1"), "unknown-host-key cp2"},
	{"another's key has changed", 3, cutOff("cp2", remote.ErrChangedKey), reaching("w1"), "changed-host-key cp2"},
	{"the API is down", 1, func(w *world) { w.APIProblem = errDown }, reaching(), "no-api prod"},
	{"no control plane answers", 1, func(w *world) { w.cutOff("cp1", errDown); w.APIProblem = errDown }, reaching(), "unreachable cp1"},
	{"no control plane is listed", 1, func(w *world) { w.unlist("cp1"); w.APIProblem = errDown }, reaching(), "no-api prod"},

	{"no other run", 1, nil, locking(false), ""},
	{"another run", 1, withHolder, locking(false, "r0"), "locked prod"},
	{"another run, to one who looks", 1, withHolder, locking(true), "locked? prod"},
	{"one's own dead run", 1, withHolder, locking(false, "r1"), ""},
}

func TestDeadIsNotAdvisedWhereNoControlPlaneAnswers(t *testing.T) {
	w := newWorld(1)
	w.cutOff("cp1", errDown)
	w.APIProblem = errDown
	if fix := check.Reach(w.Facts, "cp1")[0].Fix; strings.Contains(fix, "--dead") || !strings.Contains(fix, "needs one control plane") {
		t.Errorf("the fix is %q", fix)
	}
}
