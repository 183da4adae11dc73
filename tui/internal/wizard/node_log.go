package wizard

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"time"

	"kwiz/engine/event"
	"kwiz/steps"
	"kwiz/tui/internal/look"
	"kwiz/tui/internal/progress"
	"kwiz/tui/internal/screen"
	"kwiz/tui/internal/widget"
)

const (
	firstLines = 300    // of a log, from before it was opened
	mostLines  = 20_000 // that are kept

	tabPause = 200 * time.Millisecond // so that a tab that is only passed opens no SSH session
)

// hostLog follows the log of one component on a host.
type hostLog struct {
	*Wizard
	host, component string

	cancel  context.CancelFunc
	lines   progress.Log
	view    widget.Log
	err     error // why the log has ended
	endedAt time.Time
	typing  *widget.Input
	query   *regexp.Regexp
}

func (l *hostLog) stop() {
	if l.cancel != nil {
		l.cancel()
	}
	*l = hostLog{Wizard: l.Wizard, host: l.host}
}

func (l *hostLog) follow(component string) {
	if component == l.component && l.err == nil {
		return
	}
	l.stop()
	ctx, cancel := context.WithCancel(l.ctx)
	l.component, l.cancel = component, cancel
	request := steps.LogRequest{Host: l.host, Component: component, Lines: firstLines, Follow: true}
	lines, ended, cluster := make(chan string, 1000), new(error), l.cluster
	go func() {
		defer close(lines)
		select {
		case <-time.After(tabPause):
		case <-ctx.Done():
			return
		}
		*ended = cluster.Logs(ctx, request, func(line string) {
			select {
			case lines <- line:
			case <-ctx.Done():
			}
		})
	}()
	l.receive(ctx, lines, ended)
}

// receive lets lines gather, so that a flood of them costs few frames. ended is set once lines is closed.
func (l *hostLog) receive(ctx context.Context, lines <-chan string, ended *error) {
	l.shell.GoQuietly(func() func() {
		line, open := <-lines
		time.Sleep(look.SpinnerPace / 2)
		batch := []string{line}
		for len(lines) > 0 && len(batch) < cap(lines) {
			batch = append(batch, <-lines)
		}
		return func() {
			switch {
			case ctx.Err() != nil:
			case !open:
				l.err, l.endedAt = cmp.Or(*ended, errors.New("the log has ended")), time.Now()
			default:
				l.add(batch)
				l.receive(ctx, lines, ended)
			}
		}
	})
}

func (l *hostLog) add(batch []string) {
	if old := l.lines; old.Len() > mostLines {
		l.lines = progress.NewLog(mostLines)
		for i := old.Len() / 2; i < old.Len(); i++ {
			l.lines = l.lines.With(old.At(i).Kind, old.At(i).Text)
		}
		if !l.view.Following() {
			l.view.Show(l.view.Top() - old.Len()/2)
		}
	}
	for _, line := range batch {
		l.lines = l.lines.With(progress.Output, event.Plain(line))
	}
}

func (l *hostLog) find(direction int) {
	if l.query != nil && !l.view.Find(l.lines, l.query, direction) {
		l.shell.Notify("no line matches")
	}
}

func (l *hostLog) keys() []screen.Key {
	again := screen.On("r").Do("reconnect", "read the log again", func() { l.follow(l.component) })
	if l.err == nil {
		again.Refusal = "the log is live"
	}
	next := screen.On("n", "N").Move("", "n goes to an older match, N to a newer one", func(by int) { l.find(-by) })
	return append([]screen.Key{
		again, screen.On("/").Do("search", "search the log", func() { l.typing = widget.NewInput("") }), next.As("n N"),
	}, screen.Arrows("scroll", "scroll the log; at its end, it follows", func(by int) { l.view.Move(l.lines, by) })...)
}

func (l *hostLog) searchKeys() screen.Keys {
	return screen.Keys{Type: l.typing.Type, Table: []screen.Key{
		screen.On("enter").Do("find", "go to the latest match", func() {
			if l.query = nil; l.typing.Text() != "" {
				l.query = regexp.MustCompile("(?i)" + regexp.QuoteMeta(l.typing.Text()))
			}
			l.typing = nil
			l.view.Follow()
			l.find(-1)
		}),
		screen.On("esc", "ctrl+c").Do("cancel", "cancel the search", func() { l.typing, l.query = nil, nil }),
	}}
}

func (l *hostLog) draw(f screen.Frame, focused bool, height int) []string {
	box, page := f.Box(l.component+" log on "+event.Plain(l.host), focused), f.Inside(f.Width)
	var trouble []string
	switch {
	case l.err != nil:
		box.Note, trouble = f.Warn.Render(age("ended", l.endedAt, f.Now)), page.Trouble(l.err.Error())
	case l.lines.Len() == 0:
		box.Note = f.Dim.Render("no line yet")
	case l.view.Following():
		box.Note = f.Good.Render("following")
	default:
		box.Note = f.Hint("end", "follow")
	}
	if l.typing != nil {
		box.Foot = "/" + l.typing.Draw(f.Theme, "search the log", true, f.Width/3)
	}
	rows := l.view.Draw(f.Theme, l.lines, l.query, page.Width, height-look.BoxRows-len(trouble))
	return box.Draw(append(rows, trouble...), f.Width, height)
}
