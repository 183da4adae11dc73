package host

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/release"
)

func canTry(s *sandbox) {
	s.mkdir("/run")
	s.quietStub("/tools/timeout", `shift 3; exec "$@"`)
	s.quietStub("/tools/unshare", `[ "$1" = --net ] && shift && exec "$@"`)
}

func TestABinaryIsTriedWithItsSettingsAsText(t *testing.T) {
	s := newSandbox(t)
	canTry(s)
	s.quietStub("/tools/program", `printf '%s\n' "$1" "$ETCD_NAME"; cat `+TriedConfig+`; exit 3`)
	line, _, _ := strings.Cut(awkward, "\n")
	exit, err := s.host.Try(t.Context(), "", Program{
		Args: []string{"program", line}, Env: []string{"ETCD_NAME=" + line}, Config: []byte("a:\n  b: " + line + "\n"),
	})
	must(t, err)
	equal(t, "status", exit.Status, 3)
	equal(t, "output", strings.Join(exit.Output, "\n"), fmt.Sprintf("%s\n%[1]s\na:\n  b: %[1]s", line))
	equal(t, "left in /run", s.list("/run"), "")
}

func TestAnImageIsTriedWithTheHostsFilesReadOnly(t *testing.T) {
	s := newSandbox(t)
	canTry(s)
	s.quietStub("/tools/ctr", `echo "$*"; cat env`)
	p := Program{
		Image: "etcd:1", Args: []string{"etcd", "--v"}, Env: []string{"A=b"},
		Mounts: []kubeadm.HostPath{{Source: "tools", Target: "/a"}, {Source: "absent", Target: "/b"}},
	}
	exit, err := s.host.Try(t.Context(), "unix://containerd.sock", p)
	must(t, err)
	before, after, _ := strings.Cut(exit.Output[0], " kwiz-try-")
	equal(t, "ctr's arguments", before, "-a containerd.sock -n k8s.io run --rm --env-file env "+
		"--mount type=bind,src=tools,dst=/a,options=rbind:ro etcd:1")
	equal(t, "the program's", strings.HasSuffix(after, " etcd --v"), true)
	equal(t, "variables", exit.Output[1], "A=b")

	s.quietStub("/tools/ctr", `echo 'ctr: image "etcd:1": not found' >&2; exit 1`)
	_, err = s.host.Try(t.Context(), "unix://containerd.sock", p)
	failsWith(t, err, "not found")
	_, err = s.host.Try(t.Context(), "unix://crio.sock", p)
	failsWith(t, err, "only in containerd")
}

func TestLastError(t *testing.T) {
	for output, want := range map[string]string{
		"I0102 15:04:05.000000 7 a.go:1] starting\n" +
			`E0102 15:04:05.000000      79 run.go:72] "command failed" err="plugin \"Old\" is unknown"`: `plugin "Old" is unknown`,
		"panic: unrecognized feature gate: Old\n\ngoroutine 1 [running]:\nmain.main()":                                                "unrecognized feature gate: Old",
		"Usage:\n  --v\n\nError: unknown flag: --old\n":                                                                               "unknown flag: --old",
		"flag provided but not defined: -feature-gates\nUsage:\n  etcd [flags]":                                                       "flag provided but not defined: -feature-gates",
		`{"level":"warn","msg":"failed to verify flags","error":"too short"}` + "\n" + `{"level":"info","msg":"closed","error":"no"}`: "failed to verify flags: too short",
		`{"ts":1,"msg":"command failed","err":"unknown gate"}`:                                                                        "command failed: unknown gate",
		"exec format error\n\n": "exec format error",
		"":                      "the process printed nothing",
	} {
		equal(t, output, LastError(strings.Split(output, "\n")), want)
	}
}

func TestRestartsAreThoseOfTheNodesOwnStaticPods(t *testing.T) {
	s := newSandbox(t)
	const own = "/var/log/pods/kube-system_etcd-w1_b/etcd"
	s.put("/var/log/pods/kube-system_etcd-w1_a/etcd/0.log", "")
	s.put("/var/log/pods/kube-system_etcd-w10_a/etcd/7.log", "")
	s.put("/var/log/pods/tenant_etcd-w1_a/etcd/7.log", "")
	s.put(own+"/9.log", "2026-01-02T15:04:05Z stderr F panic: no data\n2026-01-02T15:04:05Z stderr F goroutine 1\n")
	s.put(own+"/10.log", "")
	restarts, err := s.host.Restarts(t.Context(), "etcd", "kube-apiserver")
	must(t, err)
	equal(t, "restarts", strings.ReplaceAll(fmt.Sprint(restarts), "var/log/pods/kube-system_", ""),
		"map[etcd-w1_a/etcd:0 etcd-w1_b/etcd:10]")
	equal(t, "cause", s.host.ExitCause(t.Context(), own, 10), "no data")
	equal(t, "cause, without the log before", s.host.ExitCause(t.Context(), own, 9), "no data")
}

func TestAKubeletIsRestoredAsItWasBeforeTheFirstAttempt(t *testing.T) {
	s := newSandbox(t, "cp", "ln")
	const kubelet = "/usr/local/bin/kubelet"
	f := &Facts{Binaries: map[Binary]Installed{Kubelet: {Path: kubelet, Version: release.Reported("v1.33.4")}}}
	s.put(kubelet, "old")
	s.put(KubeletConfig, "old")
	must(t, s.host.BackUpKubelet(t.Context(), f))
	s.put(KubeletConfig, "new")
	must(t, s.host.BackUpKubelet(t.Context(), f))
	must(t, os.Remove(s.path(kubelet)))
	s.put(kubelet, "new")

	must(t, s.host.RestoreKubelet(t.Context(), f, v1343))
	equal(t, "restored", s.content(kubelet)+" "+s.content(KubeletConfig), "old old")
	equal(t, "set aside", s.content(downloaded+"/kubelet"), "new")
	must(t, s.host.RestoreKubelet(t.Context(), f, v1343))
	equal(t, "after a second time", s.content(kubelet)+" "+s.content(downloaded+"/kubelet"), "old new")
}
