package main

import (
	"context"
	"net"
	"sync"

	"kwiz/engine/journal"
	"kwiz/engine/live"
	"kwiz/steps"
	"kwiz/tui/sshd"
)

// server is what the sessions of kwiz serve share.
type server struct {
	site
	stateDir string
	runs     *live.Runs
	chores   sync.WaitGroup // what sessions leave to be done when their runs have ended
}

// handle runs a session's command line as the process would run its own, within the session's permit.
func (s *server) handle(ctx context.Context, session sshd.Session) int {
	host, port, _ := net.SplitHostPort(session.Server.String())
	a := &app{
		terminal: session.Terminal, stderr: session.Stderr, user: session.User, runs: s.runs,
		remote: true, server: s, entrance: []string{"ssh", "-t", "-p", port, host},
	}
	root := confine(a.commands(), session.User)
	a.configPath, a.stateDir, a.practice = s.config.Path, s.stateDir, s.options.Practice
	return a.execute(ctx, root, session.Args)
}

// open gives a session a handle of its own, so that the record has its key's name.
func (s *server) open(v live.User, entrance []string) (*steps.Cluster, func(), error) {
	cfg, err := s.config.Reload()
	if err != nil {
		return nil, nil, err
	}
	options := s.options
	options.Operator, options.Invocation, options.Served = v.Name, entrance, true
	c := steps.Open(cfg, options)
	return c, c.Close, nil
}

func (s *server) serves(run journal.Summary) bool {
	return steps.Open(s.config, s.options).Owns(run)
}
