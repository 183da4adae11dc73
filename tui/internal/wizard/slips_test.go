package wizard_test

import (
	"context"
	"errors"
	"reflect"
	"strings"
	"testing"
	"time"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/engine/remote"
	"kwiz/steps/op"
	"kwiz/tui/internal/tuitest"
)

const ms = time.Millisecond

// withEachKeyboard holds keys as keyboards do, from a single repeat to many.
func withEachKeyboard(test func(hold func(v *session, key string))) {
	for _, delay := range []time.Duration{200 * ms, 500 * ms, 660 * ms} {
		for _, gap := range []time.Duration{20 * ms, 100 * ms} {
			for _, repeats := range []int{1, 12} {
				test(func(v *session, key string) {
					v.Hold(key, delay, gap, repeats)
					v.Settle()
				})
			}
		}
	}
}

func TestAHeldEnterStartsNothing(t *testing.T) {
	for _, planTime := range []time.Duration{0, 600 * ms} {
		withEachKeyboard(func(hold func(*session, string)) {
			c := newCluster()
			c.planTime = planTime
			open(t, c, request("drain"), func(v *session) {
				v.Press("w1", " ")
				hold(v, "enter")
				v.Pass(time.Second)
				v.Shows("Ready to start")
				wantStarted(t, c)
				v.Press("enter")
				v.ends(event.Done)
			})
		})
	}
}

func TestTheEnterThatStartedKwizStartsNothing(t *testing.T) {
	c := newCluster()
	openUnsettled(t, c, drainW1, func(v *session) {
		v.Pass(660 * ms)
		v.Tap("enter", time.Second)
		v.Shows("Ready to start", "enter was ignored")
	})
	wantStarted(t, c)
}

func TestAKeyHeldOverAStallingNetworkStartsNothing(t *testing.T) {
	c := newCluster()
	open(t, c, request("drain"), func(v *session) {
		v.Press("w1", " ")
		v.Hold("enter", 3*time.Second, 0, 80)
		v.Settle()
		v.Shows("enter was ignored")
	})
	wantStarted(t, c)
}

func TestAReviewThatShowsCanBeStartedAtOnce(t *testing.T) {
	c := newCluster()
	open(t, c, request("drain"), func(v *session) {
		v.Press("w1", " ")
		for v.Tap("enter", 0); !strings.Contains(v.Text(), "Review"); {
			v.Pass(ms)
		}
		v.Tap("enter", 200*ms)
		wantStarted(t, c, "kwiz drain w1 --yes")
		v.Settle()
		v.ends(event.Done)
	})
}

func TestKeysTypedAheadAnswerNothing(t *testing.T) {
	typeAhead := func(v *session, keys ...string) {
		for range 10 {
			for _, key := range keys {
				v.Tap(key, 130*ms)
			}
		}
		v.Settle()
	}
	c := newCluster()
	c.planTime = time.Second
	openUnsettled(t, c, request("node remove w1"), func(v *session) {
		typeAhead(v, "ctrl+u", "w1", "enter")
		v.Shows("Type w1 to remove this host")
	})
	wantStarted(t, c)

	trust := func() error { t.Error("a key was trusted"); return nil }
	c.unknown = map[string]*remote.UnknownKeyError{"w1": {Trust: trust}}
	openUnsettled(t, c, drainW1, func(v *session) {
		typeAhead(v, "x", "y")
		v.Shows("Trust them?")
	})
}

func TestAHeldKeyAnswersOneFailureOnly(t *testing.T) {
	withEachKeyboard(func(hold func(*session, string)) {
		c, tries := newCluster(), 0
		c.work = func(context.Context) error { tries++; return errors.New("it fails") }
		open(t, c, drainW1, func(v *session) {
			v.Press("enter")
			hold(v, "r")
			v.Shows("it fails", "r  retry", "r was ignored")
			v.Press("a")
			v.ends(event.Failed)
		})
		if tries != 2 {
			t.Errorf("the step was tried %d times, want 2", tries)
		}
	})
}

func TestAHeldEnterGivesNoSecret(t *testing.T) {
	c := newCluster()
	give := func(string) error { t.Error("a secret was given"); return nil }
	c.secrets = []*remote.SecretError{{Name: "the sudo password", Give: give}}
	open(t, c, drainW1, func(v *session) { v.Hold("enter", 500*ms, 30*ms, 5) })
}

