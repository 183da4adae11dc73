// Package audit writes the admin log: a line at each run's start and end, to a
// file, a command and a webhook. A run waits for none of them, nor they for each other.
package audit

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/steps/config"
)

const (
	patience = 5 * time.Second // with the delivery of one line
	grace    = 2 * time.Second // with all that is undelivered when the run ends
)

// outlet takes lines away from this machine's file.
type outlet func(context.Context, entry) error

// Follow logs a run's start and end. It returns soon after the end, whatever the
// outlets do. A line that is not delivered is not sent again, but returned as an
// error, noted in the file, and while the run lasts in its journal too.
func Follow(run *engine.Run, to config.AdminLog) (missed []error) {
	var start entry
	for e := range run.Journal().After(0) {
		start = started(e)
		break
	}
	var mu sync.Mutex
	tell := func(problem string) {
		mu.Lock()
		defer mu.Unlock()
		if !slices.ContainsFunc(missed, func(err error) bool { return err.Error() == problem }) {
			missed = append(missed, errors.New(problem))
		}
		_, _ = run.Journal().Append(event.Event{Type: event.Log, Text: problem}) // refused once the run has ended
	}
	write := func(n entry) {
		if err := appendLine(to.File, n); err != nil {
			tell(fmt.Sprintf("the admin log cannot be written: %v", err))
		}
	}
	write(start)

	ctx, giveUp := context.WithCancel(context.Background())
	defer giveUp()
	end := sync.OnceValue(func() entry { return start.ended(run.Wait()) })
	var sending sync.WaitGroup
	for name, send := range outlets(to) {
		deliver := func(n entry) {
			if err := send.promptly(ctx, n); err != nil {
				n.Time, n.Line = time.Now().UTC(), event.Plain(fmt.Sprintf("the admin log's %s missed the %s: %v", name, n.Event, err))
				tell(n.Line)
				write(n)
			}
		}
		sending.Go(func() { deliver(start); deliver(end()) })
	}
	write(end())
	defer time.AfterFunc(grace, giveUp).Stop()
	sending.Wait()
	return missed
}

func outlets(to config.AdminLog) map[string]outlet {
	all := map[string]outlet{}
	if len(to.Command) > 0 {
		all["command"] = command(to.Command)
	}
	if to.Webhook != "" {
		all["webhook"] = webhook(to.Webhook)
	}
	return all
}

func (send outlet) promptly(ctx context.Context, n entry) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	err := send(ctx, n)
	if err != nil && ctx.Err() != nil {
		return errors.New("it took too long")
	}
	return err
}
