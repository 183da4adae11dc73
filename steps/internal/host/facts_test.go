package host

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"kwiz/engine"
	"kwiz/engine/remote"
)

// canned is a host that gives one answer to every script.
type canned struct {
	remote.Conn
	stdout, stderr string
	err            error
}

func (c canned) Run(_ context.Context, cmd remote.Command) error {
	_, _ = io.WriteString(cmd.Stdout, c.stdout)
	_, _ = io.WriteString(cmd.Stderr, c.stderr)
	return c.err
}

func (c canned) probe(t *testing.T) (Overview, error) {
	return Host{Name: "w1", Conn: c}.Survey(t.Context())
}

func TestFactsAmidChatter(t *testing.T) {
	f, err := canned{stderr: "sudo: unable to resolve host\n", stdout: strings.Join([]string{
		"Welcome!", "", "\x1b[2J\x00\xff", " systemd", "$(reboot)",
		"arch x86_64\r", "free lots",
		"port 192B", "port zz", "port 10000", "port -1",
		"program kubeadm", "program kubelet v1.34.3 dnf:kubernetes-kubelet /opt/my tools/kubelet",
		"job upgrade-etcd unfinished", "probed", "",
	}, "\n")}.probe(t)
	must(t, err)
	equal(t, "arch", f.Arch, "amd64")
	equal(t, "made something of chatter", f.Systemd || f.FreeBytes != 0, false)
	equal(t, "ports", fmt.Sprint(f.Ports), "[6443]")
	equal(t, "kubelet", f.Binaries[Kubelet], Installed{Path: "/opt/my tools/kubelet", Version: v1343, Manager: Dnf, Package: "kubernetes-kubelet"})
	equal(t, "lacks", fmt.Sprint(f.Lacks(v1343)), "[kubeadm kubectl]")
	equal(t, "upgrading", f.Upgrading(), true)
}

func TestAnswersThatAreNoFacts(t *testing.T) {
	for stdout, want := range map[string]string{
		"":                                   "no facts",
		"arch x86_64\n":                      "no facts",
		"Welcome!\n":                         "no facts",
		"arch x86_64\ntra":                   "truncated",
		"arch x86_64\nfile c2VjcmV0":         "truncated",
		"file c2VjcmV0! /key\nprobed\n":      `"/key" arrived damaged`,
		strings.Repeat("y\n", maxAnswer/2+1): "more than 16 MiB",
	} {
		_, err := canned{stdout: stdout}.probe(t)
		failsWith(t, err, want)
		_, err = Host{Name: "w1", Conn: canned{stdout: stdout}}.ProbeState(t.Context())
		failsWith(t, err, want)
	}
}

func TestAFailedAnswerIsNeverQuoted(t *testing.T) {
	_, err := canned{stdout: "file c2VjcmV0 /key\n", err: &remote.ExitError{Status: 137}}.probe(t)
	equal(t, "error", fmt.Sprint(err), "probe ended with status 137 and printed nothing")
}

func TestOnlyTroubleWithTheConnectionIsPassing(t *testing.T) {
	for cause, want := range map[error]bool{remote.ErrLost: true, remote.ErrUnreachable: true, remote.ErrLogin: false, remote.ErrChangedKey: false} {
		_, err := canned{err: cause}.probe(t)
		equal(t, cause.Error()+" is kept", errors.Is(err, cause), true)
		equal(t, cause.Error()+" is passing", engine.IsRetryable(err), want)
	}
}

func TestASlowAnswerIsNoClockSkew(t *testing.T) {
	asked, answered := time.Unix(1000, 0), time.Unix(1030, 0)
	for clock, want := range map[int]time.Duration{999: 0, 1015: 0, 1030: 0, 1090: time.Minute, 939: -time.Minute} {
		f := parseSystem(report{"clock": {fmt.Sprint(clock)}}, asked, answered)
		equal(t, fmt.Sprint("ahead at ", clock), f.ClockAhead, want)
	}
}
