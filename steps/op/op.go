// Package op describes operations. A Spec is all that the command line, the wizard, sessions over SSH,
// completion, hooks and resume know of one. Package steps lists the Specs and runs them.
package op

import (
	"context"
	"errors"

	"kwiz/steps/config"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/finding"
)

// Spec is an operation whose options are an O, and whose facts are an F.
// Journals keep O as JSON, so its field tags never change. Its zero value holds the defaults.
type Spec[O, F any] struct {
	Info

	Params   func(*O) []Param                      // the arguments and flags, in the order of a command line
	Form     func(*O, *config.Config) []Field      // the wizard's fields, from top to bottom
	Validate func(O, *config.Config) error         // optional; it does no I/O, since the wizard calls it at every key
	Confirm  func(O, string) Confirmation          // optional; the string is the cluster's name
	NewHosts func(O, *config.Config) []config.Host // optional; hosts that the configuration may not list yet

	// Gather does all the I/O. It begins with Env.Read or Selection.Gather. What is not in F was not read.
	// It returns a UsageError for a bad request, and a Refusal if too little can be read to make a plan.
	Gather func(context.Context, *Env, O) (F, error)
	Check  func(*cluster.Facts, O, F) finding.List // pure
	Plan   func(*Env, O, F) Plan                   // pure, and also called where findings block
}

// Info is the part of a Spec that does not depend on its options.
type Info struct {
	Name                 string // the command, such as "node add"; journals and hooks use it too
	Short, Long, Example string // the command's help

	Menu       Menu
	EtcdMenu   Menu // if set, it stands in for Menu where the configuration has only hosts of etcd
	NeedsNodes bool // such a configuration's menu leaves it out

	Lock       Lock
	Resume     Resume
	Hooks      Hooks
	Sessions   bool // an operator's session of kwiz serve may run it
	APIOnly    bool // it works through the APIs of Kubernetes and etcd alone, so Puppet is not disabled for it
	Bootstraps bool // it begins with hosts that are no cluster yet
}

// Menu is an entry in the wizard's menu.
type Menu struct {
	Group, Title, Summary string
	Key                   string // picks it in the menu and on the overview
	Points                []string
}

// MenuGroups are the menu's groups, from top to bottom.
var MenuGroups = []string{"Nodes", "Members", "Cluster", "etcd", "More"}

// Lock says how a run keeps other runs away. There is no default.
type Lock int

// The lock on the hosts works in any state of the cluster, so any two runs with a lock exclude each other.
// The Lease is what kubectl shows, and it outlasts the hosts that a run removes.
const (
	HostsAndLease   Lock = iota + 1 // without an API server, as for etcd alone, the hosts only
	LeaseIfPossible                 // for work that may begin without the API, or lose it on the way
	HostsOnly                       // for work during which the API takes no writes
	ReadOnly                        // no lock: it changes nothing, so it also needs no --yes
)

// Resume says how a run finds what an unfinished one has done.
type Resume int

// A run takes over the lock and the cleanups of the run that it continues.
const (
	FromCluster Resume = iota // the cluster shows the work, so kwiz resume and the same command again are alike
	FromJournal               // the cluster does not: kwiz resume goes by the journal, and the same command starts over
	Never                     // it leaves nothing to continue, so kwiz resume passes over it
)

// Hooks says where the operator's beforeNode and afterNode hooks run.
type Hooks int

// The before and after hooks always run around the whole plan.
const (
	AroundAllWork  Hooks = iota // for each host that the request is about, before and after all the stages
	AroundEachTurn              // around each lane of the Rolling stages
)

// Confirmation is a name that the operator must type in the wizard, before work that cannot be undone.
type Confirmation struct {
	Name    string
	Purpose string // as in "Type w1 to remove it"
}

func (c Confirmation) String() string { return c.Name + " to " + c.Purpose }

// Operation is a Spec of any options and facts.
type Operation interface {
	New() Request // with the default options
}

// New is a request with the default options.
func (s *Spec[O, F]) New() Request { return Request{options: &options[O, F]{spec: s}} }

// With is a request with the given options.
func (s *Spec[O, F]) With(o O) Request { return Request{options: &options[O, F]{s, o}} }

// OptionsOf returns a request's options, if it is for this operation.
func (s *Spec[O, F]) OptionsOf(r Request) (o O, ok bool) {
	if own, is := r.options.(*options[O, F]); is && own.spec == s {
		return own.value, true
	}
	return o, false
}

// anyOptions hides the types of a Spec from a Request.
type anyOptions interface {
	info() Info
	pointer() any
	clone() anyOptions
	params() []Param
	form(*config.Config) []Field
	validate(*config.Config) error
	confirm(cluster string) Confirmation
	newHosts(*config.Config) []config.Host
	plan(context.Context, *Env) (Plan, finding.List, error)
}

type options[O, F any] struct {
	spec  *Spec[O, F]
	value O
}

func (o *options[O, F]) info() Info        { return o.spec.Info }
func (o *options[O, F]) pointer() any      { return &o.value }
func (o *options[O, F]) clone() anyOptions { return new(*o) }

func (o *options[O, F]) params() []Param {
	if o.spec.Params == nil {
		return nil
	}
	return o.spec.Params(&o.value)
}

func (o *options[O, F]) form(cfg *config.Config) []Field {
	if o.spec.Form == nil {
		return nil
	}
	return o.spec.Form(&o.value, cfg)
}

func (o *options[O, F]) validate(cfg *config.Config) error {
	if o.spec.Validate == nil {
		return nil
	}
	return o.spec.Validate(o.value, cfg)
}

func (o *options[O, F]) confirm(cluster string) Confirmation {
	if o.spec.Confirm == nil {
		return Confirmation{}
	}
	return o.spec.Confirm(o.value, cluster)
}

func (o *options[O, F]) newHosts(cfg *config.Config) []config.Host {
	if o.spec.NewHosts == nil {
		return nil
	}
	return o.spec.NewHosts(o.value, cfg)
}

func (o *options[O, F]) plan(ctx context.Context, e *Env) (Plan, finding.List, error) {
	facts, err := o.spec.Gather(ctx, e, o.value)
	if refusal, refused := errors.AsType[Refusal](err); refused {
		return Plan{}, finding.List(refusal), nil
	}
	if err != nil {
		return Plan{}, nil, err
	}
	work := o.spec.Plan(e, o.value, facts).summarized(e.Earlier != nil)
	return work, o.spec.Check(e.Survey.Facts, o.value, facts), nil
}
