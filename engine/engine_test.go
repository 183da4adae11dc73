package engine_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"kwiz/engine"
	"kwiz/engine/event"
)

// The tests run on synctest's clock: no time passes, and a leaked goroutine fails them.

func step(id string, do func(context.Context) error) engine.Step {
	return engine.Step{ID: id, Title: id, Do: do, Timeout: time.Minute}
}

func succeed(context.Context) error { return nil }

func takes(d time.Duration) func(context.Context) error {
	return func(ctx context.Context) error {
		select {
		case <-time.After(d):
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func failing(times int, err error) func(context.Context) error {
	return func(context.Context) error {
		if times--; times >= 0 {
			return err
		}
		return nil
	}
}

func plan(window int, lanes ...engine.Lane) engine.Plan {
	return engine.Plan{Stages: []engine.Stage{{ID: "s", Window: window, Lanes: lanes}}, CleanupTimeout: time.Minute}
}

func start(t *testing.T, p engine.Plan, mode engine.Mode) *engine.Run {
	t.Helper()
	run, err := engine.Start(p, engine.Options{Mode: mode})
	if err != nil {
		t.Fatal(err)
	}
	return run
}

func events(run *engine.Run, kinds ...event.Type) []event.Event {
	synctest.Wait()
	return slices.DeleteFunc(slices.Collect(run.Journal().After(0)), func(e event.Event) bool { return kinds != nil && !slices.Contains(kinds, e.Type) })
}

func last(run *engine.Run, kind event.Type) event.Event {
	found := events(run, kind)
	return found[len(found)-1]
}

// expect waits for the run, and compares how it and each of its steps ended.
func expect(t *testing.T, run *engine.Run, result event.Result, steps string) {
	t.Helper()
	got := run.Wait()
	var ends []string
	for _, e := range events(run, event.StepEnd) {
		ends = append(ends, fmt.Sprintf("%s=%s", strings.TrimPrefix(e.Step, "s/"), e.Result))
	}
	if got != result || strings.Join(ends, " ") != steps {
		t.Errorf("the run is %s with %q; want %s with %q", got, strings.Join(ends, " "), result, steps)
	}
}

func TestWindowSlides(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		run := start(t, plan(2,
			engine.On("a", step("x", takes(10*time.Second))),
			engine.On("b", step("x", takes(time.Second)), step("y", takes(time.Second))),
			engine.On("idle"),
			engine.On("c", step("x", takes(9*time.Second))),
		), engine.Unattended)
		expect(t, run, event.Done, "b/x=done b/y=done a/x=done c/x=done")
		if took := time.Since(began); took != 11*time.Second {
			t.Errorf("took %v; c should start as b ends", took)
		}
	})
}

func TestRunsThatTakeNoStep(t *testing.T) {
	block := event.Finding{ID: "b", Severity: event.Block}
	final := event.Finding{ID: "f", Severity: event.Block, Final: true}
	for name, c := range map[string]struct {
		findings []event.Finding
		allow    []string
		mode     engine.Mode
		want     event.Result
	}{
		"dry run":           {nil, nil, engine.DryRun, event.Planned},
		"unconfirmed":       {[]event.Finding{{Severity: event.Warning}}, nil, engine.Unconfirmed, event.Unconfirmed},
		"blocked":           {[]event.Finding{block}, []string{"other"}, engine.Unattended, event.Refused},
		"blocked dry run":   {[]event.Finding{block}, nil, engine.DryRun, event.Refused},
		"allowed dry run":   {[]event.Finding{block}, []string{"b"}, engine.DryRun, event.Planned},
		"final and allowed": {[]event.Finding{final}, []string{"f"}, engine.Unattended, event.Refused},
	} {
		synctest.Test(t, func(t *testing.T) {
			p := plan(0, engine.On("a", step("x", succeed)))
			p.Findings = c.findings
			run, err := engine.Start(p, engine.Options{Mode: c.mode, Allow: c.allow, Dir: t.TempDir()})
			if err != nil {
				t.Fatal(err)
			}
			if all := events(run); run.Wait() != c.want || len(all) != 2 || all[0].Format != 1 || run.Journal().Path() != "" {
				t.Errorf("%s: got %s with %+v, want %s and only a start and an end, in memory", name, run.Wait(), all, c.want)
			}
		})
	}
}

func TestWorkThatIsThereIsNotDoneAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := step("x", failing(1, errors.New("did it again")))
		s.Done = func(context.Context) (bool, error) { return true, nil }
		s.Guard = failing(1, engine.Refuse("guarded it again"))
		expect(t, start(t, plan(0, engine.On("a", s)), engine.Unattended), event.Already, "a/x=already")
	})
}

