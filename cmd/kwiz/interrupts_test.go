package main

import (
	"context"
	"os"
	"syscall"
	"testing"
	"time"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/engine/live"
)

func TestASecondSignalKillsAtOnce(t *testing.T) {
	a := &app{runs: new(live.Runs)}
	ctx, stop := a.stopOnInterrupt(t.Context(), "ops")
	defer stop()
	begun := make(chan context.Context)
	stuck := engine.Step{ID: "stuck", Timeout: testTimeout, Do: func(ctx context.Context) error {
		begun <- ctx
		<-ctx.Done()
		return ctx.Err()
	}}
	run, err := engine.Start(engine.Plan{CleanupTimeout: time.Minute, Stages: []engine.Stage{{ID: "all", Lanes: []engine.Lane{engine.On("w1", stuck)}}}}, engine.Options{Mode: engine.Unattended})
	must(t, err)
	_, err = a.runs.Session(live.User{Name: "ops"}).Host(run)
	must(t, err)
	step := <-begun

	must(t, syscall.Kill(os.Getpid(), syscall.SIGTERM))
	if <-ctx.Done(); step.Err() != nil {
		t.Fatal("the first signal cut short a step that cannot be interrupted")
	}
	must(t, syscall.Kill(os.Getpid(), syscall.SIGINT))
	if result := run.Wait(); result != event.Interrupted {
		t.Errorf("the run ended as %q", result)
	}
}
