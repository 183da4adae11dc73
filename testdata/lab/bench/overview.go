package bench

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"kwiz/testdata/lab"
	"kwiz/testdata/lab/probe"
	"kwiz/testdata/lab/terminal"
)

const (
	overviewName = "overview"
	overviewRuns = 11
	pastRuns     = 5000
	idleTime     = time.Minute
	surveyed     = "SSH checked"
)

// overviewTable collects the rows of a table.
type overviewTable struct {
	ctx  context.Context
	lab  *lab.Lab
	kwiz string
	rows *strings.Builder
}

func (o overviewTable) add(what, format string, args ...any) {
	fmt.Fprintf(o.rows, "| %s | %s |\n", what, fmt.Sprintf(format, args...))
}

func (o overviewTable) addTimes(what string, times []time.Duration) {
	o.add(what, "%d ms, worst %d ms of %d", median(times).Milliseconds(), slices.Max(times).Milliseconds(), len(times))
}

// timeOverview measures the wizard's overview on a terminal of 160×45: on six real nodes, and then on a thousand.
func timeOverview(ctx context.Context, kwiz string) (string, error) {
	rows := new(strings.Builder)
	rows.WriteString("| Overview | |\n|---|--:|\n")
	l, err := lab.Start(ctx, lab.HA)
	if err != nil {
		return "", err
	}
	o := overviewTable{ctx, l, kwiz, rows}
	if err := errors.Join(o.withPastRuns(), o.whileOpen("6 nodes", 0, true), l.Close()); err != nil {
		return rows.String(), err
	}

	const many = 1000
	l, doubles, err := startAtScale(ctx)
	if err != nil {
		return rows.String(), err
	}
	o.lab = l
	if err = errors.Join(fill(ctx, l, 0, many, 0), doubles.List(0, many)); err == nil {
		err = errors.Join(o.firstFrames(), o.whileOpen("1,000 nodes", many, false))
	}
	return rows.String(), errors.Join(err, l.Close())
}

// timeToShow starts the wizard, and says how long after that each text was on its screen.
func (o overviewTable) timeToShow(args []string, texts ...string) (times []time.Duration, err error) {
	began := time.Now()
	t, err := terminal.Start(o.lab.Command(o.ctx, o.kwiz, args...), 160, 45)
	if err != nil {
		return nil, err
	}
	for _, text := range texts {
		err = errors.Join(err, t.AwaitText(text))
		times = append(times, time.Since(began))
	}
	return times, errors.Join(err, t.Close())
}

func (o overviewTable) firstFrames() error {
	var named, states []time.Duration
	for range overviewRuns {
		times, err := o.timeToShow(nil, "Nodes (1002)", "● Ready")
		if err != nil {
			return err
		}
		named, states = append(named, times[0]), append(states, times[1])
	}
	o.addTimes("1,000 nodes: the first frame with their names, before any SSH", named)
	o.addTimes("1,000 nodes: the first frame with their status, from the API", states)
	return nil
}

