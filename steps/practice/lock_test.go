package practice

import (
	"strings"
	"testing"
	"time"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/engine/remote"
	"kwiz/steps/op"
)

// pausedIn starts a request, and holds it just before a script on a host until the returned function is called.
func (r *rig) pausedIn(request op.Request, host, script string) (_ *engine.Run, release func()) {
	held, released := make(chan struct{}), make(chan struct{})
	r.once(host, script, func(_ remote.Command, run func() error) error { close(held); <-released; return run() })
	run := r.start(r.plan(request), request, engine.Unattended)
	<-held
	return run, func() { close(released) }
}

func (r *rig) lockedOut(reviewed engine.Plan, request op.Request, by *engine.Run) {
	r.Helper()
	run := r.start(reviewed, request, engine.Unattended)
	if result, end := run.Wait(), r.await(run, func(e event.Event) bool { return e.Type == event.RunEnd }); result != event.Refused || !strings.Contains(end.Text, by.ID()) {
		r.Errorf("%s is %s beside the other run: %s", request.Args(), result, end.Text)
	}
}

func TestARestoreKeepsOutARunThatWasPlannedBeforeIt(t *testing.T) {
	for _, script := range []string{"etcd-restore", "aside"} { // while the API answers, and while it does not
		virtually(t, Options{Workers: 2}, func(r *rig) {
			other, drain := r.colleague(), on("drain", "w1")
			reviewed := other.plan(drain)
			run, release := r.pausedIn(on("etcd restore", r.backup("cp1")), "cp1", script)
			other.lockedOut(reviewed, drain, run)
			release()
			r.ends(run, event.Done)
			r.has("cp1 cp2 cp3 w1 w2", allControlPlanes, "")
		})
	}
}

func TestARunKeepsARestoreOutWhileTheAPIIsAway(t *testing.T) {
	virtually(t, Options{Workers: 3}, func(r *rig) {
		other, restore := r.colleague(), on("etcd restore", r.backup("cp1"))
		reviewed := other.plan(restore)
		run := r.stuckDrain()
		for _, name := range controlPlanes {
			r.machine(name).stopAPIServer()
		}
		time.Sleep(2 * time.Minute)
		other.lockedOut(reviewed, restore, run)
		other.refuses(restore, "locked:practice")
		run.Kill()
		run.Wait()
	})
}

func TestALockThatAnEndedRunLeftOnAHostKeepsNobodyOut(t *testing.T) {
	virtually(t, Options{Workers: 2}, func(r *rig) {
		r.intercept = func(host string, cmd remote.Command, run func() error) error {
			if host == "cp2" && cmd.Name == "lock" && cmd.Args[0] == "release" {
				return remote.ErrLost
			}
			return run()
		}
		r.do(on("drain", "w1"))
		r.colleague().do(on("uncordon", "w1"))
	})
}
