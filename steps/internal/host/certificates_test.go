package host

import (
	"fmt"
	"os"
	"testing"
	"time"
)

func TestRecertifyKeepsTheOldFileAndTheLink(t *testing.T) {
	s := newSandbox(t, "readlink", "cp")
	s.stub("/tools/systemctl", "")
	const link, file = "/var/lib/kubelet/pki/the current.pem", "/var/lib/kubelet/pki/dated.pem"
	s.put(file, "old")
	must(t, os.Chmod(s.path(file), 0o640))
	must(t, os.Symlink("dated.pem", s.path(link)))
	began := time.Now()

	s.dropInput = true
	failsWith(t, s.host.Recertify(t.Context(), link, []byte("first"), began, "kubelet"), "arrived incomplete")
	equal(t, "after a dropped connection", s.content(link), "old")

	s.dropInput = false
	must(t, s.host.Recertify(t.Context(), link, []byte("first"), began))
	equal(t, "restarted unasked", s.exists("/calls"), false)
	must(t, s.host.Recertify(t.Context(), link, []byte("second"), began, "kubelet"))
	equal(t, "content", s.content(file), "second")
	equal(t, "mode", s.mode(file), 0o640)
	equal(t, "folder", s.list("/var/lib/kubelet/pki"), "dated.pem the current.pem")
	equal(t, "kept", s.content(OldCertificates(began)+link), "old")
	equal(t, "the keep's mode", s.mode(OldCertificates(began)), 0o700)
	equal(t, "calls", s.content("/calls"), "systemctl restart kubelet\n")
}

func TestReadersAreStaleIfTheyStartedBeforeAChange(t *testing.T) {
	s := newSandbox(t, "readlink", "stat")
	const hour = 3600
	s.put("/proc/uptime", fmt.Sprintf("%d.00 1.00\n", 10*hour))
	process := func(id, name, network string, hoursAgo int) {
		s.put("/proc/"+id+"/comm", name+"\n")
		s.put("/proc/"+id+"/stat", fmt.Sprintf("%s (%s) S 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 %d 0\n", id, name, (10-hoursAgo)*hour*100))
		s.mkdir("/proc/" + id + "/ns")
		must(t, os.Symlink(network, s.path("/proc/"+id+"/ns/net")))
	}
	process("self", "sh", "host", 0)
	process("10", "kube-controller", "host", 5)
	process("11", "kube-controller", "host", 1)
	process("12", "kube-controller", "pod", 5)
	process("13", "kube-scheduler", "host", 5)
	for file, at := range map[string]time.Duration{"/etc/old": -9 * time.Hour, "/etc/changed": -3 * time.Hour, "/etc/future": 9 * time.Hour} {
		s.put(file, "")
		must(t, os.Chtimes(s.path(file), time.Time{}, time.Now().Add(at)))
	}
	for want, files := range map[string][]string{
		"[{10 true} {11 false}]":  {"/etc/old", "/etc/missing", "/etc/changed"},
		"[{10 false} {11 false}]": {"/etc/old", "/etc/future"},
	} {
		got, err := s.host.Readers(t.Context(), "kube-controller-manager", files...)
		must(t, err)
		equal(t, fmt.Sprint(files), fmt.Sprint(got), want)
	}
}
