// Package live connects users to runs that are under way, in this process or in another one of the same Unix user.
//
// Any number of clients watch a run, each with its own cursor, so none slows it. One operator at a time has control,
// and may answer, pause and stop. At first that is the user who started the run. Every change of control is an event
// in the run's journal.
package live

import (
	"maps"
	"slices"
	"sync"
)

// Runs is the runs that one process carries. Its zero value is ready, and it is
// safe for concurrent use.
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
