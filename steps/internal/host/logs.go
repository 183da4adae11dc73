package host

import (
	"context"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"kwiz/steps/internal/lists"
)

var (
	logHeader = regexp.MustCompile(`^[EF]\d{4} [\d:.]+ +\d+ \S+\] `)
	// A kubelet also exits while it waits for kubeadm's files, for the runtime after a boot, or for a systemd cgroup.
	transient = regexp.MustCompile(`no such file or directory|connection refused|context deadline exceeded|` +
		`code = Unavailable|has some missing paths`)
)

// exits lists the line that a unit logged about each of its failures since a time.
func (h Host) exits(ctx context.Context, unit string, since time.Time) ([]string, error) {
	out, err := h.ask(ctx, "deaths", unit, secondsSince(since))
	return lists.Map(slices.Collect(strings.Lines(out)), strings.TrimSpace), err
}

// Crashes lists the error of each time that a unit has failed since a time.
func (h Host) Crashes(ctx context.Context, unit string, since time.Time) ([]string, error) {
	lines, err := h.exits(ctx, unit, since)
	return lists.Map(lines, func(line string) string { return LastError([]string{line}) }), err
}

// KubeletCrashLoop is the error that the kubelet has repeatedly exited with since a time, unless waiting can cure it.
func (h Host) KubeletCrashLoop(ctx context.Context, since time.Time) (string, error) {
	lines, err := h.exits(ctx, "kubelet", since)
	last, times := "", 0
	for _, line := range lines {
		if line = logHeader.ReplaceAllString(line, ""); line != last {
			last, times = line, 0
		}
		times++
	}
	// A kubelet that accepts its configuration and exits later may be in a race, so it gets more tries.
	if transient.MatchString(last) || times < 2 || times < 6 && !strings.HasPrefix(last, `"command failed"`) {
		return "", err
	}
	return last, err
}

// secondsSince does not depend on the host's clock.
func secondsSince(t time.Time) string { return strconv.Itoa(int(time.Since(t).Seconds()) + 1) }

// rejectionCause matches the logs of etcd 3.4 and of later versions.
var rejectionCause = regexp.MustCompile(`error(?:":| )("(?:[^"\\]|\\.)*")`)

// Rejection is why the host's etcd has rejected a peer at one of the addresses since a time.
// With an empty unit, etcd is a static pod.
func (h Host) Rejection(ctx context.Context, unit string, addresses []string, since time.Time) (why string) {
	out, _ := h.ask(ctx, "rejections", secondsSince(since), unit)
	for line := range strings.Lines(out) {
		from := func(address string) bool { return strings.Contains(line, `"`+net.JoinHostPort(address, "")) }
		if cause := rejectionCause.FindStringSubmatch(line); cause != nil && slices.ContainsFunc(addresses, from) {
			why, _ = strconv.Unquote(cause[1])
		}
	}
	return why
}

// LogComplaints copies a unit's last errors into the step's log, as evidence.
func (h Host) LogComplaints(ctx context.Context, unit string) {
	// The step's own deadline has usually passed by now.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 3*time.Second)
	defer cancel()
	_ = h.do(ctx, "journal", nil, unit)
}

// What a line has in front that says nothing more than its message does: the prefix of a container's log,
// and the journal's where klog has given the time.
var logPrefix = regexp.MustCompile(
	`^\S+ std(?:out|err) [FP] |^\w+ \d\d [\d:]+ \S+\[\d+\]: ([IWEF]\d{4} )`)

// Logs hands over the last lines of a component's log. With follow, it goes on until ctx ends.
func (h Host) Logs(ctx context.Context, component string, lines int, follow bool, take func(line string)) error {
	args := []string{component, strconv.Itoa(lines)}
	if follow {
		args = append(args, "follow")
	}
	return h.eachLine(ctx, "logs", nil, args, func(line string) {
		if line = strings.ReplaceAll(line, "\x00", ""); line != "" {
			take(logPrefix.ReplaceAllString(line, "$1"))
		}
	})
}
