package wizard_test

import (
	"context"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/charmbracelet/lipgloss"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/engine/journal"
	"kwiz/engine/live"
	"kwiz/engine/remote"
	"kwiz/steps"
	"kwiz/steps/config"
	"kwiz/steps/op"
	"kwiz/tui/internal/describe"
	"kwiz/tui/internal/look"
	"kwiz/tui/internal/tuitest"
	"kwiz/tui/internal/wizard"
)

// cluster answers as it is told to, and runs plans on the real engine.
type cluster struct {
	config   config.Config
	status   steps.Status
	live     func(*steps.Overview) // adds to the status
	changed  chan struct{}
	logs     []string // that were asked for, as HOST COMPONENT
	findings []event.Finding
	preview  event.Preview
	unknown  map[string]*remote.UnknownKeyError
	secrets  []*remote.SecretError
	waits    []string
	locker   engine.Locker
	planErr  error
	planTime time.Duration
	work     func(context.Context) error // the last step; nil leaves nothing to do
	open     journal.Summary             // a run that is live or unfinished
	resumed  op.Request                  // what that run was asked for
	dir      string                      // of the journals
	runs     live.Runs
	user     live.User
	served   bool
	started  []string   // commands
	request  op.Request // the latest of them
}

func newCluster() *cluster {
	c := &cluster{user: live.User{Name: "ops"}, config: config.Config{Name: "prod"}, work: func(context.Context) error { return nil }}
	c.config.Timeouts.Drain = 10 * time.Minute
	c.status = steps.Status{
		Cluster: "prod", Practice: true, Version: "v1.33.4", Endpoint: "192.0.2.10:6443", Findings: tuitest.Findings[:1],
		Gauges: []event.Gauge{{Name: "etcd", Healthy: 3, Total: 3}, {Name: "API", Healthy: 3, Total: 3}, {Name: "nodes", Healthy: 5, Total: 6}},
	}
	for i, name := range []string{"cp1", "cp2", "cp3", "w10", "w1", "w2"} {
		host := config.Host{Name: name, Address: "192.0.2.1" + string(rune('1'+i)), Roles: []config.Role{config.Worker}}
		if strings.HasPrefix(name, "cp") {
			host.Roles = []config.Role{config.ControlPlane}
			c.status.Etcd = append(c.status.Etcd, steps.MemberStatus{Name: name, Host: name, Version: "3.5.21", Healthy: true, Leader: i == 1, DBSize: 2 << 20})
			c.status.Certificates = append(c.status.Certificates, steps.Certificate{Host: name, Name: "apiserver", Expires: tuitest.Epoch.AddDate(0, 0, 20+170*i)})
		}
		c.config.Hosts = append(c.config.Hosts, host)
		c.status.Nodes = append(c.status.Nodes, steps.NodeStatus{
			Name: name, Address: host.Address, Roles: host.Roles, Kubelet: "v1.33.4",
			Joined: true, Configured: true, Reachable: name != "w10", Down: name == "w10", Ready: name != "w10", Cordoned: name == "w2",
		})
	}
	return c
}

func (c *cluster) Config() *config.Config        { return &c.config }
func (c *cluster) Practice() bool                { return true }
func (c *cluster) JournalDir() string            { return c.dir }
func (c *cluster) Owns(run journal.Summary) bool { return run.Header.Cluster == "prod" }
func (c *cluster) Live() (journal.Summary, bool) { return c.open, c.open.Live }
func (c *cluster) Unfinished() (journal.Summary, bool) {
	return c.open, c.open.Run != "" && !c.open.Live
}
func (c *cluster) UnknownKeys() map[string]*remote.UnknownKeyError { return c.unknown }

// Operations is a fixed list, so that a new operation changes no golden screen.
func (c *cluster) Operations() (operations []op.Operation) {
	for _, name := range []string{
		"node add", "node remove", "node replace", "drain", "cordon", "uncordon", "node reboot", "node verify", "upgrade",
		"etcd snapshot", "etcd restore", "etcd upgrade", "etcd defrag", "certs renew", "certs add-san", "create",
	} {
		operations = append(operations, operationOf(name))
	}
	return operations
}

func (c *cluster) Check(context.Context, ...string) ([]event.Finding, error) { return c.findings, nil }

func (c *cluster) Upgrades(context.Context) []string { return []string{"v1.33.5", "v1.34.3"} }

func (c *cluster) Snapshots() []steps.Snapshot {
	return []steps.Snapshot{
		{File: "/state/auto-prod-0a1b2c3d/19991231-230000.000.tar", Time: time.Now().Add(-time.Hour), Kubernetes: "v1.33.4", Occasion: "before upgrade to v1.34.3"},
		{File: "/state/auto-prod-0a1b2c3d/19991230-090000.000.db", Time: time.Now().Add(-39 * time.Hour)},
	}
}

