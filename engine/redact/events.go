package redact

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"

	"kwiz/engine/event"
)

// Event removes the secrets from every field of e. It first learns from e: its identifiers
// are kept in later texts too, and the secrets in its request are removed from later texts.
func (r *Redactor) Event(e event.Event) event.Event {
	keep := func(name string) string {
		r.Keep(name)
		return name
	}
	event.Rewriter{Prose: same, Command: same, Name: keep, Term: same}.Rewrite(e)
	if e.Header != nil {
		r.LearnRequest(e.Header.Request)
	}
	e = event.Rewriter{Prose: r.Text, Lines: withoutKeys, Command: r.Command, Name: same, Term: same}.Rewrite(e)
	if e.Header != nil {
		e.Header.Request = r.request(e.Header.Request)
	}
	return e
}

// Findings is Event for findings that are shown outside a run.
func (r *Redactor) Findings(findings []event.Finding) []event.Finding {
	return r.Event(event.Event{Plan: &event.Plan{Findings: findings}}).Plan.Findings
}

func same(text string) string { return text }

// commandKey names a request's one free text. All else in it identifies something, and resume reads it back.
const commandKey = "command"

// LearnRequest keeps the identifiers in a Header's Request, and hides the secrets in its command.
func (r *Redactor) LearnRequest(request json.RawMessage) {
	var fields map[string]any
	if json.Unmarshal(request, &fields) != nil {
		return
	}
	command, _ := fields[commandKey].(string)
	delete(fields, commandKey)
	r.keepAll(fields)
	r.LearnCommand(command)
}

func (r *Redactor) keepAll(value any) {
	switch value := value.(type) {
	case string:
		r.Keep(value)
	case []any:
		for _, item := range value {
			r.keepAll(item)
		}
	case map[string]any:
		r.keepAll(slices.Collect(maps.Values(value)))
	}
}

// request leaves every byte outside the command as it is.
func (r *Redactor) request(request json.RawMessage) json.RawMessage {
	var fields map[string]json.RawMessage
	var command string
	if json.Unmarshal(request, &fields) != nil || json.Unmarshal(fields[commandKey], &command) != nil {
		return request
	}
	redacted := r.Text(command)
	if redacted == command {
		return request
	}
	encoded, _ := json.Marshal(redacted) // any string can be encoded
	key := []byte(`"` + commandKey + `"`)
	before, after, _ := bytes.Cut(request, key)
	return slices.Concat(before, key, bytes.Replace(after, fields[commandKey], encoded, 1))
}
