// Package wizard leads from overview through operation, details and review to a
// run and its report. Each screen is a file, and shows the next one itself.
package wizard

import (
	"context"
	"slices"
	"time"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/engine/journal"
	"kwiz/engine/live"
	"kwiz/engine/remote"
	"kwiz/steps"
	"kwiz/steps/config"
	"kwiz/steps/op"
	"kwiz/tui/internal/screen"
)

// Cluster is what the wizard uses of a *steps.Cluster.
type Cluster interface {
	Config() *config.Config
	Practice() bool
	Operations() []op.Operation
	Spares() []config.Host
	Watch(context.Context) steps.Watch
	Logs(context.Context, steps.LogRequest, func(line string)) error
	Check(ctx context.Context, hosts ...string) ([]event.Finding, error)
	Upgrades(context.Context) []string
	Snapshots() []steps.Snapshot
	Plan(context.Context, op.Request) (engine.Plan, error)
	UnknownKeys() map[string]*remote.UnknownKeyError
	Secrets() []*remote.SecretError
	Waits() []string
	JournalDir() string
	Owns(journal.Summary) bool
	Live() (journal.Summary, bool)
	Unfinished() (journal.Summary, bool)
	RequestOf(run string) (op.Request, error)
	Command(op.Request) string
	Start(engine.Plan, op.Request, engine.Mode) (*engine.Run, error)
}

// Session is the session of the user of the wizard.
type Session struct {
	*live.Session
	Served bool // over SSH: the server owns their runs, and they cannot trust a new host key
}

// Wizard is the screens of one session.
type Wizard struct {
	ctx     context.Context // ends with the session
	shell   *screen.Shell
	session Session
	cluster Cluster    // nil when attached to one run
	asked   op.Request // on the command line

	watch      steps.Watch // nil unless the cluster is being followed
	unwatch    context.CancelFunc
	status     *steps.Overview // the latest of that watch
	overview   *overview       // kept for its cursor and its filter
	review     *review         // the latest
	runs       []*run
	usageError error // of the command line
}

// Open shows the first screen that the request calls for.
func Open(ctx context.Context, shell *screen.Shell, session Session, cluster Cluster, r op.Request) *Wizard {
	shell.Cluster, shell.Practice = cluster.Config().Name, cluster.Practice()
	w := &Wizard{ctx: ctx, shell: shell, session: session, cluster: cluster, asked: r}
	shell.Endpoint, shell.Running = firstAddress(cluster.Config()), w.carriesRun
	switch {
	case r.Name() == "":
		w.showOverview()
	case r.Complete(cluster.Config()):
		w.showReview(r, nil)
	default:
		w.showDetails(r, w.showOperationsAt(r.Name()))
	}
	return w
}

// Attach shows one run and its report, and nothing else of its cluster.
func Attach(ctx context.Context, shell *screen.Shell, session Session, run journal.Summary) (*Wizard, error) {
	shell.Cluster, shell.Practice = run.Header.Cluster, run.Header.Practice
	w := &Wizard{ctx: ctx, shell: shell, session: session}
	return w, w.join(run)
}

// query is a read of the cluster that runs in the background.
type query struct {
	since  time.Time // zero unless an answer is due
	cancel context.CancelFunc
}

func (q *query) open() bool { return !q.since.IsZero() }

// drop cancels the query.
func (q *query) drop() {
	if q.open() {
		q.cancel()
		*q = query{}
	}
}

// startQuery asks in the background, in place of what q was asking.
func (w *Wizard) startQuery(q *query, ask func(context.Context) (answered func())) {
	q.drop()
	ctx, cancel := context.WithCancel(w.ctx)
	*q = query{time.Now(), cancel}
	w.shell.Go(func() func() {
		answered := ask(ctx)
		return func() {
			if ctx.Err() == nil {
				q.drop()
				answered()
			}
		}
	})
}

// carriesRun reports whether a run is under way in this process.
func (w *Wizard) carriesRun() bool {
	return slices.ContainsFunc(w.runs, func(r *run) bool { return r.viewer.Carries && r.viewer.Run.Result == "" })
}

func (w *Wizard) quitKey() screen.Key {
	return screen.On("q", "ctrl+c").Do("quit", "leave kwiz", w.shell.Quit)
}

// whyReadOnly says why the user cannot change the cluster, or is empty.
func (w *Wizard) whyReadOnly() string {
	if w.session.ViewOnly {
		return "a viewer can change nothing"
	}
	return ""
}

func backKey(help string, do func()) screen.Key {
	return screen.On("esc").Do("back", help, do)
}
