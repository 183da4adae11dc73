package wizard

import (
	"slices"
	"strings"

	"kwiz/engine/event"
	"kwiz/tui/internal/describe"
	"kwiz/tui/internal/look"
	"kwiz/tui/internal/screen"
	"kwiz/tui/internal/widget"
)

type layout struct {
	part  string
	width int
}

// once remembers a part of the plan's rows, by width.
func (r *review) once(part string, layOut func(width int) []string) func(int) []string {
	return func(width int) []string {
		key := layout{part, width}
		if _, known := r.laidOut[key]; !known {
			r.laidOut[key] = layOut(width)
		}
		return r.laidOut[key]
	}
}

func (r *review) Draw(f screen.Frame) screen.View {
	view := screen.View{Title: "Planning · " + r.request.Title(), Vitals: r.vitals(f)}
	f.Reword = r.reword(r.request)
	switch {
	case r.planning.open() || f.Early:
		spinner := busy(f, &r.planning, "Reading the cluster, and planning")
		view.Body = centered(f, append([]string{spinner, f.Dim.Render("Nothing is being changed.")}, r.waits(f)...)...)
		return view
	case r.err != nil:
		rows := f.Inside(f.Width).Trouble(r.err.Error())
		view.Body = r.scroll.Draw(f.Theme, look.Alert("Cannot continue", f.Bad), rows, f.Width, f.Height)
		return view
	}
	view.Title = "Review · " + r.outline.Title
	decision := r.drawDecision(f)
	view.Body = append(r.drawPlan(f, f.Height-len(decision)), decision...)
	return view
}

// drawPlan has what will change, the findings, the members and the forecast, and then the steps. These get a box
// of their own beside the rest in a wide window, where the arrows scroll whichever is longer.
func (r *review) drawPlan(f screen.Frame, height int) []string {
	risks := r.once("risks", func(width int) []string {
		page := f.Inside(width)
		summary := page.WillChange(r.outline.Preview)
		findings, cursor := r.checks.draw(f, page, r.outline.Findings)
		if r.reveal {
			cursor += len(look.Paragraphs(summary, findings)) - len(findings)
			r.scroll.Reveal(cursor, cursor+4, height)
			r.reveal = false
		}
		return look.Paragraphs(summary, findings, page.Membership(r.outline.Members),
			page.Versions(r.outline.Versions), page.ForecastDigest(r.outline.Forecast))
	})
	plan := r.once("plan", func(width int) []string {
		page := f.Inside(width)
		switch {
		case len(r.outline.Stages) > 0:
			heading := f.Strong.Render("Steps") + f.Dim.Render(" · "+describe.PlanSize(r.outline))
			return look.Paragraphs(append([]string{heading}, page.Plan(r.outline)...), page.Edits(r.outline.Edits))
		case r.verdict() == event.Refused:
			return page.Aside("kwiz cannot make a plan until the blocking findings are fixed.")
		}
		return page.Aside("The cluster is already in the requested state.")
	})

	box := f.Box("Plan", true)
	box.Note = f.FindingTotal(r.outline.Findings)
	left := f.Width * 11 / 20
	if f.Width < wide || len(risks(left)) == 0 {
		return r.scroll.Draw(f.Theme, box, look.Paragraphs(risks(f.Width), plan(f.Width)), f.Width, height)
	}
	return r.scroll.DrawBoth(f.Theme, height,
		widget.Pane{Box: box, Rows: risks(left), Width: left},
		widget.Pane{Box: f.Box("Steps and file changes", false), Rows: plan(f.Width - left), Width: f.Width - left})
}

func (r *review) drawDecision(f screen.Frame) []string {
	page := f.Inside(f.Width)
	var box look.Box
	rows := look.Hang(f.Dim.Render("as a command:")+" ", f.Text, r.cluster.Command(r.request), page.Width)
	input := f.Accent.Bold(true).Render("❯ ") + r.typed.Draw(f.Theme, "", true, page.Width-2)
	switch current := r.checks.current(r.outline.Findings); {
	case r.overridable() != nil:
		box = look.Alert("✗ Blocked", f.Bad)
		rows = slices.Concat(page.Say("Fix the finding and press r. To override it for "+current.Object+","),
			page.Say("type "+current.ID+" and press enter."), []string{input})
	case r.verdict() == event.Refused:
		_, final := describe.Blockers(r.outline.Findings)
		box = look.Alert("✗ Blocked", f.Bad)
		rows = page.Say("kwiz does not let you override " + strings.Join(final, " or ") +
			". Follow the fix above and press r, or press esc to change the options.")
	case r.verdict() == event.Already:
		box = look.Alert("✓ Nothing to do", f.Good)
	case r.confirm.Name != "":
		box = look.Alert("Confirm", f.Warn)
		rows = slices.Concat(rows, page.Say("Type "+r.confirm.String()+", then press enter."))
		if rows = append(rows, input); r.typed.Text() == r.confirm.Name {
			box.Foot = f.Hint("enter", "start")
		}
	default:
		box = look.Alert("Ready to start", f.Good)
		box.Foot = f.Hint("enter", "start")
	}
	stays := func(pod event.PodForecast) bool { return pod.Outcome == event.Stays }
	if r.verdict() == "" && slices.ContainsFunc(r.outline.Forecast, stays) {
		rows = append(look.Hang("", f.Warn, "The drain will wait for the pods that cannot be evicted. "+
			"You can skip or delete each one then.", page.Width), rows...)
	}
	keys := r.Keys()
	for _, key := range r.fixKeys() {
		if box.Foot == "" {
			box.Foot = f.Hint(keys.Label(key), key.Help)
		}
	}
	rows = rows[max(0, len(rows)-f.Height/3):]
	return box.Draw(rows, f.Width, len(rows)+look.BoxRows)
}
