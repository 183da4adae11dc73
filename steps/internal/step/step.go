// Package step holds the steps that several operations share. Each exported function that returns an engine.Step only
// builds it. The survey tells the step where to look, and the step asks the cluster afresh when it runs.
package step

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/mirror"
)

// Background runs work until the returned function is called, which also waits for the work to end.
func Background(ctx context.Context, work func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() { work(ctx) })
	return func() { cancel(); running.Wait() }
}

// Every is Background for work that is done after each period.
func Every(ctx context.Context, period time.Duration, work func(context.Context)) (stop func()) {
	return Background(ctx, func(ctx context.Context) {
		for {
			select {
			case <-time.After(period):
				work(ctx)
			case <-ctx.Done():
				return
			}
		}
	})
}

// Run calls a step's Done and Do from within another step. It does not call the Guard.
func Run(ctx context.Context, step engine.Step) error {
	if step.Done == nil {
		return step.Do(ctx)
	}
	if done, err := step.Done(ctx); done || err != nil {
		return err
	}
	return step.Do(ctx)
}

// HostWork is the Do of a step on a host, given its facts as they are now.
type HostWork func(context.Context, host.Host, *host.Facts) error

// OnHost makes a step of two functions of a host's facts, which are read afresh for every attempt.
// The functions' type says how much is read: a *host.Progress, a *host.State or all of *host.Facts.
func OnHost[T host.Probed](s *cluster.Survey, m *cluster.Machine, step engine.Step,
	done func(context.Context, *T) (bool, error),
	do func(context.Context, host.Host, *T) error,
) engine.Step {
	var fresh *T
	step.Done = func(ctx context.Context) (_ bool, err error) {
		if fresh, err = host.Probe[T](ctx, s.Host(m)); err != nil {
			return false, err
		}
		return done(ctx, fresh)
	}
	step.Do = func(ctx context.Context) error { return do(ctx, s.Host(m), fresh) }
	return step
}

// Wait makes a step that only waits, for as long as timeouts.ready.
func Wait(s *cluster.Survey, id, title string, wait func(context.Context) error) engine.Step {
	return engine.Step{ID: id, Title: title, Timeout: s.Timeouts.Ready, Harmless: true, Interruptible: true, Do: wait}
}

// WaitForDownload is engine.During, with advice for a source that neither sends nor hangs up.
func WaitForDownload(ctx context.Context, what string, download func() error) error {
	err := engine.During(ctx, what, download)
	if errors.Is(err, context.DeadlineExceeded) {
		return engine.WithFix(err,
			"Repair the download source or choose another. For a slow link, raise timeouts.download.")
	}
	return err
}

// AsRefusal turns a permanent error of a host or the mirror into a refusal. It is for steps that precede any change.
func AsRefusal(err error) error {
	if !engine.IsRetryable(err) && (errors.As(err, new(*host.CommandError)) || errors.As(err, new(mirror.Error))) {
		return engine.Refuse("%w", err)
	}
	return err
}

// RefuseOn is for findings that only a run can make. It refuses on those that block and are not
// allowed, and logs the others. It is for steps that precede any change.
func RefuseOn(ctx context.Context, findings []event.Finding, allowed []string) error {
	var blocking []string
	var fix string
	for _, f := range event.Allow(findings, allowed) {
		text := fmt.Sprintf("%s: %s (%s)", f.Object, f.Message, f.ID)
		if f.Blocks() {
			blocking, fix = append(blocking, text), cmp.Or(fix, f.Fix)
		} else {
			engine.Logf(ctx, "%s", text)
		}
	}
	if blocking == nil {
		return nil
	}
	return engine.WithFix(engine.Refuse("%s", strings.Join(blocking, "; ")), fix)
}
