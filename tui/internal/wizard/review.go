package wizard

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/engine/journal"
	"kwiz/steps"
	"kwiz/steps/op"
	"kwiz/tui/internal/describe"
	"kwiz/tui/internal/screen"
	"kwiz/tui/internal/widget"
)

// review shows the plan and its findings, and is the only way to a run.
type review struct {
	*Wizard
	request op.Request
	details *details // nil if the request did not come from a form
	origin  func()   // where esc leads from that form

	planning query
	plan     engine.Plan
	outline  event.Plan
	err      error
	confirm  op.Confirmation
	checks   checklist
	reveal   bool          // the next frame scrolls to the checklist's cursor
	typed    *widget.Input // the ID of a finding to override, or the name that confirms
	scroll   widget.Scroll
	laidOut  map[layout][]string // a plan for a thousand nodes is too long to lay out for every frame
}

func (w *Wizard) showReview(request op.Request, from *details) {
	w.review = &review{Wizard: w, request: request, details: from, typed: widget.NewInput("")}
	w.review.origin = w.showOperationsAt(request.Name())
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
		overridden := r.overriddenEarlier(request, plan)
		return func() {
			r.confirm = confirm
			r.checks.inherit(overridden, request.Allow)
			r.plan, r.outline, r.err, r.laidOut = plan, plan.Outline(request.Allow), err, map[layout][]string{}
			r.checks.apply(r.outline.Findings)
			r.shell.Endpoint = cmp.Or(r.outline.Endpoint, r.shell.Endpoint)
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

// overriddenEarlier lists what was overridden for the run that a resume continues. It may be called in the background.
func (w *Wizard) overriddenEarlier(r op.Request, plan engine.Plan) []event.Finding {
	if r.Name() != steps.Resume.Name || plan.Resumes == "" {
		return nil
	}
	run, _ := journal.Find(w.cluster.JournalDir(), plan.Resumes) // the plan has just been made from it
	return run.Overridden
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
		r.details = r.showDetails(r.asGiven(), r.origin)
	}
	r.shell.Show(r.details)
}

// asGiven is the request without what the checklist has overridden, which holds for this review only.
func (r *review) asGiven() op.Request {
	given := r.request.Clone()
	given.Allow = slices.DeleteFunc(slices.Clone(given.Allow),
		func(id string) bool { return slices.Contains(r.checks.added, id) })
	return given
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

// override plans again once an ID is overridden everywhere, since that may change the steps.
// Until then the typed ID stays, for its next finding.
func (r *review) override() {
	id := r.typed.Text()
	if last := r.checks.tick(r.outline.Findings, id); !last {
		r.checks.at = slices.IndexFunc(blocking(r.outline.Findings), func(f event.Finding) bool { return f.ID == id })
		r.moveCursor(0)
		return
	}
	r.request.Allow = append(slices.DeleteFunc(slices.Clone(r.request.Allow),
		func(other string) bool { return other == id }), id)
	r.reload()
}

func (r *review) moveCursor(by int) {
	open := max(1, len(blocking(r.outline.Findings)))
	r.checks.at, r.reveal = (r.checks.at+by+open)%open, true
	clear(r.laidOut)
}

// fixKeys is the key for the finding under the cursor, or else for the first that has one.
func (r *review) fixKeys() []screen.Key {
	if r.planning.open() {
		return nil
	}
	if current := r.checks.current(r.outline.Findings); current.ID != "" {
		return r.Wizard.fixKeys(current, r)
	}
	for _, f := range r.outline.Findings {
		if keys := r.Wizard.fixKeys(f, r); keys != nil && !f.Allowed {
			return keys
		}
	}
	return nil
}

func (r *review) start() {
	mode := engine.Attended
	if r.request.DryRun {
		mode = engine.DryRun
	}
	started, err := r.cluster.Start(r.plan, r.request, mode)
	if r.err = err; err == nil {
		r.host(started, r.asGiven())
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
		enter.Hint, enter.Help, enter.Do = "override", "override the finding whose ID you have typed", r.override
		enter.Commits = true
		if !slices.Contains(overridable, r.typed.Text()) {
			id := r.checks.current(r.outline.Findings).ID
			enter.Refusal = "blocked: fix the finding, or type " + id + " to override it"
		}
		keys = r.typing(overridable...)
	case r.verdict() == event.Refused:
		enter.Refusal = "this finding cannot be overridden: fix it, then press r"
	case r.confirm.Name != "":
		enter.Commits = true
		if r.typed.Text() != r.confirm.Name {
			enter.Refusal = "first type " + r.confirm.String()
		}
		keys = r.typing(r.confirm.Name)
	default:
		enter.Commits = true
	}
	next := screen.On("tab", "shift+tab").Move("next finding", "go to the next blocking finding", r.moveCursor)
	if len(blocking(r.outline.Findings)) < 2 {
		next.Refusal = "there is no other blocking finding"
	}
	back := backKey("go back to the options", r.back)
	keys.Table = slices.Concat([]screen.Key{enter, back}, r.fixKeys(), []screen.Key{
		r.quitKey(), next, screen.On("r", "ctrl+r").Do("check again", "read the cluster, and plan again", r.reload),
	}, screen.Arrows("scroll", "scroll the plan", r.scroll.Move))
	keys.Marks = describe.FindingMarks
	if r.outline.Members != nil {
		keys.Marks = slices.Concat(keys.Marks, describe.MemberMarks)
	}
	return keys
}

// typing takes one of some words. A letter keeps its meaning unless it may begin one.
func (r *review) typing(words ...string) screen.Keys {
	return screen.Keys{Type: r.typed.Type, Claims: func(character string) bool {
		begins := func(word string) bool { return strings.HasPrefix(word, character) }
		return r.typed.Text() != "" || slices.ContainsFunc(words, begins)
	}}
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
