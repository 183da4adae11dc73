package live

import (
	"encoding/json"
	"errors"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"kwiz/engine/event"
	"kwiz/engine/journal"
)

// replyTimeout is how long a run's process may take to listen, or to reply.
const replyTimeout = 10 * time.Second

var errEnded = errors.New("the run has ended")

// socketTransport connects a client to a run in another process.
type socketTransport struct {
	conn   net.Conn
	closed atomic.Bool

	mu      sync.Mutex
	replies []chan string // for the replies that are due, in order
}

// dial connects a user to another process's run. If that run has ended, the client reads its journal file.
func dial(path string, user User) (*Client, error) {
	mirror := journal.NewMirror(path)
	// A run's journal is live a moment before its socket exists, and a moment after it is removed.
	for begun := time.Now(); ; time.Sleep(batchDelay) {
		run, err := journal.Summarize(path)
		if err != nil {
			return nil, err
		}
		if !run.Live {
			_ = os.Remove(socketPath(path)) // a process that died leaves its socket behind
			go readJournalFile(mirror)
			return &Client{user, &mirror.Journal, endedTransport{}}, nil
		}
		conn, err := withAddress(socketPath(path), net.Dial)
		if err == nil {
			c := &socketTransport{conn: conn}
			_ = json.NewEncoder(conn).Encode(user) // receive deals with a broken connection
			go c.receive(mirror)
			return &Client{user, &mirror.Journal, c}, nil
		}
		if time.Since(begun) > replyTimeout {
			return nil, err
		}
	}
}

func (c *socketTransport) receive(mirror *journal.Mirror) {
	ended := false
	for in := json.NewDecoder(c.conn); ; {
		var m message
		if in.Decode(&m) != nil {
			break
		}
		if m.Event == nil {
			c.reply(m.Refusal)
			continue
		}
		mirror.Copy(*m.Event)
		ended = m.Event.Type == event.RunEnd
	}
	_ = c.conn.Close()
	for c.reply("") { // a request may end the run before its reply is sent
	}
	if ended || c.closed.Load() {
		mirror.Close()
	} else {
		readJournalFile(mirror)
	}
}

// readJournalFile copies into the mirror the events that the socket did not deliver.
func readJournalFile(mirror *journal.Mirror) {
	defer mirror.Close()
	for e, err := range journal.Events(mirror.Path()) {
		if err == nil {
			mirror.Copy(e)
		}
	}
}

// reply hands a reply to the oldest request that awaits one, and reports whether there was one.
func (c *socketTransport) reply(refusal string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.replies) == 0 {
		return false
	}
	c.replies[0] <- refusal
	c.replies = c.replies[1:]
	return true
}

func (c *socketTransport) send(req request) error {
	reply := make(chan string, 1)
	if err := c.post(req, reply); err != nil {
		return err
	}
	select {
	case refusal := <-reply:
		if refusal != "" {
			return errors.New(refusal)
		}
		return nil
	case <-time.After(replyTimeout):
		return errors.New("the run's process has not replied yet; is it suspended?")
	}
}

func (c *socketTransport) post(req request, reply chan string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	_ = c.conn.SetWriteDeadline(time.Now().Add(replyTimeout))
	if json.NewEncoder(c.conn).Encode(req) != nil {
		return errors.New("the run's process cannot be reached")
	}
	c.replies = append(c.replies, reply)
	return nil
}

func (c *socketTransport) close() {
	c.closed.Store(true)
	_ = c.conn.Close()
}

// endedTransport refuses requests to a run that has ended, or whose process has died.
type endedTransport struct{}

func (endedTransport) send(request) error { return errEnded }
func (endedTransport) close()             {}
