// Package steps is an operator's handle on a cluster. It lists the operations, and is their one runner:
// it owns the lock, planning again, the quorum guards, hooks, cleanups and resume.
package steps

import (
	"context"
	"io"
	"os"
	"os/user"
	"slices"
	"sync"

	"kwiz/engine/redact"
	"kwiz/engine/remote"
	"kwiz/steps/config"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/lists"
)

// Options are the circumstances in which a cluster is worked on.
type Options struct {
	Open              remote.Opener // nil means SSH
	AcceptNewHostKeys bool
	DryRun            bool   // new host keys are accepted without being recorded
	JournalDir        string // empty keeps journals in memory
	SnapshotDir       string
	Stdout            io.Writer     // for a backup, if nothing else is printed there
	Served            bool          // for a session over SSH, which may name only snapshots in SnapshotDir
	ViewOnly          bool          // for a viewer's session
	Invocation        []string      // the words that start kwiz on this cluster, for the commands that it suggests
	Operator          string        // who is at work; by default USER@MACHINE
	Practice          bool          // only labels what is shown and recorded
	Spares            []config.Host // hosts to suggest for adding
}

// Cluster is an operator's handle on a cluster. It is safe for concurrent use.
type Cluster struct {
	options  Options
	fleet    *cluster.Fleet
	redactor *redact.Redactor

	recording sync.WaitGroup

	mu         sync.Mutex
	config     *config.Config
	announced  *config.Config // the last that the redactor was told of
	unrecorded []error
}

// Open returns a Cluster, which connects to hosts when they are first needed.
func Open(cfg *config.Config, o Options) *Cluster {
	redactor := new(redact.Redactor)
	fleet := &cluster.Fleet{Open: o.Open, TrustNewHosts: o.AcceptNewHostKeys}
	if o.Open == nil {
		client := remote.NewClient(redactor)
		client.AcceptUnknownKeys = o.AcceptNewHostKeys && o.DryRun
		client.Waiting, fleet.Open = fleet.Waits.Show, client.Open
	}
	if o.Invocation == nil {
		o.Invocation = []string{"kwiz"}
	}
	return &Cluster{options: o, config: cfg, fleet: fleet, redactor: redactor}
}

// Close hangs up on every host. Call it once the runs have ended.
func (c *Cluster) Close() {
	c.fleet.Close()
	c.recording.Wait()
}

// JournalDir is where runs keep their journals, or empty.
func (c *Cluster) JournalDir() string { return c.options.JournalDir }

// Config is the configuration as it was last read.
func (c *Cluster) Config() *config.Config {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.config
}

// reload picks up what a run or the operator has written to the file. One that
// no longer reads, perhaps in the middle of an edit, leaves the last good version in use.
func (c *Cluster) reload() *config.Config {
	c.mu.Lock()
	defer c.mu.Unlock()
	if fresh, err := c.config.Reload(); err == nil {
		c.config = fresh
	}
	return c.config
}

// Practice reports whether this is the practice cluster.
func (c *Cluster) Practice() bool { return c.options.Practice }

// Spares lists the suggested hosts that have not been added.
func (c *Cluster) Spares() []config.Host {
	cfg := c.Config()
	return lists.Reject(c.options.Spares, func(h config.Host) bool { return slices.Contains(cfg.Names(), h.Name) })
}

// UnknownKeys lists, by host, the host keys that the last Status, Check or Plan did not find in known_hosts.
func (c *Cluster) UnknownKeys() map[string]*remote.UnknownKeyError { return c.fleet.UnknownKeys() }

// Secrets lists the passwords and passphrases that the last Status, Check or Plan had to do without.
func (c *Cluster) Secrets() []*remote.SecretError { return c.fleet.Secrets() }

// AskWith has Status, Check and Plan ask for those secrets, one at a time, and wait. Call it before them.
func (c *Cluster) AskWith(ask func(ctx context.Context, name, problem string) (string, error)) {
	c.fleet.Asker.Ask = ask
}

// Waits lists what logins are waiting for now, such as the operator's confirmation. Each completes "waiting for …".
func (c *Cluster) Waits() []string { return c.fleet.Waits.List() }

// TellWaits has each of those waits reported as it begins.
func (c *Cluster) TellWaits(tell func(what string)) { c.fleet.Waits.TellWith(tell) }

// Operator names who is at work.
func (c *Cluster) Operator() string {
	if c.options.Operator != "" {
		return c.options.Operator
	}
	name := os.Getenv("USER")
	if u, err := user.Current(); err == nil {
		name = u.Username
	}
	machine, _ := os.Hostname()
	return name + "@" + machine
}

// survey reads the control planes and the given hosts.
func (c *Cluster) survey(ctx context.Context, cfg *config.Config, hosts []config.Host) *cluster.Survey {
	s := c.fleet.Survey(ctx, cfg, hosts)
	c.tellRedactor(s.Facts)
	return s
}

// NeedsName reports whether the cluster has kubeadm's default name, which does not tell it from another.
func (d Discovery) NeedsName() bool { return d.Config != nil && d.Config.Name == "kubernetes" }
