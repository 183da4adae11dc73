package journal_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"kwiz/engine/event"
	"kwiz/engine/journal"
)

const (
	step  = "drain/w1/evict"
	start = `{"seq":1,"time":"2025-01-02T03:04:05Z","type":"run.start","format":1,"run":"r1","header":{"cluster":"prod"},` +
		`"plan":{"title":"drain w1","stages":[{"lanes":[{"host":"w1","steps":[{"path":"` + step + `"}]}]}]}}`
	logLine = `{"seq":2,"time":"2025-01-02T03:04:06Z","type":"log","host":"w1","step":"` + step + `","text":"evicting"}`
	end     = `{"seq":3,"time":"2025-01-02T03:04:07Z","type":"run.end","result":"done"}`
)

func write(t *testing.T, lines ...string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "run.jsonl")
	if err := os.WriteFile(path, []byte(strings.Join(lines, "\n")), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func load(t *testing.T, path string) []event.Event {
	t.Helper()
	j, err := journal.Load(path)
	if err != nil {
		t.Fatal(err)
	}
	return slices.Collect(j.After(0))
}

func TestLoadGivesWhatViewersSaw(t *testing.T) {
	j, err := journal.Create(filepath.Join(t.TempDir(), "run.jsonl"))
	if err != nil {
		t.Fatal(err)
	}
	_, _ = j.Append(load(t, write(t, start))[0])
	for i := range 10_000 { // more than one page, and than one Read
		_, _ = j.Append(event.Event{Type: event.Log, Host: "w1", Step: step, Text: fmt.Sprint(`<a href="\">`, i, strings.Repeat("é", i%2))})
	}
	prompt, _ := j.Append(event.Event{Type: event.Prompt, Host: "w1", Step: step, Failure: &event.Failure{Cause: "no"}, Choices: []event.Choice{event.Abort}})
	_, _ = j.Append(event.Event{Type: event.Answer, Host: "w1", Step: step, Prompt: prompt, Choice: event.Abort, By: "ops"})
	_, _ = j.Append(event.Event{Type: event.RunEnd, Result: event.Failed})

	var seen []event.Event
	for events, err := j.Read(t.Context(), 0); err == nil; events, err = j.Read(t.Context(), int64(len(seen))) {
		seen = append(seen, events...)
	}
	if loaded := load(t, j.Path()); len(seen) != 10_004 || !reflect.DeepEqual(loaded, seen) {
		t.Errorf("loaded %d events, which differ from the %d that were seen", len(loaded), len(seen))
	}
}

func TestLoadReadsAFileHoweverItWasSaved(t *testing.T) {
	text := strings.Join([]string{start, logLine, end, ""}, "\n")
	inUTF16 := func(order unicode.Endianness) string {
		saved, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(text, "\n", "\r\n"))
		return saved
	}
	want := load(t, write(t, text))
	for name, saved := range map[string]string{
		"CRLF":             strings.ReplaceAll(text, "\n", "\r\n"),
		"BOM":              "\uFEFF" + text,
		"UTF-16LE":         inUTF16(unicode.LittleEndian),
		"UTF-16BE":         inUTF16(unicode.BigEndian),
		"blank lines":      "\n" + strings.ReplaceAll(text, "\n", " \t\n\n"),
		"no final newline": strings.TrimSpace(text),
		"spaced":           strings.ReplaceAll(text, `":`, `": `),
		"another zone":     strings.ReplaceAll(text, "03:04:06Z", "05:04:06+02:00"),
	} {
		if got := load(t, write(t, saved)); len(got) != 3 || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

// The quick way through a log line must give what encoding/json gives, or leave the line to it.
func TestLogLinesAreReadAsJSON(t *testing.T) {
	path := write(t)
	pieces := rapid.SampledFrom([]string{`"`, `\`, `\"`, `\\`, `\n`, `\u003c`, `\u0026`, `,"text":"`, `","by":"`, `"}`, "0", "-", "a", " ", "é", "\x1b", "\xff"})
	rapid.Check(t, func(t *rapid.T) {
		line := logLine
		for range rapid.IntRange(1, 3).Draw(t, "edits") {
			at := len(line) - rapid.OneOf(rapid.IntRange(2, 9), rapid.IntRange(0, len(line))).Draw(t, "from the end")
			line = line[:at] + pieces.Draw(t, "piece") + line[at:]
		}
		if err := os.WriteFile(path, []byte(line), 0o600); err != nil {
			t.Fatal(err)
		}
		want := make([]event.Event, 1)
		if json.Unmarshal([]byte(line), &want[0]) != nil {
			want = nil
		}
		if got, err := readFile(path); !reflect.DeepEqual(got, want) {
			t.Fatalf("%s was read as %+v, %v", line, got, err)
		}
	})
}

func TestLoadMendsWhatDoesNotFit(t *testing.T) {
	got := load(t, write(t, start,
		start,
		`{"seq":7,"type":"prompt","host":"other","step":"`+step+`"}`,
		`{"seq":7,"time":"9999-01-01T00:00:00Z","type":"log","host":"x","step":"not/in/plan","text":"\u001b[2Jhello"}`,
		`{"type":"answer","step":"`+step+`","prompt":7}`,
		`{"type":"answer","step":"`+step+`","prompt":7}`,
		`{"type":"log","text":"`+strings.Repeat("x", 1<<20)+`"}`,
		`{"type":"run.end","step":"`+step+`"}`,
		logLine,
	))
	at := time.Date(2025, 1, 2, 3, 4, 5, 0, time.UTC)
	want := []event.Event{
		{Seq: 2, Time: at, Type: event.Prompt, Host: "w1", Step: step},
		{Seq: 3, Time: at, Type: event.Log, Text: "hello"},
		{Seq: 4, Time: at, Type: event.Answer, Host: "w1", Step: step, Prompt: 2},
		{Seq: 5, Time: at, Type: event.Log, Text: strings.Repeat("x", 64<<10) + "…"},
		{Seq: 6, Time: at, Type: event.RunEnd, Host: "w1", Result: event.Failed},
	}
	if !reflect.DeepEqual(got[1:], want) {
		t.Errorf("got %.40v", got[1:])
	}
}

func TestLoadStripsEveryEscape(t *testing.T) {
	var e event.Event
	eachString(t, reflect.ValueOf(&e).Elem(), "", func(_ string, v reflect.Value) { v.SetString("\x1b[31mred") })
	e.Type, e.Header.Request, e.Plan.Stages[0].Lanes[0].Steps[0].Path = event.RunStart, nil, "\x1b[31m"+step
	line, _ := json.Marshal(e)
	if text, _ := json.Marshal(load(t, write(t, string(line)))); strings.Contains(string(text), `\u001b`) {
		t.Errorf("left in: %s", text)
	}
}

func TestLoadRefuses(t *testing.T) {
	for _, bad := range []struct{ text, want string }{
		{"", "not the journal of a run"},
		{logLine, "not the journal of a run"},
		{`{"type":"run.start"}`, "not the journal of a run"},
		{"name: prod\nhosts: []", "run.jsonl:1: not an event"},
		{start + "\n{\n" + end, "run.jsonl:2: not an event"},
		{start + "\n" + end + ",", "run.jsonl:2: not an event"},
		{start + "\n" + strings.Replace(end, "3", `"3"`, 1), "run.jsonl:2: not an event"},
		{strings.Replace(start, `"format":1`, `"format":2`, 1), "needs a newer kwiz"},
		{strings.Replace(start, `"lanes"`, `"other"`, 1), "a stage without hosts"},
		{strings.Replace(start, `"steps"`, `"other"`, 1), "a host without steps"},
		{strings.Replace(start, step, `\u0007`, 1), "a step without a path"},
		{strings.Replace(start, `"stages":[`, `"stages":[`+strings.Repeat(`{"lanes":[{"steps":[{"path":"p"}]}]},`, 1000), 1), "more than 1000 stages"},
		{start + strings.Repeat("\n"+`{"type":"prompt"}`, 10_001), "run.jsonl:10002: more than 10000 prompts"},
		{start + "\n" + strings.Repeat("x", 17<<20), "run.jsonl:2: longer than 16 MiB"},
	} {
		if _, err := journal.Load(write(t, bad.text)); err == nil || !strings.Contains(err.Error(), bad.want) {
			t.Errorf("%.80q: got %v, want %q", bad.text, err, bad.want)
		}
	}
}

func TestALastLineMayBeTornAnywhere(t *testing.T) {
	path := write(t)
	for cut := range len(start) {
		for _, torn := range []string{start[:cut], start[:cut] + "\x00\x00\x00", "\x00\x00\x00" + start[cut:]} {
			if err := os.WriteFile(path, []byte(start+"\n"+torn), 0o600); err != nil {
				t.Fatal(err)
			}
			if events, err := readFile(path); err != nil || len(events) != 1 {
				t.Fatalf("%q: %d events, %v", torn, len(events), err)
			}
		}
	}
}

func TestLinesKeepWhatIsUnknown(t *testing.T) {
	want := []string{start, `{"seq":2,"type":"new.kind","newField":[1]}`, strings.Replace(end, "{", `{"extra":1,`, 1)}
	var got []string
	for line, err := range journal.Lines(write(t, want...)) {
		if err != nil {
			t.Fatal(err)
		}
		got = append(got, string(line))
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
