package live

import (
	"fmt"
	"sync"

	"kwiz/engine"
	"kwiz/engine/journal"
)

// User is a person who starts or watches runs.
type User struct {
	Name     string `json:"name"` // for the journal; clients with the same name share control
	ViewOnly bool   `json:"viewOnly"`
}

// Session is one user's access to runs, such as one wizard or one SSH session.
type Session struct {
	User
	runs   *Runs
	hosted sync.WaitGroup
}

// Host registers a run that the user has started, and returns a client that has control of it.
// If the run has a journal file, a socket beside the file accepts clients from other processes.
// An error says only that the socket failed: the client is valid all the same.
func (s *Session) Host(run *engine.Run) (*Client, error) {
	h := newHub(run, s.Name)
	closeSocket, err := h.listen()
	s.runs.add(h)
	s.hosted.Go(func() {
		run.Wait()
		closeSocket()
		s.runs.remove(h)
	})
	if err != nil {
		err = fmt.Errorf("nobody can attach to this run: %w", err)
	}
	return h.connect(s.User), err
}

// Join connects the user to a run in any process. A run that has ended can still be read.
func (s *Session) Join(run journal.Summary) (*Client, error) {
	if h := s.runs.find(run.Run); h != nil {
		return h.connect(s.User), nil
	}
	connect, err := dial(run.Path, s.User)
	if err != nil {
		return nil, fmt.Errorf("cannot reach run %s: %w", run.Run, err)
	}
	return connect, nil
}

// Wait returns once the runs that the session started have ended, and their sockets are removed.
func (s *Session) Wait() { s.hosted.Wait() }
