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

// onInterrupts calls first at the first SIGINT or SIGTERM, or in a session at the first Ctrl-C.
// first can wait for another interrupt by calling next, which returns false once stop has been called.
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

// readInterrupts turns Ctrl-C in an SSH session into interrupts, as a terminal driver does for a process.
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

// stopOnInterrupt stops the process's runs at a safe point at the first SIGINT or SIGTERM,
// and then cancels the returned context. The second signal kills the runs.
func (a *app) stopOnInterrupt(ctx context.Context, by string) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	unlisten := a.onInterrupts(func(next func() bool) {
		a.runs.Stop(by)
		cancel()
		if next() {
			a.runs.Kill()
		}
	})
	return ctx, func() { unlisten(); cancel() }
}

// untilDisconnect returns a context that ends when the screen should close: at an interrupt, or at
// SIGHUP, which stops no run. An SSH session's own context does that already.
func (a *app) untilDisconnect(ctx context.Context) (_ context.Context, stop func()) {
	if a.remote {
		return ctx, func() {}
	}
	ctx, unlisten := a.stopOnInterrupt(ctx, a.user.Name)
	ctx, cancel := signal.NotifyContext(ctx, syscall.SIGHUP)
	return ctx, func() {
		outliveTerminal() // a shell may send another while the process tidies up
		cancel()
		unlisten()
	}
}

// outliveTerminal catches SIGHUP and SIGPIPE. It does not ignore them, because hooks would inherit that.
func outliveTerminal() { signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP, syscall.SIGPIPE) }
