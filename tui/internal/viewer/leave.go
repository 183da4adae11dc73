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
		return []screen.Key{{Names: screen.On("q", "ctrl+c", "d"), Hint: "leave", Help: "leave; the run goes on", Do: v.Shell.Quit}}
	}
	quit := screen.Key{Names: screen.On("q"), Hint: "quit", Help: "leave, after a question", Do: v.ask(whetherToLeave)}
	stop := screen.Key{Names: screen.On("ctrl+c"), Help: "stop at a safe point; a second time, at once", Do: v.interrupt}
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
	return []screen.Key{{Names: screen.On("d"), Hint: "detach", Help: "leave, and let the run go on", Do: v.Shell.Quit}}
}

func (v *Viewer) whetherToLeaveKeys() []screen.Key {
	return append(v.detachKeys(),
		screen.Key{Names: screen.On("y", "ctrl+c"), Hint: "stop and leave", Help: "stop at the next safe point, then leave", Do: v.interrupt},
		screen.Key{Names: screen.On("n", "esc"), Hint: "stay", Help: "go on watching", Do: v.ask(noQuestion)},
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
	v.leaving = v.order(end)
	v.asking, v.typing, v.zoomed = noQuestion, nil, false
}