func TestKindsOfError(t *testing.T) {
	harmless := step("look", succeed)
	harmless.Harmless = true
	guarded := step("x", succeed)
	guarded.Guard = failing(99, engine.Refuse("no"))
	for _, c := range []struct {
		steps []engine.Step
		want  event.Result
		ends  string
		took  time.Duration
		cause string
	}{
		{[]engine.Step{step("x", failing(2, engine.NotYet("busy")))}, event.Done, "a/x=done", 300 * time.Millisecond, ""},
		{[]engine.Step{step("x", failing(999, engine.NotYet("busy")))}, event.Failed, "a/x=failed", time.Minute, "not done after 1m0s: busy"},
		{[]engine.Step{step("x", failing(1, errors.New("broken"))), harmless}, event.Failed, "a/x=failed", 0, "broken"},
		{[]engine.Step{step("x", func(context.Context) error { panic("oops") })}, event.Failed, "a/x=failed", 0, "a bug in kwiz: oops"},
		{[]engine.Step{harmless, guarded}, event.Refused, "a/look=done a/x=failed", 0, "no"},
		{[]engine.Step{step("change", succeed), guarded}, event.Failed, "a/change=done a/x=failed", 0, "no"},
	} {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			run := start(t, plan(0, engine.On("a", c.steps...)), engine.Unattended)
			expect(t, run, c.want, c.ends)
			if failure := last(run, event.RunEnd).Failure; time.Since(began) != c.took || c.cause != "" && failure.Cause != c.cause {
				t.Errorf("ended after %v with %+v; want %v and %q", time.Since(began), failure, c.took, c.cause)
			}
		})
	}
}

func TestFailureStopsOtherLanesAtASafePoint(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fail := func(ctx context.Context) error {
			time.Sleep(time.Second)
			engine.Logf(ctx, "last words")
			return engine.WithFix(engine.WithFix(errors.New("broken"), "mend it"), "a vaguer fix")
		}
		run := start(t, plan(2,
			engine.On("a", step("x", fail)),
			engine.On("b", step("x", takes(5*time.Second)), step("y", succeed)),
			engine.On("c", step("x", succeed)),
		), engine.Unattended)
		expect(t, run, event.Failed, "a/x=failed b/x=done")
		if f := last(run, event.RunEnd).Failure; f.Host != "a" || f.Step != "s/a/x" || f.Fix != "mend it" || !slices.Equal(f.Output, []string{"last words"}) {
			t.Errorf("the failure is %+v", f)
		}
	})
}

func TestPrompts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		optional := step("y", failing(9, errors.New("broken")))
		optional.Skippable = true
		run := start(t, plan(1,
			engine.On("a", step("x", failing(1, errors.New("broken"))), optional, step("z", failing(9, errors.New("broken")))),
			engine.On("b", step("x", succeed)),
		), engine.Attended)

		first := last(run, event.Prompt).Seq
		if run.Answer(first, event.Skip, "ops") == nil {
			t.Error("skipped a step that is not skippable")
		}
		for _, choice := range []event.Choice{event.Retry, event.Skip, event.Abort} {
			if err := run.Answer(last(run, event.Prompt).Seq, choice, "ops"); err != nil {
				t.Fatal(err)
			}
		}
		if run.Answer(first, event.Retry, "late") == nil {
			t.Error("a prompt took a second answer")
		}
		expect(t, run, event.Failed, "a/x=failed a/x=done a/y=failed a/y=skipped a/z=failed")
		if answer := events(run, event.Answer)[0]; answer.Prompt != first || answer.By != "ops" || answer.Choice != event.Retry {
			t.Errorf("the first answer is %+v", answer)
		}
	})
}

