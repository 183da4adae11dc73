// Package terminal runs a program on a pseudo-terminal, and sees it as its user would.
package terminal

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"time"

	"github.com/charmbracelet/x/vt"
	"github.com/creack/pty"
)

// limit bounds every wait. A control plane may be upgraded between two screens.
const limit = 10 * time.Minute

// Terminal is a running program and its screen.
type Terminal struct {
	cmd     *exec.Cmd
	pty     *os.File
	changed chan struct{}
	exited  chan struct{} // closed once the program has exited and all its output is on the screen
	exit    error

	mu     sync.Mutex // guards the screen's content
	screen *vt.Emulator
}

// Start runs cmd in a window of that size.
func Start(cmd *exec.Cmd, columns, rows int) (*Terminal, error) {
	cmd.Env = append(cmd.Environ(), "TERM=xterm-256color", "LC_ALL=C.UTF-8")
	tty, err := pty.StartWithSize(cmd, &pty.Winsize{Cols: uint16(columns), Rows: uint16(rows)})
	if err != nil {
		return nil, err
	}
	t := &Terminal{cmd: cmd, pty: tty, screen: vt.NewEmulator(columns, rows), changed: make(chan struct{}, 1), exited: make(chan struct{})}
	go t.answerQueries()
	go func() {
		_, _ = io.Copy(t, tty) // a pseudo-terminal ends with an error
		t.exit = cmd.Wait()
		close(t.exited)
	}()
	return t, nil
}

// Close kills the program, if it still runs.
func (t *Terminal) Close() error {
	_ = t.cmd.Process.Kill()
	<-t.exited
	return errors.Join(t.screen.Close(), t.pty.Close())
}

// answerQueries keeps reading after the program has gone, because an unread answer would block the screen.
func (t *Terminal) answerQueries() {
	_, _ = io.Copy(t.pty, t.screen)
	_, _ = io.Copy(io.Discard, t.screen)
}

// Write draws the program's output.
func (t *Terminal) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	select {
	case t.changed <- struct{}{}:
	default:
	}
	return t.screen.Write(p)
}

// Text is what the screen shows.
func (t *Terminal) Text() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.screen.String()
}

// Fd is the pseudo-terminal's, for its modes.
func (t *Terminal) Fd() uintptr { return t.pty.Fd() }

// Press types keys.
func (t *Terminal) Press(keys string) error {
	_, err := t.pty.WriteString(keys)
	return err
}

// AwaitText waits until the screen shows a text.
func (t *Terminal) AwaitText(want string) error {
	return t.Await(fmt.Sprintf("%q", want), func(screen string) bool { return strings.Contains(screen, want) })
}

// Await waits until the screen is as wanted.
func (t *Terminal) Await(what string, holds func(screen string) bool) error {
	deadline := time.After(limit)
	for !holds(t.Text()) {
		select {
		case <-t.changed:
		case <-t.exited:
			if !holds(t.Text()) {
				return errors.Join(fmt.Errorf("the program exited without showing %s:\n%s", what, t.Text()), t.exit)
			}
		case <-deadline:
			return fmt.Errorf("the screen did not show %s within %v:\n%s", what, limit, t.Text())
		}
	}
	return nil
}

// AwaitExit returns the program's own error.
func (t *Terminal) AwaitExit() error {
	select {
	case <-t.exited:
		return t.exit
	case <-time.After(limit):
		return fmt.Errorf("the program did not exit within %v", limit)
	}
}
