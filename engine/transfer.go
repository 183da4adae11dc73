package engine

import (
	"context"
	"time"

	"kwiz/engine/event"
)

// transferPace is the least time between two reports of one file.
const transferPace = 500 * time.Millisecond

// Transfer is a writer that counts the bytes of a file, and reports them as the step's progress.
type Transfer struct {
	ctx  context.Context
	item event.Item
	due  time.Time
}

// NewTransfer counts towards a total, which is 0 if it is not known.
func NewTransfer(ctx context.Context, name, state string, total int64) *Transfer {
	return &Transfer{ctx, event.Item{Name: name, State: state, Total: total}, time.Now().Add(transferPace)}
}

func (t *Transfer) Write(p []byte) (int, error) {
	t.item.Bytes += int64(len(p))
	if now := time.Now(); now.After(t.due) {
		t.due = now.Add(transferPace)
		Report(t.ctx, t.item)
	}
	return len(p), nil
}

// Expect sets the total, once it is known.
func (t *Transfer) Expect(total int64) { t.item.Total = total }

// Bytes is the count so far.
func (t *Transfer) Bytes() int64 { return t.item.Bytes }

// Finish reports that the whole file has arrived.
func (t *Transfer) Finish(state string) {
	t.item.State, t.item.Total, t.item.Done = state, t.item.Bytes, true
	Report(t.ctx, t.item)
}
