package hiera

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// savings are ways in which editors write the same file.
var savings = map[string]func(string) string{
	"as it is":         func(s string) string { return s },
	"CRLF":             func(s string) string { return strings.ReplaceAll(s, "\n", "\r\n") },
	"CR":               func(s string) string { return strings.ReplaceAll(s, "\n", "\r") },
	"no final newline": func(s string) string { return strings.TrimSuffix(s, "\n") },
	"document marks":   func(s string) string { return "%YAML 1.1\n---\n" + s + "...\n---\nk: [z]\n" },
	"among others": func(s string) string {
		return "---\n# café 🎨\nurl: \"%{facts.fqdn}\"\npw: >\n  ENC[PKCS7,\n  b]\n" + s + "\n# k: [b]\nz: !ruby/sym b\n"
	},
}

// edits checks that change turns each text into the other, however they were saved.
func edits(t *testing.T, change func([]byte) ([]byte, error), cases [][2]string) {
	t.Helper()
	for _, c := range cases {
		for name, save := range savings {
			got, err := change([]byte(save(c[0])))
			if want := save(c[1]); err != nil || string(got) != want {
				t.Errorf("%q, %s:\ngot  %q, %v\nwant %q", c[0], name, got, err, want)
				break
			}
		}
	}
}

func TestAppend(t *testing.T) {
	edits(t, func(text []byte) ([]byte, error) { return Append(text, "k", "new") }, [][2]string{
		{"k:\n  - a\n", "k:\n  - a\n  - new\n"},
		{"k:\n- a\nj: 1\n", "k:\n- a\n- new\nj: 1\n"},
		{"k:\n  -   'a' # first\n  # - old\n", "k:\n  -   'a' # first\n  -   'new'\n  # - old\n"},
		{"k:\n  - a # one\n      # two\n", "k:\n  - a # one\n      # two\n  - new\n"},
		{"k:\n  - 'a'\n  - \"b\\\" #\"\n", "k:\n  - 'a'\n  - \"b\\\" #\"\n  - \"new\"\n"},
		{"k:\n  -\n    a\n", "k:\n  -\n    a\n  - new\n"},
		{"k:\n  - >-\n    ENC[a,\n    # b]\n", "k:\n  - >-\n    ENC[a,\n    # b]\n  - new\n"},
		{"k:\n  - two\n    lines\n", "k:\n  - two\n    lines\n  - new\n"},
		{"k: &unused !!seq\n  - &too a\n", "k: &unused !!seq\n  - &too a\n  - new\n"},
		{"x: &x a\nk:\n  - *x\n", "x: &x a\nk:\n  - *x\n  - new\n"},
		{"k: [a]\n", "k: [a, new]\n"},
		{"'k': [ \"é\", 'b' ] # both\n", "'k': [ \"é\", 'b', 'new' ] # both\n"},
		{"k: [a,]\n", "k: [a, new,]\n"},
		{"k: [\n  a, # one\n]\n", "k: [\n  a, # one\n  new,\n]\n"},
		{"k: [\n  a # one\n]\n", "k: [\n  a, # one\n  new\n]\n"},
		{"k: [a,\n    b]\n", "k: [a,\n    b,\n    new]\n"},
		{"k: []\n", "k: [new]\n"},
		{"k:\n", "k: [new]\n"},
		{"k: # none\nj: 1\n", "k: [new] # none\nj: 1\n"},
		{"k: ~ # none\n", "k: [new] # none\n"},
		{"k: null\n", "k: [new]\n"},
		{"k: ['new']\n", "k: ['new']\n"},
		{"k: [newer, NEW]\n", "k: [newer, NEW, new]\n"},
	})
}

