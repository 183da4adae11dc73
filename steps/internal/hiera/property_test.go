package hiera

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"
)

func oneOf(t *rapid.T, label string, choices ...string) string {
	return rapid.SampledFrom(choices).Draw(t, label)
}

// drawList writes items as the value of a key. Comments that say "keep" are on no item's line.
func drawList(t *rapid.T, items []string) string {
	written := make([]string, len(items))
	for i, item := range items {
		written[i] = fmt.Sprintf(oneOf(t, "quotes", "%s", "'%s'", `"%s"`), item)
	}
	if len(items) == 0 {
		return oneOf(t, "nothing", "", " ~", " []", " [ ]", " # keep", " [\n    # keep\n    ]")
	}
	if rapid.Bool().Draw(t, "flow") {
		text := oneOf(t, "opening", " [", " [ ", " [ # keep\n    ", "\n    [")
		for _, item := range written[:len(items)-1] {
			text += item + oneOf(t, "comma", ",", ", ", " , ", ",\n    ", ", # own\n    ", "\n    , ", ",\n    # keep\n    ")
		}
		return text + written[len(items)-1] + oneOf(t, "closing", "]", " ]", ",]", ",\n    ]", " # own\n    ]", "\n    ] # keep")
	}
	text, dash := oneOf(t, "head", "", " # keep"), oneOf(t, "dash", "\n  - ", "\n    - ", "\n   -   ")
	for _, item := range written {
		text += dash + item + oneOf(t, "tail", "", "  ", " # own", "\n", "\n# keep", "\n        # keep")
	}
	return text
}

func TestEditsChangeTheListAndNothingElse(t *testing.T) {
	name := rapid.SampledFrom([]string{"e1", "e10", "e2.example", "10.0.0.1", "https://e3:2380", "zoë"})
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.SliceOfN(name, 0, 5).Draw(t, "items")
		const above, below = "# e1\nsite:\n  other: [e1]\n  members:", "\n  last: ENC[e1]\n"
		plain := above + drawList(t, want) + below
		save := savings[oneOf(t, "saving", slices.Sorted(maps.Keys(savings))...)]
		head, tail, _ := strings.Cut(save(above+"\x00"+below), "\x00")
		text := []byte(save(plain))
		for range 8 {
			item := name.Draw(t, "item")
			change := Append
			if rapid.Bool().Draw(t, "remove") {
				change, want = Remove, slices.DeleteFunc(want, func(s string) bool { return s == item })
			} else if !slices.Contains(want, item) {
				want = append(want, item)
			}
			edited, err := change(text, "site.members", item)
			if err != nil {
				t.Fatalf("%q: %v", text, err)
			}
			list, keptHead := strings.CutPrefix(string(edited), head)
			list, keptTail := strings.CutSuffix(list, tail)
			if !keptHead || !keptTail || strings.Count(list, "# keep") != strings.Count(plain, "# keep") {
				t.Fatalf("%q became %q", text, edited)
			}
			// Another parser is the judge.
			var got struct{ Members []string }
			if err := yaml.Unmarshal(evenEndings([]byte("  members:"+list)), &got); err != nil || !slices.Equal(got.Members, want) {
				t.Fatalf("%q became %q, which has %q, not %q: %v", text, edited, got.Members, want, err)
			}
			if again, err := change(edited, "site.members", item); err != nil || !bytes.Equal(again, edited) {
				t.Fatalf("repeating the edit of %q gave %q, %v", edited, again, err)
			}
			text = edited
		}
	})
}

func FuzzEdits(f *testing.F) {
	for _, text := range []string{
		"k:\n  - a # A\n  - 'b'\n", "k: [a,\r\n  \"b\", ]", "k: &l\n- &a a\n- *a\n- |\n  b\n", "{k: }", "? k\n: - a\n", "k: !!null\n", "j: &m {k: [a]}\n<<: *m",
	} {
		f.Add([]byte(text), "a")
		f.Add([]byte(text), "new")
	}
	f.Fuzz(func(t *testing.T, text []byte, item string) {
		original := bytes.Clone(text)
		items, listErr := List(text, "k")
		check := func(edited []byte, want []string) {
			if got, err := List(edited, "k"); listErr != nil || err != nil || !slices.Equal(got, want) {
				t.Errorf("%q lists %q, not %q: %v, %v", edited, got, want, listErr, err)
			}
			if same := slices.Equal(items, want); same != bytes.Equal(edited, original) || same != (Diff(original, edited) == nil) {
				t.Errorf("%q became %q", original, edited)
			}
		}
		if edited, err := Append(text, "k", item); err == nil && slices.Contains(items, item) {
			check(edited, items)
		} else if err == nil {
			check(edited, append(slices.Clone(items), item))
		}
		if edited, err := Remove(text, "k", item); err == nil {
			check(edited, slices.DeleteFunc(slices.Clone(items), func(s string) bool { return s == item }))
		}
		if !bytes.Equal(text, original) {
			t.Errorf("the caller's text became %q", text)
		}
	})
}
