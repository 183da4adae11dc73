package wizard

import (
	"context"
	"fmt"
	"time"

	"kwiz/engine/event"
	"kwiz/steps"
	"kwiz/tui/internal/describe"
	"kwiz/tui/internal/look"
	"kwiz/tui/internal/screen"
	"kwiz/tui/internal/widget"
)

// nodeReader keeps reading one node's details, and draws them.
type nodeReader struct {
	name    string // empty while it reads none
	cancel  context.CancelFunc
	details steps.NodeDetails
	readAt  time.Time
	err     error // of the last read
}

func (r *nodeReader) stop() {
	if r.name != "" {
		r.cancel()
		*r = nodeReader{}
	}
}

// follow does nothing if the reader is at that node already.
func (r *nodeReader) follow(w *Wizard, n steps.NodeStatus, pace time.Duration) {
	if r.name == n.Name {
		return
	}
	if r.stop(); n.Joined && !describe.OnlyEtcd(n.Roles) {
		var ctx context.Context
		ctx, r.cancel = context.WithCancel(w.ctx)
		r.name = n.Name
		r.read(ctx, w, 0, pace)
	}
}

func (r *nodeReader) read(ctx context.Context, w *Wizard, after, pace time.Duration) {
	watch, name := w.watch, r.name
	w.shell.GoQuietly(func() func() {
		select {
		case <-time.After(after):
		case <-ctx.Done():
			return func() {}
		}
		details, err := watch.Node(ctx, name)
		return func() {
			if ctx.Err() != nil {
				return
			}
			if r.err = err; err == nil {
				r.details, r.readAt = details, time.Now()
			}
			r.read(ctx, w, pace, pace)
		}
	})
}

// draw sets the node and its events beside its pods in a wide window, and otherwise all in one box.
// scroll is nil where the keys do not scroll it.
func (r *nodeReader) draw(f screen.Frame, n steps.NodeStatus, scroll *widget.Scroll, height int) []string {
	box, width := f.Box(event.Plain(n.Name), scroll != nil), f.Width
	if scroll == nil {
		scroll = new(widget.Scroll)
	}
	if f.Width >= wide && !r.readAt.IsZero() {
		width = f.Width / 2
	}
	page := f.Inside(width)
	rows := page.Node(n, r.details, f.Now)
	if r.err != nil {
		rows = append(page.Trouble("kwiz cannot read this node from the API: "+r.err.Error()), rows...)
	}
	if r.readAt.IsZero() {
		return scroll.Draw(f.Theme, box, rows, width, height)
	}

	box.Note = f.Dim.Render(age("read", r.readAt, f.Now))
	podsTitle := fmt.Sprintf("Pods (%d)", len(r.details.Pods))
	events := append([]string{f.Strong.Render("Events")}, page.NodeEvents(r.details.Events, f.Now)...)
	if width == f.Width {
		pods := append([]string{f.Strong.Render(podsTitle)}, page.NodePods(r.details.Pods, f.Now)...)
		return scroll.Draw(f.Theme, box, look.Paragraphs(rows, pods, events), width, height)
	}
	pods := f.Inside(f.Width-width).NodePods(r.details.Pods, f.Now)
	return scroll.DrawBoth(f.Theme, height,
		widget.Pane{Box: box, Rows: look.Paragraphs(rows, events), Width: width},
		widget.Pane{Box: f.Box(podsTitle, false), Rows: pods, Width: f.Width - width})
}
