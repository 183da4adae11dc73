package practice

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/steps/practice/internal/apiserver"
)

var timeRolls = flag.Bool("rolls", false, "measure --max-unavailable auto on 100 workers, for make bench")

const nodeCPU = 4000

func workerNames(n int) (names []string) {
	for i := range n {
		names = append(names, fmt.Sprint("w", i+1))
	}
	return names
}

// fill places the Deployments' replicas at random, as far as the workers have room.
func (r *rig) fill(random *rand.Rand, workers []string, deployments []apiserver.Deployment) {
	r.deploy("web", "", nil)
	used := map[string]int64{}
	for _, d := range deployments {
		for i := range d.Nodes {
			roomy := slices.DeleteFunc(slices.Clone(workers), func(name string) bool { return used[name]+d.MilliCPU > nodeCPU })
			d.Nodes[i] = roomy[random.IntN(len(roomy))]
			used[d.Nodes[i]] += d.MilliCPU
		}
		r.api.Apply(d)
	}
}

// roll reboots the workers with auto, and returns the run's events.
func (r *rig) roll(workers []string) []event.Event {
	request := on("node reboot", append(slices.Clone(workers), "--max-unavailable=auto")...)
	run := r.start(r.plan(request), request, engine.Unattended)
	r.ends(run, event.Done)
	events, _ := run.Journal().Read(r.Context(), 0)
	return events
}

// outTogether calls look whenever a node has been cordoned, with all that are.
func outTogether(events []event.Event, look func(out []string)) {
	var out []string
	for _, e := range events {
		switch {
		case e.Type == event.StepStart && strings.HasSuffix(e.Step, "/cordon"):
			out = append(out, e.Host)
			look(out)
		case e.Type == event.StepEnd && strings.HasSuffix(e.Step, "/uncordon"):
			out = slices.DeleteFunc(out, func(name string) bool { return name == e.Host })
		}
	}
}

// The whole run, against the practice cluster's own scheduler. Package forecast tries the choice itself on far more seeds.
func TestAutoBreaksNoBudgetAndStrandsNoPod(t *testing.T) {
	most := 0
	for seed := range uint64(12) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 1))
			workers := workerNames(8 + random.IntN(6))
			virtually(t, Options{Workers: len(workers)}, func(r *rig) {
				zones := map[string]string{}
				for _, name := range workers {
					zones[name] = fmt.Sprint("z", random.IntN(1+int(seed%2)))
				}
				r.label(corev1.LabelTopologyZone, zones)
				var deployments []apiserver.Deployment
				for load := int64(0); load < int64(len(workers))*nodeCPU*int64(30+seed*2)/100; {
					d := apiserver.Deployment{
						Name: fmt.Sprint("app", len(deployments)), Nodes: make([]string, 2+random.IntN(4)),
						MilliCPU: 250 << random.IntN(3), MaxUnavailable: []*int{nil, new(1), new(2)}[random.IntN(3)],
					}
					deployments, load = append(deployments, d), load+d.MilliCPU*int64(len(d.Nodes))
				}
				r.fill(random, workers, deployments)

				outTogether(r.roll(workers), func(out []string) {
					if most = max(most, len(out)); slices.ContainsFunc(out, func(name string) bool { return zones[name] != zones[out[0]] }) {
						r.Errorf("%v are out together, in the zones %v", out, zones)
					}
				})
				after := r.api.Snapshot()
				if len(after.Unschedulable) > 0 {
					r.Errorf("these pods have found no node: %v", after.Unschedulable)
				}
				for _, d := range deployments {
					keeps := 1
					if d.MaxUnavailable != nil {
						keeps = max(1, len(d.Nodes)-*d.MaxUnavailable)
					}
					if w := after.Workloads[d.Name]; w.FewestReady < keeps {
						r.Errorf("%s fell to %d ready replicas, want at least %d", d.Name, w.FewestReady, keeps)
					}
				}
			})
		})
	}
	if most < 3 {
		t.Errorf("at most %d nodes were out together", most)
	}
}

// TestRollsAgainstTheirBounds is a benchmark. It is a test because only those get a virtual clock.
func TestRollsAgainstTheirBounds(t *testing.T) {
	if !*timeRolls {
		t.Skip("needs -rolls")
	}
	const pace, podStart = time.Second, 6 * time.Second
	workers := workerNames(100)
	fmt.Print("| 100 workers | Most out | Estimate | Took | Least possible | Ratio |\n|---|--:|--:|--:|--:|--:|\n")
	for _, c := range []struct {
		name                           string
		apps, replicas, maxUnavailable int
	}{{"90% full, PDBs of 25%", 18, 20, 5}, {"70% full, PDBs of 10%", 14, 20, 2}, {"50% full, PDBs of one", 5, 40, 1}} {
		type result struct {
			took, least time.Duration
			most        int
			estimate    string
		}
		var results []result
		for seed := range uint64(3) {
			synctest.Test(t, func(t *testing.T) {
				r := rigOn(t, Options{Workers: len(workers), Pace: pace}, func(*World) etcdCluster { return new(etcdModel) })
				// Without pods, a node is out for its reboot and its test alone.
				r.deploy("web", "", nil)
				work := between(r.roll(workers[:1]), "/cordon", "/uncordon")

				var deployments []apiserver.Deployment
				for i := range c.apps {
					deployments = append(deployments, apiserver.Deployment{
						Name: fmt.Sprint("app", i), Nodes: make([]string, c.replicas), MilliCPU: 1000, MaxUnavailable: &c.maxUnavailable,
					})
				}
				r.fill(rand.New(rand.NewPCG(seed, 1)), workers, deployments)
				events := r.roll(workers)

				// Each node is out while a pod stops and for the work, and each pod has to start on a node that is done.
				turn, spare := podStart/2+work, len(workers)-(c.apps*c.replicas*1000+nodeCPU-1)/nodeCPU
				byCapacity := time.Duration((len(workers)+spare-1)/spare) * turn
				byPDBs := work + time.Duration((c.replicas-1)/c.maxUnavailable)*podStart + turn
				got := result{took: events[len(events)-1].Time.Sub(events[0].Time), least: max(byCapacity, byPDBs)}
				outTogether(events, func(out []string) { got.most = max(got.most, len(out)) })
				summary := events[0].Plan.Summary
				got.estimate, _, _ = strings.Cut(summary[len(summary)-1].To, ",")
				results = append(results, got)
			})
		}
		slices.SortFunc(results, func(a, b result) int { return int(a.took - b.took) })
		median := results[1]
		fmt.Printf("| %s | %d | %s | %.0f s | %.0f s | %.2f× |\n", c.name, median.most, median.estimate,
			median.took.Seconds(), median.least.Seconds(), median.took.Seconds()/median.least.Seconds())
	}
}

// between is the time from the start of one step to the end of another.
func between(events []event.Event, from, to string) time.Duration {
	find := func(kind event.Type, id string) time.Time {
		return events[slices.IndexFunc(events, func(e event.Event) bool { return e.Type == kind && strings.HasSuffix(e.Step, id) })].Time
	}
	return find(event.StepEnd, to).Sub(find(event.StepStart, from))
}
