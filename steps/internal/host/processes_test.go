package host

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"kwiz/steps/internal/localproxy"
	"kwiz/steps/internal/release"
)

// These tests cover what a practice host has no counterpart of: signals, owners, logs and mounts.

func TestTheSandboxSignalsNoProcessOfThisMachine(t *testing.T) {
	outside := exec.Command("sleep", "600")
	must(t, outside.Start())
	s := newSandbox(t)
	id := outside.Process.Pid
	s.put("/var/lock", strconv.Itoa(id))
	must(t, s.host.PuppetIdle(t.Context(), Puppet{runLock: "/var/lock"}))
	s.process(id, 1, "sleep")
	must(t, s.host.Terminate(t.Context(), "sleep", Reader{ID: strconv.Itoa(id)}))
	equal(t, "calls", s.content("/calls"), fmt.Sprintf("kill -TERM %d\n", id))

	must(t, outside.Process.Kill())
	_ = outside.Wait()
	equal(t, "what ended it", outside.ProcessState.Sys().(syscall.WaitStatus).Signal(), syscall.SIGKILL)
}

func TestAnAPIServerIsEndedOnlyOnceItHasAnsweredItsLastRequest(t *testing.T) {
	const log = "var/log/pods/kube-system_kube-apiserver-cp1_1/kube-apiserver/"
	const drained = "echo 'I0102 controller.go:157] Shutting down quota evaluator' >>" + log
	for name, c := range map[string]struct {
		afterFifthPause string
		pauses          int
	}{"it says so": {drained + "1.log", 6}, "it never does": {":", 13}} {
		s := newSandbox(t, "find", "readlink", "ls")
		s.put("/proc/net/tcp", "0: 00000000:192B 0:0 0A 0:0 0:0 0 0 0 77\n")
		s.process(10, 1, "kube-apiserver", "--secure-port=6443")
		s.process(11, 1, "kube-apiserver", "--secure-port=7443")
		s.put("/"+log+"0.log", "Shutting down quota evaluator\n") // the container before
		must(t, os.Chtimes(s.path("/"+log+"0.log"), time.Time{}, time.Unix(1, 0)))
		s.put("/"+log+"1.log", "Stopped listening\n")
		s.stub("/tools/sleep", `case $(grep -c . calls) in 2) : >proc/net/tcp ;; 5) `+c.afterFifthPause+` ;; esac`)
		must(t, s.host.ForceAPIServerExit(t.Context(), "6443", 2*time.Second))
		equal(t, name, s.content("/calls"), strings.Repeat("sleep 0.2\n", c.pauses)+"kill -TERM 10\n")
	}
}

func TestWithThePortClosedAnAPIServerThatIsStartingIsLeftAlone(t *testing.T) {
	for _, c := range []struct{ uptime, manifestIn, want string }{
		{"3600 0", Manifests, "kill -TERM 10\n"}, {"5 0", Parked, "kill -TERM 10\n"}, {"5 0", Manifests, ""},
	} {
		s := newSandbox(t, "find", "readlink")
		s.put(c.manifestIn+"/kube-apiserver.yaml", "")
		s.process(10, 1, "kube-apiserver", "--secure-port=6443")
		s.process(11, 1, "kube-apiserver", "--secure-port=6443")
		s.link("net:[pod]", "/proc/11/ns/net")
		s.put("/proc/uptime", c.uptime+"\n")
		s.quietStub("/tools/sleep", "")
		must(t, s.host.ForceAPIServerExit(t.Context(), "6443", 0))
		equal(t, fmt.Sprint("calls for ", c), s.content("/calls"), c.want)
	}
}

