package wizard

import (
	"regexp"
	"slices"
	"strings"

	"kwiz/engine/event"
	"kwiz/steps"
	"kwiz/steps/op"
	"kwiz/tui/internal/screen"
)

// A fix is written for the command line; see package finding. The wizard names a form's field in the place of a
// flag, and gives one key to the first flag or kwiz command that it can act on.

// fixPart matches a command in backticks, or a flag of the operation with its verb.
var fixPart = regexp.MustCompile("`([^`]*)`|(?:([Pp]ass|[Ss]et|[Ll]eave out) )?--([a-z][a-z-]*)(?:=false)?")

// placeholder matches a word such as NAME, which stands for what the fix does not know.
var placeholder = regexp.MustCompile(`^[A-Z ]+$`)

// fieldOf finds how the form asks for a flag. Where it does not, the label is made of the flag's name.
func (w *Wizard) fieldOf(r op.Request, flag string) (_ op.Field, _ op.Param, found bool) {
	params := r.Params()
	i := slices.IndexFunc(params, func(p op.Param) bool { return p.Flag == flag })
	if i < 0 || w.session.Served && !params[i].Session {
		return op.Field{}, op.Param{}, false
	}
	p := params[i]
	for _, f := range r.Form(w.cluster.Config()) {
		if f.Value == p.Value {
			return f, p, true
		}
	}
	label := strings.ToUpper(flag[:1]) + strings.ReplaceAll(flag[1:], "-", " ")
	hint := strings.ReplaceAll(p.Usage, "`", "")
	return op.Field{Value: p.Value, Label: label, Help: "--" + flag, Hint: hint}, p, true
}

// reword returns a describe.Page's Reword. A flag that the request does not have is looked up in the other operations.
func (w *Wizard) reword(r op.Request) func(string) string {
	verbs := map[string]string{"pass": "tick", "Pass": "Tick", "leave out": "clear", "Leave out": "Clear"}
	return func(fix string) string {
		return fixPart.ReplaceAllStringFunc(w.withoutInvocation(fix), func(part string) string {
			match := fixPart.FindStringSubmatch(part)
			verb, flag := match[2], match[3]
			if flag == "" { // a command
				return part
			}
			if flag == "accept-new-host-keys" && !w.session.Served {
				return "press r to see the key and trust it"
			}
			field, _, found := w.fieldOf(r, flag)
			for _, other := range w.cluster.Operations() {
				if !found {
					field, _, found = w.fieldOf(other.New(), flag)
				}
			}
			if !found {
				return part
			}
			if inForm, differs := verbs[verb]; differs {
				verb = inForm
			}
			if verb == "" {
				return `"` + field.Label + `"`
			}
			return verb + ` the option "` + field.Label + `"`
		})
	}
}

// withoutInvocation shortens the commands that name this cluster's configuration.
func (w *Wizard) withoutInvocation(text string) string {
	invocation := strings.TrimSpace(strings.TrimSuffix(w.cluster.Command(op.Request{}), "--yes"))
	return strings.ReplaceAll(text, "`"+invocation+" ", "`kwiz ")
}

// fixKeys is the key for a finding's fix, or none. in is nil outside a review.
func (w *Wizard) fixKeys(f event.Finding, in *review) []screen.Key {
	for _, match := range fixPart.FindAllStringSubmatch(w.withoutInvocation(f.Fix), -1) {
		key := screen.On("f", "ctrl+f")
		if command, isKwiz := strings.CutPrefix(match[1], "kwiz "); isKwiz {
			if help, do := w.follow(strings.Fields(command), in); do != nil {
				return []screen.Key{key.Do(strings.Fields(help)[0], help, do)}
			}
		} else if in != nil && match[3] != "" {
			if help, do := in.setFlag(strings.ToLower(match[2]), match[3]); do != nil {
				return []screen.Key{key.Do("fix", help, do)}
			}
		}
	}
	return nil
}

// logsIn finds the log that a fix names.
func logsIn(fix string) (host, component string) {
	_, command, _ := strings.Cut(fix, "`kwiz node logs ")
	command, _, _ = strings.Cut(command, "`")
	host, component, _ = strings.Cut(command, " ")
	if component == "" {
		component = steps.LogComponents[0]
	}
	return host, component
}

// follow leads to where a kwiz command would. do is nil if the wizard has no such place.
func (w *Wizard) follow(words []string, in *review) (help string, do func()) {
	back := w.showOverview
	if in != nil {
		back = func() { w.shell.Show(in) }
	}
	if w.whyReadOnly() != "" {
		return "", nil
	}
	if host, component := logsIn("`kwiz " + strings.Join(words, " ")); host != "" {
		if _, listed := w.cluster.Config().Host(host); !listed {
			return "", nil
		}
		return "read the " + component + " log on " + host, func() { w.showNode(host, component, back) }
	}
	r, err := op.Parse(words, append([]op.Operation{steps.Resume}, w.cluster.Operations()...))
	if err != nil || in != nil && r.Name() == in.request.Name() {
		return "", nil
	}
	// A fix that needs a choice, such as which snapshot to restore, is no matter for one key.
	// One for a dead host is, but only the operator can vouch that the host is off.
	if r.Text(op.Dead) == "" && slices.ContainsFunc(words, placeholder.MatchString) {
		return "", nil
	}
	for _, p := range r.Params() {
		forDead := r.Text(op.Dead) != "" && p.Kind == op.LeavingHosts
		if p.Kind == op.Dead || placeholder.MatchString(p.Text()) {
			_ = p.Set()
		}
		if forDead && (w.downHost(p.Text()) == "" || p.Set(w.downHost(p.Text())) != nil) {
			return "", nil
		}
	}
	r.Ticket, r.DryRun = w.asked.Ticket, w.asked.DryRun
	return "plan " + r.Title(), func() { w.begin(r, back) }
}

// downHost is the named host if that does not answer, or without a name the first such etcd member's.
func (w *Wizard) downHost(name string) string {
	if w.status != nil {
		for _, n := range w.status.Nodes {
			isMember := slices.ContainsFunc(w.status.Etcd, func(m steps.MemberStatus) bool {
				return m.Host == n.Name && !m.Healthy
			})
			if n.Down && (name == "" && isMember || n.Name == name) {
				return n.Name
			}
		}
	}
	return ""
}

// setFlag turns a switch and plans again, or else goes back to the flag's field.
func (r *review) setFlag(verb, flag string) (help string, do func()) {
	request := r.request.Clone()
	field, p, found := r.fieldOf(request, flag)
	_, isSwitch := p.Value.(*bool)
	switch label := `"` + field.Label + `"`; {
	case !found || r.whyReadOnly() != "":
		return "", nil
	case isSwitch && verb == "pass" && p.Kind != op.Dead:
		return "tick the option " + label + ", and plan again", func() {
			_ = p.Set("true")
			r.request, r.details = request, nil
			r.reload()
		}
	default:
		return "edit the option " + label, func() { r.showDetails(r.asGiven(), r.origin, flag) }
	}
}
