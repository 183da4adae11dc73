package tuitest

import (
	"strings"
	"time"

	"kwiz/engine/event"
)

// Epoch is when stories begin, and where a synctest bubble's clock starts.
var Epoch = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)

// Story is a run, written by hand.
type Story struct {
	Events []event.Event
	Now    time.Time
}

// Findings are one of each kind.
var Findings = []event.Finding{
	{
		ID: "even-voters", Severity: event.Warning, Object: "etcd",
		Message: "Four voters survive no more failures than three.", Fix: "Add another control plane afterwards.",
	}, {
		ID: "bare-pod", Severity: event.Block, Object: "default/debug",
		Message: "No controller will replace this pod once it is evicted.", Fix: "Move it by hand, or pass --force.",
	}, {
		ID: "quorum", Severity: event.Block, Final: true, Object: "etcd",
		Message: "Without cp1, one of two voters would be healthy.", Fix: "Repair cp3 first.",
	},
}

// Upgrade is a plan with stages of every shape.
func Upgrade(findings ...event.Finding) event.Plan {
	stage := func(id, title string, window int, hosts string, steps ...string) event.Stage {
		s := event.Stage{ID: id, Title: title, Window: window}
		for host := range strings.FieldsSeq(hosts) {
			lane := event.Lane{Host: host}
			for _, step := range steps {
				path := id + "/" + host + "/" + strings.ToLower(strings.Fields(step)[0])
				lane.Steps = append(lane.Steps, event.Step{Path: path, Title: step})
			}
			s.Lanes = append(s.Lanes, lane)
		}
		return s
	}
	return event.Plan{Title: "upgrade v1.33.4 → v1.34.3", Findings: findings, Stages: []event.Stage{
		stage("fetch", "Download", 0, "cp1 cp2 w1", "Download v1.34.3"),
		stage("save", "Snapshot etcd", 0, "cp1", "Snapshot etcd"),
		stage("planes", "Control planes", 1, "cp1 cp2", "Upgrade the control plane", "Await its health"),
		stage("kubelets", "Kubelets", 1, "w1", "Drain", "Restart the kubelet", "Uncordon"),
	}}
}

var (
	e1 = event.Member{Name: "e1", Version: "v3.4.23"}
	e2 = event.Member{Name: "e2", Version: "v3.4.23", Healthy: true, Leader: true}
	e3 = event.Member{Name: "e3", Version: "v3.4.23", Healthy: true}
	e4 = event.Member{Name: "e4", Version: "v3.5.16", Healthy: true}
)

// Replacement is the preview of a dead member being replaced by a newer one.
var Replacement = event.Preview{
	Members: &event.Membership{
		Before: event.Quorum{Members: []event.Member{e1, e2, e3}},
		After:  event.Quorum{Survives: 1, Members: []event.Member{e2, e3, e4}},
	},
	Edits: []event.Edit{{
		File: "puppet:/etc/puppet/data/etcd.yaml",
		Diff: []string{" etcd::members:", "-  - e1", "   - e2", "   - e3", "+  - e4"},
	}},
}

// Begin starts a run of the plan.
func Begin(plan event.Plan) *Story {
	h := &event.Header{Cluster: "prod", Operator: "ops@jump", Ticket: "T1234", Continue: "kwiz upgrade v1.34.3 --yes"}
	e := event.Event{Type: event.RunStart, Format: event.Format, Run: "20000101-000000-abcd", Header: h, Plan: &plan}
	return (&Story{Now: Epoch}).Add(e)
}

// Add numbers and dates an event, and takes its host from its step.
func (s *Story) Add(e event.Event) *Story {
	e.Seq, e.Time = int64(len(s.Events))+1, s.Now
	if parts := strings.Split(e.Step, "/"); len(parts) == 3 {
		e.Host = parts[1]
	}
	s.Events = append(s.Events, e)
	return s
}

// After lets seconds pass.
func (s *Story) After(seconds float64) *Story {
	s.Now = s.Now.Add(time.Duration(seconds * float64(time.Second)))
	return s
}

// Start begins a step, which logs some lines.
func (s *Story) Start(step string, lines ...string) *Story {
	return s.Add(event.Event{Type: event.StepStart, Step: step}).Log(step, lines...)
}

// Log adds lines to a step's log.
func (s *Story) Log(step string, lines ...string) *Story {
	for _, line := range lines {
		s.Add(event.Event{Type: event.Log, Step: step, Text: line})
	}
	return s
}

// End ends a step.
func (s *Story) End(step string, result event.Result) *Story {
	return s.Add(event.Event{Type: event.StepEnd, Step: step, Result: result})
}

// Wait says what a step waits for, since when it was first said and for five minutes at most.
func (s *Story) Wait(step, what, seen string) *Story {
	since := s.Now
	if last := s.Events[len(s.Events)-1].Wait; last != nil && last.For == what {
		since = last.Since
	}
	wait := &event.Wait{For: what, Seen: seen, Since: since, Deadline: since.Add(5 * time.Minute)}
	return s.Add(event.Event{Type: event.WaitStart, Step: step, Wait: wait})
}

