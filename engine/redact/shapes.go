package redact

import (
	"regexp"
	"slices"
	"strings"

	"kwiz/engine/event"
)

// findShapes finds the secrets that nobody announced, such as those in the output of a command.
func (r *Redactor) findShapes(line string) []span {
	spans := r.findAssignments(nil, line)
	spans = findLogins(spans, line)
	spans = findTokens(spans, line)
	return findPhrases(spans, line)
}

// argument is a word of a shell command. Its group is the text without the quotes.
const argument = `(?:"([^"]+)"|'([^']+)'|([^\s"']+))`

// phrases tell a secret by the words around it: it is the one group that matches.
// A pattern costs microseconds a line, so each is tried only on a line that has one of its hints,
// which are four bytes or longer.
var phrases = []struct {
	hints   []string
	pattern *regexp.Regexp
}{
	{[]string{"earer ", "EARER "}, regexp.MustCompile(`(?i)\bbearer +([^\s"'\\,]+)`)},
	{[]string{"PRIVATE KEY"}, regexp.MustCompile(keyBegins + `(?:(.+?)-----END|(.*[A-Za-z0-9]{4}.*))`)},
	{[]string{"ate key"}, regexp.MustCompile(`(?i)certificate key\W+([0-9a-f]{64})\b`)},
	{[]string{"curl ", "ctl ", "ctr "}, regexp.MustCompile(`\b(?:curl|etcdctl|ctr|crictl) (?:[^|;&]*? )?` + login)},
	{[]string{"curl "}, regexp.MustCompile(`\s(?:-U|--proxy-user)[ =]` + userAndPassword)},
	{[]string{"sshpass", "login "}, regexp.MustCompile(`\b(?:sshpass|login(?: [^|;&]*?)?) -p ?` + argument)},
	{[]string{"mysql", "mariadb"}, regexp.MustCompile(`\b(?:mysql|mariadb)\w* (?:[^|;&]*? )?-p` + argument)},
	{[]string{"login "}, regexp.MustCompile(`\blogin \S+ password (\S+)`)}, // .netrc
	{[]string{"echo "}, regexp.MustCompile(`\becho (?:-n )?` + argument + ` *\|[^|;&]*` + readsPassword)},
	{[]string{"hooks", "/bot"}, regexp.MustCompile(chatService + `([^\s"']+)`)},
	{[]string{"word>"}, regexp.MustCompile(`<\w*[pP]assword>([^<]+)</`)},
	{[]string{`"value"`}, regexp.MustCompile(`"name": ?"\w*(?:TOKEN|SECRET|PASSWORD|_KEY)", ?"value": ?"([^"]+)"`)},
}

const (
	login           = `(?:-[a-zA-Z]*u ?|--(?:user|creds)[ =])` + userAndPassword
	userAndPassword = `(?:"[^":]*:([^"]+)"|'[^':]*:([^']+)'|[^\s"':]*:` + argument + `|([\w-]{16,}):)`
	readsPassword   = `(?:sudo -\w*S|chpasswd|--password-stdin|passwd --stdin)`
	chatService     = `(?:hooks\.slack\.com/\w+/|discord(?:app)?\.com/api/webhooks/|api\.telegram\.org/bot)`
)

// afterBearer are the words that follow "bearer" in a sentence.
var afterBearer = []string{"token", "tokens", "auth", "authentication", "credentials"}

var phraseHints = func() *hintSet {
	var hints []string
	for _, phrase := range phrases {
		hints = append(hints, phrase.hints...)
	}
	return newHintSet(hints)
}()

func findPhrases(spans []span, line string) []span {
	if !phraseHints.mayOccurIn(line) {
		return spans
	}
	for _, phrase := range phrases {
		if !slices.ContainsFunc(phrase.hints, func(hint string) bool { return strings.Contains(line, hint) }) {
			continue
		}
		for _, groups := range phrase.pattern.FindAllStringSubmatchIndex(line, -1) {
			for group := range slices.Chunk(groups[2:], 2) {
				if group[0] < 0 {
					continue
				}
				text := line[group[0]:group[1]]
				inProse := slices.Contains(afterBearer, strings.ToLower(strings.TrimRight(text, punctuation+"]")))
				if !inProse && !isHarmless(password, text) {
					spans = append(spans, span{start: group[0], end: group[1]})
				}
			}
		}
	}
	return spans
}

func isMarker(line string, at int) bool { return strings.HasPrefix(line[at:], event.Redacted) }

// hintSet tells in one pass that a line holds none of many words, which is true of nearly all lines.
// It is a bit set, indexed by the low five bits of each of a word's last four bytes.
type hintSet [1 << 20 / 64]uint64

func newHintSet(words []string) *hintSet {
	var set hintSet
	for _, word := range words {
		var window uint32
		for _, c := range []byte(word) {
			window = slide(window, c)
		}
		set[window/64] |= 1 << (window % 64)
	}
	return &set
}

// mayOccurIn is true if a word of four bytes or more is in line, and now and then if none is.
func (set *hintSet) mayOccurIn(line string) bool {
	var window uint32
	for i := range len(line) {
		if window = slide(window, line[i]); set[window/64]&(1<<(window%64)) != 0 {
			return true
		}
	}
	return false
}

func slide(window uint32, c byte) uint32 { return (window<<5 | uint32(c&31)) % (1 << 20) }