func TestNoNodeIsPreselected(t *testing.T) {
	for _, operation := range []string{"node remove", "node replace", "drain", "node reboot"} {
		open(t, newCluster(), request(operation), func(v *session) {
			v.Press("down", "enter")
			v.Shows("still needed", "space ticks it")
			v.Lacks("[x]")
			v.Lacks("(•)")
		})
	}
	open(t, newCluster(), request("etcd restore"), func(v *session) {
		v.Press("enter")
		v.Shows("still needed: the snapshot's file")
	})
}

func TestWhatCannotBeUndoneNeedsItsNameTyped(t *testing.T) {
	for name, asked := range map[string]op.Request{
		"w1 to remove this host":       request("node remove w1"),
		"prod to remove 2 nodes":       request("node remove w1 w2"),
		"e1 to replace this host":      replaceE1,
		"prod to restore this cluster": request("etcd restore prod.db"),
	} {
		word, _, _ := strings.Cut(name, " ")
		for _, r := range []op.Request{asked, request("resume earlier")} {
			c := newCluster()
			c.resumed = asked
			open(t, c, r, func(v *session) {
				v.Shows("Type " + name)
				v.Press("enter", word+"0", "enter")
				v.Shows("first type " + name)
				v.Press("backspace", "ctrl+r", "enter") // the name was typed for the plan before
				wantStarted(t, c)
				v.Press(word, "enter")
				v.ends(event.Done)
			})
		}
	}
}

func TestAnAbortNeedsNoName(t *testing.T) {
	c := newCluster()
	c.resumed = replaceE1
	open(t, c, request("resume earlier --abort"), func(v *session) {
		v.Press("enter")
		v.ends(event.Done)
	})
}

func TestGoingBackKeepsWhatTheCommandLineSaid(t *testing.T) {
	for _, asked := range []op.Request{
		request("upgrade 1.34.3 --nodes w1 --pod-selector app=web"),
		request("upgrade 1.34.3 -l pool=a"),
		request("drain -l pool=a --pod-selector app=web"),
		request("uncordon -l pool=a"),
		request("node reboot -l pool=a --run", "patch # all\n\tverify"),
	} {
		for _, keys := range [][]string{{"esc", "enter"}, {"esc", "esc", "enter", "enter"}} {
			c := newCluster()
			open(t, c, asked.Clone(), func(v *session) {
				v.Press(keys...)
				v.Press("enter")
				v.ends(event.Done)
			})
			if !reflect.DeepEqual(c.request, asked) {
				t.Errorf("after %q: started %q, want %q", keys, c.request.Args(), asked.Args())
			}
		}
	}
}

func TestAnEmptiedSelectorDoesNotMeanAll(t *testing.T) {
	c := newCluster()
	open(t, c, request("upgrade 1.34.3 -l pool=a"), func(v *session) {
		v.Press("esc", "tab", "ctrl+u", "enter")
		v.Shows("still needed: a label selector, or * for all workers")
		v.Press("*", "shift+tab", "shift+tab", "shift+tab", "shift+tab", "shift+tab", "shift+tab", " ", "enter")
		v.Shows("still needed: a label selector, or * for all pods")
		v.Press("*", "enter", "enter")
		v.ends(event.Done)
	})
	wantStarted(t, c, "kwiz upgrade 1.34.3 --yes")
}

func TestARefusedRunIsReviewedAgain(t *testing.T) {
	c := newCluster()
	c.findings = tuitest.Findings[:1]
	c.locker = func(context.Context, string, event.Header, func(error)) (engine.Lock, error) {
		return engine.Lock{}, engine.Refuse("another run has it")
	}
	open(t, c, request("node remove w1"), func(v *session) {
		v.Golden("review-confirm")
		v.Press("w1", "enter")
		v.Shows("Refused", "r review again")
		c.locker = nil
		v.Press("r", "enter")
		v.Shows("first type w1")
		v.Press("w1", "enter")
		v.ends(event.Done)
	})
	wantStarted(t, c, "kwiz node remove w1 --yes", "kwiz node remove w1 --yes")
}
