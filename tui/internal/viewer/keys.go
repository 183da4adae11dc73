package viewer

import (
	"slices"

	"kwiz/tui/internal/screen"
)

// Keys is the table for what is in front: a question, a search, or the run.
func (v *Viewer) Keys() screen.Keys {
	switch {
	case v.asking == whetherToLeave:
		return screen.Keys{Table: v.whetherToLeaveKeys()}
	case v.asking == whetherToTakeOver:
		return screen.Keys{Table: v.whetherToTakeOverKeys()}
	case v.typing != nil:
		return v.searchKeys()
	}
	return screen.Keys{Table: slices.Concat(v.promptKeys(), v.endKeys(), v.viewKeys(), v.runKeys())}
}

func (v *Viewer) endKeys() []screen.Key {
	if v.Run.Result == "" {
		return nil
	}
	return []screen.Key{
		{Names: screen.On("enter"), Hint: "report", Help: "show the report", Do: v.Report},
		{Names: screen.On("q", "ctrl+c"), Hint: "quit", Help: "leave kwiz", Do: v.Shell.Quit},
	}
}

func (v *Viewer) viewKeys() []screen.Key {
	arrows := screen.Arrows("step", "choose a step, and see its log", v.choose)
	if host := v.focused(); host != "" {
		arrows = screen.Arrows("scroll", "scroll the log", func(by int) {
			v.hold(host)
			v.log(host).Move(v.Run.Logs[host], by)
		})
	}
	back := screen.Key{Names: screen.On("esc", "f"), Help: "go back to following the run", Do: v.follow}
	switch {
	case v.chosen != nil || v.focused() != "" || v.query != nil:
		back.Hint = "follow"
	case v.Run.Result != "":
		back.Help, back.Do = "go back to the report", v.Report
	}
	next := screen.Key{Names: screen.On("n", "N"), Label: "n N", Hint: "match", Help: "go to the match before, or after", Move: func(by int) { v.find(-by) }}
	if v.query == nil {
		next.Refusal = "nothing has been searched for: press /"
	}
	log := screen.Key{Names: screen.On("l"), Help: "give the log the whole window, or give it back", Do: v.zoom}
	if len(v.Run.Prompts) > 0 {
		log.Hint = "log"
	}
	return slices.Concat([]screen.Key{log, back, next}, arrows, []screen.Key{
		{Names: screen.On("tab", "shift+tab"), Hint: "pane", Help: "go to the next pane", Move: v.cycle},
		{Names: screen.On("/"), Hint: "search", Help: "search the logs in view", Do: v.search},
	})
}

func (v *Viewer) runKeys() []screen.Key {
	pause := screen.Key{Names: screen.On("p"), Hint: "pause", Help: "pause before the next step, or go on", Do: func() { v.order(v.Controls.Pause) }}
	switch {
	case v.Run.Result != "":
		pause.Refusal = "the run has ended"
		return []screen.Key{pause}
	case v.controlRefusal() != "":
		pause.Refusal = v.controlRefusal()
	case v.leaving || v.Run.Stopping:
		pause.Refusal = "the run is stopping"
	case v.Run.Paused:
		pause.Hint, pause.Do = "go on", func() { v.order(v.Controls.Go) }
	}
	return append([]screen.Key{pause, v.controlKey()}, v.leaveKeys()...)
}
