package host

import (
	"strings"
	"testing"
	"time"
)

func TestRejectionIsOfThatPeerAndRecent(t *testing.T) {
	const cause = `tls: "10.0.0.4" does not match any of DNSNames ["cp4"]`
	line := func(at time.Time, from string) string {
		return at.Format(time.RFC3339Nano) + ` stderr F {"msg":"rejected connection on peer endpoint","remote-addr":"` + from + `:41002",` +
			`"error":"tls: \"` + from + `\" does not match any of DNSNames [\"cp4\"]"}` + "\n"
	}
	s, now := newSandbox(t), time.Now()
	s.put("/var/log/pods/kube-system_etcd-cp1_1/etcd/0.log", line(now.Add(-48*time.Hour), "10.0.0.5")+line(now.Add(time.Hour), "10.0.0.4")+line(now.Add(time.Hour), "10.0.0.61"))
	for address, want := range map[string]string{"10.0.0.4": cause, "10.0.0.5": "", "10.0.0.6": ""} {
		equal(t, address, s.host.Rejection(t.Context(), "", []string{address}, now), want)
	}

	s.stub("/tools/journalctl", `echo 'rejected connection from "10.0.0.7:5" (error "x509: certificate is valid for e1, not e7", ServerName "")'`)
	equal(t, "etcd 3.4", s.host.Rejection(t.Context(), "etcd.service", []string{"10.0.0.7"}, now), "x509: certificate is valid for e1, not e7")
}

func TestAUnitThatRestartsIsNotStopped(t *testing.T) {
	s := newSandbox(t)
	for answer, want := range map[string]bool{
		"echo inactive; echo": true, "echo failed; echo": true,
		"echo inactive; echo 57": false, "echo activating; echo": false, "echo active; echo": false, "exit 1": false,
	} {
		s.stub("/tools/systemctl", answer)
		equal(t, answer, s.host.Stopped(t.Context(), "kubelet"), want)
	}
}

func TestTheLogOfAStaticPodIsThatOfItsLastContainer(t *testing.T) {
	const dir = "/var/log/pods/kube-system_kube-scheduler-cp1_0a/kube-scheduler/"
	s := newSandbox(t, "ls")
	s.put(dir+"0.log", "2000-01-01T00:00:00Z stderr F old\n")
	time.Sleep(20 * time.Millisecond) // files are dated by a coarse clock
	s.put(dir+"1.log", "2000-01-01T00:00:01Z stderr F one\n2000-01-01T00:00:02Z stderr F two\n2000-01-01T00:00:03Z stdout F three\n")
	var lines []string
	must(t, s.host.Logs(t.Context(), "kube-scheduler", 2, false, func(line string) { lines = append(lines, line) }))
	equal(t, "the lines", strings.Join(lines, "|"), "two|three")
}
