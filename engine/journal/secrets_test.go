package journal_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"kwiz/engine/event"
	"kwiz/engine/journal"
)

// identifiers are the fields that redaction must leave alone. Any other string of an event is free text.
var identifiers = strings.Fields(`Event.Type Event.Host Event.Step Event.Run Event.Result Event.Choices Event.Choice
	Event.By Header.Cluster Header.Config Header.Operator Header.Ticket Header.Resumes Finding.ID Finding.Severity
	Finding.Object Stage.ID Lane.Host Step.Path Cleanup.Kind Cleanup.Object Member.Name Edit.File
	PodForecast.Node PodForecast.Pod PodForecast.Outcome Failure.Host Failure.Step Item.Name Gauge.Name
	Preview.Endpoint Report.Cordoned PodMove.Workload PodCount.Node`)

// eachString visits every string below v, and makes whatever is missing on the way.
func eachString(t *testing.T, v reflect.Value, field string, visit func(field string, v reflect.Value)) {
	switch v.Kind() {
	case reflect.Pointer:
		if v.IsNil() {
			v.Set(reflect.New(v.Type().Elem()))
		}
		eachString(t, v.Elem(), field, visit)
	case reflect.Slice:
		if field == "Header.Request" {
			return
		}
		if v.Len() == 0 {
			v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		}
		eachString(t, v.Index(0), field, visit)
	case reflect.Struct:
		for inner, value := range v.Fields() {
			if inner.IsExported() {
				eachString(t, value, v.Type().Name()+"."+inner.Name, visit)
			}
		}
	case reflect.String:
		visit(field, v)
	case reflect.Map, reflect.Interface, reflect.Array, reflect.Uint8:
		t.Errorf("%s may hold text that this test cannot see", field)
	}
}

func recorded(j *journal.Journal, e event.Event) event.Event {
	seq, _ := j.Append(e)
	return slices.Collect(j.After(seq - 1))[0]
}

func TestEveryFieldIsRedactedOrAnIdentifier(t *testing.T) {
	const name, escape = "node01.internalservices", "\x1b[31m"
	var e event.Event
	eachString(t, reflect.ValueOf(&e).Elem(), "", func(field string, v reflect.Value) {
		if v.SetString(escape + "hunter2 " + name); slices.Contains(identifiers, field) {
			v.SetString(escape + name)
		}
	})
	var j journal.Journal
	j.Hide("hunter2")
	j.Hide(name)
	got := recorded(&j, e)
	eachString(t, reflect.ValueOf(&got).Elem(), "", func(field string, v reflect.Value) {
		want := event.Redacted + " " + name
		if slices.Contains(identifiers, field) {
			want = name
		} else if field == "Header.Continue" {
			want = "'" + event.Redacted + "' " + name
		}
		if v.String() != want {
			t.Errorf("%s is %q, want %q; see event.Rewriter", field, v, want)
		}
	})
	if !strings.Contains(e.Plan.Findings[0].Message, "hunter2") {
		t.Error("the caller's own event was changed")
	}
}

func TestOnlyTheCommandOfARequestIsRedacted(t *testing.T) {
	const request = `{"names":["node01.internalservices"],"command":"PASSWORD='a b' x\ny","selector":"token=abc"}`
	got := recorded(new(journal.Journal), event.Event{Header: &event.Header{
		Request: json.RawMessage(request), Args: []string{"node01.internalservices", "token=abc", "PASSWORD='a b' x"},
		Continue: `kwiz node01.internalservices --run 'PASSWORD='"'"'a b'"'"' x'`,
	}}).Header
	hide := strings.NewReplacer("a b", event.Redacted).Replace
	want := &event.Header{
		Request:  json.RawMessage(hide(request)),
		Args:     []string{"node01.internalservices", "token=abc", hide("PASSWORD='a b' x")},
		Continue: hide(`kwiz node01.internalservices --run 'PASSWORD='"'"'a b'"'"' x'`),
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %s, %q and %s", got.Request, got.Args, got.Continue)
	}
}

func TestAnEarlierReleasesJournalIsRedactedForViewersOnly(t *testing.T) {
	const stored = `{"seq":1,"type":"run.start","run":"a","header":{"args":["--run","A_TOKEN=planted1 x"],` +
		`"request":{"command":"A_TOKEN=planted1 x"}},"plan":{"title":"t","stages":[{"id":"a","lanes":[{"host":"w1",` +
		`"steps":[{"path":"a/w1/b","title":"Hook: planted2\""}]}]}]}}
{"seq":2,"time":"2030-01-01T00:00:01Z","type":"log","host":"w1","step":"a/w1/b","text":"got planted1"}
{"seq":3,"time":"2030-01-01T00:00:01Z","type":"log","host":"w1","step":"a/w1/b","text":"k: -----BEGIN PRIVATE KEY-----"}
{"seq":4,"time":"2030-01-01T00:00:01Z","type":"log","host":"w1","step":"a/w1/b","text":"k: planted3"}
{"seq":5,"type":"run.end","result":"failed","failure":{"output":["Authorization: Basic planted4"]}}
`
	path := filepath.Join(t.TempDir(), "run.jsonl")
	if err := os.WriteFile(path, []byte(stored), 0o600); err != nil {
		t.Fatal(err)
	}
	events, _ := readFile(path)
	loaded, err := journal.Load(path)
	if err != nil {
		t.Fatal(err)
	}
	mirror := journal.NewMirror(path)
	for _, e := range events {
		mirror.Copy(e)
	}
	var lines []string
	for line := range journal.Lines(path) {
		lines = append(lines, string(line))
	}
	summary, _ := journal.Summarize(path)
	for viewer, shown := range map[string]any{
		"replay": slices.Collect(loaded.After(0)), "attach": slices.Collect(mirror.After(0)),
		"replay --json": lines, "history": summary.Header.Args,
	} {
		text, _ := json.Marshal(shown)
		if strings.Contains(string(text), "planted") || !strings.Contains(string(text), "A_TOKEN") {
			t.Errorf("%s shows %s", viewer, text)
		}
	}
	for _, request := range []json.RawMessage{events[0].Header.Request, summary.Header.Request} {
		if !strings.Contains(string(request), "planted1") {
			t.Errorf("resume would read %s", request)
		}
	}
}
