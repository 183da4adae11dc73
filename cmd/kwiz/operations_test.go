package main

import (
	"encoding/json"
	"os"
	"slices"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/spf13/pflag"

	"kwiz/steps"
	"kwiz/steps/op"
)

// request reads the arguments and flags of the named operation.
func request(t *testing.T, name string, words ...string) op.Request {
	r := steps.Operations[slices.Index(operationNames(), name)].New()
	flags := pflag.NewFlagSet(name, pflag.ContinueOnError)
	for _, p := range r.Params() {
		if p.Flag != "" {
			p.AddTo(flags)
		}
	}
	must(t, flags.Parse(words))
	must(t, r.SetArgs(flags.Args()))
	return r
}

func operationNames() (names []string) {
	for _, operation := range steps.Operations {
		names = append(names, operation.New().Name())
	}
	return names
}

func TestTheSchemaListsTheOperations(t *testing.T) {
	text, err := os.ReadFile("../../docs/kwiz.schema.json")
	must(t, err)
	var schema jsonschema.Schema
	must(t, json.Unmarshal(text, &schema))
	var got []string
	for _, name := range schema.Defs["operation"].Enum {
		got = append(got, name.(string))
	}
	slices.Sort(got)
	if want := slices.Sorted(slices.Values(operationNames())); !slices.Equal(got, want) {
		t.Errorf("docs/kwiz.schema.json lets a hook name\n%q; want\n%q", got, want)
	}
}
