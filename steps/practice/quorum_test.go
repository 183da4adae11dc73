package practice

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/steps"
)

// TestNoOperationCostsEtcdItsQuorum runs every operation, with arguments drawn at random and every finding
// overridden, on clusters that may be one member away from losing their quorum. The model of etcd is the judge.
func TestNoOperationCostsEtcdItsQuorum(t *testing.T) {
	const seeds = 12
	for _, operation := range steps.Operations {
		info := operation.New().Info()
		t.Run(info.Name, func(t *testing.T) {
			t.Parallel()
			ran := 0
			for seed := range uint64(seeds) {
				random := rand.New(rand.NewPCG(seed, 0))
				pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
				virtually(t, Options{Workers: 3, Bare: info.Bootstraps}, func(r *rig) {
					if !info.Bootstraps {
						r.weaken(seed)
					}
					request := allowing(r.sample(operation, pick), steps.Allowable()...)
					r.model().acquit() // the sample of a recovery has lost it already
					plan := r.plan(request)
					if r.start(plan, request, engine.Unattended).Wait() != event.Refused {
						ran++
					}
					time.Sleep(time.Minute) // for restarts that kwiz has not waited for
					if r.model().acquit() && !outageIsAnnounced(plan) {
						r.Errorf("seed %d: %s has cost etcd its quorum", seed, request.Args())
					}
				})
			}
			if ran == 0 {
				t.Error("every run was refused")
			}
		})
	}
}

// weaken puts etcd on the control planes, on hosts of its own or on the workers, and leaves one member or none stopped.
func (r *rig) weaken(seed uint64) {
	switch seed % 3 {
	case 1:
		r.externalize()
	case 2:
		r.membersOnWorkers()
	}
	if voters := slices.Sorted(slices.Values(r.etcd.Voters())); seed/3 < 3 {
		r.etcd.Stop(voters[seed/3])
	}
}

// outageIsAnnounced reports whether the operator was told that etcd will be away, or asked for that with a restore.
func outageIsAnnounced(plan engine.Plan) bool {
	return slices.ContainsFunc(plan.Findings, func(f event.Finding) bool { return f.ID == "short-outage" || f.ID == "writes-lost" })
}
