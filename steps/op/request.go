package op

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"kwiz/engine/event"
	"kwiz/steps/config"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/release"
)

// Request is an operation with its options. The zero value asks for no operation.
// Copies share their options: call Clone before setting a Param.
type Request struct {
	options anyOptions

	Allow  []string // the IDs of the findings to override
	Ticket string
	DryRun bool // planning also looks at what a run would find out in its first, harmless steps
	Abort  bool // the runner sets it for kwiz resume --abort: only the cleanups are left to do
}

// UsageError is a request that makes no sense, whatever state the cluster is in.
type UsageError struct{ Err error }

func (e UsageError) Error() string { return e.Err.Error() }

// Usagef makes a UsageError.
func Usagef(format string, args ...any) error { return UsageError{fmt.Errorf(format, args...)} }

// own is the request's options. Those of the zero Request belong to an empty Spec.
func (r Request) own() anyOptions {
	if r.options == nil {
		return new(Spec[struct{}, struct{}]).New().options
	}
	return r.options
}

// Info describes the operation.
func (r Request) Info() Info { return r.own().info() }

// Name is the operation's, or empty.
func (r Request) Name() string { return r.Info().Name }

// Clone is a copy with options of its own.
func (r Request) Clone() Request {
	r.options = r.own().clone()
	return r
}

// Like returns r with another request's --allow, --ticket and --dry-run.
func (r Request) Like(other Request) Request {
	r.Allow, r.Ticket, r.DryRun = other.Allow, other.Ticket, other.DryRun
	return r
}

// Params are bound to the request's options.
func (r Request) Params() []Param { return r.own().params() }

// Values lists those of all Params of the chosen kinds.
func (r Request) Values(chosen func(Kind) bool) (values []string) {
	for _, p := range r.Params() {
		if chosen(p.Kind) {
			values = append(values, p.Values()...)
		}
	}
	return values
}

// Hosts lists the nodes and hosts that the request names.
func (r Request) Hosts() []string { return r.Values(Kind.NamesHosts) }

// Text is the value of the request's Param of a kind, or empty.
func (r Request) Text(kind Kind) string {
	return strings.Join(r.Values(func(k Kind) bool { return k == kind }), " ")
}

// SetArgs gives the arguments their values, in order. A list takes all that are left.
func (r Request) SetArgs(args []string) error {
	for _, p := range r.Params() {
		if p.Arg == "" {
			continue
		}
		n := min(1, len(args))
		if p.IsList() {
			n = len(args)
		}
		if err := p.Set(args[:n]...); err != nil {
			return err
		}
		args = args[n:]
	}
	return nil
}

// Form lists the wizard's fields, for the options as they are now.
func (r Request) Form(cfg *config.Config) []Field { return r.own().form(cfg) }

// ParamOf finds the Param that a field sets.
func (r Request) ParamOf(f Field) Param {
	params := r.Params()
	return params[slices.IndexFunc(params, func(p Param) bool { return p.Value == f.Value })]
}

// Complete reports whether the request has all that its operation needs.
func (r Request) Complete(cfg *config.Config) bool {
	return !slices.ContainsFunc(r.Form(cfg), func(f Field) bool { return f.Missing != "" && r.ParamOf(f).Text() == "" })
}

// Validate finds what is wrong with the request without asking the cluster. Its error is a UsageError.
func (r Request) Validate(cfg *config.Config) error {
	if err := errors.Join(r.own().validate(cfg), ValidateAllow(r.Allow)); err != nil {
		return UsageError{err}
	}
	return nil
}

// ValidateAllow refuses an ID that no finding has.
func ValidateAllow(ids []string) error {
	for _, id := range ids {
		if !slices.ContainsFunc(finding.Kinds, func(k finding.Kind) bool { return k.ID == id }) {
			return Usagef("--allow: there is no finding %q", id)
		}
	}
	return nil
}

// Confirmation is what the operator must type before the run. Its Name is empty if there is nothing.
func (r Request) Confirmation(cluster string) Confirmation { return r.own().confirm(cluster) }

// NewHosts lists the hosts that are to join.
func (r Request) NewHosts(cfg *config.Config) []config.Host { return r.own().newHosts(cfg) }

// Plan gathers the facts, checks them and plans the operation. The runner adds the rules that hold for all.
func (r Request) Plan(ctx context.Context, e *Env) (Plan, finding.List, error) {
	return r.own().plan(ctx, e)
}

// Args spells the request as arguments of kwiz.
func (r Request) Args() []string {
	args := strings.Fields(r.Name())
	for _, p := range r.Params() {
		args = append(args, p.words()...)
	}
	return slices.Concat(args, FlagArgs("--allow", strings.Join(r.Allow, ",")), FlagArgs("--ticket", r.Ticket))
}

// Title is the operation with its arguments, or with the selector that stands in for them.
func (r Request) Title() string {
	var words []string
	for _, p := range r.Params() {
		switch {
		case p.Kind.IsSnapshot() && p.Text() != "":
			if p.Flag != "" {
				words = append(words, p.Flag)
			}
			words = append(words, filepath.Base(p.Text()))
		case p.Arg != "" && p.Kind != Run, p.Kind == NodeSelector && words == nil:
			words = append(words, p.Values()...)
		}
	}
	return strings.TrimSpace(r.Name() + " " + strings.Join(words, " "))
}

// Occasion describes a snapshot that is taken ahead of the request's work.
func (r Request) Occasion() string {
	if r.Name() == "" {
		return ""
	}
	if version := r.Values(Kind.IsVersion); len(version) > 0 {
		return "before " + r.Name() + " to " + release.Reported(version[0]).String()
	}
	return "before " + r.Title()
}

// SameWork reports whether a recorded request and a given one ask for the same end state, by whatever means.
func (r Request) SameWork(given Request) bool {
	if r.Name() != given.Name() {
		return false
	}
	return slices.EqualFunc(r.Params(), given.Params(), func(a, b Param) bool {
		switch {
		case a.Kind == Command:
			return SameCommand(a.Text(), b.Text())
		case a.Kind.IsVersion():
			return release.Reported(a.Text()) == release.Reported(b.Text())
		case a.Arg != "" || a.Kind == Nodes || a.Kind == NodeSelector:
			return slices.Equal(slices.Sorted(slices.Values(a.Values())), slices.Sorted(slices.Values(b.Values())))
		}
		return true
	})
}

// SameCommand lets anything stand where the journal has redacted a secret in the recorded command.
func SameCommand(recorded, given string) bool {
	pattern := strings.ReplaceAll(regexp.QuoteMeta(recorded), regexp.QuoteMeta(event.Redacted), ".*")
	same, _ := regexp.MatchString("(?s)^"+pattern+"$", given)
	return same
}
