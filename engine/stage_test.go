package engine

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// timeline notes at which second each lane has started.
type timeline struct {
	mu     sync.Mutex
	began  time.Time
	starts []string
}

func (l *timeline) lane(host string, seconds time.Duration) Lane {
	return On(host, Step{ID: "work", Timeout: time.Hour, Do: func(context.Context) error {
		l.mu.Lock()
		l.starts = append(l.starts, fmt.Sprint(host, "@", time.Since(l.began).Seconds()))
		l.mu.Unlock()
		time.Sleep(seconds * time.Second)
		return nil
	}})
}

func wantStarts(t *testing.T, want string, stages func(*timeline) []Stage) {
	synctest.Test(t, func(t *testing.T) {
		l := &timeline{began: time.Now()}
		run, err := Start(Plan{Stages: stages(l)}, Options{Mode: Unattended})
		if err != nil {
			t.Fatal(err)
		}
		run.Wait()
		if slices.Sort(l.starts); strings.Join(l.starts, " ") != want {
			t.Errorf("started %v, want %s", l.starts, want)
		}
	})
}

func TestOnlyStagesBesideABackgroundStageOverlapIt(t *testing.T) {
	wantStarts(t, "a@0 b@0 c@2 d@10", func(l *timeline) []Stage {
		return []Stage{
			{ID: "slow", Background: true, Lanes: []Lane{l.lane("a", 10)}},
			{ID: "first", Beside: true, Lanes: []Lane{l.lane("b", 2)}},
			{ID: "empty"},
			{ID: "second", Beside: true, Lanes: []Lane{l.lane("c", 2)}},
			{ID: "after", Lanes: []Lane{l.lane("d", 1)}},
		}
	})
}

func TestAdmitChoosesTheLanesAndOneAlwaysRuns(t *testing.T) {
	wantStarts(t, "a@0 b@10 c@3", func(l *timeline) []Stage {
		admit := func(_ context.Context, _, waiting []string) []string {
			if time.Since(l.began) >= 3*time.Second && slices.Contains(waiting, "c") {
				return []string{"c"}
			}
			return nil
		}
		return []Stage{{ID: "s", Admit: admit, Lanes: []Lane{l.lane("a", 10), l.lane("b", 1), l.lane("c", 1)}}}
	})
}
