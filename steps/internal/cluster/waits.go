package cluster

import (
	"context"
	"slices"
	"sync"
	"time"
)

// noticeAfter keeps the many waits that end at once from being shown.
const noticeAfter = time.Second

// Waits is what a survey is waiting for, where that may take long. It is safe for concurrent use.
type Waits struct {
	mu    sync.Mutex
	shown []string // once for each that waits
	tell  func(what string)
}

// TellWith has each wait reported as it begins to show, unless the same one shows already.
func (w *Waits) TellWith(tell func(what string)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.tell = tell
}

// Show lists a wait until ctx ends. what completes "waiting for …".
func (w *Waits) Show(ctx context.Context, what string) {
	go func() {
		select {
		case <-ctx.Done():
			return
		case <-time.After(noticeAfter):
		}
		w.mu.Lock()
		if w.tell != nil && !slices.Contains(w.shown, what) {
			w.tell(what)
		}
		w.shown = append(w.shown, what)
		w.mu.Unlock()

		<-ctx.Done()
		w.mu.Lock()
		defer w.mu.Unlock()
		i := slices.Index(w.shown, what)
		w.shown = slices.Delete(w.shown, i, i+1)
	}()
}

// List returns the present waits, sorted.
func (w *Waits) List() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Compact(slices.Sorted(slices.Values(w.shown)))
}
