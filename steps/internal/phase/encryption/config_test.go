package encryption

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"kwiz/steps/internal/finding"
)

const (
	plain  = "{identity: {}}"
	first  = "{aescbc: {keys: [{name: first, secret: b25l}]}}"
	second = "{secretbox: {keys: [{name: second, secret: dHdv}]}}"
	both   = "{aescbc: {keys: [{name: third, secret: dGhyZWU=}, {name: first, secret: b25l}]}}"
	vault  = "{kms: {apiVersion: v2, name: vault, endpoint: 'unix:///kms.sock'}}"
)

func ruleFor(resource string, providers ...string) string {
	return fmt.Sprintf("\n- {resources: ['%s'], providers: [%s]}", resource, strings.Join(providers, ", "))
}

func configOf(t *testing.T, rules ...string) Config {
	t.Helper()
	c, err := Parse([]byte("kind: EncryptionConfiguration\nresources:" + strings.Join(rules, "")))
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestTheFirstPassWritesAsBeforeAndReadsBoth(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	anyConfig := func() Config {
		var rules []string
		for _, name := range []string{"secrets", "deployments.apps", "*.apps", "*.", "*.*"} {
			providers := []string{plain, first, second, both, vault}
			random.Shuffle(len(providers), func(i, j int) { providers[i], providers[j] = providers[j], providers[i] })
			if random.IntN(2) == 0 {
				rules = append(rules, ruleFor(name, providers[:1+random.IntN(3)]...))
			}
		}
		return configOf(t, rules...)
	}
	for range 200 {
		old, next := anyConfig(), anyConfig()
		between, err := Parse(old.ReadingAlso(next).Text())
		for _, resource := range []string{"secrets", "configmaps", "deployments.apps", "daemonsets.apps", "jobs.batch"} {
			readsAll := !slices.ContainsFunc(slices.Concat(old.keys(resource), next.keys(resource)), func(key Key) bool {
				return !slices.Contains(between.keys(resource), key)
			})
			if err != nil || !readsAll || between.writer(resource) != old.writer(resource) {
				t.Fatalf("%s (%v), from\n%s\nto\n%s\nthrough\n%s", resource, err, old.Text(), next.Text(), between.Text())
			}
		}
	}
}

func TestAKeyIsDroppedOnlyOnceNothingNeedsIt(t *testing.T) {
	const ofFirst, ofSecond = "k8s:enc:aescbc:v1:first", "k8s:enc:secretbox:v1:second"
	secrets := func(providers ...string) Config { return configOf(t, ruleFor("secrets", providers...)) }
	for name, c := range map[string]struct {
		old, next Config
		stored    usage
		want      string
	}{
		"turned on":           {Config{}, secrets(first, plain), usage{"": 3}, ""},
		"without identity":    {Config{}, secrets(first), usage{"": 3}, "the provider identity, which etcd still needs for 3 objects"},
		"after the rewrite":   {secrets(second, first), secrets(second), usage{ofSecond: 3}, ""},
		"before the rewrite":  {secrets(second, first), secrets(second), usage{ofSecond: 2, ofFirst: 1}, "the aescbc key first"},
		"the writer":          {secrets(first), secrets(second), usage{}, "with which the API servers write secrets now"},
		"turned off":          {secrets(plain, first), Config{}, usage{ofFirst: 1}, "the aescbc key first"},
		"same name, new key":  {secrets(first), secrets(strings.Replace(first, "b25l", "bmV3", 1)), usage{ofFirst: 1}, "key first"},
		"for other resources": {secrets(first), configOf(t, ruleFor("configmaps", first, plain)), usage{ofFirst: 1}, "key first"},
	} {
		var fs finding.List
		(&Change{Old: []Config{c.old}, Next: c.next, stored: map[string]usage{"secrets": c.stored}}).Check(&fs)
		if (len(fs) == 0) != (c.want == "") || !strings.Contains(fmt.Sprint(fs), c.want) {
			t.Errorf("%s: the findings are %v, want %q", name, fs, c.want)
		}
	}
}

func TestAnErrorQuotesNoKey(t *testing.T) {
	if _, err := Parse([]byte("kind: EncryptionConfiguration\nresources: hunter2")); err == nil || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("the error is %v", err)
	}
}
