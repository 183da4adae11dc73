package wizard

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/steps"
	"kwiz/steps/op"
	"kwiz/tui/internal/describe"
	"kwiz/tui/internal/look"
	"kwiz/tui/internal/screen"
	"kwiz/tui/internal/widget"
)

// review shows the plan and its findings, and is the only way to a run.
type review struct {
	*Wizard
	request op.Request
	details *details // nil if the request did not come from a form

	planning query
	plan     engine.Plan
	outline  event.Plan
	err      error
	confirm  op.Confirmation
	typed    *widget.Input // the ID of a finding to override, or the name that confirms
	scroll   widget.Scroll
	laidOut  map[layout][]string // a plan for a thousand nodes is too long to lay out for every frame
}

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

func (w *Wizard) showReview(request op.Request, from *details) {
	w.review = &review{Wizard: w, request: request, details: from, typed: widget.NewInput("")}
	w.shell.Show(w.review)
	w.review.reload()
}

func (r *review) reload() {
	request := r.request
	r.typed.Set("") // it was typed for another plan
	r.startQuery(&r.planning, func(ctx context.Context) func() {
		plan, err := r.cluster.Plan(ctx, request)
		var confirm op.Confirmation
		if err == nil {
			confirm, err = r.confirmationOf(request, plan)
		}
		return func() {
			r.confirm = confirm
			r.plan, r.outline, r.err, r.laidOut = plan, plan.Outline(request.Allow), err, map[layout][]string{}
			switch {
			case !errors.As(err, new(op.UsageError)):
				r.offerKeys(r, r.reload)
			case r.details == nil && len(r.runs) == 0 && r.asked.Name() != "":
				r.usageError = err
				r.shell.Quit()
			case request.Name() != steps.Resume.Name: // which has no details to correct
				r.back()
				r.details.reject(err)
			}
		}
	})
}

func (r *review) back() {
	if r.planning.open() {
		r.planning.drop()
		r.err = context.Canceled
	}
	if r.request.Name() == steps.Resume.Name {
		r.showOverview()
		return
	}
	if r.details == nil {
		r.details = r.showDetails(r.request)
	}
	r.shell.Show(r.details)
}

// verdict is Refused or Already if the plan cannot be run, else empty.
func (r *review) verdict() event.Result {
	switch {
	case r.planning.open() || r.err != nil:
		return ""
	case event.Blocked(r.outline.Findings):
		return event.Refused
	case len(r.outline.Stages) == 0:
		return event.Already
	}
	return ""
}

// overridable are the IDs that are worth typing: none while something blocks for good.
func (r *review) overridable() []string {
	overridable, final := describe.Blockers(r.outline.Findings)
	if len(final) > 0 || r.verdict() != event.Refused {
		return nil
	}
	return overridable
}

// override plans again, since what is allowed may change the steps.
func (r *review) override() {
	r.request.Allow = append(slices.Clone(r.request.Allow), r.typed.Text())
	r.reload()
}

func (r *review) start() {
	mode := engine.Attended
	if r.request.DryRun {
		mode = engine.DryRun
	}
	started, err := r.cluster.Start(r.plan, r.request, mode)
	if r.err = err; err == nil {
		r.host(started, r.request)
	}
}

func (r *review) Keys() screen.Keys {
	var keys screen.Keys
	enter := screen.On("enter").Do("start", "run this plan", r.start)
	switch overridable := r.overridable(); {
	case r.whyReadOnly() != "":
		enter.Refusal = r.whyReadOnly()
	case r.planning.open():
		enter.Refusal = "the plan is not ready yet"
	case r.err != nil:
		enter.Refusal = "there is no plan to start"
	case r.verdict() == event.Already:
		enter.Hint, enter.Help, enter.Do = "overview", "go to the overview", r.showOverview
	case overridable != nil:
		enter.Hint, enter.Help, enter.Do = "allow", "lift the finding whose ID is typed", r.override
		enter.Commits = true
		if !slices.Contains(overridable, r.typed.Text()) {
			enter.Refusal = "blocked: fix it, or type " + overridable[0] + " to accept the risk"
		}
		keys = r.typing(overridable...)
	case r.verdict() == event.Refused:
		enter.Refusal = "blocked, and there is no way around: fix it, then press r"
	case r.confirm.Name != "":
		enter.Commits = true
		if r.typed.Text() != r.confirm.Name {
			enter.Refusal = "first type " + r.confirm.String()
		}
		keys = r.typing(r.confirm.Name)
	default:
		enter.Commits = true
	}
	keys.Table = slices.Concat([]screen.Key{enter}, r.repairKeys(r.outline.Findings, r.request.Name()), []screen.Key{
		backKey("go back, and change nothing", r.back),
		r.quitKey(),
		screen.On("r", "ctrl+r").Do("look again", "look at the cluster, and plan again", r.reload),
	}, screen.Arrows("scroll", "scroll the plan", r.scroll.Move))
	return keys
}

// typing takes one of some words. A letter keeps its meaning unless it may begin one.
func (r *review) typing(words ...string) screen.Keys {
	return screen.Keys{Type: r.typed.Type, Claims: func(character string) bool {
		begins := func(word string) bool { return strings.HasPrefix(word, character) }
		return r.typed.Text() != "" || slices.ContainsFunc(words, begins)
	}}
}

