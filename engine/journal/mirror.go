package journal

import "kwiz/engine/event"

// Mirror is a copy, in memory, of a journal that another process writes.
type Mirror struct {
	Journal
	reread rereader
}

// NewMirror awaits the first event of the journal in that file.
func NewMirror(path string) *Mirror { return &Mirror{Journal: Journal{path: absolute(path)}} }

// Copy takes in e, with its number and time, if it is the next event. So copying may start over.
func (m *Mirror) Copy(e event.Event) {
	m.change(func() {
		if !m.closed && e.Seq == m.events.count+1 {
			e = m.reread.redact(e)
			m.events.add(&e)
			m.closed = e.Type == event.RunEnd
		}
	})
}

// Close tells the readers that no more will come, even without a RunEnd.
func (m *Mirror) Close() { m.change(func() { m.closed = true }) }

func (m *Mirror) change(do func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	do()
	if m.grown != nil {
		close(m.grown)
		m.grown = nil
	}
}
