// Package event defines the record of a run. The wizard, plain output, JSON
// and the journal on disk all show these values and nothing else.
//
// Their JSON form is a contract: fields and types are only ever added, and a
// reader skips those that it does not know.
package event

import (
	"encoding/json"
	"time"
)

// Format is the journal's format version, carried by RunStart.
const Format = 1

// Type says what happened, and so which of an Event's fields are set.
type Type string

// The types of event, each with the fields that it sets.
const (
	RunStart   Type = "run.start"  // Format, Run, Header, Plan; always first
	RunPause   Type = "run.pause"  // By; steps under way finish and no new one starts
	RunGo      Type = "run.go"     // By; the pause is over
	RunStop    Type = "run.stop"   // By; the run ends at the next safe point
	RunEnd     Type = "run.end"    // Result, Text, Warnings, Report, and Failure or Changes; always last
	StepStart  Type = "step.start" // again at each retry that an operator asks for
	StepRetry  Type = "step.retry" // Text: the retryable error that is being retried
	StepEnd    Type = "step.end"   // Result, and Failure if it failed
	Log        Type = "log"        // Text: one line
	WaitStart  Type = "wait"       // Wait; sent again whenever Seen changes
	WaitEnd    Type = "wait.end"   // a StepEnd also ends its step's wait
	Progress   Type = "progress"   // Item
	Prompt     Type = "prompt"     // Failure, Choices; its Seq names the prompt
	Offer      Type = "offer"      // Text: the item that holds up the step; Choices: what can be done about it now
	Answer     Type = "answer"     // Choice, By; the Prompt that it closes, if any; Text: the item of an Offer
	Driver     Type = "driver"     // Text: the user who has control from now on, or empty for nobody; By
	Vitals     Type = "vitals"     // Gauges; sent whenever one changes
	CleanupAdd Type = "owe"        // Cleanup, recorded before the change that it undoes
	CleanupEnd Type = "settle"     // Cleanup, Result: Already if a step dropped it, else Done, or Failed with Text
)

// Event is one line of a run's journal. Its text is free of terminal escapes
// and of secrets.
type Event struct {
	Seq  int64     `json:"seq"` // counts from 1, without gaps
	Time time.Time `json:"time"`
	Type Type      `json:"type"`
	Host string    `json:"host,omitempty"`
	Step string    `json:"step,omitempty"` // a Step.Path of the run's Plan
	Text string    `json:"text,omitempty"`

	Format  int      `json:"format,omitempty"`
	Run     string   `json:"run,omitempty"`
	Header  *Header  `json:"header,omitempty"`
	Plan    *Plan    `json:"plan,omitempty"`
	Result  Result   `json:"result,omitempty"`
	Failure *Failure `json:"failure,omitempty"`
	Wait    *Wait    `json:"wait,omitempty"`
	Item    *Item    `json:"item,omitempty"`
	Cleanup *Cleanup `json:"debt,omitempty"`
	Gauges  []Gauge  `json:"gauges,omitempty"`
	Choices []Choice `json:"choices,omitempty"`
	Prompt  int64    `json:"prompt,omitempty"`
	Choice  Choice   `json:"choice,omitempty"`
	By      string   `json:"by,omitempty"`
	Changes []string `json:"changes,omitempty"` // how the plan differs from the reviewed one: lines after "- " and "+ "

	Warnings []string `json:"warnings,omitempty"` // those that the run's steps gave
	Report   *Report  `json:"report,omitempty"`
}

// Header says who ran what, and where.
type Header struct {
	Cluster  string   `json:"cluster"`
	Config   string   `json:"config,omitempty"` // the cluster's file; two clusters may have one name
	Practice bool     `json:"practice,omitempty"`
	Operator string   `json:"operator"`
	Ticket   string   `json:"ticket,omitempty"`
	Args     []string `json:"args"`               // the request, as arguments of kwiz
	Continue string   `json:"continue,omitempty"` // the shell command that goes on after a stop or failure
	Resumes  string   `json:"resumes,omitempty"`  // the run that this one continues
	// Request is what was asked, for the planner alone to read again.
	Request json.RawMessage `json:"request,omitempty"`
}

// Result is how a step or a run ended.
type Result string

// The results.
const (
	Done        Result = "done"
	Already     Result = "already"     // the work was there: a step changed nothing, a run had nothing to do
	Failed      Result = "failed"      // a step or a run
	Interrupted Result = "interrupted" // a step or a run
	Skipped     Result = "skipped"     // a step, by an operator's answer
	Refused     Result = "refused"     // a run, by a finding or a guard; the cluster is unchanged
	Planned     Result = "planned"     // a dry run that nothing blocks
	Unconfirmed Result = "unconfirmed" // a run that was shown but lacked --yes
)

// Failure explains a step that failed.
type Failure struct {
	Host   string   `json:"host,omitempty"`
	Step   string   `json:"step"`
	Title  string   `json:"title"`
	Cause  string   `json:"cause"`
	Output []string `json:"output,omitempty"` // the step's last lines
	Fix    string   `json:"fix,omitempty"`
}

// Wait is what a step is waiting for.
type Wait struct {
	For      string    `json:"for"` // completes "waiting for …"
	Seen     string    `json:"seen,omitempty"`
	Since    time.Time `json:"since"`
	Deadline time.Time `json:"deadline"`
}

// Item is the state of one of the things that a step works through, such as a pod in a drain.
type Item struct {
	Name   string `json:"name"`
	State  string `json:"state"`
	Detail string `json:"detail,omitempty"`
	Done   bool   `json:"done,omitempty"`
	Bytes  int64  `json:"bytes,omitempty"` // of a file, so far
	Total  int64  `json:"total,omitempty"` // the file's size, if known
}

// The States of an Item that is a file.
const (
	Downloading = "downloading"
	Downloaded  = "downloaded"
	Saving      = "saving"
	Saved       = "saved" // a snapshot or a backup; its Name is its path
)

// IsFile reports whether the item is a file that is being transferred, or has been.
func (i Item) IsFile() bool { return i.Bytes > 0 || i.Total > 0 }

// Gauge counts the healthy among a cluster's parts of one kind, as in "etcd 2/3".
type Gauge struct {
	Name    string `json:"name"`
	Healthy int    `json:"healthy"`
	Total   int    `json:"total"`
	Unknown bool   `json:"unknown,omitempty"` // they cannot be read, and Healthy is 0
}

// Cleanup is a temporary change that the run must undo, however it ends.
type Cleanup struct {
	Kind   string `json:"kind"`
	Object string `json:"object"`
	Title  string `json:"title"` // the action that undoes it, such as "Uncordon w1"
}

// Choice is an answer to a prompt.
type Choice string

// The answers. Skip is offered only where it is safe.
const (
	Retry Choice = "retry"
	Skip  Choice = "skip"
	Abort Choice = "abort"
)

// The choices of an Offer.
const (
	SkipPod   Choice = "skip-pod"   // leave it on its node, and go on
	DeletePod Choice = "delete-pod" // delete it, whatever refuses its eviction
)

// ExitStatus is kwiz's exit status after a run with this result. Scripts rely on it.
func (r Result) ExitStatus() int {
	return map[Result]int{Failed: 1, Unconfirmed: 2, Refused: 3, Interrupted: 130}[r]
}