func TestOnlyAnEtcdThatIsShuttingDownLosesItsConnections(t *testing.T) {
	const closed = "sleep 0.2\nsleep 1\n"
	for name, c := range map[string]struct{ before, afterASecond, want string }{
		"it stays closed":       {"LISTEN", "", closed + "killed\n"},
		"the new one listens":   {"LISTEN", "LISTEN", closed},
		"it has never listened": {"", "", ""},
	} {
		s := newSandbox(t)
		s.put("/listener", c.before)
		s.put("/calls", "")
		s.quietStub("/tools/ss", `case $1 in *K) echo killed >>calls ;; *) cat listener ;; esac`)
		s.stub("/tools/sleep", `case $1 in 1) echo `+c.afterASecond+` ;; esac >listener`)
		must(t, s.host.CloseEtcdWatches(t.Context(), "2379"))
		equal(t, name, s.content("/calls"), c.want)
	}
}

func TestReloadProxy(t *testing.T) {
	const (
		file      = "/etc/proxy/proxy.conf"
		newWorker = `cp -a proc/11 proc/12 && echo '12 (proxy) S 10' >proc/12/stat`
	)
	for name, c := range map[string]struct {
		program         localproxy.Program
		alone           bool
		onSignal        string
		signal, content string
	}{
		"nginx":            {"nginx", false, newWorker, "-HUP", "new"},
		"haproxy":          {"haproxy", false, newWorker, "-USR2", "new"},
		"without a master": {"haproxy", true, "", "-KILL", "new"},
		"refused":          {"nginx", false, "", "-HUP", "old"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSandbox(t, "cp")
			s.quietStub("/tools/sleep", "")
			s.quietStub("/on-signal", c.onSignal)
			s.put(file, "old")
			must(t, os.Link(s.path(file), s.path("/mounted")))
			s.process(10, 1, string(c.program))
			s.link(s.root, "/proc/10/root")
			if !c.alone {
				s.process(11, 10, string(c.program))
				s.link(s.root, "/proc/11/root")
			}
			s.process(20, 1, string(c.program))
			s.put("/proc/20/root"+file, "an ingress controller's")

			pod := localproxy.Pod{Program: c.program, File: file, Inside: file}
			err := s.host.ReloadProxy(t.Context(), localproxy.Proxy{Pod: pod, Text: "new"})
			equal(t, fmt.Sprint("failed, with ", err), err != nil, c.content == "old")
			equal(t, "calls", s.content("/calls"), "kill "+c.signal+" 10\n")
			equal(t, "as a pod that mounts the file sees it", s.content("/mounted"), c.content)
			equal(t, "the directory", s.list("/etc/proxy"), "proxy.conf")
		})
	}
}

func TestRepointRestartsEvenIfNobodyListens(t *testing.T) {
	s := newSandbox(t, "readlink", "cp")
	s.stub("/tools/systemctl", "")
	s.put(KubeletConf, "server: old")
	s.dropOutput = true
	must(t, s.host.Repoint(t.Context(), []Reference{{"old", KubeletConf}}, "new"))
	equal(t, "calls", s.content("/calls"), "systemctl try-restart kubelet\n")
}

func TestPlaceMakesUsersAndLeavesOldDirectoriesAlone(t *testing.T) {
	s := newSandbox(t, "readlink", "stat")
	s.quietStub("/tools/getent", "grep -qs useradd calls")
	for _, tool := range []string{"groupadd", "useradd"} {
		s.stub("/tools/"+tool, "")
	}
	s.quietStub("/tools/chown", `echo "chown $1" >>calls`)
	s.mkdir("/etc")
	must(t, os.Chmod(s.path("/etc"), 0o755))
	must(t, s.host.Place(t.Context(), "/etc/etcd/key", []byte("key"), Access{"a:a:700", "etcd:ssl:750", "etcd:root:640"}))
	equal(t, "calls", s.content("/calls"), "groupadd --system ssl\n"+
		"useradd --system --gid ssl --no-create-home --shell /usr/sbin/nologin etcd\nchown etcd:ssl\nchown etcd:root\n")

	access, err := s.host.Access(t.Context(), "/etc/etcd/key")
	must(t, err)
	var modes []string
	for _, part := range access {
		modes = append(modes, part[strings.LastIndexByte(part, ':')+1:])
	}
	equal(t, "modes", fmt.Sprint(modes), "[755 750 640]")

	s.dropInput = true
	failsWith(t, s.host.Replace(t.Context(), "/etc/etcd/key", []byte("newer")), "arrived incomplete")
	equal(t, "left", s.list("/etc/etcd")+" "+s.content("/etc/etcd/key"), "key key")
}

