// Package encryption changes the API servers' encryption at rest in the order in which no data becomes unreadable:
// every server learns to read with a key before any writes with it, and the stored data is rewritten last.
package encryption

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"kwiz/steps/internal/lists"
)

// Config is an EncryptionConfiguration. The zero value is an API server without one.
type Config struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Resources  []rule `json:"resources"`
}

// A rule gives resources their providers. The first provider's first key writes, and all keys read.
type rule struct {
	Resources []string   `json:"resources"`
	Providers []provider `json:"providers"`
}

// provider is JSON, such as {"identity":{}}.
type provider string

const identity provider = `{"identity":{}}`

func (p provider) MarshalJSON() ([]byte, error) { return []byte(p), nil }

func (p *provider) UnmarshalJSON(text []byte) error {
	*p = provider(text)
	return nil
}

// Parse reads the file. No text is the zero Config. The API server judges all else about it.
func Parse(text []byte) (c Config, _ error) {
	if text == nil {
		return c, nil
	}
	if yaml.Unmarshal(text, &c) != nil || c.Kind != "EncryptionConfiguration" { // the parser's error may quote a key
		return c, errors.New("the file is not an EncryptionConfiguration")
	}
	return c, nil
}

// Key is one way to store data.
type Key struct {
	Prefix string // of the values in etcd, such as k8s:enc:aescbc:v1:key1; empty for identity
	secret string // in base64
}

func (k Key) String() string {
	if words := strings.Split(k.Prefix, ":"); len(words) == prefixWords {
		return "the " + k.kind() + " key " + words[4]
	}
	return "the provider identity"
}

func (k Key) kind() string {
	kind, _, _ := strings.Cut(strings.TrimPrefix(k.Prefix, "k8s:enc:"), ":")
	return kind
}

const prefixWords = 5

// prefixOf is the Prefix of the key with which a value was stored.
func prefixOf(value string) string {
	if words := strings.SplitN(value, ":", prefixWords+1); strings.HasPrefix(value, "k8s:enc:") {
		return strings.Join(words[:min(len(words), prefixWords)], ":")
	}
	return ""
}

func (p provider) keys() (keys []Key) {
	var kinds map[string]struct {
		Name, APIVersion string
		Keys             []struct{ Name, Secret string }
	}
	_ = json.Unmarshal([]byte(p), &kinds) // the API server will name what is wrong with it
	for kind, settings := range kinds {
		switch kind {
		case "identity":
			keys = append(keys, Key{})
		case "kms":
			keys = append(keys,
				Key{Prefix: prefixOf("k8s:enc:kms:" + cmp.Or(settings.APIVersion, "v1") + ":" + settings.Name)})
		}
		for _, key := range settings.Keys {
			keys = append(keys, Key{prefixOf("k8s:enc:" + kind + ":v1:" + key.Name), key.Secret})
		}
	}
	return keys
}

// covers reports whether a name in a rule stands for a resource, or for all that another name stands for.
func covers(name, resource string) bool {
	plural, group, _ := strings.Cut(name, ".")
	otherPlural, otherGroup, _ := strings.Cut(resource, ".")
	return (plural == "*" || plural == otherPlural) && (group == "*" || group == otherGroup)
}

// providers lists those of the first name that covers the resource. Rules that repeat that name add theirs.
func (c Config) providers(resource string) (providers []provider) {
	names := c.names()
	first := slices.IndexFunc(names, func(name string) bool { return covers(name, resource) })
	if first < 0 {
		return []provider{identity}
	}
	for _, r := range c.Resources {
		if slices.Contains(r.Resources, names[first]) {
			providers = append(providers, r.Providers...)
		}
	}
	return providers
}

func (c Config) names() (names []string) {
	for _, r := range c.Resources {
		names = append(names, r.Resources...)
	}
	return lists.Distinct(names)
}

func namesIn(configs ...Config) []string {
	return lists.Distinct(slices.Concat(lists.Map(configs, Config.names)...))
}

// keys lists those that read a resource.
func (c Config) keys(resource string) []Key {
	return slices.Concat(lists.Map(c.providers(resource), provider.keys)...)
}

func (c Config) writer(resource string) Key { return append(c.keys(resource), Key{})[0] }

// Reads reports whether an API server with this configuration can read all that one with the other writes.
func (c Config) Reads(other Config) bool {
	return !slices.ContainsFunc(namesIn(c, other), func(name string) bool {
		return !slices.Contains(c.keys(name), other.writer(name))
	})
}

// ReadingAlso is the configuration that writes as c does, and also reads with the keys of next.
func (c Config) ReadingAlso(next Config) Config {
	wildcards := func(name string) int { return strings.Count(name, "*") }
	names := namesIn(c, next)
	slices.SortStableFunc(names, func(a, b string) int { return wildcards(a) - wildcards(b) })
	both := Config{APIVersion: next.APIVersion, Kind: next.Kind}
	for _, name := range names {
		providers := c.providers(name)
		for _, p := range next.providers(name) {
			isKnown := func(old provider) bool { return slices.Equal(old.keys(), p.keys()) }
			if !slices.ContainsFunc(providers, isKnown) {
				providers = append(providers, p)
			}
		}
		// A KMS provider may be in one rule only, and a rule may not have a wildcard beside what that covers.
		same := slices.IndexFunc(both.Resources, func(r rule) bool {
			return slices.Equal(r.Providers, providers) && wildcards(r.Resources[0]) == wildcards(name)
		})
		if same < 0 {
			same, both.Resources = len(both.Resources), append(both.Resources, rule{Providers: providers})
		}
		both.Resources[same].Resources = append(both.Resources[same].Resources, name)
	}
	return both
}

// Text is the configuration as YAML.
func (c Config) Text() []byte {
	text, _ := yaml.Marshal(c) // it came from YAML
	return text
}
