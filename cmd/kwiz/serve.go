package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"kwiz/engine/journal"
	"kwiz/engine/live"
	"kwiz/steps"
	"kwiz/tui/sshd"
)

func (a *app) serveCommand() *cobra.Command {
	var address string
	var o sshd.Options
	cmd := &cobra.Command{
		Use:   "serve --authorized-keys FILE",
		Short: "Serve the wizard and the commands over SSH",
		Long: "Let users with an authorized key open the wizard with ssh -p PORT HOST, or run a command.\n" +
			"A key whose line begins with the option viewer can watch, but cannot change anything.",
		Example: "  kwiz serve --authorized-keys ~/.ssh/authorized_keys\n" +
			"  kwiz serve --listen 0.0.0.0:2222 --authorized-keys operators",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			switch {
			case o.AuthorizedKeys == "":
				return errors.New("name the public keys that may log in with --authorized-keys FILE")
			case o.IdleTimeout < time.Second:
				return errors.New("--idle-timeout must be a second or more")
			case a.yes || a.dryRun || a.acceptNewHostKeys || a.ticket != "" || a.allow != nil:
				return errors.New("serve does not accept --yes, --dry-run, --ticket, --allow or --accept-new-host-keys")
			}
			at, err := listenAddress(address)
			if err != nil {
				return fmt.Errorf("--listen: %w", err)
			}
			listener, err := net.Listen("tcp", at)
			if err != nil {
				return failure{err}
			}
			defer func() { _ = listener.Close() }()
			return a.serve(cmd.Context(), listener, o)
		},
	}
	cmd.Flags().StringVar(&address, "listen", "127.0.0.1:2222", "listen on this `ADDR`; without a host, on loopback")
	cmd.Flags().StringVar(&o.AuthorizedKeys, "authorized-keys", "", "the `FILE` with the public keys that may log in")
	cmd.Flags().DurationVar(&o.IdleTimeout, "idle-timeout", 30*time.Minute,
		"disconnect a session after this long without a key press or an event from a run")
	return cmd
}

// listenAddress takes PORT and :PORT for loopback, so that listening on every interface must be asked for.
func listenAddress(address string) (string, error) {
	if !strings.Contains(address, ":") {
		address = ":" + address
	}
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return "", err
	}
	if port == "" {
		return "", fmt.Errorf("%q has no port", address)
	}
	address = net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port)
	_, err = net.ResolveTCPAddr("tcp", address)
	return address, err
}

func (a *app) serve(ctx context.Context, listener net.Listener, o sshd.Options) error {
	outliveTerminal()
	ctx, stop := a.stopOnInterrupt(ctx, "kwiz serve")
	defer stop()

	stateDir, err := a.findStateDir()
	if err != nil {
		return err
	}
	s := &server{stateDir: stateDir, runs: a.runs}
	o.HostKey, o.Handle, o.Log = filepath.Join(stateDir, "ssh_host_ed25519_key"), s.handle, a.logger()
	sshServer, err := sshd.New(o)
	if err != nil {
		return err
	}
	if s.site, err = a.locate(true); err != nil {
		return err
	}
	defer s.close()
	if s.options.JournalDir == "" { // sessions find each other's runs by their journals, in practice too
		s.stateDir = filepath.Dir(s.config.Path)
		s.options.JournalDir = filepath.Join(s.stateDir, "runs")
	}

	err = sshServer.Serve(ctx, listener)
	o.Log.Info("stopping; runs end at their next safe point")
	a.runs.Stop("kwiz serve")
	a.runs.Wait()
	sshServer.Close()
	s.chores.Wait()
	return failed(err)
}

func (a *app) logger() *slog.Logger {
	if a.json {
		return slog.New(slog.NewJSONHandler(a.stderr, nil))
	}
	return slog.New(slog.NewTextHandler(a.stderr, nil))
}

// server is what the sessions of kwiz serve share.
type server struct {
	site
	stateDir string
	runs     *live.Runs
	chores   sync.WaitGroup // the work that sessions leave for when their runs have ended
}

// handle runs a session's command line as the process would run its own, within the session's permit.
func (s *server) handle(ctx context.Context, session sshd.Session) int {
	host, port, _ := net.SplitHostPort(session.Server.String())
	a := &app{
		terminal: session.Terminal, stderr: session.Stderr, user: session.User, runs: s.runs,
		remote: true, server: s, sshCommand: []string{"ssh", "-t", "-p", port, host},
	}
	root := confine(a.commands(), session.User)
	a.configPath, a.stateDir, a.practice = s.config.Path, s.stateDir, s.options.Practice
	return a.execute(ctx, root, session.Args)
}

// open gives a session its own handle on the cluster, so that the journal names the session's key.
func (s *server) open(v live.User, sshCommand []string) (*steps.Cluster, func(), error) {
	cfg, err := s.config.Reload()
	if err != nil {
		return nil, nil, err
	}
	options := s.options
	options.Operator, options.Invocation, options.Served = v.Name, sshCommand, true
	options.ViewOnly = v.ViewOnly
	c := steps.Open(cfg, options)
	return c, c.Close, nil
}

func (s *server) serves(run journal.Summary) bool {
	return steps.Open(s.config, s.options).Owns(run)
}