func TestRemove(t *testing.T) {
	edits(t, func(text []byte) ([]byte, error) { return Remove(text, "k", "b") }, [][2]string{
		{"k:\n  - a # A\n  # above\n  - b # B\n    # below\n  - c\n", "k:\n  - a # A\n  # above\n    # below\n  - c\n"},
		{"k:\n- 'b'\n- bb\n", "k:\n- bb\n"},
		{"k:\n- a\n\n- \"b\"\n", "k:\n- a\n\n"},
		{"k:\n- b\n- a\n- b\n- b\n", "k:\n- a\n"},
		{"k:\n- a\n- >-\n  b\nj: 1\n", "k:\n- a\nj: 1\n"},
		{"k: # members\n  - b # B\n", "k: [] # members\n"},
		{"k: &unused\n  - b\n  - b\n", "k: &unused []\n"},
		{"x: &x b\nk: [a, *x]\n", "x: &x b\nk: [a]\n"},
		{"k: [b]\n", "k: []\n"},
		{"k: [ b, b ] # note\n", "k: [] # note\n"},
		{"k: [b, c]\n", "k: [c]\n"},
		{"k: [ b, c ]\n", "k: [ c ]\n"},
		{"k: [é, b, c]\n", "k: [é, c]\n"},
		{"k: [a,b,c]\n", "k: [a,c]\n"},
		{"k: [a, b] # note\n", "k: [a] # note\n"},
		{"k: [\n  a, # A\n  b, # B\n  c # C\n]\n", "k: [\n  a, # A\n  c # C\n]\n"},
		{"k: [\n  a, # A\n  b # B\n]\n", "k: [\n  a # A\n]\n"},
		{"k: [\n  a,\n  b,\n]\n", "k: [\n  a,\n]\n"},
		{"k: [\n  b,\n]\n", "k: []\n"},
		{"k: [\n  # keep\n  b,\n]\n", "k: [\n  # keep\n]\n"},
		{"k: [\n  a, b, # both\n  c]\n", "k: [\n  a, # both\n  c]\n"},
		{"k: [ a\n   , b # B\n   , c\n   ]\n", "k: [ a\n   , c\n   ]\n"},
		{"k: [a, bb]\n", "k: [a, bb]\n"},
		{"k: []\n", "k: []\n"},
		{"k:\n", "k:\n"},
	})
}

func TestAFileFromWindowsIsWrittenBackAsUTF8(t *testing.T) {
	for _, saved := range []string{"\ufeffk:\r\n- a", "\xff\xfek\x00:\x00\r\x00\n\x00-\x00 \x00a\x00"} {
		if got, err := Append([]byte(saved), "k", "b"); string(got) != "k:\r\n- a\r\n- b" {
			t.Errorf("%q: got %q, %v", saved, got, err)
		}
		if got, err := Append([]byte(saved), "k", "a"); string(got) != saved {
			t.Errorf("%q, with nothing to do: got %q, %v", saved, got, err)
		}
	}
}

func TestItemsAreQuotedWhereYAMLWouldMisreadThem(t *testing.T) {
	for item, want := range map[string]string{
		"e1.example": "e1.example", "10.0.0.1": "10.0.0.1", "e1=https://10.0.0.1:2380": "e1=https://10.0.0.1:2380",
		"010": "'010'", "1.10": "'1.10'", "no": "'no'", "null": "'null'", "12:30": "'12:30'", "2026-01-02": "'2026-01-02'",
		"::1": "'::1'", "%{facts.fqdn}": "'%{facts.fqdn}'", "it's, #1": "'it''s, #1'", "a\nb": `"a\nb"`,
	} {
		if got, err := Append([]byte("k: [a]"), "k", item); string(got) != "k: [a, "+want+"]" {
			t.Errorf("%q: got %q, %v", item, got, err)
		}
	}
}

func TestKeys(t *testing.T) {
	text := []byte(`
profile::etcd::members: [e1, "010", 1.10]
a.b: [top]
a: {b: [nested], c.d: {e: [dots]}}
base: &base {x: [merged], y: [hidden]}
site: {y: [own], <<: [*base]}
copy: *base
none:
`)
	for key, want := range map[string][]string{
		"profile::etcd::members": {"e1", "010", "1.10"},

		"a.b": {"top"}, "a.c.d.e": {"dots"}, "none": nil,
		"site.x": {"merged"}, "site.y": {"own"}, "copy.y": {"hidden"},
	} {
		if got, err := List(text, key); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s: got %q, %v", key, got, err)
		}
	}
}

