package host

import (
	"context"
	"errors"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"kwiz/engine"
)

const jobDir = "/var/lib/kwiz/jobs/join"

// withKubeadm is a host whose kubeadm stays for as long as /hold exists, and then does the rest.
func withKubeadm(t *testing.T, rest string) *sandbox {
	s := newSandbox(t, "flock", "setsid", "find", "uname")
	s.stub("/usr/local/bin/kubeadm", "touch started\nwhile [ -e hold ]; do sleep 0.01; done\n"+rest)
	return s
}

func (s *sandbox) join(ctx context.Context, args ...string) error {
	return s.host.RunKubeadm(ctx, &Facts{}, Join, []byte("token"), args)
}

func (s *sandbox) joinState() JobState {
	s.t.Helper()
	return s.probe().Jobs[Join]
}

// noteFlock makes a file of this name appear once a script has called flock with the flag.
func (s *sandbox) noteFlock(flag, name string) {
	s.t.Helper()
	must(s.t, os.Rename(s.path("/tools/flock"), s.path("/flock")))
	s.stub("/tools/flock", `[ "$1" != `+flag+` ] || touch `+name+`; exec ./flock "$@"`)
}

func inBackground(do func() error) <-chan error {
	result := make(chan error, 1)
	go func() { result <- do() }()
	return result
}

func TestJobGetsItsArgumentsAndInput(t *testing.T) {
	s := withKubeadm(t, `printf '[%s]' "$2" "$3" >arguments; find "$1" -perm 600 -exec cat {} + >input`)
	must(t, s.join(t.Context(), Join.Input(), awkward, ""))
	equal(t, "arguments", s.content("/arguments"), "["+awkward+"][]")
	equal(t, "input for root alone", s.content("/input"), "token")
	equal(t, "input is left", s.exists(Join.Input()), false)
	equal(t, "state", s.joinState(), "")
}

func TestJobThatFailsIsUnfinishedUntilItSucceeds(t *testing.T) {
	s := withKubeadm(t, `[ "$1" = well ] || { echo "error: $1" >&2; exit 7; }`)
	var failed *CommandError
	if err := s.join(t.Context(), "badly"); !errors.As(err, &failed) {
		t.Fatalf("got %v, want a CommandError", err)
	}
	equal(t, "failure", *failed, CommandError{Status: 7, Cause: "error: badly"})
	equal(t, "input is left", s.exists(Join.Input()), false)
	equal(t, "state", s.joinState(), Unfinished)

	must(t, s.join(t.Context(), "well"))
	equal(t, "state", s.joinState(), "")
	must(t, s.host.MarkPending(t.Context(), Join))
	equal(t, "state once promised", s.joinState(), Unfinished)
}

func TestJobOutlivesItsCallerAndNeverRunsTwice(t *testing.T) {
	s := withKubeadm(t, `echo "error: the end of $1"; exit 3`)
	s.put("/hold", "")
	ctx, kill := context.WithCancel(t.Context())
	defer kill()
	first := inBackground(func() error { return s.join(ctx, "first") })
	s.await("/started")
	kill()
	if err := <-first; !engine.IsRetryable(err) {
		t.Fatalf("a lost connection gave %v, want a passing error", err)
	}
	equal(t, "state", s.joinState(), Running)

	s.noteFlock("-s", "following")
	second := inBackground(func() error { return s.join(t.Context(), "second") })
	s.await("/following")
	must(t, os.Remove(s.path("/hold")))
	failsWith(t, <-second, "the end of first")
	failsWith(t, s.host.Follow(t.Context(), Join), "the end of first")
	equal(t, "runs", strings.Count(s.content("/calls"), "kubeadm"), 1)
}

func TestJobThatIsKilledWasCutShort(t *testing.T) {
	s := withKubeadm(t, "kill -KILL $PPID")
	failsWith(t, s.join(t.Context()), "join was interrupted")
	equal(t, "state", s.joinState(), Unfinished)
}

func TestJobNeverStartsOnHalfItsInput(t *testing.T) {
	s := withKubeadm(t, "")
	s.put(jobDir+"/status", "0\n")
	s.dropInput = true
	failsWith(t, s.join(t.Context()), "incomplete")
	equal(t, "started", s.exists("/started"), false)
	equal(t, "input is left", s.exists(Join.Input()), false)
	// An earlier run's success must not pass for this one's.
	failsWith(t, s.host.Follow(t.Context(), Join), "was interrupted")
}