func (c *cluster) Spares() []config.Host {
	return []config.Host{
		{Name: "w4", Address: "192.0.2.24", Roles: []config.Role{config.Worker}},
		{Name: "cp4", Address: "192.0.2.34", Roles: []config.Role{config.ControlPlane}},
	}
}

func (c *cluster) RequestOf(string) (op.Request, error) { return c.resumed, nil }

func (c *cluster) Command(r op.Request) string {
	return "kwiz " + strings.Join(r.Args(), " ") + " --yes"
}

func (c *cluster) Plan(_ context.Context, r op.Request) (engine.Plan, error) {
	time.Sleep(c.planTime)
	title := r.Name() + " " + strings.Join(r.Hosts(), ", ") + strings.Join(r.Values(op.Kind.IsVersion), "")
	plan := engine.Plan{Title: title, Findings: c.findings, Preview: c.preview, Resumes: r.Text(op.Run), Locker: c.locker}
	if c.work != nil {
		prepare := engine.Step{ID: "prepare", Title: "Prepare the host", Timeout: time.Hour, Do: func(context.Context) error { return nil }}
		change := engine.Step{ID: "change", Title: "Change the node", Timeout: time.Hour, Do: c.work}
		plan.Stages = []engine.Stage{
			{ID: "prepare", Title: "Prepare", Lanes: []engine.Lane{engine.On("cp1", prepare), engine.On("w1", prepare)}},
			{ID: "change", Title: "Change", Lanes: []engine.Lane{engine.On("w1", change)}},
		}
	}
	return plan, c.planErr
}

func (c *cluster) Start(plan engine.Plan, r op.Request, mode engine.Mode) (*engine.Run, error) {
	c.started, c.request = append(c.started, c.Command(r)), r
	header := event.Header{Cluster: "prod", Practice: true, Operator: "ops", Ticket: r.Ticket, Continue: c.Command(r)}
	return engine.Start(plan, engine.Options{Mode: mode, Allow: r.Allow, Header: header})
}

// operationOf finds the operation with which a command line begins.
func operationOf(line string) op.Operation {
	for _, operation := range append([]op.Operation{steps.Resume}, steps.Operations...) {
		if strings.HasPrefix(line+" ", operation.New().Name()+" ") {
			return operation
		}
	}
	panic("there is no operation for " + line)
}

// request reads a command line, and after it any words that hold spaces.
func request(line string, more ...string) op.Request {
	r, err := op.Parse(append(strings.Fields(line), more...), []op.Operation{operationOf(line)})
	if err != nil {
		panic(err)
	}
	return r
}

// failOnce is work that a retry cures.
func failOnce() func(context.Context) error {
	err := engine.WithFix(errors.New("port 10250 is in use"), "Stop what listens there, then retry.")
	return func(ctx context.Context) (result error) {
		engine.Logf(ctx, "[preflight] Running pre-flight checks")
		result, err = err, nil
		return result
	}
}

// session is a wizard in a window.
type session struct {
	*tuitest.Window
	t      *testing.T
	wizard *wizard.Wizard
	cancel context.CancelFunc
}

func open(t *testing.T, c *cluster, r op.Request, test func(*session)) {
	openUnsettled(t, c, r, func(v *session) {
		v.Settle()
		test(v)
	})
}

// openUnsettled begins at the first frame.
func openUnsettled(t *testing.T, c *cluster, r op.Request, test func(*session)) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		v := &session{Window: tuitest.NewWindow(t), t: t, cancel: cancel}
		v.wizard = wizard.Open(ctx, v.Shell, wizard.Session{Session: c.runs.Session(c.user), Served: c.served}, c, r)
		v.Pass(0)
		test(v)
	})
}

func (v *session) close() (result event.Result, scrollback string, err error) {
	v.cancel()
	page := describe.Page{Theme: look.Colour(lipgloss.NewRenderer(io.Discard)), Width: look.Unbounded}
	result, err = v.wizard.Close(page, func(rows []string) { scrollback += strings.Join(rows, "\n") + "\n" })
	return result, scrollback, err
}

// ends closes the session, and checks its result and what it leaves in the scrollback.
func (v *session) ends(want event.Result, texts ...string) {
	v.t.Helper()
	result, scrollback, err := v.close()
	if result != want || err != nil {
		v.t.Errorf("the visit ended with %q, %v; want %q", result, err, want)
	}
	for _, text := range append(texts, "PRACTICE") {
		if !strings.Contains(scrollback, text) || strings.Contains(scrollback, "\x1b") {
			v.t.Errorf("want %q, and no escapes, in the scrollback:\n%s", text, scrollback)
		}
	}
}
