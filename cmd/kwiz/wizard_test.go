package main

import (
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"kwiz/engine/event"
)

const addW4 = "demo --pace 0 node add w4 --address 10.77.0.24"

var (
	colour = regexp.MustCompile(`\x1b\[([0-9]+;)*([349][0-8]|10[0-7])(;[0-9]+)*m`)
	query  = regexp.MustCompile(`\x1b\]1[01];\?|\x1b\[6n`)
)

func TestVersionAsksTheTerminalNothing(t *testing.T) {
	w := onTerminal(t, newDesk(t).kwiz("version"))
	if w.leaves(0); !regexp.MustCompile(`^kwiz \S*\r\n$`).Match(w.raw.Bytes()) {
		t.Errorf("the terminal got %q", w.raw.String())
	}
}

func TestAddANodeThroughAFailure(t *testing.T) {
	w := onTerminal(t, newDesk(t).kwiz("demo --pace 0"))
	w.answer("leader", "m")
	w.answer("Add a node", "\r")
	w.answer("Details", "w4\r")
	w.answer("Review", "\r")
	w.answer("r retry", "r")
	w.answer("Done", "\r")
	w.answer("Nodes (7)", "q")
	w.leaves(0, "PRACTICE", "Done", "w4")
	if raw := w.raw.Bytes(); !colour.Match(raw) || query.Match(raw) {
		t.Errorf("colour: %v, want it; a query: %v, want none", colour.Match(raw), query.Match(raw))
	}
}

func TestARemovalAndItsResumeWantTheName(t *testing.T) {
	d := newDesk(t)
	d.exits(1, d.kwiz("demo --pace 0 node remove w3 --timeout 1ns --yes"), "Failed")
	w := onTerminal(t, d.kwiz("demo --pace 0 resume"))
	w.answer("Type w3 to remove this host", "\r")
	w.answer("first type w3", "w3\r")
	w.answer("r retry", "a")
	w.answer("Report", "q")
	w.leaves(1, "Failed · node remove w3")
}

func TestResizeWithoutColour(t *testing.T) {
	cmd := newDesk(t).kwiz("demo")
	cmd.Env = append(cmd.Env, "NO_COLOR=1")
	w := onTerminal(t, cmd)
	w.answer("leader", "")
	w.resize(40, 10)
	w.answer("too small", "")
	w.fills(200, 50)
	w.answer("leader", "q")
	w.leaves(0, "Nothing was changed")
	if found := colour.Find(w.raw.Bytes()); found != nil {
		t.Errorf("colour under NO_COLOR: %q", found)
	}
}

// fills resizes the window, and waits for a frame of the new size.
func (w *window) fills(width, height int) {
	w.t.Helper()
	w.resize(width, height)
	w.until("a frame of the new size", func(text string, _ bool) bool {
		rows := strings.Split(text, "\n")
		return len(rows) >= height && strings.Index(rows[height-1], "? help") > width-10
	})
}

// atPrompt is a wizard whose run awaits an answer to the staged failure.
func atPrompt(d desk) *window {
	w := onTerminal(d.t, d.kwiz(addW4))
	w.answer("Review", "\r")
	w.answer("r retry", "")
	return w
}

func TestASignalEndsTheRunAndTheNextWizardOffersIt(t *testing.T) {
	d := newDesk(t)
	w := atPrompt(d)
	must(t, w.process.Process.Signal(syscall.SIGTERM))
	w.leaves(1, "Failed", "resume")

	w = onTerminal(t, d.kwiz("demo --pace 0"))
	w.answer("A run did not finish", "\r")
	w.answer("Review · node add w4", "\r")
	w.answer("r retry", "r")
	w.answer("Done", "q")
	if w.leaves(0); d.await(1, event.RunStart).Header.Resumes == "" {
		t.Error("the second run does not continue the first")
	}
}