func (r *review) Draw(f screen.Frame) screen.View {
	view := screen.View{Title: "Planning", Vitals: r.vitals(f)}
	switch {
	case r.planning.open() || f.Early:
		spinner := busy(f, &r.planning, "Looking at the cluster, and planning")
		view.Body = centered(f, append([]string{spinner, f.Dim.Render("Nothing is being changed.")}, r.waits(f)...)...)
		return view
	case r.err != nil:
		rows := f.Inside(f.Width).Trouble(r.err.Error())
		view.Body = r.scroll.Draw(f.Theme, look.Alert("Cannot go on", f.Bad), rows, f.Width, f.Height)
		return view
	}
	view.Title = "Review · " + r.outline.Title
	decision := r.drawDecision(f)
	view.Body = append(r.drawPlan(f, f.Height-len(decision)), decision...)
	return view
}

// drawPlan keeps members, findings, forecast and plan in one scrolling box, with what blocks
// on top. Only where the first three fit beside the plan do they get a box of their own.
func (r *review) drawPlan(f screen.Frame, height int) []string {
	findings := r.outline.Findings
	box, total := f.Box("Plan", true), f.FindingTotal(findings)
	if len(r.outline.Stages) > 0 {
		box.Title += f.Dim.Render(" · " + describe.PlanSize(r.outline))
	}
	risks := r.once("risks", func(width int) []string {
		page := f.Inside(width)
		forecast := page.ForecastDigest(r.outline.Forecast)
		changes := look.Paragraphs(page.Versions(r.outline.Versions), page.Membership(r.outline.Members))
		if r.verdict() == event.Refused {
			return look.Paragraphs(page.Findings(findings), changes, forecast)
		}
		return look.Paragraphs(changes, page.Findings(findings), forecast)
	})
	plan := r.once("plan", func(width int) []string {
		page := f.Inside(width)
		switch {
		case len(r.outline.Stages) > 0:
			return look.Paragraphs(page.Edits(r.outline.Edits), page.Plan(r.outline))
		case r.verdict() == event.Refused:
			return page.Aside("There is no plan while this stands in the way.")
		}
		return page.Aside("The cluster is as you ask already.")
	})

	left := f.Width / 2
	if beside := risks(f.Width - left); f.Width >= wide && len(beside) <= height-look.BoxRows {
		aside := f.Box("Findings", false)
		if r.outline.Members != nil {
			aside = f.Box("Members and findings", false)
		}
		if r.outline.Members == nil && (r.outline.Forecast != nil || r.outline.Versions != nil) {
			aside = f.Box("What to expect", false)
		}
		if aside.Note = total; len(beside) == 0 {
			aside.Note, beside = "", []string{total}
		}
		steps := r.scroll.Draw(f.Theme, box, plan(left), left, height)
		return look.Beside(steps, aside.Draw(beside, f.Width-left, height))
	}
	box.Note = total
	return r.scroll.Draw(f.Theme, box, look.Paragraphs(risks(f.Width), plan(f.Width)), f.Width, height)
}

func (r *review) drawDecision(f screen.Frame) []string {
	page := f.Inside(f.Width)
	var box look.Box
	var rows []string
	input := f.Accent.Bold(true).Render("❯ ") + r.typed.Draw(f.Theme, "", true, page.Width-2)
	switch overridable := r.overridable(); {
	case overridable != nil:
		box = look.Alert("✗ Blocked", f.Bad)
		ids := strings.Join(overridable, " and then ")
		rows = append(page.Say("Fix it and look again, or accept the risk: type "+ids+"."), input)
	case r.verdict() == event.Refused:
		_, final := describe.Blockers(r.outline.Findings)
		box, rows = look.Alert("✗ Blocked", f.Bad), page.Say("There is no way around "+strings.Join(final, " and ")+
			". Fix it and look again, or go back and ask for something else.")
	case r.verdict() == event.Already:
		box = look.Alert("✓ Nothing to do", f.Good)
	case r.confirm.Name != "":
		box, rows = look.Alert("Confirm", f.Warn), append(page.Say("Type "+r.confirm.String()+"."), input)
		if r.typed.Text() == r.confirm.Name {
			box.Foot = f.Hint("enter", "starts it")
		}
	default:
		box = look.Alert("Ready to start", f.Good)
		box.Foot = f.Hint("enter", "starts it")
	}
	rows = append(look.Hang(f.Dim.Render("$")+" ", f.Text, r.cluster.Command(r.request), page.Width), rows...)
	rows = rows[max(0, len(rows)-f.Height/3):]
	return box.Draw(rows, f.Width, len(rows)+look.BoxRows)
}

// confirmationOf may be called in the background. A resume needs what the run that it continues needed,
// except that an abort only undoes temporary changes.
func (w *Wizard) confirmationOf(r op.Request, plan engine.Plan) (_ op.Confirmation, err error) {
	if o, resumes := steps.Resume.OptionsOf(r); resumes && !o.Abort && plan.Resumes != "" {
		if r, err = w.cluster.RequestOf(plan.Resumes); err != nil || r.Abort {
			return op.Confirmation{}, err
		}
	}
	typeable := strings.TrimSpace(event.Plain(w.cluster.Config().Name))
	return r.Confirmation(cmp.Or(typeable, "cluster")), nil
}
