package e2e

import (
	"os/exec"

	pty "kwiz/testdata/lab/terminal"
)

const enter = "\r"

// terminal is kwiz at 80×24. What goes wrong with it fails the test.
type terminal struct {
	c cluster
	*pty.Terminal
}

// openTerminal starts kwiz in the hub. If the test fails, it logs the last screen.
func (c cluster) openTerminal(args ...string) *terminal {
	c.Helper()
	return c.onTerminal(c.kwizCommand(args...))
}

func (c cluster) onTerminal(cmd *exec.Cmd) *terminal {
	c.Helper()
	t, err := pty.Start(cmd, 80, 24)
	c.must(err)
	c.Cleanup(func() {
		if c.Failed() {
			c.Logf("the last screen:\n%s", t.Text())
		}
		c.must(t.Close())
	})
	return &terminal{c, t}
}

func (t *terminal) press(keys string) {
	t.c.Helper()
	t.c.must(t.Press(keys))
}

func (t *terminal) awaitText(want string) {
	t.c.Helper()
	t.c.must(t.AwaitText(want))
	t.c.Logf("the screen shows %q:\n%s", want, t.Text())
}
