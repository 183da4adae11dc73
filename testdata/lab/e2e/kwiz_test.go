package e2e

import (
	"bytes"
	"errors"
	"io"
	"os/exec"
	"strings"
	"time"

	"kwiz/testdata/lab"
	"kwiz/testdata/lab/probe"
)

// kwiz's exit statuses.
const (
	exitDone    = 0
	exitUsage   = 2
	exitRefused = 3
)

// What no change may exceed.
const (
	// longestOutage is about what it takes two members that went down together to come back.
	// Shorter gaps come from the one disk that all hosts share, too; the benchmark measures those.
	longestOutage = 10 * time.Second
	fewestReady   = lab.WebReplicas - 1
)

// kwizCommand prepares kwiz with the lab's kwiz.yaml and state folder, but without the kubeconfig that it must not need.
func (c cluster) kwizCommand(args ...string) *exec.Cmd {
	c.Logf("$ kwiz %s", strings.Join(args, " "))
	cmd := c.lab.Command(c.Context(), c.kwizBin, args...)
	cmd.Env = append(cmd.Env, "KUBECONFIG=")
	return cmd
}

// kwiz runs kwiz with no terminal, requires the exit status, and returns all that it printed.
func (c cluster) kwiz(want int, args ...string) string {
	c.Helper()
	out, err := c.tryKwiz(args...)
	c.wantExit(want, err)
	return out
}

func (c cluster) tryKwiz(args ...string) (string, error) {
	var out bytes.Buffer
	cmd := c.kwizCommand(args...)
	cmd.Stdout = io.MultiWriter(&out, c.Output())
	cmd.Stderr = cmd.Stdout
	err := cmd.Run()
	return out.String(), err
}

func (c cluster) wantExit(want int, err error) {
	c.Helper()
	got := exitDone
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		got = exit.ExitCode()
	} else {
		c.must(err)
	}
	if got != want {
		c.Fatalf("kwiz exited %d, want %d", got, want)
	}
}

// change runs kwiz under --yes and the probe, checks the result, and then requires a second run to find nothing to do.
func (c cluster) change(check func(), args ...string) {
	c.Helper()
	args = append(args, "--yes")
	c.harmless(func() error {
		_, err := c.tryKwiz(args...)
		return err
	})
	check()
	before := c.state()
	c.wantText(c.kwiz(exitDone, args...), "Nothing to do")
	c.wantState(before)
}

// harmless holds a run of kwiz, and the time until web has recovered from it, to the probe's limits.
func (c cluster) harmless(run func() error) {
	c.Helper()
	c.must(c.lab.AwaitWeb(c.Context()))
	report, err := probe.During(c.Context(), c.lab, c.layout.ControlPlanes, func() error {
		if err := run(); err != nil {
			return err
		}
		return c.lab.AwaitWeb(c.Context())
	})
	c.Log(report)
	if err != nil {
		c.Fatalf("the change failed: %v", err)
	}
	if report.Outage > longestOutage {
		c.Errorf("no API server took a write for %v, want at most %v", report.Outage, longestOutage)
	}
	want := fewestReady
	if c.restartsKubelets {
		want = 1 // one node at a time
	}
	if report.FewestReady < want {
		c.Errorf("web fell to %d ready replicas, want at least %d", report.FewestReady, want)
	}
}

// changesNothing requires an exit status, some words in the output, and the cluster as it was.
func (c cluster) changesNothing(want int, words string, args ...string) {
	c.Helper()
	before := c.state()
	c.wantText(c.kwiz(want, args...), words)
	c.wantState(before)
}

func (c cluster) wantText(out, words string) {
	c.Helper()
	if !strings.Contains(strings.ToLower(out), strings.ToLower(words)) {
		c.Errorf("kwiz did not print %q", words)
	}
}

// addArgs is the command that adds h in its role.
func addArgs(h lab.Host, more ...string) []string {
	args := []string{"node", "add", string(h), "--address", h.Address()}
	if h.IsControlPlane() {
		args = append(args, "--role", h.Role())
	}
	return append(args, more...)
}
