package viewer

import (
	"kwiz/tui/internal/look"
	"kwiz/tui/internal/screen"
)

// question is a dialog in front of the run.
type question int

const (
	noQuestion question = iota
	whetherToLeave
	whetherToTakeOver
)

func (v *Viewer) ask(q question) func() { return func() { v.asking = q } }

// leaveKeys never stop a run for a user without control, unless they are asked and say so.
func (v *Viewer) leaveKeys() []screen.Key {
	if v.controlRefusal() != "" {
		return []screen.Key{screen.On("q", "ctrl+c", "d").Do("leave", "leave; the run goes on", v.Shell.Quit)}
	}
	quit := screen.On("q").Do("quit", "leave, after a question", v.ask(whetherToLeave))
	stop := screen.On("ctrl+c").Do("", "stop at a safe point; a second time, at once", v.interrupt)
	switch {
	case v.leaving:
		quit.Refusal = "the run is stopping; ctrl+c ends it at once, and puts nothing back"
	case !v.inControl():
		stop.Help, stop.Do = "", quit.Do
	}
	return append([]screen.Key{quit, stop}, v.detachKeys()...)
}

func (v *Viewer) detachKeys() []screen.Key {
	if v.Carries {
		return nil
	}
	return []screen.Key{screen.On("d").Do("detach", "leave, and let the run go on", v.Shell.Quit)}
}

func (v *Viewer) whetherToLeaveKeys() []screen.Key {
	return append(v.detachKeys(),
		screen.On("y", "ctrl+c").Do("stop and leave", "stop at the next safe point, then leave", v.interrupt),
		screen.On("n", "esc").Do("stay", "go on watching", v.ask(noQuestion)),
	)
}

func (v *Viewer) drawWhetherToLeave(f screen.Frame, behind []string) []string {
	text := []string{"Steps that cannot be interrupted will finish first,", "and temporary changes will be put back."}
	if !v.Carries {
		text = append(text, "", "Or detach: the run goes on, up to its next question.")
	}
	return v.drawQuestion(f, behind, "Stop the run and leave?", text)
}

func (v *Viewer) drawQuestion(f screen.Frame, behind []string, title string, text []string) []string {
	var answers string
	for _, key := range v.Keys().Table {
		answers += f.Hint(key.Names[0], key.Hint) + "   "
	}
	return f.Dialog(behind, look.Alert(title, f.Warn), append(append([]string{""}, text...), "", answers))
}

// interrupt stops the run at a safe point, or the second time at once, and leaves when it has ended.
func (v *Viewer) interrupt() {
	end := v.Controls.Stop
	if v.leaving {
		end = v.Controls.Kill
	}
	v.leaving = v.request(end)
	v.asking, v.typing, v.zoomed = noQuestion, nil, false
}
