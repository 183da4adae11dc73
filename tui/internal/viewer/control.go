package viewer

import (
	"kwiz/engine/event"
	"kwiz/tui/internal/describe"
	"kwiz/tui/internal/look"
	"kwiz/tui/internal/screen"
)

// control tracks which user may answer, pause and stop the run.
type control struct {
	holder  string // empty while any operator may take it
	changed bool   // control has changed hands
}

func (c *control) apply(e event.Event) {
	switch {
	case e.Type == event.RunStart && e.Header != nil:
		*c = control{holder: e.Header.Operator}
	case e.Type == event.Driver:
		*c = control{holder: e.Text, changed: true}
	}
}

func (v *Viewer) inControl() bool {
	me := v.Controls.User()
	return !me.ViewOnly && me.Name == v.control.holder
}

// controlRefusal says why the keys that act on the run are refused, or is empty.
func (v *Viewer) controlRefusal() string {
	switch {
	case v.Controls == nil:
		return ""
	case v.Controls.User().ViewOnly:
		return "a viewer can change nothing"
	case v.control.holder != "" && !v.inControl():
		return describe.Person(v.control.holder) + " has control of this run. Press t to take it."
	}
	return ""
}

func (v *Viewer) controlKey() screen.Key {
	take := screen.On("t").Do("", "take control: answer prompts, pause and stop", v.takeOver)
	switch {
	case v.inControl():
		handOver := func() { v.request(v.Controls.HandOver) }
		return screen.On("h").Do("", "release control, so that another operator can take it", handOver)
	case v.Controls.User().ViewOnly:
		take.Refusal = v.controlRefusal()
	case v.control.holder != "":
		take.Do = v.ask(whetherToTakeOver)
	}
	return take
}

func (v *Viewer) takeOver() {
	v.asking = noQuestion
	v.request(v.Controls.TakeOver)
}

func (v *Viewer) whetherToTakeOverKeys() []screen.Key {
	return []screen.Key{
		screen.On("y").Do("take control", "take control of this run", v.takeOver),
		screen.On("n", "esc", "ctrl+c").Do("watch", "keep watching", v.ask(noQuestion)),
	}
}

func (v *Viewer) drawWhetherToTakeOver(f screen.Frame, behind []string) []string {
	return v.drawQuestion(f, behind, "Take control?", []string{
		v.drawHolder(f) + " has control of this run.", "The journal will record that you took it.",
	})
}

func (v *Viewer) drawHolder(f screen.Frame) string {
	if v.control.holder == "" {
		return f.Warn.Bold(true).Render("No operator")
	}
	return f.Strong.Render(look.Shorten(describe.Person(v.control.holder), f.Width/3))
}

// drawControl draws a row that says who has control. A user who has had control from the start needs none.
func (v *Viewer) drawControl(f screen.Frame) []string {
	if v.Controls == nil || v.Run.Result != "" || v.inControl() && !v.control.changed {
		return nil
	}
	mark, holder, offer := f.Dim.Render("○"), v.drawHolder(f)+" has control", f.Hint("t", "take control")
	switch {
	case v.inControl():
		mark, holder, offer = f.Good.Render("●"), f.Strong.Render("You")+" have control", f.Hint("h", "release control")
	case v.Controls.User().ViewOnly:
		offer = f.Dim.Render("read-only: you have a viewer's key")
	case v.control.holder == "":
		holder += ". Press t to take it."
	}
	return []string{look.Spread(" "+mark+" "+holder, offer+" ", f.Width)}
}

// question is a dialog in front of the run.
type question int

const (
	noQuestion question = iota
	whetherToLeave
	whetherToTakeOver
	whetherToTake // an offer
)

func (v *Viewer) ask(q question) func() { return func() { v.asking = q } }

// leaveKeys never stop a run for a user without control, unless they are asked and say so.
func (v *Viewer) leaveKeys() []screen.Key {
	if v.controlRefusal() != "" {
		return []screen.Key{screen.On("q", "ctrl+c", "d").Do("leave", "leave; the run continues", v.Shell.Quit)}
	}
	quit := screen.On("q").Do("stop", "stop the run and leave; asks first", v.ask(whetherToLeave))
	stop := screen.On("ctrl+c").Do("", "stop at a safe point; press it twice to stop at once", v.interrupt)
	switch {
	case v.leaving:
		quit.Refusal = "the run is stopping; ctrl+c ends it at once, without cleanup"
	case !v.inControl():
		stop.Help, stop.Do = "", quit.Do
	}
	return append([]screen.Key{quit, stop}, v.detachKeys()...)
}

func (v *Viewer) detachKeys() []screen.Key {
	if v.Carries {
		return nil
	}
	return []screen.Key{screen.On("d").Do("detach", "leave; the run continues", v.Shell.Quit)}
}

func (v *Viewer) whetherToLeaveKeys() []screen.Key {
	return append(v.detachKeys(),
		screen.On("y", "ctrl+c").Do("stop and leave", "stop at the next safe point, then leave", v.interrupt),
		screen.On("n", "esc").Do("stay", "keep watching", v.ask(noQuestion)),
	)
}

func (v *Viewer) drawWhetherToLeave(f screen.Frame, behind []string) []string {
	text := []string{
		"Steps that cannot be interrupted finish first.", "Then kwiz undoes its temporary changes (cordons, taints).",
	}
	if !v.Carries {
		text = append(text, "", "Or detach: the run continues until it needs an answer.")
	}
	return v.drawQuestion(f, behind, "Stop the run and leave?", text)
}

func (v *Viewer) drawQuestion(f screen.Frame, behind []string, title string, text []string) []string {
	var answers string
	for _, key := range v.Keys().Table {
		if !f.Early {
			answers += f.Hint(key.Names[0], key.Hint) + "   "
		}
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
