package sshd

import (
	"math/rand/v2"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"al.essio.dev/pkg/shellescape"
)

func TestNoWordOfASessionIsLost(t *testing.T) {
	for line, want := range map[string][]string{
		"":                          nil,
		`--ticket '' --dry-run`:     {"--ticket", "", "--dry-run"},
		`"" a ""`:                   {"", "a", ""},
		`--ticket #12 --dry-run`:    {"--ticket", "#12", "--dry-run"},
		`$HOME * ~ a;b "$(id)" a|b`: {"$HOME", "*", "~", "a;b", "$(id)", "a|b"},
		"a \\\n b\\\nc\nd":          {"a", "bc", "d"},
		"\xff\u00a0é":               {"\xff\u00a0é"},
	} {
		if got, err := splitWords(line); err != nil || !slices.Equal(got, want) {
			t.Errorf("%q: got %q, %v; want %q", line, got, err, want)
		}
	}
	for _, line := range []string{`a 'b`, `a "b`, `a "b\"`, `a \`} {
		if got, err := splitWords(line); err == nil {
			t.Errorf("%q: got %q, want an error", line, got)
		}
	}
}

func randomText(random *rand.Rand, alphabet string) string {
	text := make([]byte, random.IntN(10))
	for i := range text {
		text[i] = alphabet[random.IntN(len(alphabet))]
	}
	return string(text)
}

func TestWordsAreSplitAsByTheShell(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		line := "x" + randomText(random, "an  \t''\"\"\\") + " y"
		out, refused := exec.Command("sh", "-c", `printf '%s\n' `+line).Output()
		got, err := splitWords(line)
		if (err != nil) != (refused != nil) || err == nil && strings.Join(got, "\n")+"\n" != string(out) {
			t.Errorf("%q: got %q, %v; sh has %q, %v", line, got, err, out, refused)
		}
	}
}

func TestQuotedWordsComeBack(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	const alphabet = "a \n'\"\\$#-"
	for range 1000 {
		want := []string{randomText(random, alphabet), randomText(random, alphabet)}
		if got, err := splitWords(shellescape.QuoteCommand(want)); err != nil || !slices.Equal(got, want) {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	}
}