func TestUnreadableLists(t *testing.T) {
	bomb := "a0: &a0 [secret]\n"
	for i := range 60 {
		bomb += fmt.Sprintf("a%[1]d: &a%[1]d [*a%[2]d, *a%[2]d]\n", i+1, i)
	}
	for _, c := range [][2]string{
		{"", "there is no key key, and no other"},
		{"- secret\n", "there is no key key"},
		{"other: []\nkeys: []\nkez: secret\nkea: {secret}\n", `the nearest key with a list is "keys"`},
		{"x: 1\nkey: secret\n", "line 2: key is not a list"},
		{"key: {a: secret}\n", "line 1: key is not a list"},
		{"key:\n- a\n- b: secret\n", "line 3: an item of key is empty, a list or a mapping"},
		{"key:\n- a\n-\n", "line 3: an item of key is empty"},
		{"key: [a]\nx: secret\nkey: [b]\n", "line 3: the key key is also on line 1"},
		{"key: [a]\nx: secret: secret\n", "line 2: not valid YAML"},
		{"key: secret: secret\n", "line 1: not valid YAML"},
		{"key: [a]\nx:\n\t- secret\n", "(line 3 has a tab in the indentation"},
		{"x:\u00a0secret\nkey: [a]\n", "(line 1 has a no-break space"},
		{"```yaml\nkey: [a]\n", "(line 1 has a Markdown fence"},
		{"key: [a]\n\nx: *secret\n", "line 3: not valid YAML: an alias has no anchor"},
		{"key: [a]\nx: secret\xe9\n", "line 2: this is not plain UTF-8"},
		{"k\x00e\x00", "line 1: not valid YAML"},
		{strings.Repeat("#", maxFileSize+1), "larger than 1 MiB"},
		{"key: [" + strings.Repeat("a,", maxItems+1) + "]", "more than 1000 items"},
		{"key: &a [*a]\n", "nested more than 100 deep"},
		{strings.Repeat("[", 20_000), "not valid YAML"},
		{bomb, "with aliases expanded"},
	} {
		_, err := List([]byte(c[0]), "key")
		if err == nil || !strings.Contains(err.Error(), c[1]) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%.60q: got %v, want %q", c[0], err, c[1])
		}
	}
}

func TestEditsThatWouldChangeMoreAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		"k: &l [a]\nj: *l\n":          "line 1: the list shares a YAML anchor with other values",
		"j: &l [a]\nk: *l\n":          "line 2: the list shares a YAML anchor",
		"j: &m\n  k: [a]\n<<: *m\n":   "line 2: the list shares a YAML anchor",
		"k: [a]\nj: secret\nk: [a]\n": "line 3: the key k is also on line 1",
	} {
		added, addErr := Append([]byte(text), "k", "n")
		removed, removeErr := Remove([]byte(text), "k", "a")
		for byHand, err := range map[string]error{`by hand, add "n" to k`: addErr, `by hand, remove "a" from k`: removeErr} {
			if got := fmt.Sprint(err); !strings.HasPrefix(got, want) || !strings.HasSuffix(got, byHand) || added != nil || removed != nil {
				t.Errorf("%q: got %v", text, err)
			}
		}
	}
	if _, err := Remove([]byte("k: [&x a]\nj: *x\n"), "k", "a"); !strings.Contains(fmt.Sprint(err), "anchor") {
		t.Errorf("removing an item that an alias needs: %v", err)
	}
	if got, err := Append([]byte("k: []"), "k", ""); err == nil {
		t.Errorf("an empty item gave %q", got)
	}
}

func TestDiff(t *testing.T) {
	for _, c := range [][3]string{
		{"a\nb\n", "a\nb\n", ""},
		{"", "a\n", "+a"},
		{"a\nb\nc\nd\ne\n", "a\nb\nd\ne\n", " b|-c| d"},
		{"---\nk:\n- a", "---\nk:\n- a\n- b", " - a|+- b"},
		{"\ufeffk: [a]\r\nj: 1\r\n", "k: [a, b]\r\nj: 1\r\n", "-k: [a]|+k: [a, b]| j: 1"},
		{"k:\n- a\nx\ny\nz\nj:\n- a\n\n", "k:\n- a\n- b\nx\ny\nz\nj:\n- a\n- b\n\n", " - a|+- b| x| - a|+- b| "},
	} {
		if got := strings.Join(Diff([]byte(c[0]), []byte(c[1])), "|"); got != c[2] {
			t.Errorf("%q to %q: got %q, want %q", c[0], c[1], got, c[2])
		}
	}
}
