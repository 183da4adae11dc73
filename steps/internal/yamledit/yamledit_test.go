package yamledit

import (
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

var limits = Options{MaxDepth: 8, MaxValues: 1000}

// find returns the first pair with a key, at any depth.
func find(n *yaml.Node, key string) Pair {
	for _, p := range Written(n) {
		if p.Key.Value == key {
			return p
		}
	}
	for _, child := range n.Content {
		if p := find(child, key); p.Key != nil {
			return p
		}
	}
	return Pair{}
}

func appending(text string) func(*Document, Pair) {
	return func(d *Document, k Pair) { d.Append(k.Value, text) }
}

func replacing(text string) func(*Document, Pair) {
	return func(d *Document, k Pair) { d.Replace(k.Value, text) }
}

func removing(d *Document, k Pair) { d.Remove(k.Key) }

// Each edit is given the pair with the key k. The tests of hiera and config cover the layouts of lists.
var edits = []struct {
	before, after string
	edit          func(*Document, Pair)
}{
	{"k:\n  a: 1\n    # on a\n  # b\n", "k:\n  a: 1\n    # on a\n  b:\n    c: 2\n  # b\n", appending("b:\n  c: 2")},
	{"k:\n-   a: é\n", "k:\n-   a: é\n-   a: 1\n    b: 2\n", appending("a: 1\nb: 2")},
	{"k: {a: }\n", "k: {a: , b: 2}\n", appending("b: 2")},
	{"k: {}\n", "k: {b: 2}\n", appending("b: 2")},
	{"k:\n  a: >-\n    caf\xe9\n    # x\n", "k:\n  a: >-\n    caf\xe9\n    # x\n  b: 2\n", appending("b: 2")},
	{"# a\u2028b\nk: [a]\n", "# a\u2028b\nk: [a, b]\n", appending("b")},

	{"k: &x 'a' # note\nj: *x\n", "k: &x b # note\nj: *x\n", replacing("b")},
	{"j: &x a\nk: *x\n", "j: &x a\nk: b\n", replacing("b")},
	{"{k: , j: 1}\n", "{k: b , j: 1}\n", replacing("b")},
	{"j:\n  k: {} # none\n", "j:\n  k: # none\n    a: 1\n", replacing("\n  a: 1")},
	{"k:\n  - a\n", "k:\n  - b\n  - c\n", replacing("- b\n- c")},

	{"a: 1\n# stays\nk:\n  b: [c,\n    d]\n  # goes\ne: 1\n", "a: 1\n# stays\ne: 1\n", removing},
	{"j:\n  k: 1\n", "j:\n", removing},
	{"{a: 1, k: {b: 2}, c: 3}\n", "{a: 1, c: 3}\n", removing},

	{"j:\n  k:\n    a: 1\n", "j:\n  m:\n    a: 1\n    b: 2\n", func(d *Document, k Pair) {
		added := d.InsertAfter(k.Key, "m"+d.Source(k.Key)[1:])
		d.Remove(k.Key)
		d.Append(find(d.Root(), added.Value).Value, "b: 2")
	}},
}

func TestEdits(t *testing.T) {
	for _, c := range edits {
		for _, save := range []func(string) string{
			func(s string) string { return s },
			func(s string) string { return "---\r\n" + strings.ReplaceAll(s, "\n", "\r\n") },
			func(s string) string { return strings.TrimSuffix(s, "\n") },
		} {
			d, syntax := Parse(save(c.before), limits)
			if syntax != nil {
				t.Fatalf("%q: %v", c.before, syntax)
			}
			c.edit(d, find(d.Root(), "k"))
			if got, err := d.Text(); got != save(c.after) || err != nil {
				t.Errorf("%q:\ngot  %q, %v\nwant %q", save(c.before), got, err, save(c.after))
			}
		}
	}
}

func TestAnEditThatChangesAnotherValueIsRefused(t *testing.T) {
	for text, edit := range map[string]func(*Document, Pair){
		"k: &x 1\nj: *x\n":          removing,
		"a: &x 1\nk: &x 2\nj: *x\n": removing,
		"- k: 1\n  j: 2\n":          removing,
		"j: &x [a]\nk: *x\n":        appending("b"),
		"k: [a]\n":                  appending("b, c"),
		"k:\n- |\n  a":              appending("b"),
		"k: a\n":                    replacing("b\nj: c"),
	} {
		d, _ := Parse(text, limits)
		edit(d, find(d.Root(), "k"))
		if got, err := d.Text(); err == nil || got != text {
			t.Errorf("%q became %q, %v", text, got, err)
		}
	}
}

func TestARefusalNamesTheOriginalLine(t *testing.T) {
	d, _ := Parse("a:\n- 1\nk: text\n", limits)
	d.Append(find(d.Root(), "a").Value, "2")
	d.Append(find(d.Root(), "k").Value, "2")
	if _, err := d.Text(); err == nil || !strings.HasPrefix(err.Error(), "line 3 ") {
		t.Errorf("got %v", err)
	}
}

func TestErrorsHaveTheirLineAndNoValue(t *testing.T) {
	for text, want := range map[string]string{
		"a: secret: b":                           "line 1: not valid YAML",
		"a:\n  - b\n  - c\n  - d\n e: secret\n":  "line 5: not valid YAML",
		"a: 1\r\nb: 'secret\r\nc: 2\r\n":         "line 2: not valid YAML",
		"a: 1\nb: *secret\nc: 2\n":               "line 2: not valid YAML: an alias has no anchor before it",
		"a: 1\nb: &x [*x]\n":                     "line 2: nested more than 8 deep",
		"[" + strings.Repeat("a, ", 1000) + "a]": "line 1: more than 1000 values",
	} {
		_, err := Parse(text, limits)
		if err == nil || !strings.HasPrefix(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%.40q: got %v, want %s", text, err, want)
		}
	}
}

// FuzzEdits holds that an edit of any node is either refused, or gives a text that parses.
func FuzzEdits(f *testing.F) {
	for i, c := range edits {
		f.Add(c.before, uint(i))
	}
	f.Fuzz(func(t *testing.T, text string, path uint) {
		for _, edit := range []func(*Document, *yaml.Node){
			func(d *Document, n *yaml.Node) { d.Append(n, "a: b") },
			func(d *Document, n *yaml.Node) { d.InsertAfter(n, d.Source(n)) },
			func(d *Document, n *yaml.Node) { d.Replace(n, "a") },
			func(d *Document, n *yaml.Node) { d.Replace(n, "\n  a: b") },
			(*Document).Remove,
		} {
			d, syntax := Parse(text, limits)
			if syntax != nil {
				return
			}
			n := d.Root()
			for rest := path; rest > 0 && len(n.Content) > 0; rest /= 4 {
				n = n.Content[rest%uint(len(n.Content))]
			}
			edit(d, n)
			edited, _ := d.Text()
			if _, err := Parse(edited, limits); err != nil {
				t.Fatalf("%q became %q: %v", text, edited, err)
			}
		}
	})
}
