package main

import (
	"bufio"
	"context"
	"os"
	"os/signal"
	"syscall"
)

// untilInterrupted is for work that may end at any moment.
func untilInterrupted(ctx context.Context) (context.Context, context.CancelFunc) {
	return signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
}

// onInterrupts calls first at the first SIGINT or SIGTERM, or in a session at the first
// Ctrl-C. That can await another with next, which is false once stop has been called.
func (a *app) onInterrupts(first func(next func() bool)) (stop func()) {
	interrupts, stopped := make(chan os.Signal, 2), make(chan struct{})
	if !a.remote {
		signal.Notify(interrupts, os.Interrupt, syscall.SIGTERM)
	} else if a.terminal.HasScreen() {
		go a.readInterrupts(interrupts)
	}
	next := func() bool {
		select {
		case <-interrupts:
			return true
		case <-stopped:
			return false
		}
	}
	go func() {
		if next() {
			first(next)
		}
	}()
	return func() { signal.Stop(interrupts); close(stopped) }
}

// readInterrupts does for a session what a terminal's driver does for a process.
func (a *app) readInterrupts(interrupts chan<- os.Signal) {
	const ctrlC = 3
	for keys := bufio.NewReader(a.terminal.In); len(interrupts) < cap(interrupts); {
		if key, err := keys.ReadByte(); err != nil {
			return
		} else if key == ctrlC {
			interrupts <- os.Interrupt
		}
	}
}

// windDown brings the process's runs to a safe point at the first SIGINT or SIGTERM,
// and then ends its context. The second ends the runs at once.
func (a *app) windDown(ctx context.Context, by string) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	unlisten := a.onInterrupts(func(next func() bool) {
		a.runs.Stop(by)
		if cancel(); next() {
			a.runs.Kill()
		}
	})
	return ctx, func() { unlisten(); cancel() }
}

// untilDisconnect ends when a screen should be dropped: at an interrupt, or at a hang-up,
// which stops no run. A session's own context does that already.
func (a *app) untilDisconnect(ctx context.Context) (_ context.Context, stop func()) {
	if a.remote {
		return ctx, func() {}
	}
	ctx, unlisten := a.windDown(ctx, a.user.Name)
	ctx, cancel := signal.NotifyContext(ctx, syscall.SIGHUP)
	return ctx, func() {
		outliveTerminal() // a shell may send another while the process tidies up
		cancel()
		unlisten()
	}
}

// outliveTerminal catches the signals of a terminal or a reader that goes away. If they were ignored, hooks would inherit that.
func outliveTerminal() { signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP, syscall.SIGPIPE) }