// withPastRuns opens the wizard with one failed run, and with thousands before that one. It counts until the wizard
// offers to resume it, which needs the journals.
func (o overviewTable) withPastRuns() error {
	root, err := os.MkdirTemp("", "kwiz-bench")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(root) }()
	none, one, many := filepath.Join(root, "none"), filepath.Join(root, "one"), filepath.Join(root, "many")
	for _, dir := range []string{one, many} {
		_ = o.lab.Command(o.ctx, o.kwiz, "--state-dir", dir, "drain", "cp3", "--timeout", "1ns", "--yes").Run() // it fails
	}
	journals, _ := filepath.Glob(filepath.Join(many, "runs", "*.jsonl"))
	if len(journals) != 1 {
		return fmt.Errorf("the drain has left the journals %q", journals)
	}
	text, err := os.ReadFile(journals[0])
	id := strings.TrimSuffix(filepath.Base(journals[0]), ".jsonl")
	for n := 1; n < pastRuns && err == nil; n++ {
		older := fmt.Sprintf("20000101-%06d-past", n)
		err = os.WriteFile(filepath.Join(many, "runs", older+".jsonl"), bytes.ReplaceAll(text, []byte(id), []byte(older)), 0o600)
	}
	if err != nil {
		return err
	}
	times := map[string][]time.Duration{}
	for range overviewRuns {
		for dir, shown := range map[string]string{none: "Nodes (", one: "did not finish", many: "did not finish"} {
			took, err := o.timeToShow([]string{"--state-dir", dir}, shown)
			if err != nil {
				return err
			}
			times[dir] = append(times[dir], took[0])
		}
	}
	o.addTimes("opening, with no past run", times[none])
	o.addTimes("opening with one, until it is offered for resuming", times[one])
	o.addTimes("the same with 5,000", times[many])
	o.add("5,000 past runs against none", "%.2f×", median(times[many]).Seconds()/median(times[none]).Seconds())
	return nil
}

// whileOpen measures one wizard: idle, at a cordon, and if told to, when a control plane loses power.
func (o overviewTable) whileOpen(size string, doubles int, cutPower bool) (err error) {
	send, err := probe.Sender(o.lab, "cp1")
	if err != nil {
		return err
	}
	cmd := o.lab.Command(o.ctx, o.kwiz)
	t, err := terminal.Start(cmd, 160, 45)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, t.Close()) }()
	if err := t.AwaitText(surveyed); err != nil {
		return err
	}

	time.Sleep(5 * time.Second) // for the garbage of the survey
	before, began := cpuTime(cmd.Process.Pid), time.Now()
	// A kubelet posts its status every five minutes.
	for n := 0; time.Since(began) < idleTime && err == nil; n++ {
		time.Sleep(5 * time.Minute / time.Duration(max(doubles, 300)))
		if n < doubles {
			status := fmt.Sprintf(`{"status":{"conditions":[{"type":"Ready","status":"True","lastHeartbeatTime":%q}]}}`, time.Now().UTC().Format(time.RFC3339))
			err = send(o.ctx, http.MethodPatch, fmt.Sprintf("/api/v1/nodes/n%d/status", n), status)
		}
	}
	o.add(size+": idle for a minute", "%.1f%% of a core", 100*(cpuTime(cmd.Process.Pid)-before).Seconds()/time.Since(began).Seconds())

	var times []time.Duration
	for n := 0; n < overviewRuns && err == nil; n++ {
		cordon, began := n%2 == 0, time.Now()
		err = errors.Join(send(o.ctx, http.MethodPatch, "/api/v1/nodes/w1", fmt.Sprintf(`{"spec":{"unschedulable":%t}}`, cordon)),
			t.Await("the change", func(screen string) bool { return strings.Contains(screen, "cordoned") == cordon }))
		times = append(times, time.Since(began))
		time.Sleep(time.Second)
	}
	if err != nil {
		return err
	}
	o.addTimes(size+": from a cordon to the screen", times)
	if !cutPower {
		return nil
	}
	began, off := time.Now(), make(chan error)
	go func() { off <- o.lab.Off(o.ctx, "cp2") }()
	err = t.Await("cp2's trouble", func(screen string) bool {
		return strings.Contains(screen, "API silent") || strings.Contains(screen, "API down")
	})
	o.add(size+": from a control plane's power cut to the screen", "%d ms, one run", time.Since(began).Milliseconds())
	return errors.Join(err, <-off)
}

// cpuTime sums the time that a process's threads have run.
func cpuTime(pid int) (sum time.Duration) {
	files, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", pid))
	for _, file := range files {
		text, _ := os.ReadFile(file) // a thread may have ended
		first, _, _ := strings.Cut(string(text), " ")
		nanoseconds, _ := strconv.ParseInt(first, 10, 64)
		sum += time.Duration(nanoseconds)
	}
	return sum
}
