package live

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"kwiz/engine/event"
	"kwiz/engine/journal"
)

// On a run's socket, a client sends a User and then requests, as JSON. It gets
// messages: all of the run's events, and among them a reply to each request.
type message struct {
	Event   *event.Event `json:"event,omitempty"`
	Refusal string       `json:"refusal,omitempty"` // in a reply, unless the request was carried out
}

// batchDelay lets events pile up, so that a flood of them costs few writes.
const batchDelay = 10 * time.Millisecond

func socketPath(journalPath string) string {
	return strings.TrimSuffix(journalPath, filepath.Ext(journalPath)) + ".sock"
}

// Listening summarizes the runs that have a socket in the directory, oldest first. It reads no other journal.
// A run whose process has died may have left its socket, and is not Live.
func Listening(dir string) (runs []journal.Summary) {
	files, _ := os.ReadDir(dir) // a directory that cannot be read has no run that could be joined
	for _, file := range files {
		if run, isSocket := strings.CutSuffix(file.Name(), ".sock"); isSocket {
			if s, err := journal.Summarize(filepath.Join(dir, run+".jsonl")); err == nil {
				runs = append(runs, s)
			}
		}
	}
	return runs
}

// withAddress calls use with a name for path that fits a socket's address.
func withAddress[T any](path string, use func(network, address string) (T, error)) (T, error) {
	const longest = 103 // on the BSDs; Linux has four bytes more
	if len(path) <= longest {
		return use("unix", path)
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return *new(T), err
	}
	defer func() { _ = dir.Close() }()
	return use("unix", fmt.Sprintf("/proc/self/fd/%d/%s", dir.Fd(), filepath.Base(path)))
}

// listen accepts clients from other processes until closeSocket is called. That is safe after an error too.
func (h *hub) listen() (closeSocket func(), err error) {
	if h.run.Journal().Path() == "" {
		return func() {}, nil
	}
	path := socketPath(h.run.Journal().Path())
	listener, err := withAddress(path, net.Listen)
	if err != nil {
		return func() {}, err
	}
	listener.(*net.UnixListener).SetUnlinkOnClose(false) // its address may mean something else by then
	ctx, cancel := context.WithCancel(context.Background())
	closeSocket = func() {
		cancel()
		_ = listener.Close()
		_ = os.Remove(path)
	}
	if err := os.Chmod(path, 0o600); err != nil {
		closeSocket()
		return closeSocket, err
	}
	go func() {
		for ctx.Err() == nil {
			if conn, err := listener.Accept(); err == nil {
				go h.serve(ctx, conn)
			} else {
				time.Sleep(batchDelay) // the process may be out of file descriptors for now
			}
		}
	}()
	return closeSocket, nil
}

// serve is cut off when the run ends, so that no client holds up the process.
// What a client has missed by then, it reads from the journal's file.
func (h *hub) serve(ctx context.Context, conn net.Conn) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = conn.Close() })

	in, out := json.NewDecoder(conn), &sender{buffer: bufio.NewWriter(conn)}
	var user User
	if in.Decode(&user) != nil {
		return
	}
	p := h.register(user)
	defer p.close()
	go h.stream(ctx, out)
	for {
		var req request
		var reply message
		if in.Decode(&req) != nil {
			return
		}
		if err := p.send(req); err != nil {
			reply.Refusal = err.Error()
		}
		if out.send(reply) != nil {
			return
		}
	}
}

func (h *hub) stream(ctx context.Context, out *sender) {
	for cursor := int64(0); ; {
		events, err := h.run.Journal().Read(ctx, cursor)
		if err != nil {
			return
		}
		batch := make([]message, len(events))
		for i := range batch {
			batch[i].Event, cursor = &events[i], events[i].Seq
		}
		if out.send(batch...) != nil {
			return
		}
		time.Sleep(batchDelay)
	}
}

// sender keeps the messages of several goroutines from interleaving.
type sender struct {
	mu     sync.Mutex
	buffer *bufio.Writer
}

func (s *sender) send(messages ...message) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	out := json.NewEncoder(s.buffer)
	for _, m := range messages {
		if err := out.Encode(m); err != nil {
			return err
		}
	}
	return s.buffer.Flush()
}