func TestJobWaitsOutASlowProbe(t *testing.T) {
	s := withKubeadm(t, "")
	s.put(jobDir+"/status", "0\n")
	s.put(jobDir+"/lock", "")
	probe, err := os.Open(s.path(jobDir + "/lock"))
	must(t, err)
	defer func() { _ = probe.Close() }()
	must(t, syscall.Flock(int(probe.Fd()), syscall.LOCK_SH))

	s.noteFlock("-sn", "held-up")
	result := inBackground(func() error { return s.join(t.Context()) })
	s.await("/held-up")
	must(t, syscall.Flock(int(probe.Fd()), syscall.LOCK_UN))
	must(t, <-result)
	equal(t, "started", s.exists("/started"), true)
}

func TestJobRunsInAScopeOfSystemd(t *testing.T) {
	for version, c := range map[string]struct{ refuses, flag string }{
		"252": {"*--expand-environment*", "--quiet"},
		"258": {"nothing", "--expand-environment=no"},
	} {
		t.Run(version, func(t *testing.T) {
			s := withKubeadm(t, `echo "$scope $1 $no_proxy" >seen`)
			s.stub("/tools/systemd-run", `case $* in `+c.refuses+`) exit 1 ;; *" true") exit ;; esac
export scope="$1 $3"
until [ "$1" = -- ]; do shift; done
shift
exec "$@"`)
			h := s.host.Exempting([]string{"10.0.0.1"})
			must(t, h.RunKubeadm(t.Context(), &Facts{}, Join, []byte("token"), []string{"${HOME}"}))
			equal(t, "seen", s.content("/seen"), "--scope "+c.flag+" ${HOME} 10.0.0.1\n")
			for _, private := range []string{"token", "10.0.0.1"} {
				equal(t, private+" is an argument", strings.Contains(s.content("/calls"), private), false)
			}
		})
	}
}

func TestOnlyLocksThatBlockAShutdownAreInhibitors(t *testing.T) {
	s := newSandbox(t)
	s.put("/reply", `{"type":"a(ssssuu)","data":[[`+
		`["shutdown","kubelet","Kubelet needs time to handle node shutdown","delay",0,7],`+
		`["sleep","player","no shutdown ","block",0,8],["shutdown","desktop","unsaved","block-weak",1000,9],`+
		`["shutdown:sleep","fwupd","flashing\u001b[2J","block",0,4194304]]]}`)
	s.stub("/tools/busctl", "cat reply")
	holders, err := s.host.Inhibitors(t.Context())
	must(t, err)
	if len(holders) != 1 || !strings.HasPrefix(holders[0], `"fwupd" (PID 4194304): "flashing`) || strings.Contains(holders[0], "\x1b") {
		t.Errorf("got %q", holders)
	}
}

func TestReset(t *testing.T) {
	s := withKubeadm(t, "")
	s.stub("/tools/systemctl", "")
	const data = "/var/lib/etcd data"
	s.put(data+"/member/db", "secrets")
	for _, path := range []string{jobDir + "/lock", "/run/kwiz/kubelet.conf", overrideFile} {
		s.put(path, "")
	}

	must(t, s.host.Reset(t.Context(), &Facts{State: State{Runtime: "unix:///run/crio/crio.sock"}}, []string{awkward}))
	equal(t, "calls", s.content("/calls"),
		"kubeadm reset --force --skip-phases remove-etcd-member --cri-socket unix:///run/crio/crio.sock "+awkward+"\n"+
			"systemctl disable --no-reload --quiet kubelet\n")
	equal(t, "etcd's data", s.content(data+"/member/db"), "secrets")
	for _, path := range []string{jobDir, "/run/kwiz", overrideFile} {
		equal(t, path+" is left", s.exists(path), false)
	}
}

func TestAHaltedJobIsUnfinished(t *testing.T) {
	s := withKubeadm(t, `until [ -s var/lib/kwiz/jobs/join/pid ]; do sleep 0.01; done; : >working; exec sleep 600`)
	ended := make(chan error, 1)
	go func() { ended <- s.join(t.Context()) }()
	for !s.exists("/working") {
		time.Sleep(10 * time.Millisecond)
	}
	must(t, s.host.Halt(t.Context(), Join))
	if err := <-ended; err == nil {
		t.Error("the job succeeded")
	}
	equal(t, "state", s.joinState(), Unfinished)
	must(t, s.host.Halt(t.Context(), Join))
}

func TestJobFindsTheKubeletBesideKubeadm(t *testing.T) {
	s := withKubeadm(t, "kubelet")
	s.stub("/usr/local/bin/kubelet", "")
	must(t, s.join(t.Context()))
}

func TestJobWhoseLogStartsOverStillSaysWhyItFailed(t *testing.T) {
	s := withKubeadm(t, `head -c 33554432 /dev/zero | tr '\0' '\n'
		while [ -s .`+jobDir+`/log ]; do sleep 0.01; done; echo "error: at last"; exit 1`)
	failsWith(t, s.join(t.Context()), "at last")
}