func TestNoLaneStartsWhileAPromptIsOpen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		run := start(t, plan(2,
			engine.On("a", step("x", failing(1, errors.New("broken")))),
			engine.On("b", step("x", takes(time.Second))),
			engine.On("c", step("x", succeed)),
		), engine.Attended)
		time.Sleep(time.Hour)
		run.Stop("ops")
		expect(t, run, event.Failed, "a/x=failed b/x=done")
		if len(events(run, event.Answer)) != 1 {
			t.Error("the stop left the prompt open")
		}
	})
}

func TestPause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		run := start(t, plan(0, engine.On("a", step("x", takes(time.Second)), step("y", succeed))), engine.Attended)
		synctest.Wait()
		run.Pause("ops")
		time.Sleep(time.Hour)
		if started, ended := len(events(run, event.StepStart)), len(events(run, event.StepEnd)); started != 1 || ended != 1 {
			t.Errorf("in the pause, %d steps have started and %d ended", started, ended)
		}
		run.Go("ops")
		expect(t, run, event.Done, "a/x=done a/y=done")
	})
}

func TestStopAndKill(t *testing.T) {
	cleanups := []event.Cleanup{{Kind: "k", Object: "1", Title: "Undo 1"}, {Kind: "k", Object: "2", Title: "Undo 2"}, {Kind: "k", Object: "3", Title: "Undo 3"}}
	for _, c := range []struct {
		kill         bool
		ends, undone string
		text         string
	}{
		{false, "b/wait=interrupted a/owe=done", "3 1", ""},
		{true, "b/wait=interrupted a/owe=interrupted", "", "Cleanup failed: Undo 3; Undo 1."},
	} {
		synctest.Test(t, func(t *testing.T) {
			wait := step("wait", takes(time.Hour))
			wait.Interruptible = true
			var undone []string
			p := plan(0, engine.On("b", wait), engine.On("a", step("owe", func(ctx context.Context) error {
				for _, cleanup := range cleanups {
					_ = engine.AddCleanup(ctx, cleanup)
				}
				engine.DropCleanup(ctx, cleanups[1])
				return takes(30 * time.Second)(ctx)
			}), step("never", succeed)))
			busy := failing(1, engine.NotYet("busy"))
			p.CleanUp = func(ctx context.Context, cleanup event.Cleanup) error {
				err := busy(ctx)
				if err == nil {
					undone = append(undone, cleanup.Object)
				}
				return err
			}
			run := start(t, p, engine.Unattended)
			time.Sleep(time.Second)
			run.Stop("ops")
			if time.Sleep(time.Second); c.kill {
				run.Kill()
			}
			expect(t, run, event.Interrupted, c.ends)
			if text := last(run, event.RunEnd).Text; strings.Join(undone, " ") != c.undone || text != c.text {
				t.Errorf("undid %v and said %q; want %q and %q", undone, text, c.undone, c.text)
			}
		})
	}
}

func TestACleanupThatFailsFailsTheRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := plan(0, engine.On("a", step("x", func(ctx context.Context) error { return engine.AddCleanup(ctx, event.Cleanup{Title: "Uncordon a"}) })))
		p.CleanUp = func(context.Context, event.Cleanup) error { return errors.New("forbidden") }
		run := start(t, p, engine.Unattended)
		expect(t, run, event.Failed, "a/x=done")
		if text := last(run, event.RunEnd).Text; !strings.Contains(text, "Uncordon a") {
			t.Errorf("the end says %q", text)
		}
	})
}

func TestAWaitSaysWhatItSees(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		run := start(t, plan(0, engine.On("a", step("x", func(ctx context.Context) error {
			return engine.Await(ctx, "the tide", func(ctx context.Context) error {
				if err := takes(time.Second)(ctx); err != nil {
					return err
				}
				return engine.NotYet("low: %v", time.Since(began) < 10*time.Second)
			})
		}))), engine.Unattended)
		expect(t, run, event.Failed, "a/x=failed")
		waits := events(run, event.WaitStart)
		if len(waits) != 2 || waits[0].Wait.Seen != "low: true" || waits[1].Wait.Seen != "low: false" || !waits[1].Wait.Deadline.Equal(began.Add(time.Minute)) {
			t.Errorf("want one event for each thing seen, with the deadline; got %+v", waits)
		}
		if cause := last(run, event.RunEnd).Failure.Cause; cause != "not done after 1m0s: waited for the tide; last seen: low: false" {
			t.Errorf("the cause is %q", cause)
		}
	})
}

func TestOutputIsBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		run := start(t, plan(0, engine.On("a", step("x", func(ctx context.Context) error {
			engine.Hide(ctx, "s3cr3t")
			out := engine.Output(ctx)
			_, _ = fmt.Fprint(out, "one\r\ntw")
			_, _ = fmt.Fprint(out, "o s3c\x1b[1mr3t\nendless "+strings.Repeat("x", 1<<20)+"\n")
			_, _ = fmt.Fprint(out, strings.Repeat("y\n", 100_000), "the end")
			_ = out.Close()
			return errors.New("broken")
		}))), engine.Unattended)
		run.Wait()
		logs := events(run, event.Log)
		if got := []string{logs[0].Text, logs[1].Text, logs[2].Text}; !slices.Equal(got, []string{"one", "two [redacted]", "endless …"}) {
			t.Errorf("the log begins %q", got)
		}
		output := last(run, event.RunEnd).Failure.Output
		if len(logs) > 60_000 || !strings.Contains(logs[len(logs)-1].Text, "not recorded") || output[len(output)-1] != "the end" {
			t.Errorf("%d lines are kept, the last being %q, and the failure shows %q", len(logs), logs[len(logs)-1].Text, output)
		}
	})
}

func TestADeadlineSaysWhatItCutShort(t *testing.T) {
	hang := func(ctx context.Context) error { <-ctx.Done(); return fmt.Errorf("no member answers: %w", ctx.Err()) }
	tried := false
	for want, do := range map[string]func(context.Context) error{
		"waited for the mirror": func(ctx context.Context) error {
			return engine.During(ctx, "the mirror", func() error { return hang(ctx) })
		},
		"waited for quorum": func(ctx context.Context) error { return engine.Await(ctx, "quorum", hang) },
		"the host is down": func(ctx context.Context) error {
			if tried {
				return engine.Await(ctx, "quorum", hang)
			}
			tried = true
			return engine.NotYet("the host is down")
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			step := engine.Step{ID: "get", Timeout: time.Minute, Do: do}
			run, err := engine.Start(engine.Plan{Stages: []engine.Stage{{ID: "all", Lanes: []engine.Lane{engine.On("w1", step)}}}}, engine.Options{Mode: engine.Unattended})
			if err != nil {
				t.Fatal(err)
			}
			run.Wait()
			events, _ := run.Journal().Read(t.Context(), 0)
			if f := events[len(events)-1].Failure; f == nil || f.Cause != "not done after 1m0s: "+want || f.Fix == "" {
				t.Errorf("the failure is %+v, want the cause %q", f, want)
			}
		})
	}
}

func TestAStopEndsAnyStepsWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		never := func(context.Context) error { return engine.NotYet("no") }
		until := time.Now().Add(30 * time.Second)
		run := start(t, plan(0,
			engine.On("a", step("wait", func(ctx context.Context) error { return engine.Await(ctx, "ever", never) })),
			engine.On("b", step("work", takes(10*time.Second))),
			engine.On("c", step("work-and-wait", func(ctx context.Context) error {
				return cmp.Or(takes(20*time.Second)(ctx), engine.Await(ctx, "ever", never))
			})),
			engine.On("d", step("rollback", func(ctx context.Context) error {
				return engine.Await(engine.Uninterrupted(ctx), "the old pods", func(ctx context.Context) error {
					if time.Now().Before(until) {
						return never(ctx)
					}
					return nil
				})
			})),
		), engine.Unattended)
		time.Sleep(time.Second)
		run.Stop("ops")
		expect(t, run, event.Interrupted, "a/wait=interrupted b/work=done c/work-and-wait=interrupted d/rollback=done")
	})
}

func TestARunNamesTheStepsThatWereSkipped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		broken := step("patch", failing(1, errors.New("no")))
		broken.Skippable = true
		run := start(t, plan(0, engine.On("a", broken, step("next", succeed))), engine.Attended)
		if err := run.Answer(last(run, event.Prompt).Seq, event.Skip, "ops"); err != nil {
			t.Fatal(err)
		}
		if run.Wait(); last(run, event.RunEnd).Text != "Skipped: a: patch." {
			t.Errorf("the run ends with %q", last(run, event.RunEnd).Text)
		}
	})
}
