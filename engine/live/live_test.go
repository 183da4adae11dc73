package live_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/engine/journal"
	"kwiz/engine/live"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var (
	alice = live.User{Name: "alice"}
	bob   = live.User{Name: "bob"}
	vera  = live.User{Name: "vera", ViewOnly: true}
)

// hosted is a run of one step, which alice has started.
type hosted struct {
	t       *testing.T
	run     *engine.Run
	runs    *live.Runs
	session *live.Session
	starter *live.Client
}

func start(t *testing.T, dir string, work func(context.Context) error) *engine.Run {
	step := engine.Step{ID: "work", Timeout: time.Hour, Do: work}
	plan := engine.Plan{Stages: []engine.Stage{{ID: "all", Lanes: []engine.Lane{engine.On("w1", step)}}}}
	run, err := engine.Start(plan, engine.Options{Mode: engine.Attended, Dir: dir})
	must(t, err)
	return run
}

func host(t *testing.T, dir string, work func(context.Context) error) *hosted {
	h := &hosted{t: t, run: start(t, dir, work), runs: new(live.Runs)}
	h.session = h.runs.Session(alice)
	var err error
	h.starter, err = h.session.Host(h.run)
	must(t, err)
	t.Cleanup(func() { h.runs.Kill(); h.session.Wait() })
	return h
}

func (h *hosted) join(from *live.Runs, v live.User) *live.Client {
	return join(h.t, h.run.Journal().Path(), from, v)
}

func join(t *testing.T, path string, from *live.Runs, v live.User) *live.Client {
	run, err := journal.Summarize(path)
	must(t, err)
	client, err := from.Session(v).Join(run)
	must(t, err)
	t.Cleanup(client.Leave)
	return client
}

// localAndSocket tests clients in the run's own process, and clients that come through its socket.
func localAndSocket(t *testing.T, work func() func(context.Context) error, test func(*testing.T, *hosted, *live.Runs)) {
	t.Run("within", func(t *testing.T) { h := host(t, t.TempDir(), work()); test(t, h, h.runs) })
	t.Run("socket", func(t *testing.T) { test(t, host(t, t.TempDir(), work()), new(live.Runs)) })
}

func failOnce() func(context.Context) error {
	err := errors.New("not this time")
	return func(ctx context.Context) (result error) {
		engine.Logf(ctx, "working")
		result, err = err, nil
		return result
	}
}

// read takes in events until one is the last that is wanted, or there are no more.
func read(t *testing.T, client *live.Client, last func(event.Event) bool) (all []event.Event) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for {
		events, err := client.Journal().Read(ctx, int64(len(all)))
		if errors.Is(err, io.EOF) {
			return all
		}
		must(t, err)
		if i := slices.IndexFunc(events, last); i >= 0 {
			return append(all, events[:i+1]...)
		}
		all = append(all, events...)
	}
}

func never(event.Event) bool { return false }

func await(t *testing.T, client *live.Client, kind event.Type) int64 {
	t.Helper()
	return int64(len(read(t, client, func(e event.Event) bool { return e.Type == kind })))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func refused(t *testing.T, err error, why string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), why) {
		t.Fatalf("got %v, want a refusal with %q", err, why)
	}
}

func TestOneOperatorHasControlAndTheJournalSaysWho(t *testing.T) {
	localAndSocket(t, failOnce, func(t *testing.T, h *hosted, from *live.Runs) {
		second := h.join(from, bob)
		prompt := await(t, second, event.Prompt)
		refused(t, second.Answer(prompt, event.Abort), "alice")
		refused(t, second.HandOver(), "alice")
		must(t, second.TakeOver())
		refused(t, h.starter.Stop(), "bob")
		must(t, second.HandOver())
		must(t, h.starter.Pause())
		must(t, h.starter.Go())
		h.starter.Leave()
		refused(t, second.Answer(prompt, event.Skip), "not a choice")
		must(t, second.Answer(prompt, event.Retry))

		var record []string
		for _, e := range read(t, second, never) {
			if e.By != "" {
				record = append(record, fmt.Sprint(e.By, ": ", e.Type, " ", e.Text, e.Choice))
			}
		}
		want := []string{
			"bob: driver bob", "bob: driver ", "alice: driver alice", "alice: run.pause ", "alice: run.go ",
			"alice: driver ", "bob: driver bob", "bob: answer retry",
		}
		if !slices.Equal(record, want) || h.run.Wait() != event.Done {
			t.Errorf("the record has %q, want %q", record, want)
		}
	})
}