func TestARunOutlivesItsTerminal(t *testing.T) {
	d := newDesk(t)
	first := onTerminal(t, d.kwiz(addW4))
	first.answer("Review", "\r")
	d.await(1, event.RunStart)
	first.hangUp()
	d.await(1, event.Driver)
	d.await(1, event.Prompt)

	plain, json := d.kwiz("attach"), d.kwiz("attach last --json")
	lines, events := d.start(plain), d.start(json)
	eventually(t, "the plain lines so far", func() bool { return strings.Contains(lines(), "staged for practice") })

	w := onTerminal(t, d.kwiz("attach"))
	w.answer("No operator has control", "d")
	w.leaves(0, "Waiting for an answer", "attach")

	w = onTerminal(t, d.kwiz("demo"))
	w.answer("A run is in progress", "\r")
	w.answer("r retry", "r")
	w.answer("Done", "q")
	w.leaves(0, "Done · node add w4")

	d.ends(0, plain, lines, "Download", "chose to retry", "Done · node add w4")
	d.ends(0, json, events, `{"seq":1,`, `"type":"run.end"`)
	d.ends(0, first.process, first.text)
	d.exits(2, d.kwiz("attach"), "no run is in progress", "node add w4 (done)")
	d.exits(0, d.kwiz("attach last"), "Done · node add w4")
}

func TestAttachTellsOfARunThatDies(t *testing.T) {
	d := newDesk(t)
	first := atPrompt(d)
	plain, w := d.kwiz("attach"), onTerminal(t, d.kwiz("attach"))
	lines := d.start(plain)
	w.answer("r retry", "")
	eventually(t, "the plain lines so far", func() bool { return strings.Contains(lines(), "staged for practice") })

	must(t, first.process.Process.Kill())
	w.answer("process has died", "q")
	w.leaves(1, "resume")
	d.ends(1, plain, lines, "process has died", "resume")
}

func TestUnderYesAHangUpChangesNothing(t *testing.T) {
	d := newDesk(t)
	w := onTerminal(t, d.kwiz("demo --pace 30ms drain w1 --yes"))
	w.answer("Cordon", "")
	w.hangUp()
	if d.ends(1, w.process, w.text); d.await(1, event.RunEnd).Result != event.Done {
		t.Error("the run did not get to its end")
	}
}

func TestAnInterruptExits130AndPutsBack(t *testing.T) {
	d := newDesk(t)
	cmd := d.kwiz("demo --size 1 drain w1 --yes --allow budget-stuck") // its pods have nowhere to go
	output := d.start(cmd)
	d.await(1, event.Progress)
	must(t, cmd.Process.Signal(syscall.SIGINT))
	d.ends(130, cmd, output, "Interrupted", "Uncordon w1", "resume")
}

func TestADumbTerminalAndALocaleWithoutUTF8GetSomethingReadable(t *testing.T) {
	d := newDesk(t)
	cmd := d.kwiz("demo --pace 0")
	cmd.Env = append(cmd.Env, "TERM=dumb", "LC_ALL=C")
	w := onTerminal(t, cmd)
	if w.leaves(0, "TERM=dumb"); regexp.MustCompile(`[^ -~\r\n]`).Match(w.raw.Bytes()) || !strings.Contains(w.raw.String(), "* Ready") {
		t.Errorf("the terminal got %q", w.raw.String())
	}

	cmd = d.kwiz("demo --pace 0 drain w1")
	cmd.Env = append(cmd.Env, "LC_ALL=en_US.ISO-8859-1")
	w = onTerminal(t, cmd)
	w.answer("+ Ready to start -", "\r")
	w.answer("+ Done", "q")
	if w.leaves(0, "+ Done"); regexp.MustCompile(`[^\x00-\x7f]`).Match(w.raw.Bytes()) {
		t.Errorf("the terminal got %q", w.raw.String())
	}
}

func TestCtrlZSuspendsAndFgResumes(t *testing.T) {
	d := newDesk(t)
	kwiz := d.kwiz("demo")
	shell := exec.Command("sh", "-mc", `"$0" demo --pace 0; echo "stopped with $?"; read -r line; fg`, kwiz.Path)
	shell.Env, shell.Dir = kwiz.Env, kwiz.Dir
	w := onTerminal(t, shell)
	w.answer("leader", "\x1a")
	w.answer("stopped with 148", "\n")
	w.answer("leader", "q")
	w.leaves(0, "Nothing was changed")
}
