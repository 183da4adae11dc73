package journal_test

import (
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"testing"

	"kwiz/engine/event"
	"kwiz/engine/journal"
)

func readFile(path string) (events []event.Event, err error) {
	for e, err := range journal.Events(path) {
		if err != nil {
			return events, err
		}
		events = append(events, e)
	}
	return events, nil
}

func TestEveryViewerAndTheFileSeeEveryEvent(t *testing.T) {
	path := filepath.Join(t.TempDir(), "runs", "run.jsonl")
	j, err := journal.Create(path)
	if err != nil {
		t.Fatal(err)
	}
	seen := make([][]event.Event, 5)
	var viewers sync.WaitGroup
	for i := range seen {
		viewers.Go(func() {
			for {
				events, err := j.Read(t.Context(), int64(len(seen[i])))
				if errors.Is(err, io.EOF) {
					return
				}
				seen[i] = append(seen[i], events...)
			}
		})
	}
	for range 500 {
		_, _ = j.Append(event.Event{Type: event.Log, Text: "line"})
	}
	_, _ = j.Append(event.Event{Type: event.RunEnd})
	if _, err := j.Append(event.Event{Type: event.Log}); err == nil {
		t.Error("an event was taken after the end")
	}
	viewers.Wait()

	stored, err := readFile(path)
	if err != nil || len(stored) != 501 || stored[500].Seq != 501 {
		t.Fatalf("read %d events: %v", len(stored), err)
	}
	for _, events := range seen {
		if !reflect.DeepEqual(events, stored) {
			t.Error("a viewer saw other events than the file holds")
		}
	}
	if info, _ := os.Stat(path); info.Mode().Perm() != 0o600 {
		t.Errorf("the mode is %v", info.Mode())
	}
}

func TestSecretsAreRemoved(t *testing.T) {
	key := strings.Repeat("0123456789abcdef", 4)
	for text, want := range map[string]string{
		"kubeadm join --token abcdef.0123456789abcdef": "kubeadm join --token abcdef.[redacted]",
		"abcdef.01234\x1b[0m56789abcdef":               "abcdef.[redacted]",
		"--certificate-key " + key:                     "--certificate-key [redacted]",
		"certificateKey: " + key:                       "certificateKey: [redacted]",
		key:                                            "[redacted]",
		"    client-key-data: LS0tLS1CRUdJTi==":        "    client-key-data: [redacted]",
		"Authorization: Bearer eyJhbGciOi.eyJzdWIi":    "Authorization: Bearer [redacted]",
		"-----BEGIN RSA PRIVATE KEY-----\nMIIEow\nabc": "-----BEGIN RSA PRIVATE KEY-----[redacted]",
		"get https://ops:hunter2@mirror.example/x":     "get https://ops:[redacted]@mirror.example/x",
		"promised " + key + ", and sent none":          "promised " + key + ", and sent none",
		"\x1b]0;title\a\x1b[2Jplain\u202e\x00\xff":     "plain\uFFFD",
	} {
		var j journal.Journal
		_, _ = j.Append(event.Event{Type: event.Log, Text: text})
		if events, _ := j.Read(t.Context(), 0); events[0].Text != want {
			t.Errorf("%q became %q, want %q", text, events[0].Text, want)
		}
	}
}

func TestDamagedFiles(t *testing.T) {
	const start, future = `{"seq":1,"type":"run.start","format":1}`, `{"seq":2,"type":"new.kind","newField":[1]}`
	for text, want := range map[string]struct {
		events int
		err    string
	}{
		start + "\n" + future + "\n":                     {2, ""},
		"\uFEFF" + start + "\r\n\r\n" + future:           {2, ""},
		start + "\n" + `{"seq":2,"ty`:                    {1, ""},
		start + "\nrubbish\n" + future + "\n":            {1, "run.jsonl:2: not an event"},
		`{"seq":1,"type":"run.start","format":2}` + "\n": {0, "needs a newer kwiz"},
	} {
		path := filepath.Join(t.TempDir(), "run.jsonl")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		events, err := readFile(path)
		if len(events) != want.events || (err == nil) != (want.err == "") || err != nil && !strings.Contains(err.Error(), want.err) {
			t.Errorf("%q: %d events and %v, want %+v", text, len(events), err, want)
		}
	}
}

// The sample is a real run, stored by the first release. It must never be edited.
func TestFormat1OpensWhole(t *testing.T) {
	const path = "../../testdata/journal/v1/add-with-retry.jsonl"
	events, err := readFile(path)
	if err != nil {
		t.Fatal(err)
	}
	text, _ := os.ReadFile(path)
	lines := strings.Split(strings.TrimSpace(string(text)), "\n")
	if len(events) != len(lines) || events[len(events)-1].Result != event.Done {
		t.Fatalf("read %d of %d events", len(events), len(lines))
	}
	for i, e := range events {
		var stored, read any
		again, _ := json.Marshal(e)
		if errors.Join(json.Unmarshal([]byte(lines[i]), &stored), json.Unmarshal(again, &read)) != nil || !reflect.DeepEqual(stored, read) {
			t.Errorf("line %d was read as %s", i+1, again)
		}
	}
}