func TestLinkReplacesOnlyALinkOrAnEmptyDirectory(t *testing.T) {
	s := newSandbox(t, "ln")
	s.mkdir("/etc/empty")
	s.link("elsewhere", "/etc/link")
	s.put("/etc/full/ca.key", "")
	for path, want := range map[string]string{"/etc/empty": "ssl", "/etc/link": "ssl", "/etc/full": ""} {
		must(t, s.host.Link(t.Context(), "ssl", path))
		target, _ := os.Readlink(s.path(path))
		equal(t, path, target, want)
	}
	equal(t, "in the full one", s.list("/etc/full"), "ca.key")
}

func TestJournalShowsComplaintsAndTheLogsOfStaticPodsThatAreDown(t *testing.T) {
	s := newSandbox(t, "ls")
	s.stub("/tools/journalctl", `printf 'I0102 fine\nE0102 no node\n'`)
	for _, component := range []string{"etcd", "kube-apiserver", "kube-scheduler"} {
		s.put("/var/log/pods/kube-system_"+component+"-cp1_1/"+component+"/0.log", "time stderr F last words\n")
	}
	s.put(Manifests+"/etcd.yaml", "")
	s.put(Manifests+"/kube-apiserver.yaml", "")
	s.process(10, 1, "etcd")
	for unit, want := range map[string]string{"kubelet": "E0102 no node\nkube-apiserver: last words\n", "etcd": "E0102 no node\n"} {
		var out bytes.Buffer
		must(t, s.host.run(t.Context(), "journal", strings.NewReader(""), &out, []string{unit}))
		equal(t, unit, out.String(), want)
	}
}

func TestOnlyARepeatedAndLastingFailureOfTheKubeletCounts(t *testing.T) {
	const fatal = `"command failed" err="swap on is not supported"`
	death := func(cause string) string {
		return "E0102 15:04:05.000000   7 run.go:72] " + cause + "\nkubelet.service: Main process exited, code=exited, status=1/FAILURE\n"
	}
	s := newSandbox(t)
	s.stub("/tools/journalctl", "cat log")
	for log, want := range map[string]string{
		death(fatal):                "",
		death(fatal) + death(fatal): fatal,
		strings.Repeat(death(`"command failed" err="no such file or directory"`), 9): "",
	} {
		s.put("/log", log)
		got, err := s.host.KubeletCrashLoop(t.Context(), time.Now())
		must(t, err)
		equal(t, log, got, want)
	}
}

func TestARestoreToolIsTakenFromTheImage(t *testing.T) {
	s, setup, v := newSandbox(t, "cp"), member(""), release.Reported("3.5.21")
	s.mkdir("/run")
	s.quietStub("/image/usr/local/bin/etcdutl", "echo 'etcdutl version: 3.5.21' --bump-revision")
	s.quietStub("/tools/ctr", `if [ "$4" = mount ]; then cp -r image/usr "$6"; else rm -r "$6/usr"; fi`)
	for _, try := range [][2]string{{"", ""}, {"etcd:3.5.21-0", "." + Host{}.etcdDownloads(v) + "/etcdutl"}} {
		setup.Image = try[0]
		tool, err := s.host.RestoreTool(t.Context(), setup, v)
		must(t, err)
		equal(t, "the tool", tool, try[1])
	}
	equal(t, "left in /run", s.list("/run"), "")
}
