// Package live connects users to runs that are under way, in this process or in another one of the same Unix user.
//
// Any number of clients watch a run, each with its own cursor, so none slows it. One operator at a time has control,
// and may answer, pause and stop. At first that is the user who started the run. Every change of control is an event
// in the run's journal.
package live

import (
	"fmt"
	"maps"
	"slices"
	"sync"

	"kwiz/engine"
	"kwiz/engine/journal"
)

// Runs is the runs of one process. Its zero value is ready, and it is safe for concurrent use.
type Runs struct {
	mu        sync.Mutex
	hubs      map[string]*hub // by run
	stoppedBy string
}

// Session opens a session in which the user can start runs and join them.
func (rs *Runs) Session(user User) *Session { return &Session{User: user, runs: rs} }

// Stop stops every run at a safe point, whoever has control. It also stops any run that starts later.
func (rs *Runs) Stop(by string) {
	rs.mu.Lock()
	rs.stoppedBy = by
	rs.mu.Unlock()
	for _, h := range rs.all() {
		h.run.Stop(by)
	}
}

// Kill ends every run at once.
func (rs *Runs) Kill() {
	for _, h := range rs.all() {
		h.run.Kill()
	}
}

// Wait returns once no run is under way.
func (rs *Runs) Wait() {
	for hubs := rs.all(); len(hubs) > 0; hubs = rs.all() {
		hubs[0].run.Wait()
		rs.remove(hubs[0])
	}
}

func (rs *Runs) add(h *hub) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if rs.stoppedBy != "" {
		h.run.Stop(rs.stoppedBy)
	}
	if rs.hubs == nil {
		rs.hubs = map[string]*hub{}
	}
	rs.hubs[h.run.ID()] = h
}

func (rs *Runs) remove(h *hub) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	delete(rs.hubs, h.run.ID())
}

func (rs *Runs) find(run string) *hub {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	return rs.hubs[run]
}

func (rs *Runs) all() []*hub {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	return slices.Collect(maps.Values(rs.hubs))
}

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
	h := &hub{run: run, controller: s.Name, operators: map[*localTransport]bool{}}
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
	client, err := dial(run.Path, s.User)
	if err != nil {
		return nil, fmt.Errorf("cannot reach run %s: %w", run.Run, err)
	}
	return client, nil
}

// Wait returns once the runs that the session started have ended, and their sockets are removed.
func (s *Session) Wait() { s.hosted.Wait() }
