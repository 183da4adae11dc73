package viewer

import (
	"fmt"
	"slices"
	"strings"

	"kwiz/engine/event"
	"kwiz/tui/internal/look"
	"kwiz/tui/internal/screen"
)

// front is the index of the prompt that the keys answer.
func (v *Viewer) front() int {
	return max(0, slices.IndexFunc(v.Run.Prompts, func(p event.Event) bool { return p.Seq == v.prompt }))
}

func (v *Viewer) promptKeys() []screen.Key {
	prompts := v.Run.Prompts
	answer := func(name string, choice event.Choice, help string) screen.Key {
		key := screen.Key{Names: screen.On(name), Hint: string(choice), Help: help, Do: func() { v.answer(choice) }}
		key.Commits = len(prompts) > 0 && v.controlRefusal() == ""
		switch {
		case len(prompts) == 0:
			key.Refusal = "no step has failed"
		case v.controlRefusal() != "":
			key.Refusal = v.controlRefusal()
		case !slices.Contains(prompts[v.front()].Choices, choice):
			key.Refusal = "it is not safe to " + string(choice) + " this step"
		}
		return key
	}
	keys := []screen.Key{
		answer("r", event.Retry, "retry the failed step"),
		answer("s", event.Skip, "skip the failed step, where that is safe"),
		answer("a", event.Abort, "end the run, and undo its temporary changes (cordons, taints)"),
	}
	if offers := v.offerKeys(); len(prompts) > 0 && len(offers) > 0 {
		keys[0].Hint, keys[0].Help = "more time", "continue the drain, with a new timeout"
		keys = slices.Replace(keys, 1, 2, offers...)
	}
	if len(prompts) > 1 {
		keys = append(keys, screen.On("left", "right").Move("failure", "see another failure", func(by int) {
			v.prompt = prompts[(v.front()+by+len(prompts))%len(prompts)].Seq
			v.follow()
		}).As("←→"))
	}
	return keys
}

func (v *Viewer) answer(choice event.Choice) {
	v.follow()
	v.request(func() error { return v.Controls.Answer(v.Run.Prompts[v.front()].Seq, choice) })
}

// drawPrompt takes the height that it needs, up to most.
func (v *Viewer) drawPrompt(f screen.Frame, most int) []string {
	if len(v.Run.Prompts) == 0 {
		return nil
	}
	prompt := v.Run.Prompts[v.front()]
	if f.Early && prompt.Seq > v.shown {
		return nil
	}
	v.shown = max(v.shown, prompt.Seq)
	failure := prompt.Failure
	var offers []string
	for _, key := range v.promptKeys() {
		if key.Refusal == "" && key.Do != nil {
			offers = append(offers, f.Selected.Render(" "+key.Names[0]+" ")+" "+key.Hint)
		}
	}
	if len(offers) == 0 {
		offers = []string{f.Dim.Render("The run waits for an operator's answer.")}
	}
	offers = slices.Insert(offers, len(offers)-1, f.Selected.Render(" l ")+" log")
	if v.HostLog != nil && strings.Contains(failure.Fix, "kwiz node logs") {
		offers = slices.Insert(offers, len(offers)-1, f.Selected.Render(" o ")+" host log")
	}
	if f.Early {
		offers = nil
	}

	// The output is cut first, because the log has it too.
	page := f.Inside(f.Width)
	keys := look.Flow(offers, "  ", page.Width)
	if len(keys) == 0 {
		keys = []string{""}
	}
	room := most - look.BoxRows - 1 - len(keys)
	rows := page.Failure(failure, 0)
	for lines := 1; lines <= f.Height/7 && len(page.Failure(failure, lines)) <= room; lines++ {
		rows = page.Failure(failure, lines)
	}
	if len(rows) > room {
		rows = append(rows[:room-1], f.Dim.Render("… the log has the rest"))
	}
	rows = slices.Concat(rows, []string{""}, keys)

	box := look.Alert("✗ Failed: "+look.Dotted(failure.Host, failure.Title), f.Bad)
	if count := len(v.Run.Prompts); count > 1 {
		box.Note = f.Strong.Render(fmt.Sprintf("← %d of %d →", v.front()+1, count))
	}
	return box.Draw(rows, f.Width, len(rows)+look.BoxRows)
}
