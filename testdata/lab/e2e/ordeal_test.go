//go:build full

package e2e

import (
	"encoding/json"
	"slices"
	"strings"
	"syscall"
	"time"

	"kwiz/testdata/lab"
	"kwiz/testdata/lab/probe"
)

// ordeal is one operation, over as many runs as its mishaps make it take.
type ordeal struct {
	cluster
	first, next []string // kwiz's arguments
	complete    bool

	run    running
	lines  chan json.RawMessage // nil between runs
	last   string
	blocks string   // the findings that have refused the run
	struck []mishap // since the last run ended
	lifts  []func()
}

// endure takes an operation through the mishaps to its end, while a client writes.
func (c cluster) endure(args []string, mishaps []mishap) {
	c.losesNoWrite(c.controlPlanes(), longestOutage, func() {
		o := &ordeal{cluster: c, first: args, next: args}
		for _, m := range mishaps {
			o.suffer(m)
		}
		for !o.complete {
			o.follow(event{}, untilKwizEnds)
		}
	})
	c.wantNothingLeft()
}

// losesNoWrite runs something while a client writes to the servers. Every write that they acknowledge must be there
// afterwards, and the client may not wait for longer than the gap.
func (c cluster) losesNoWrite(servers []lab.Host, gap time.Duration, run func()) {
	c.Helper()
	ledger, err := probe.KeepLedger(c.Context(), c.lab, servers, run)
	c.must(err)
	lost, err := ledger.Lost(c.Context(), c.lab)
	c.must(err)
	c.Logf("RESULT: %d writes were acknowledged, at most %v apart", len(ledger.Acknowledged), ledger.LongestGap)
	if len(ledger.Acknowledged) == 0 || len(lost) > 0 || ledger.LongestGap > gap {
		c.Errorf("want no write lost, and no gap over %v; lost are %v", gap, lost)
	}
}

// suffer holds kwiz still while it strikes, or a quick step would be over by then.
func (o *ordeal) suffer(m mishap) {
	for !o.complete && m.at != beforehand && m.at != atOnce && !o.follow(m.at, untilKwizEnds) {
		o.Logf("still to come: %s", m.name)
	}
	if o.complete {
		o.Fatalf("the operation was over before %s", m.name)
	}
	o.signal(syscall.SIGSTOP)
	o.Log("RESULT: struck by", m.name)
	o.struck, o.lifts = append(o.struck, m), append(o.lifts, m.strike(o.cluster))
	o.signal(syscall.SIGCONT)
	if m.lasts > 0 {
		o.follow(event{}, m.lasts)
		o.lift()
	}
}

func (o *ordeal) signal(s syscall.Signal) {
	if o.lines != nil {
		o.must(o.run.cmd.Process.Signal(s))
	}
}

func (o *ordeal) lift() {
	for _, lift := range slices.Backward(o.lifts) {
		lift()
	}
	o.lifts = nil
}

// follow starts a run if there is none, and reads it up to an event, for some time, or to its end.
func (o *ordeal) follow(want event, patience time.Duration) (came bool) {
	if o.lines == nil {
		o.run, o.lines = o.launch(o.next...), make(chan json.RawMessage)
		go func(run running, lines chan<- json.RawMessage) {
			defer close(lines)
			for line := json.RawMessage(nil); run.events.Decode(&line) == nil; line = nil {
				lines <- line
			}
		}(o.run, o.lines)
	}
	for timeout := time.After(patience); ; {
		select {
		case <-timeout:
			return false
		case line, more := <-o.lines:
			if !more {
				o.judge(o.run.cmd.Wait())
				return false
			}
			var e event
			o.must(json.Unmarshal(line, &e))
			if o.last = string(line); e.Type == "run.start" {
				o.blocks = blockingFindings(line)
			}
			if o.Logf("%.700s", line); e.matches(want) {
				return true
			}
		}
	}
}

func blockingFindings(start json.RawMessage) (text string) {
	var e struct {
		Plan struct {
			Findings []struct{ Severity, Message, Fix string }
		}
	}
	_ = json.Unmarshal(start, &e) // which has been decoded before
	for _, f := range e.Plan.Findings {
		if f.Severity == "block" {
			text += f.Message + "\n" + f.Fix + "\n"
		}
	}
	return text
}

// judge requires of a run that has stopped short that it names a mishap, and then waits as an operator would.
func (o *ordeal) judge(err error) {
	struck := o.struck
	o.lines, o.struck, o.complete = nil, nil, err == nil
	o.Logf("RESULT: kwiz ended with %s", o.last)
	if o.lift(); o.complete {
		return
	}
	if len(struck) == 0 {
		o.Fatal("a run without a fault has failed")
	}
	if !slices.ContainsFunc(struck, func(m mishap) bool { return strings.Contains(o.blocks+o.last, m.blames) }) {
		o.Errorf("it names none of %d mishaps; the last was %s", len(struck), struck[len(struck)-1].name)
	}
	if o.next = o.first; strings.Contains(o.last, `"result":"refused"`) { // nothing has changed, so there is nothing to resume
		return
	}
	o.next = []string{"resume"}
	o.must(lab.Await(o.Context(), "resume to find nothing in its way", 3*time.Minute, func() error {
		_, err := o.tryKwiz("resume", "--dry-run")
		return err
	}))
}
