package wizard_test

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"kwiz/steps"
	"kwiz/steps/op"
	"kwiz/tui/internal/tuitest"
)

func TestNoSequenceOfKeysAndOutagesBreaksAScreen(t *testing.T) {
	keys := append(strings.Fields("enter enter enter esc esc tab shift+tab up down down left right end home / ? "+
		"a x p d c u b v U C A s R E D K h m l f f o r n w1 cp1 bare-pod"), " ")
	outages := []func(*steps.Overview){
		nil, cp1Dies,
		func(o *steps.Overview) { o.Etcd, o.Findings = nil, nil },
		func(o *steps.Overview) { o.Nodes, o.NodesLost = nil, tuitest.Epoch },
	}
	for seed := range uint64(24) {
		random, c := rand.New(rand.NewPCG(seed, 0)), newCluster()
		c.findings, c.status.Findings = tuitest.Findings[seed%3:], tuitest.Findings
		if seed%2 == 0 {
			c.open, c.work = earlierRun(), failOnce()
		}
		open(t, c, op.Request{}, func(v *session) {
			for i := 0; i < 60 && !v.Closed; i++ {
				v.Tap(keys[random.IntN(len(keys))], 750*time.Millisecond)
				if i%15 == 7 && len(c.changed) == 0 {
					c.live = outages[random.IntN(len(outages))]
					c.changed <- struct{}{}
				}
			}
			v.Sound()
			_, _, _ = v.close()
		})
	}
}
