package journal

import (
	"regexp"

	"kwiz/engine/event"
	"kwiz/engine/redact"
)

// rereader redacts a stored run's events, in their order, on their way to a viewer.
// An earlier release knew fewer secrets, and its files are never rewritten.
type rereader struct {
	redactor redact.Redactor
	keys     map[string]*redact.KeyBlock // by step
}

// splitTitle is what an earlier release made of a hook such as AUTH="Bearer x" cmd: the title Hook: x".
var splitTitle = regexp.MustCompile(`^((?:Hook|Provision|Deprovision|Tell the balancer): )[^\s"']+["'];?$`)

func (r *rereader) redact(e event.Event) event.Event {
	e = r.redactor.Event(e)
	if e.Type == event.Log {
		e.Text = r.line(e.Step, e.Text)
	}
	if e.Plan == nil && e.Failure == nil {
		return e
	}
	same := func(text string) string { return text }
	title := func(text string) string { return splitTitle.ReplaceAllString(text, "${1}"+event.Redacted) }
	return event.Rewriter{Prose: title, Command: same, Name: same, Term: same}.Rewrite(e)
}

// line is redact for an event that is a line of output and no more.
func (r *rereader) line(step, text string) string {
	block := r.keys[step]
	if block == nil {
		if r.keys == nil || len(r.keys) > maxSteps {
			r.keys = map[string]*redact.KeyBlock{}
		}
		block = new(redact.KeyBlock)
		r.keys[step] = block
	}
	if block.Holds(text) {
		return event.Redacted
	}
	return r.redactor.Text(text)
}

// Mirror is a copy, in memory, of a journal that another process writes.
type Mirror struct {
	Journal
	reread rereader
}

// NewMirror returns an empty copy of the journal in that file.
func NewMirror(path string) *Mirror { return &Mirror{Journal: Journal{path: absolute(path)}} }

// Copy stores e, with its number and time, if it is the next event. So the copying may start over.
func (m *Mirror) Copy(e event.Event) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.closed && e.Seq == m.events.count+1 {
		e = m.reread.redact(e)
		m.events.add(&e)
		m.closed = e.Type == event.RunEnd
		m.wakeReaders()
	}
}

// Close tells the readers that no more events will come, even without a RunEnd.
func (m *Mirror) Close() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.closed = true
	m.wakeReaders()
}
