package wizard

import (
	"cmp"
	"errors"
	"slices"

	"kwiz/steps/config"
	"kwiz/steps/op"
	"kwiz/tui/internal/form"
	"kwiz/tui/internal/look"
	"kwiz/tui/internal/screen"
)

// details asks for an operation's options, and judges them at every key.
type details struct {
	*Wizard
	base      op.Request
	back      func()
	form      form.Form
	questions []question
	mirror    query
	newHost   config.Host // what is known of the new host that is named

	rejected string // the command that planning turned down
	reason   error
}

// A question is a row of the form.
type question struct {
	field  op.Field // as the form began
	param  int      // its index among the request's
	widget form.Field
	read   reader
}

// A reader returns the values of a row, and brings its widget up to date. r has those of the rows above.
type reader func(r op.Request) ([]string, error)

// missingField is a field that has yet to be filled in.
type missingField struct {
	field form.Field
	what  string
}

func (l missingField) Error() string { return l.what }

// showDetails starts at the field of a flag, if one is named, and adds that field if the form lacks it.
func (w *Wizard) showDetails(r op.Request, back func(), flag ...string) *details {
	w.ensureStatus()
	d, fields := &details{Wizard: w, base: r, back: back}, r.Form(w.cluster.Config())
	var wanted op.Field
	if len(flag) > 0 {
		wanted, _, _ = w.fieldOf(r, flag[0])
		if !slices.ContainsFunc(fields, func(f op.Field) bool { return f.Value == wanted.Value }) {
			fields = append(fields, wanted)
		}
	}
	for _, field := range fields {
		p := r.ParamOf(field)
		hasNoChoice := p.Kind == op.Command && len(w.cluster.Config().Commands) == 0
		if w.session.Served && p.Flag != "" && (!p.Session || hasNoChoice) {
			continue
		}
		q := question{field: field}
		q.param = slices.IndexFunc(r.Params(), func(o op.Param) bool { return o.Value == p.Value })
		q.widget, q.read = d.widgetFor(p, &q.field)
		d.questions = append(d.questions, q)
		d.addRow(q.field, q.widget)
		if field.Value == wanted.Value || p.Kind == op.Dead && wanted.Value == nil && d.silentHost(r) != "" {
			d.form.Focus(q.widget)
		}
	}
	ticket := op.Field{Label: "Ticket", Help: "recorded in the journal and the admin log", Apart: true}
	d.addRow(ticket, form.NewText(r.Ticket, "optional"))
	w.shell.Show(d)
	return d
}

// silentHost names a leaving host that does not answer, unless the request says that it is dead.
func (d *details) silentHost(r op.Request) string {
	if r.Text(op.Dead) != "" {
		return ""
	}
	for _, name := range r.Values(func(k op.Kind) bool { return k == op.LeavingHosts }) {
		// Reading a host that has just lost power takes half a minute.
		if n := d.nodeNamed(name); n.Down || n.APIDown && d.status.Surveying {
			return name
		}
	}
	return ""
}

func (d *details) addRow(f op.Field, widget form.Field) {
	apart := f.Apart && len(d.form.Rows) > 0
	d.form.Rows = append(d.form.Rows, form.Row{Label: f.Label, Help: f.Help, Field: widget, Apart: apart})
}

// request is what the form says now, and the first thing that is wrong with it.
func (d *details) request() (r op.Request, err error) {
	r = d.base.Clone()
	r.Ticket = d.form.Rows[len(d.form.Rows)-1].Field.(*form.Text).Text()
	for _, q := range d.questions {
		p := r.Params()[q.param]
		values, problem := q.read(r)
		if invalid := p.Set(values...); invalid != nil {
			problem = errors.New(cmp.Or(q.field.Invalid, invalid.Error()))
		}
		if missing := d.fieldNow(r, p, q.field).Missing; len(values) == 0 && missing != "" {
			problem = missingField{q.widget, missing}
		}
		if err == nil {
			err = problem
		}
	}
	if err == nil {
		err = r.Validate(d.cluster.Config())
	}
	return r, err
}

// fieldNow is a field as the operation asks for it now: whether an address is needed depends on the name above it.
func (d *details) fieldNow(r op.Request, p op.Param, was op.Field) op.Field {
	for _, f := range r.Form(d.cluster.Config()) {
		if f.Value == p.Value {
			return f
		}
	}
	return was
}

// reject shows why planning turned a request down, until the form says something else.
func (d *details) reject(reason error) {
	r, _ := d.request()
	d.rejected, d.reason = d.cluster.Command(r), reason
}

func (d *details) submit() {
	r, err := d.request()
	var lacking missingField
	switch {
	case errors.As(err, &lacking):
		d.form.Focus(lacking.field)
		d.shell.Notify("still needed: " + lacking.what)
	case err != nil:
		d.shell.Notify(err.Error())
	default:
		d.showReview(r, d)
		d.review.origin = d.back
	}
}

func (d *details) Keys() screen.Keys {
	_, _ = d.request() // fast keys come with no frame between them to bring the fields up to date
	keys := d.form.Keys()
	keys.Table = slices.Concat(
		[]screen.Key{screen.On("enter").Do("plan", "see the plan; nothing changes yet", d.submit)},
		keys.Table,
		[]screen.Key{backKey("go back", d.back), d.quitKey()},
	)
	return keys
}

func (d *details) Draw(f screen.Frame) screen.View {
	r, err := d.request()
	page, command := f.Inside(f.Width), d.cluster.Command(r)
	if err == nil && command == d.rejected {
		err = d.reason
	}
	box, rows := f.Box("As a command", false), look.Hang(f.Dim.Render("$")+" ", f.Text, command, page.Width)
	switch {
	case d.silentHost(r) != "":
		advice := d.silentHost(r) + " does not answer. If the host is powered off, " + d.reword(r)("pass --dead.")
		box, rows = look.Alert("Is it dead?", f.Warn), page.Say(advice)
	case errors.As(err, new(missingField)):
		box, rows = f.Box("Still needed", false), page.Say(err.Error())
	case err != nil:
		box, rows = look.Alert("Invalid", f.Bad), page.Trouble(err.Error())
	}
	bottom := look.BoxRows + min(len(rows), f.Height/4)
	entry, height := d.entryOf(r), f.Height-bottom
	left, about := f.Width, []string(nil)
	if f.Width >= wide {
		left = f.Width * 3 / 5
		about = entry.draw(f, f.Width-left, height)
	}
	top := look.Beside(d.form.Draw(f.Theme, f.Box("Details", true), left, height), about)
	return screen.View{Title: entry.Title, Vitals: d.vitals(f), Body: append(top, box.Draw(rows, f.Width, bottom)...)}
}
