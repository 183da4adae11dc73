package host

import (
	"context"
	"errors"
	"os"
	"sync"
	"testing"
	"time"

	"kwiz/steps/internal/lock"
)

var ann, bob = lock.Holder{Run: "r1", Operator: "ann"}, lock.Holder{Run: "r2", Operator: "bob"}

func lockOnTwoHosts(t *testing.T) (l Lock, boxes []*sandbox) {
	l.Timeout = 2 * time.Minute
	for range 2 {
		s := newSandbox(t, "stat", "flock", "uname")
		s.mkdir("/run")
		l.Hosts, boxes = append(l.Hosts, s.host), append(boxes, s)
	}
	return l, boxes
}

func take(ctx context.Context, store lock.Store, h lock.Holder, dead ...string) error {
	_, err := store.Take(ctx, h, dead)
	return err
}

func TestOneOfTwoRivalsGetsTheLock(t *testing.T) {
	l, boxes := lockOnTwoHosts(t)
	rivals, errs := []lock.Holder{ann, bob}, make([]error, 2)
	var racing sync.WaitGroup
	for i, rival := range rivals {
		racing.Go(func() { errs[i] = take(t.Context(), l, rival) })
	}
	racing.Wait()
	won := 0
	if errs[0] != nil {
		won = 1
	}
	winner, loser := rivals[won], rivals[1-won]
	must(t, errs[won])
	failsWith(t, errs[1-won], winner.Operator)
	for _, s := range boxes {
		equal(t, "the holder", *s.survey().Holder, winner)
	}
	must(t, l.Release(t.Context(), winner))
	must(t, take(t.Context(), l, loser))
}

func TestALockPassesOnOnlyWhenItsRunIsDeadOrItHasLapsed(t *testing.T) {
	l, boxes := lockOnTwoHosts(t)
	must(t, take(t.Context(), l, ann))
	must(t, take(t.Context(), l, bob, ann.Run))
	equal(t, "lost", errors.Is(l.Renew(t.Context(), ann), lock.ErrLost), true)
	for _, s := range boxes {
		failsWith(t, take(t.Context(), l, ann), "bob")
		must(t, os.Chtimes(s.path("/run/kwiz-lock"), time.Time{}, time.Now().Add(-time.Hour)))
	}
	must(t, take(t.Context(), l, ann))
}

func TestALockTellsHowLongItWasFreeOnAllHosts(t *testing.T) {
	l, boxes := lockOnTwoHosts(t)
	must(t, take(t.Context(), l, ann))
	must(t, l.Release(t.Context(), ann))
	for i, s := range boxes {
		must(t, os.Chtimes(s.path("/run/kwiz-lock"), time.Time{}, time.Now().Add(-time.Duration(i+1)*time.Hour)))
	}
	idle, err := l.Take(t.Context(), bob, nil)
	must(t, err)
	equal(t, "the idle time", idle.Round(30*time.Minute), time.Hour)
	idle, err = l.Take(t.Context(), ann, []string{bob.Run})
	must(t, err)
	equal(t, "the idle time after a dead run", idle, 0)
}
