package host

import (
	"errors"
	"reflect"
	"strings"
	"testing"

	"kwiz/engine"
	"kwiz/engine/remote"
)

func TestDiagnose(t *testing.T) {
	const (
		trace    = "\nTo see the stack trace of this error execute with --v=5 or higher\n"
		guesses  = "This error is likely caused by:\n\t- The kubelet is not running\n\t- The kubelet is unhealthy due to a misconfiguration\n"
		noCRI    = "W0101 checks.go:1080] [preflight] WARNING: failed to create new CRI runtime service: unknown service runtime.v1.RuntimeService"
		retry    = `{"level":"warn","msg":"retrying of unary invoker failed","error":"etcdserver: can only promote a learner member"}` + "\n"
		notReady = "error execution phase wait-control-plane: failed while waiting for the control plane to start: " +
			"kube-apiserver check failed at https://192.0.2.14:6443/livez: status: 500"
	)
	for _, c := range []struct{ name, output, cause, fix string }{
		{"silence", " \n\r\n", "job ended with status 1 and printed nothing", ""},
		{"the last line", "one\ntwo\r\n\n", "two", ""},
		{"kubeadm's error over what follows", "error execution phase x: boom\ncleaning up" + trace, "error execution phase x: boom", ""},
		{
			"a preflight check over its heading",
			"error execution phase preflight:\n\t[ERROR Port-10250]: Port 10250 is in use\n[preflight] If you know what you are doing, …" + trace,
			"[ERROR Port-10250]: Port 10250 is in use", "Stop the process that uses the port: `ss -ltnp` on w1 shows the process.",
		},
		{"any other check", "\t[ERROR Mem]: too little", "[ERROR Mem]: too little", "Correct the problem on w1, or add the check to kubeadm.ignorePreflightErrors."},
		{"a full disk over its effect", "write: No space left on device\n[ERROR ImagePull]: failed", "write: No space left on device", "Free some disk space on w1."},
		{"a warning is no cause", "\t[WARNING ImagePull]: failed to pull image\nerror: boom", "error: boom", ""},
		{
			"a runtime without CRI, of which kubeadm only warns", noCRI + "\n[kubelet-check] The kubelet is not healthy after 4m0s",
			noCRI, "Remove cri from disabled_plugins in /etc/containerd/config.toml on w1, and restart containerd.",
		},
		{
			"what was seen over kubeadm's guesses", "[kubelet-check] The kubelet is not healthy after 4m0s\n" + guesses + trace,
			"[kubelet-check] The kubelet is not healthy after 4m0s", "Read the kubelet's log: `kwiz node logs w1`.",
		},
		{"the error over kubeadm's guesses", guesses + "error execution phase kubelet-start: timed out" + trace, "error execution phase kubelet-start: timed out", ""},
		{
			"an API server that never became ready, after the retries for a learner",
			retry + retry + "[control-plane-check] kube-apiserver is not healthy after 4m0s\n" + notReady + trace,
			notReady, "Read the log of the unhealthy component, such as `kwiz node logs w1 kube-apiserver`.",
		},
		{"an unknown error after retries", retry + "error: boom" + trace, "error: boom", ""},
		{"retries after the error", "error: boom\n" + retry, "error: boom", ""},
		{"a bare error after a plain retry", "etcdserver: no leader, retrying\nboom", "boom", ""},
		{"a warning that the error does not follow from", noCRI + "\nerror: boom", "error: boom", ""},
		{"a full disk that was survived", "cp: No space left on device\nthe test failed", "the test failed", ""},
		{"a heading and its text", "error execution phase preflight: \nOne or more conditions fail", "error execution phase preflight: One or more conditions fail", ""},
		{
			"checks that come before the error", "\t[ERROR Mem]: too little\nerror: error execution phase preflight: preflight checks failed",
			"[ERROR Mem]: too little", "Correct the problem on w1, or add the check to kubeadm.ignorePreflightErrors.",
		},
		{
			"a failed download among good ones", "cannot download from http://m: reset\nkubectl: SHA-256 verified",
			"cannot download from http://m: reset", "Check that the version exists and that w1 can reach the mirror.",
		},
		{"no half of a word", "error: token " + strings.Repeat("é", 300), "error: token …", ""},
		{"one endless word", strings.Repeat("x", 1<<20), "job failed: …", ""},
		{"the end of a flood", strings.Repeat("[ERROR Old]: long ago\n", 10) + strings.Repeat("chatter\n", 2000) + "the end", "the end", ""},
		{"formatting verbs and HOST stay text", "100%s of HOST $(reboot)", "100%s of HOST $(reboot)", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			got := Host{Name: "w1", Conn: canned{stdout: c.output, err: &remote.ExitError{Status: 1}}}.Follow(t.Context(), Join)
			want := error(&CommandError{Status: 1, Cause: c.cause})
			if c.fix != "" {
				want = engine.WithFix(want, c.fix)
			}
			if !reflect.DeepEqual(got, want) {
				t.Errorf("got %q in %#v, want %q with the fix %q", got, got, c.cause, c.fix)
			}
			equal(t, "is ErrChecksum", errors.Is(got, ErrChecksum), false)
		})
	}
}
