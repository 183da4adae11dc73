package config

import (
	"encoding/json"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	"sigs.k8s.io/yaml"
)

func published(t *testing.T) *jsonschema.Schema {
	text, err := os.ReadFile("../../docs/kwiz.schema.json")
	must(t, err)
	schema := new(jsonschema.Schema)
	must(t, json.Unmarshal(text, schema))
	return schema
}

func validate(t *testing.T, text string) error {
	resolved, err := published(t).Resolve(&jsonschema.ResolveOptions{ValidateDefaults: true})
	must(t, err)
	var value any
	must(t, yaml.Unmarshal([]byte(strings.ReplaceAll(text, " on:", ` "on":`)), &value)) // which is true in YAML 1.1
	return resolved.Validate(value)
}

// sectionsInCode lists the keys of each mapping that the decoder knows.
func sectionsInCode(t *testing.T) (sections []string) {
	files, _ := filepath.Glob("*.go")
	for _, name := range files {
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, 0)
		must(t, err)
		for n := range ast.Preorder(file) {
			if section, is := n.(*ast.CompositeLit); is && section.Type != nil && types.ExprString(section.Type) == "map[string]field" {
				var keys []string
				for _, pair := range section.Elts {
					keys = append(keys, strings.Trim(types.ExprString(pair.(*ast.KeyValueExpr).Key), `"`))
				}
				sections = append(sections, strings.Join(slices.Sorted(slices.Values(keys)), " "))
			}
		}
	}
	return slices.Sorted(slices.Values(sections))
}

func sectionsIn(s *jsonschema.Schema) (sections []string) {
	if len(s.Properties) > 0 {
		sections = []string{strings.Join(slices.Sorted(maps.Keys(s.Properties)), " ")}
	}
	for _, inner := range slices.Concat(slices.Collect(maps.Values(s.Properties)), slices.Collect(maps.Values(s.Defs))) {
		sections = append(sections, sectionsIn(inner)...)
	}
	return slices.Sorted(slices.Values(sections))
}

func TestTheSchemaHasTheDecodersKeysAndWords(t *testing.T) {
	schema := published(t)
	equal(t, sectionsIn(schema), sectionsInCode(t))
	words := func(of any) string { text, _ := json.Marshal(of); return string(text) }
	equal(t, words(schema.Defs["host"].Properties["roles"].AnyOf[0].Enum), words(roles))
	pattern := regexp.MustCompile(schema.Defs["host"].Properties["name"].Pattern)
	for _, name := range []string{"w1", "010", "a-b.example", "W1", "a_b", "-a", "a-", "a..b", "a.", "a b"} {
		equal(t, pattern.MatchString(name), CheckName(name) == nil)
	}
}

func TestTheSchemasDefaultsChangeNothing(t *testing.T) {
	var defaultsOf func(*jsonschema.Schema) map[string]any
	defaultsOf = func(s *jsonschema.Schema) map[string]any {
		values := map[string]any{}
		for key, inner := range s.Properties {
			if nested := defaultsOf(inner); len(nested) > 0 {
				values[key] = nested
			} else if inner.Default != nil {
				values[key] = inner.Default
			}
		}
		return values
	}
	spelled, err := yaml.Marshal(defaultsOf(published(t)))
	must(t, err)
	const hosts = "hosts: [{name: w1}]\n"
	equal(t, strings.Contains(string(spelled), "catchUp"), true)
	equal(t, load(t, hosts+string(spelled)), load(t, hosts))
}

func TestTheSchemaAcceptsTheSamples(t *testing.T) {
	samples, _ := filepath.Glob("../../testdata/config/*/*.yaml")
	equal(t, len(samples) > 0, true)
	for _, sample := range samples {
		text, err := os.ReadFile(sample)
		must(t, err)
		must(t, validate(t, string(text)))
	}
}

func TestTheSchemaRefusesWhatKwizDoes(t *testing.T) {
	const hosts = "hosts: [{name: w1}]\n"
	must(t, validate(t, hosts))
	for _, text := range []string{
		"name: a", "hosts: []", "hosts: [{address: a}]", "hosts: [{name: W_1}]", "hosts: [{name: a, roles: master}]", "hosts: [{name: a, rolls: etcd}]",
		"hosts: [{name: a, taints: [gpu]}]", "hosts: [{name: a, nodeIPs: [10.0.0.1, 10.0.0.2, 10.0.0.3]}]",
		hosts + "shh: {}", hosts + "ssh: {port: 0}", hosts + "timeouts: {join: 5}", hosts + "timeouts: {join: soon}", hosts + "history: {keep: 1w}",
		hosts + "mirrors: {etcd: 'ftp://a'}", hosts + "kubeadm: {patches: here}", hosts + "puppet: {hiera: /a}", hosts + "proxy: {excludeWorkers: some}",
		hosts + "hooks: {before: {operations: drain}}", hosts + "hooks: {before: [{run: a, on: moon}]}",
	} {
		if _, err := parse("kwiz.yaml", text); err == nil || validate(t, text) == nil {
			t.Errorf("%q: kwiz says %v, and the schema %v", text, err, validate(t, text))
		}
	}
}
