package viewer

import (
	"cmp"
	"regexp"
	"slices"

	"kwiz/engine/event"
	"kwiz/tui/internal/describe"
	"kwiz/tui/internal/screen"
	"kwiz/tui/internal/widget"
)

// Keys is the table for what is in front: a question, a search, or the run.
func (v *Viewer) Keys() screen.Keys {
	switch {
	case v.asking == whetherToLeave:
		return screen.Keys{Table: v.whetherToLeaveKeys()}
	case v.asking == whetherToTakeOver:
		return screen.Keys{Table: v.whetherToTakeOverKeys()}
	case v.asking == whetherToTake:
		return screen.Keys{Table: v.whetherToTakeKeys()}
	case v.typing != nil:
		return v.searchKeys()
	}
	answers := v.promptKeys()
	if len(v.Run.Prompts) == 0 {
		answers = append(v.offerKeys(), answers...)
		for i := range answers {
			answers[i].Hint = "" // most pods leave in a moment; see drawOffer
		}
	}
	return screen.Keys{
		Table: slices.Concat(answers, v.endKeys(), v.runKeys(), v.ViewKeys(), v.hostLogKeys()), Marks: Marks,
	}
}

// Marks are those of a run's screen.
var Marks = slices.Concat(describe.StepMarks, describe.GaugeMarks)

func (v *Viewer) hostLogKeys() []screen.Key {
	lanes := v.lanes()
	if v.HostLog == nil || len(lanes) == 0 {
		return nil
	}
	lane := lanes[max(0, v.focusAmong(lanes))]
	fix := cmp.Or(lane.Current().Failure, new(event.Failure)).Fix
	return []screen.Key{screen.On("o").Do("", "open the host's logs: kubelet, runtime, static pods", func() {
		v.HostLog(lane.Host, fix)
	})}
}

func (v *Viewer) endKeys() []screen.Key {
	if v.Run.Result == "" {
		return nil
	}
	return []screen.Key{
		screen.On("enter").Do("report", "show the report", v.Report),
		screen.On("q", "ctrl+c").Do("quit", "leave kwiz", v.Shell.Quit),
	}
}

// ViewKeys are the keys that only change the view, and do nothing to the run.
func (v *Viewer) ViewKeys() []screen.Key {
	arrows := screen.Arrows("step", "choose a step, and see its log", v.choose)
	if host := v.focused(); host != "" {
		arrows = screen.Arrows("scroll", "scroll the log", func(by int) {
			v.hold(host)
			v.log(host).Move(v.Run.Logs[host], by)
		})
	}
	back := screen.On("esc", "f").Do("", "go back to following the run", v.follow)
	switch {
	case v.chosen != nil || v.focused() != "" || v.query != nil:
		back.Hint = "follow"
	case v.Run.Result != "":
		back.Help, back.Do = "go back to the report", v.Report
	}
	findBack := func(by int) { v.find(-by) }
	next := screen.On("n", "N").Move("match", "n goes to an older match, N to a newer one", findBack).As("n N")
	if v.query == nil {
		next.Refusal = "nothing has been searched for: press /"
	}
	log := screen.On("l").Do("", "show the log in the whole window, or return", v.zoom)
	if len(v.Run.Prompts) > 0 {
		log.Hint = "log"
	}
	return slices.Concat([]screen.Key{log, back, next}, arrows, []screen.Key{
		screen.On("tab", "shift+tab").Move("pane", "go to the next pane", v.cycle),
		screen.On("/").Do("search", "search the logs in view", v.search),
	})
}

func (v *Viewer) runKeys() []screen.Key {
	pause := screen.On("p").Do("pause", "pause before the next step, or resume", func() { v.request(v.Controls.Pause) })
	switch {
	case v.Run.Result != "":
		pause.Refusal = "the run has ended"
		return []screen.Key{pause}
	case v.controlRefusal() != "":
		pause.Refusal = v.controlRefusal()
	case v.leaving || v.Run.Stopping:
		pause.Refusal = "the run is stopping"
	case v.Run.Paused:
		pause.Hint, pause.Do = "resume", func() { v.request(v.Controls.Go) }
	}
	return append([]screen.Key{pause, v.controlKey()}, v.leaveKeys()...)
}

func (v *Viewer) search() {
	v.typing, v.query = widget.NewInput(""), nil
}

func (v *Viewer) searchKeys() screen.Keys {
	cancel := func() { v.typing, v.query = nil, nil }
	stop := v.interrupt
	if v.Run.Result != "" {
		stop = v.Shell.Quit
	}
	return screen.Keys{
		Table: []screen.Key{
			screen.On("enter").Do("find", "go to the latest match", v.findLatest),
			screen.On("esc").Do("cancel", "cancel the search", cancel),
			screen.On("ctrl+c").Do("", "stop at a safe point, and leave", stop),
		},
		Type: func(key screen.Press) {
			v.typing.Type(key)
			v.query = nil
			if v.typing.Text() != "" {
				v.query = regexp.MustCompile("(?i)" + regexp.QuoteMeta(v.typing.Text()))
			}
		},
	}
}

func (v *Viewer) findLatest() {
	v.typing = nil
	if v.query == nil {
		return
	}
	for _, log := range v.logs {
		log.Follow()
	}
	v.find(-1)
}

// find searches the log that has the focus, or else the first in view with a match.
func (v *Viewer) find(direction int) {
	focused := v.focused()
	for _, lane := range v.lanes() {
		if (focused == "" || focused == lane.Host) && v.log(lane.Host).Find(v.Run.Logs[lane.Host], v.query, direction) {
			v.hold(lane.Host)
			return
		}
	}
	v.Shell.Notify("no line matches in the logs in view")
}
