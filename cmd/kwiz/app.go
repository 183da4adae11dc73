package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"kwiz/engine/event"
	"kwiz/engine/live"
	"kwiz/steps"
	"kwiz/tui"
)

const (
	defaultConfig = "./kwiz.yaml"
	defaultSize   = 3
)

// app is the flags that every command takes, and how the command came out.
type app struct {
	terminal tui.Terminal
	stderr   io.Writer
	user     live.User
	runs     *live.Runs // of the whole process

	remote   bool     // a session of kwiz serve, which may name none of the server's files
	server   *server  // of such a session
	entrance []string // the words with which its client gets in

	root  *cobra.Command
	words []string // of the command line

	configPath, stateDir string
	inventoryPath        string
	yes, dryRun, json    bool
	ticket               string
	allow                []string
	acceptNewHostKeys    bool
	practice, bare       bool // bare: the practice cluster is yet to be created
	size                 int
	pace                 time.Duration

	result event.Result
}

// given reports whether a flag that every command takes is on the command line.
func (a *app) given(flag string) bool { return a.root.PersistentFlags().Changed(flag) }

// interactive reports whether the wizard is wanted, and has a terminal to run on.
func (a *app) interactive() bool {
	return !a.yes && !a.dryRun && !a.json && a.terminal.HasScreen()
}

// open gives a handle on the cluster. Call done once the command's runs have ended.
func (a *app) open() (c *steps.Cluster, done func(), err error) {
	if a.remote {
		return a.server.open(a.user, a.entrance)
	}
	s, err := a.locate(a.interactive())
	if err != nil {
		return nil, nil, err
	}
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
		return "", fmt.Errorf("%w; name a folder with --state-dir", err)
	}
	return filepath.Join(home, ".local", "state", "kwiz"), nil
}