func TestAViewerSeesAllAndChangesNothing(t *testing.T) {
	localAndSocket(t, failOnce, func(t *testing.T, h *hosted, from *live.Runs) {
		prompt := await(t, h.starter, event.Prompt)
		must(t, h.starter.HandOver())
		client := h.join(from, vera)
		for _, err := range []error{client.Answer(prompt, event.Abort), client.Pause(), client.Go(), client.Stop(), client.Kill(), client.TakeOver(), client.HandOver()} {
			refused(t, err, "a viewer")
		}
		must(t, h.starter.Answer(prompt, event.Retry))
		if got, want := read(t, client, never), read(t, h.starter, never); !reflect.DeepEqual(got, want) || h.run.Wait() != event.Done {
			t.Errorf("the viewer saw\n%v\nof\n%v", got, want)
		}
	})
}

func TestControlIsReleasedWithTheUsersLastClient(t *testing.T) {
	localAndSocket(t, failOnce, func(t *testing.T, h *hosted, from *live.Runs) {
		again, other := h.join(from, alice), h.join(from, bob)
		must(t, again.Pause())
		h.starter.Leave()
		refused(t, other.Go(), "alice")
		again.Leave()
		await(t, other, event.Driver)
		must(t, other.Go())
	})
}

func TestAStalledClientHoldsUpNeitherRunNorProcess(t *testing.T) {
	const lines = 5000 // more than a socket's buffers hold
	connected := make(chan struct{})
	h := host(t, t.TempDir(), func(ctx context.Context) error {
		<-connected
		for i := range lines {
			engine.Logf(ctx, "%d %s", i, strings.Repeat("-", 200))
		}
		return nil
	})
	t.Chdir(filepath.Dir(h.run.Journal().Path())) // a socket's address is short
	stalled, err := net.Dial("unix", h.run.ID()+".sock")
	must(t, err)
	defer func() { _ = stalled.Close() }()
	_, err = io.WriteString(stalled, `{"name":"stalled"}`+"\n")
	must(t, err)
	client := h.join(new(live.Runs), vera)
	close(connected)

	h.session.Wait()
	if events := read(t, client, never); len(events) < lines || events[len(events)-1].Result != event.Done {
		t.Errorf("a client that kept reading got %d events", len(events))
	}
}

func TestTheSocketIsPrivateAndGoesWithTheRun(t *testing.T) {
	dir := filepath.Join(t.TempDir(), strings.Repeat("deep", 40))
	h := host(t, dir, failOnce())
	socket := filepath.Join(dir, h.run.ID()+".sock")
	if info, err := os.Stat(socket); err != nil || info.Mode().Perm() != 0o600 {
		t.Fatalf("the socket: %v, %v", info, err)
	}
	must(t, h.join(new(live.Runs), alice).Stop())
	h.session.Wait()
	if _, err := os.Stat(socket); err == nil {
		t.Error("the socket is still there")
	}
}

func TestARunThatIsOverIsReadFromItsFile(t *testing.T) {
	h := host(t, t.TempDir(), failOnce())
	prompt := await(t, h.starter, event.Prompt)
	sofar, err := os.ReadFile(h.run.Journal().Path())
	must(t, err)
	dead := filepath.Join(t.TempDir(), "dead.jsonl")
	must(t, os.WriteFile(dead, append(sofar, `{"seq":`...), 0o600))
	must(t, h.starter.Answer(prompt, event.Retry))
	h.session.Wait()

	for path, want := range map[string]event.Type{h.run.Journal().Path(): event.RunEnd, dead: event.Prompt} {
		client := join(t, path, new(live.Runs), bob)
		if events := read(t, client, never); events[len(events)-1].Type != want {
			t.Errorf("%s ends with %v, want %s", path, events[len(events)-1], want)
		}
		refused(t, client.Answer(prompt, event.Retry), "has ended")
	}
}

func TestStopReachesEveryRunAndThoseToCome(t *testing.T) {
	h := host(t, t.TempDir(), failOnce())
	await(t, h.starter, event.Prompt)
	h.runs.Stop("the server")
	late, err := h.runs.Session(bob).Host(start(t, "", failOnce()))
	must(t, err)
	h.runs.Wait()
	for _, client := range []*live.Client{h.starter, late} {
		if !slices.ContainsFunc(read(t, client, never), func(e event.Event) bool { return e.Type == event.RunStop && e.By == "the server" }) {
			t.Errorf("%s's run was not stopped", client.User().Name)
		}
	}
}
