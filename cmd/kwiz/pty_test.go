package main

import (
	"bytes"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/charmbracelet/x/vt"
	"github.com/creack/pty"
	"golang.org/x/sys/unix"
)

// window is a process on a terminal that answers no queries.
type window struct {
	t       *testing.T
	process *exec.Cmd
	tty     *os.File
	drawn   chan struct{} // closed when the process has let go of its terminal

	mu     sync.Mutex
	screen *vt.Emulator
	raw    bytes.Buffer
}

func onTerminal(t *testing.T, process *exec.Cmd) *window {
	t.Helper()
	w := &window{t: t, process: process, drawn: make(chan struct{}, 1), screen: vt.NewEmulator(80, 24)}
	var err error
	if w.tty, err = pty.StartWithSize(w.process, &pty.Winsize{Cols: 80, Rows: 24}); err != nil {
		t.Fatal(err)
	}
	w.tty = pollable(t, w.tty)
	t.Cleanup(func() {
		_ = w.process.Process.Kill()
		_ = w.process.Wait()
		_ = w.tty.Close()
	})
	go func() { _, _ = io.Copy(io.Discard, w.screen) }() // the emulator's answers
	go func() {
		_, _ = io.Copy(w, w.tty)
		close(w.drawn)
	}()
	return w
}

// pollable makes a file that Close closes at once, even under a read.
func pollable(t *testing.T, file *os.File) *os.File {
	defer func() { _ = file.Close() }()
	fd, err := unix.FcntlInt(file.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	must(t, err)
	must(t, unix.SetNonblock(fd, true))
	return os.NewFile(uintptr(fd), file.Name())
}

func (w *window) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.raw.Write(p)
	select {
	case w.drawn <- struct{}{}:
	default:
	}
	return w.screen.Write(p)
}

func (w *window) text() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.screen.String()
}

// until waits for a condition on the screen. Its deadline only bounds a test that has failed.
func (w *window) until(what string, holds func(text string, ended bool) bool) {
	w.t.Helper()
	deadline := time.After(testTimeout)
	for open := true; !holds(w.text(), !open); {
		if !open {
			w.t.Fatalf("the process ended before %s:\n%s", what, w.text())
		}
		select {
		case _, open = <-w.drawn:
		case <-deadline:
			w.t.Fatalf("waited in vain for %s:\n%s", what, w.text())
		}
	}
}

// answer waits for a text, and then types.
func (w *window) answer(text, keys string) {
	w.t.Helper()
	w.until(text, func(screen string, _ bool) bool { return strings.Contains(screen, text) })
	if _, err := w.tty.WriteString(keys); err != nil {
		w.t.Fatal(err)
	}
}

func (w *window) resize(width, height int) {
	w.t.Helper()
	w.mu.Lock()
	defer w.mu.Unlock()
	w.screen.Resize(width, height)
	if err := pty.Setsize(w.tty, &pty.Winsize{Cols: uint16(width), Rows: uint16(height)}); err != nil {
		w.t.Fatal(err)
	}
}

// hangUp takes the terminal away, as a dropped connection does.
func (w *window) hangUp() { must(w.t, w.tty.Close()) }

// leaves waits for the process to end with a status, and with the texts on its ordinary screen.
func (w *window) leaves(status int, texts ...string) {
	w.t.Helper()
	w.until("its end", func(_ string, ended bool) bool { return ended })
	if got := exitStatus(w.t, w.process.Wait()); got != status {
		w.t.Errorf("the exit status is %d, want %d:\n%s", got, status, w.text())
	}
	// Where the terminal wraps a line depends on the length of temporary paths.
	unwrapped := func(text string) string { return strings.Join(strings.Fields(text), "") }
	for _, text := range texts {
		if !strings.Contains(unwrapped(w.text()), unwrapped(text)) || w.screen.IsAltScreen() {
			w.t.Errorf("%q is not in the scrollback:\n%s", text, w.text())
		}
	}
}
