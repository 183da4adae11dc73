package main

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"kwiz/engine/event"
	"kwiz/engine/journal"
)

// testTimeout bounds only a test that has failed.
const testTimeout = 2 * time.Minute

// TestMain puts this binary on the PATH as kwiz.
func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"kwiz": main}) }

func TestScripts(t *testing.T) {
	t.Parallel()
	testscript.Run(t, testscript.Params{
		Dir: filepath.Join("..", "..", "testdata", "scripts"), RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Setenv("XDG_STATE_HOME", filepath.Join(env.WorkDir, "state"))
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			// damage FILE flips a bit in its middle.
			"damage": func(ts *testscript.TestScript, _ bool, args []string) {
				data := []byte(ts.ReadFile(args[0]))
				data[len(data)/2] ^= 1
				ts.Check(os.WriteFile(ts.MkAbs(args[0]), data, 0o600))
			},
			// exits STATUS COMMAND... runs a command, and wants exactly that status.
			"exits": func(ts *testscript.TestScript, _ bool, args []string) {
				if got := exitStatus(t, ts.Exec(args[1], args[2:]...)); strconv.Itoa(got) != args[0] {
					ts.Fatalf("the exit status is %d, want %s", got, args[0])
				}
			},
		},
	})
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func exitStatus(t testing.TB, err error) int {
	t.Helper()
	if exit := new(exec.ExitError); errors.As(err, &exit) {
		return exit.ExitCode()
	}
	must(t, err)
	return 0
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for begun := time.Now(); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Since(begun) > testTimeout {
			t.Fatal("waited in vain for", what)
		}
	}
}

// desk is where a test's commands run: a home and a state directory of their own.
type desk struct {
	t   *testing.T
	dir string
}

func newDesk(t *testing.T) desk {
	t.Parallel()
	return desk{t, t.TempDir()}
}

func (d desk) command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(name, args...)
	cmd.Dir = d.dir
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "TERM=xterm-256color", "HOME=" + d.dir, "TMPDIR=" + d.dir, "KWIZ_STATE_DIR=" + d.dir}
	return cmd
}

func (d desk) kwiz(line string) *exec.Cmd { return d.command("kwiz", strings.Fields(line)...) }

// start runs a command in the background, with its output in a file that output reads.
func (d desk) start(cmd *exec.Cmd) (output func() string) {
	file, err := os.CreateTemp(d.dir, "output")
	must(d.t, err)
	cmd.Stdout, cmd.Stderr = file, file
	must(d.t, cmd.Start())
	d.t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		_ = file.Close()
	})
	return func() string {
		text, _ := os.ReadFile(file.Name())
		return string(text)
	}
}

// exits runs a command to its end, and wants a status and texts in its output.
func (d desk) exits(status int, cmd *exec.Cmd, texts ...string) string {
	d.t.Helper()
	output := d.start(cmd)
	d.ends(status, cmd, output, texts...)
	return output()
}

// ends is exits for a command that has been started.
func (d desk) ends(status int, cmd *exec.Cmd, output func() string, texts ...string) {
	d.t.Helper()
	defer time.AfterFunc(testTimeout, func() { _ = cmd.Process.Kill() }).Stop()
	if got := exitStatus(d.t, cmd.Wait()); got != status {
		d.t.Errorf("%s: the exit status is %d, want %d:\n%s", cmd, got, status, output())
	}
	for _, text := range texts {
		if !strings.Contains(output(), text) {
			d.t.Errorf("%s: %q is not in its output:\n%s", cmd, text, output())
		}
	}
}

// recorded lists the events of a type in the latest run's journal.
func (d desk) recorded(kind event.Type) (events []event.Event) {
	run, err := journal.Find(filepath.Join(d.dir, "runs"), "last")
	if err != nil {
		return nil
	}
	for e, err := range journal.Events(run.Path) {
		if must(d.t, err); e.Type == kind {
			events = append(events, e)
		}
	}
	return events
}

// await waits until the latest run has so many events of a type, and returns the last of them.
func (d desk) await(count int, kind event.Type) event.Event {
	d.t.Helper()
	eventually(d.t, "the event "+string(kind), func() bool { return len(d.recorded(kind)) >= count })
	return d.recorded(kind)[count-1]
}