// Fail fails a step, and opens a prompt if there are choices.
func (s *Story) Fail(step, title string, choices ...event.Choice) *Story {
	failure := &event.Failure{
		Host: strings.Split(step, "/")[1], Step: step, Title: title, Cause: "exit status 1",
		Fix:    "Free some space in /var/lib, then retry.",
		Output: []string{"writing /var/lib/kwiz/kubelet", "error: no space left on device"},
	}
	s.Log(step, failure.Output...)
	s.Add(event.Event{Type: event.StepEnd, Step: step, Result: event.Failed, Failure: failure})
	if choices != nil {
		s.Add(event.Event{Type: event.Prompt, Step: step, Failure: failure, Choices: choices})
	}
	return s
}

// Finish ends the run, with its last failure if it has failed.
func (s *Story) Finish(result event.Result) *Story {
	end := event.Event{Type: event.RunEnd, Result: result}
	for _, e := range s.Events {
		if e.Failure != nil && result == event.Failed {
			end.Failure = e.Failure
		}
	}
	return s.Add(end)
}

// Downloading is an upgrade whose first three lanes run together.
func Downloading() *Story {
	s := Begin(Upgrade(Findings[0]))
	s.Add(event.Event{Type: event.Vitals, Gauges: []event.Gauge{
		{Name: "etcd", Healthy: 3, Total: 3},
		{Name: "API", Healthy: 1, Total: 2},
		{Name: "nodes", Healthy: 3, Total: 3},
	}})
	for _, host := range []string{"cp1", "cp2", "w1"} {
		s.Start("fetch/"+host+"/download", "fetching kubeadm for "+host, "kubeadm: SHA-256 verified")
	}
	return s.After(2)
}

// Upgrading goes on to the second control plane, which is slow to come back.
func Upgrading() *Story {
	const second, snapshot, api = "planes/cp2/upgrade", "save/cp1/snapshot", "cp2's API server"
	const moving = `[upgrade/staticpods] Moving new manifest to "/etc/kubernetes/manifests/kube-apiserver.yaml"`
	return Downloading().End("fetch/cp1/download", event.Done).End("fetch/cp2/download", event.Already).
		After(1.1).End("fetch/w1/download", event.Done).
		Start(snapshot).Add(event.Event{Type: event.StepRetry, Step: snapshot, Text: "etcdserver: leader changed"}).
		Wait(snapshot, "another try to succeed", "etcdserver: leader changed").After(0.4).End(snapshot, event.Done).
		Start("planes/cp1/upgrade", "[upgrade] SUCCESS").After(38).End("planes/cp1/upgrade", event.Done).
		Start("planes/cp1/await").After(3).End("planes/cp1/await", event.Done).
		Start(second, "[upgrade/staticpods] Renewing apiserver certificate", moving+" and backing up the old one").
		Wait(second, api, "no answer").After(1).Wait(second, api, "EOF").After(4).
		Wait(second, api, "connection refused").After(7)
}

// Draining goes on to the worker's drain.
func Draining() *Story {
	const drain = "kubelets/w1/drain"
	s := Upgrading().End("planes/cp2/upgrade", event.Done).Start("planes/cp2/await").
		End("planes/cp2/await", event.Done).Start(drain, "cordoned w1")
	for _, item := range []event.Item{
		{Name: "default/web-7d4b9-x2x8k", State: "evicting"},
		{Name: "default/web-7d4b9-q7hzp", State: "waiting", Detail: "PDB web"},
		{Name: "default/web-7d4b9-q7hzp", State: "waiting", Detail: "PDB web"},
		{Name: "default/web-7d4b9-x2x8k", State: "gone", Done: true},
	} {
		s.After(0.5).Add(event.Event{Type: event.Progress, Step: drain, Item: &item})
	}
	return s
}

// Forecast has every outcome, and the pods of Draining.
var Forecast = []event.PodForecast{
	{Node: "w1", Pod: "default/web-7d4b9-x2x8k", Outcome: event.Moves, Reason: "fits on w2"},
	{Node: "w1", Pod: "default/web-7d4b9-q7hzp", Outcome: event.Waits, Reason: "PDB web; fits on w3"},
	{Node: "w1", Pod: "shop/db-0", Outcome: event.Returns, Reason: "its volume data-0 is only on w1"},
	{Node: "w1", Pod: "default/debug", Outcome: event.Lost, Reason: "no controller replaces it"},
	{
		Node: "w2", Pod: "monitoring/prometheus-kube-prometheus-stack-0", Outcome: event.Stays,
		Reason: "PDB monitoring/prometheus allows no eviction even with all its pods healthy",
	},
	{
		Node: "w2", Pod: "ml/train-5f6c8-k2m4n", Outcome: event.Stranded,
		Reason: "fits on no other node: too little memory (w1, w3)",
	},
	{Node: "w2", Pod: "default/backup-29xkq", Outcome: event.Ends, Reason: "it has finished or is terminating"},
}
