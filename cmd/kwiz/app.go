package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime/debug"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"kwiz/engine/event"
	"kwiz/engine/live"
	"kwiz/steps"
	"kwiz/tui"
)

const (
	defaultConfig = "./kwiz.yaml"
	defaultSize   = 3
)

// app holds the flags that every command takes, and the command's result.
type app struct {
	terminal  tui.Terminal
	stderr    io.Writer
	backupOut io.Writer // standard output, once the terminal has left it to a backup
	user      live.User
	runs      *live.Runs // of the whole process

	remote     bool     // a session of kwiz serve, which may name none of the server's files
	server     *server  // the server of such a session
	sshCommand []string // the ssh command that opens such a session

	root  *cobra.Command
	words []string // of the command line

	configPath, stateDir string
	inventoryPath        string
	yes, dryRun, json    bool
	ticket               string
	allow                []string
	acceptNewHostKeys    bool
	practice, bare       bool // bare: the practice cluster is not yet created
	size                 int
	pace                 time.Duration

	result event.Result
}

// given reports whether a flag that every command takes is on the command line.
func (a *app) given(flag string) bool { return a.root.PersistentFlags().Changed(flag) }

// interactive reports whether the wizard is wanted, and has a terminal to run on.
func (a *app) interactive() bool {
	return !a.yes && !a.dryRun && !a.json && a.terminal.CanDraw()
}

// manyHosts is from where connections and pods take hundreds of megabytes, which the garbage collector would double.
const manyHosts = 200

// open gives a handle on the cluster. Call done once the command's runs have ended.
func (a *app) open() (c *steps.Cluster, done func(), err error) {
	if a.remote {
		return a.server.open(a.user, a.sshCommand)
	}
	s, err := a.locate(a.interactive())
	if err != nil {
		return nil, nil, err
	}
	if len(s.config.Hosts) > manyHosts && os.Getenv("GOGC") == "" {
		debug.SetGCPercent(50)
	}
	s.options.Stdout = a.backupOut
	c = steps.Open(s.config, s.options)
	return c, func() { c.Close(); s.close() }, nil
}

func (a *app) findStateDir() (string, error) {
	if err := a.checkUnlessGiven("state-dir", "KWIZ_STATE_DIR"); err != nil {
		return "", err
	}
	if a.stateDir != "" {
		return filepath.Abs(a.stateDir)
	}
	if dir := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(dir) {
		return filepath.Join(dir, "kwiz"), nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", fmt.Errorf("%w; choose a directory with --state-dir", err)
	}
	return filepath.Join(home, ".local", "state", "kwiz"), nil
}

// askOnTerminal lets a command that opens no wizard ask for passwords, if somebody is there to type them.
// With or without a terminal, it says what a login is waiting for.
func (a *app) askOnTerminal(c *steps.Cluster) {
	c.TellWaits(func(what string) { _, _ = fmt.Fprintln(a.stderr, "kwiz: waiting for", event.Plain(what)) })
	if a.canAsk() {
		c.AskWith(a.readSecret)
	}
}

func (a *app) canAsk() bool { return !a.yes && isTerminal(a.terminal.In) && isTerminal(a.stderr) }

func isTerminal(stream any) bool {
	if d, wrapped := stream.(*diagnostics); wrapped {
		stream = d.Writer
	}
	file, isFile := stream.(*os.File)
	return isFile && term.IsTerminal(int(file.Fd()))
}

// readSecret reads a secret without echo. It restores the terminal's echo even if it is interrupted.
func (a *app) readSecret(ctx context.Context, name, problem string) (string, error) {
	in := int(a.terminal.In.(*os.File).Fd())
	before, err := term.GetState(in)
	if err != nil {
		return "", err
	}
	if problem != "" {
		_, _ = fmt.Fprintln(a.stderr, "kwiz:", event.Plain(problem))
	}
	_, _ = fmt.Fprintf(a.stderr, "Enter %s: ", event.Plain(name))
	defer func() { _, _ = fmt.Fprintln(a.stderr) }()

	typed := make(chan []byte, 1)
	go func() {
		secret, _ := term.ReadPassword(in) // a terminal that is gone gives none
		typed <- secret
	}()
	select {
	case secret := <-typed:
		return string(secret), nil
	case <-ctx.Done():
		_ = term.Restore(in, before)
		return "", ctx.Err()
	}
}
