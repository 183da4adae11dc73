package practice

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/engine/remote"
	"kwiz/steps"
	"kwiz/steps/config"
	"kwiz/steps/op"
)

var schedules = flag.Int("schedules", 200, "how many random schedules of operations and faults to run")

// stories are operations that can follow each other in any order.
var stories = []struct {
	external bool
	requests []op.Request
}{
	{false, []op.Request{add("w4"), on("node remove", "w1"), add("cp4", config.ControlPlane), on("node remove", "cp3")}},
	{false, []op.Request{replace("cp1", "cp4"), on("drain", "w2"), renew}},
	{false, []op.Request{upgrade("v1.34.3"), on("node remove", "cp1")}},
	{true, []op.Request{add("e4", config.Etcd), on("node remove", "e3")}},
	{true, []op.Request{replace("e1", "e4"), add("w4")}},
}

// TestRandomSchedules strikes each of one or two operations with a fault. A run must then be complete, or have
// stopped with a cause and a fix, and be finished by resume. The end is as without faults, and kwiz never costs etcd its quorum.
func TestRandomSchedules(t *testing.T) {
	var calm sync.Map // the end states without faults
	for seed := range *schedules {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(uint64(seed), 0))
			// Two in three schedules tell a story. The others take the operations in turn, each with a sample request.
			which, order, sampled := random.IntN(len(stories)), []int{0}, op.Operation(nil)
			if seed%3 == 2 {
				which, sampled = len(stories)+seed/3%len(steps.Operations), steps.Operations[seed/3%len(steps.Operations)]
			} else {
				order = random.Perm(len(stories[which].requests))[:1+random.IntN(2)]
			}
			play := func(do func(*storm, op.Request)) (end string) {
				virtually(t, Options{Workers: 3, Bare: sampled != nil && sampled.New().Info().Bootstraps}, func(r *rig) {
					if sampled == nil && stories[which].external {
						r.externalize()
					}
					s := &storm{rig: r, afflicted: map[string]affliction{}}
					r.kwiz = r.open("ops", r.journals, func(target remote.Target) remote.Conn { return weathered{r.Open(target), s, target.Address} })
					for _, i := range order {
						if sampled != nil {
							do(s, r.sample(sampled, firstChoice))
						} else {
							do(s, stories[which].requests[i])
						}
					}
					_, end, _ = strings.Cut(r.state(), "\n") // the first line counts what the faults themselves have cost
					end += fmt.Sprint(slices.Sorted(slices.Values(r.etcd.Voters())), r.api.Snapshot().Secrets)
				})
				return end
			}
			want, known := calm.Load(fmt.Sprint(which, order))
			if !known {
				want = play(func(s *storm, request op.Request) { s.run(request, event.Done) })
				calm.Store(fmt.Sprint(which, order), want)
			}
			if got := play(func(s *storm, request op.Request) { s.weather(request, random) }); got != want {
				t.Errorf("the end state has\n%s\nin place of\n%s", linesNotIn(got, want.(string)), linesNotIn(want.(string), got))
			}
		})
	}
}

// weather carries a request out in spite of one fault.
func (s *storm) weather(request op.Request, random *rand.Rand) {
	plan := s.plan(request)
	var all []*engine.Step
	var hosts []string
	for _, stage := range plan.Stages {
		for _, lane := range stage.Lanes {
			for i := range lane.Steps {
				all, hosts = append(all, &lane.Steps[i]), append(hosts, lane.Host)
			}
		}
	}
	at, f := random.IntN(len(all)), faults[random.IntN(len(faults))]
	victim := s.machines[slices.Sorted(maps.Keys(s.machines))[random.IntN(len(s.machines))]]
	if own, _ := s.resolve(hosts[at]); random.IntN(2) == 0 && own != nil {
		victim = own
	}
	delay := time.Duration(random.IntN(2)*random.IntN(400)) * time.Millisecond
	lasts := []time.Duration{time.Second / 10, 3 * time.Second, 40 * time.Second, time.Hour}[random.IntN(4)]
	s.Logf("%s: %s on %s for %v, from %v into %q on %s", request.Args(), f.name, victim.name, lasts, delay, all[at].Title, hosts[at])

	over, end := context.WithCancel(s.Context())
	var raging sync.WaitGroup
	strike := sync.OnceFunc(func() {
		struck := make(chan struct{})
		raging.Go(func() {
			time.Sleep(delay)
			s.model().excuse(true)
			defer f.strike(s, victim)()
			close(struck)
			select {
			case <-time.After(lasts):
			case <-over.Done():
			}
		})
		if delay == 0 {
			<-struck
		}
	})
	for i, step := range all {
		done := step.Done
		step.Done = func(ctx context.Context) (bool, error) {
			if i == at {
				strike()
			}
			// A step that was under way as the fault struck could not know of it. One that begins now must look.
			if !step.Harmless {
				s.model().excuse(false)
			}
			if done == nil {
				return false, nil
			}
			return done(ctx)
		}
	}

	run := s.start(plan, request, engine.Unattended)
	result := run.Wait()
	end()
	raging.Wait()
	time.Sleep(time.Minute) // for the hosts to come back, and a lock on one of them to lapse
	s.locked(func() { victim.lock = hostLock{} })
	if result != event.Done && result != event.Already {
		stop := s.ends(run, result)
		s.explained(stop)
		again := resume
		if result == event.Refused {
			again = request
		}
		if run := s.start(s.plan(again), again, engine.Unattended); run.Wait() != event.Already {
			s.ends(run, event.Done)
		}
		if f := stop.Failure; f != nil && f.Step == "join-e4/e4/promote" { // the learner has joined anew, with its first data set aside
			e4 := s.machine("e4")
			s.locked(func() { delete(e4.files, etcdDir+".removed") })
		}
	}
	if s.model().acquit() && !outageIsAnnounced(plan) {
		s.Error("kwiz has cost etcd its quorum")
	}
}

func (s *storm) explained(end event.Event) {
	s.Logf("it is %s: %+v %s", end.Result, end.Failure, end.Text)
	if f := end.Failure; f == nil && end.Text == "" || f != nil && (f.Cause == "" || f.Fix == "" || strings.Contains(f.Cause, "a bug in kwiz")) {
		s.Error("that is no explanation")
	}
}
