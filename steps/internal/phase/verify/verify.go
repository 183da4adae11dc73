// Package verify proves that a node works from where its users are: it starts a pod, that pod reaches a pod elsewhere,
// a Service and DNS, and the API server reaches its kubelet. The only image that this takes is pause.
package verify

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"time"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/step"
)

// StepID is that of Step.
const StepID = "verify"

// Step fails if the node fails a test that other nodes pass. It warns of a test that they all fail.
func Step(s *cluster.Survey, name string, allow []string) engine.Step {
	verify := step.Wait(s, StepID, "Verify with a test pod", func(ctx context.Context) error {
		return Node(ctx, s, name, allow)
	})
	verify.Skippable = true
	verify.Permissions = []string{
		"create pods in kube-system", "delete pods in kube-system", "get services in default", "get nodes/proxy",
	}
	return verify
}

// Restarted is Step for a kubelet that has just started; see AfterRestart.
func Restarted(s *cluster.Survey, name string, allow []string) engine.Step {
	verify := Step(s, name, allow)
	verify.Do = func(ctx context.Context) error { return AfterRestart(ctx, s, name, allow) }
	return verify
}

// AwaitDNS gives CoreDNS a minute, and leaves it to the nodes' tests to report one that does not start.
// It also brings the survey's nodes up to date, since the tests choose among them.
func AwaitDNS(s *cluster.Survey) engine.Step {
	return step.Wait(s, "coredns", "Wait for CoreDNS", func(ctx context.Context) error {
		until := time.Now().Add(time.Minute)
		err := engine.Await(ctx, "CoreDNS to start", func(ctx context.Context) error {
			dns, err := s.API.Addon(ctx, kube.CoreDNS)
			if err == nil && !dns.Available && time.Now().Before(until) {
				return engine.NotYet("the CoreDNS pods are not ready")
			}
			return err
		})
		if err != nil {
			return err
		}
		nodes, err := s.API.Nodes(ctx)
		if err == nil {
			s.Update(func() { s.Facts.Nodes = nodes })
		}
		return err
	})
}

// BeforeUncordon is Step for a node that the run has cordoned. One that fails stays cordoned when the run ends.
func BeforeUncordon(s *cluster.Survey, name string, allow []string) engine.Step {
	verify := Step(s, name, allow)
	verify.Do = func(ctx context.Context) error {
		err := AfterRestart(ctx, s, name, allow)
		if err != nil && !engine.IsRetryable(err) && !errors.Is(ctx.Err(), context.Canceled) {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), s.Timeouts.Step)
			defer cancel()
			if node, _, _ := s.API.Node(ctx, name); node.TempCordoned {
				_ = s.API.SetScheduling(ctx, name, kube.Unverified) // without the mark, the cleanup tests it again
			}
		}
		return err
	}
	return verify
}

// AfterRestart is Node for a kubelet that has just started. With serverTLSBootstrap, that may be waiting for its first
// serving certificate.
func AfterRestart(ctx context.Context, s *cluster.Survey, name string, allow []string) error {
	defer step.Every(ctx, 2*time.Second, func(ctx context.Context) {
		if m := s.Facts.Machines[name]; m != nil && s.API.ReachKubelet(ctx, name) != nil {
			_ = step.ApproveServingCSR(ctx, s, m) // the test says what still fails
		}
	})()
	return Node(ctx, s, name, allow)
}

// Node runs the tests, until the node has passed them or has had its time.
func Node(ctx context.Context, s *cluster.Survey, name string, allow []string) error {
	batch := strings.ToLower(rand.Text()[:8])
	c, err := newComparison(ctx, s, name, batch)
	if err != nil {
		return err
	}
	if err := podCleanup.Add(ctx, batch); err != nil {
		return err
	}
	defer func() {
		c.close()
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), s.Timeouts.Request)
		defer cancel()
		if s.API.DeleteTestPods(ctx, batch) == nil {
			podCleanup.Drop(ctx, batch)
		}
	}()
	err = engine.Await(ctx, name+" to pass its tests", c.round)
	if outOfTime := errors.Is(ctx.Err(), context.DeadlineExceeded); err != nil && (!outOfTime || c.findings == nil) {
		return err
	}
	return report(ctx, c, allow)
}

func report(ctx context.Context, c *comparison, allow []string) error {
	for _, test := range tests {
		if err, ran := c.own.results[test]; ran {
			engine.Report(ctx, test.item(err))
		}
	}
	var failures []string
	for _, f := range event.Allow(c.findings, allow) {
		switch {
		case f.Blocks():
			failures = append(failures, f.Message)
		case f.ID == finding.ClusterFails.ID: // without the node's name, a run over many nodes says it once
			engine.Warn(ctx, f.ID+": "+f.Message)
		default:
			engine.Warn(ctx, f.ID+": on "+f.Object+", "+f.Message)
		}
	}
	if failures == nil {
		return nil
	}
	return engine.WithFix(errors.New("on "+c.own.name()+", "+strings.Join(failures, "; ")), finding.VerifyFailed.Fix)
}

var podCleanup = step.DefineCleanup(step.Cleanup{
	Kind: "test-pods", Title: "Delete the test pods kwiz-verify-%s",
	Undo: func(ctx context.Context, s *cluster.Survey, batch string) error {
		return s.API.DeleteTestPods(ctx, batch)
	},
	Remains: func(ctx context.Context, s *cluster.Survey, batch string) (bool, error) {
		return s.API.HasTestPods(ctx, batch)
	},
})
