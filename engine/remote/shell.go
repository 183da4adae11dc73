package remote

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"kwiz/engine/redact"
)

// A command passes through two small scripts. The host decides by itself whether
// it needs sudo, which saves a round trip; each script prints a mark, which
// tells how far a failed command got. A mark is put together on the host, so
// that a shell or sudo that echoes the command line does not print it.
const (
	// becomeRoot takes the nonce, how sudo is to get a password, and a command.
	becomeRoot = `printf "%s:login\n" "$1" >&2; export LC_ALL=C; prompt=$1:password how=$2; shift 2; ` +
		`[ "$(id -u)" = 0 ] || set -- sudo "$how" -p "$prompt" -- "$@"; exec "$@"`
	// startScript takes the nonce, a script, its name and its arguments.
	startScript = `export LC_ALL=C ` +
		`PATH="$PATH:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/opt/bin"; ` +
		`printf "%s:start\n" "$1" >&2; printf "%s:start\n" "$1"; shift; exec sh -c "$@"`
)

// onTerminal takes the nonce and a command line, and gives that a terminal, as requiretty
// demands. One from sshd would merge the streams, mangle binary data and never end
// the input; the streams go round this one.
const onTerminal = `command -v script >/dev/null || { ` +
	`printf "%s:login\n%s\n" "$1" "sudo requires a terminal, and script of util-linux is not there to make one" ` +
	`>&2; exit 1; }; ` +
	`export SHELL=/bin/sh; ` +
	`exec script -qec "$2 <&3 >&4 2>&5 3<&- 4>&- 5>&-" /dev/null 3<&0 4>&1 5>&2 </dev/null >/dev/null`

// maxCommandLine is Linux's limit on one argument, which is how the login shell gets the line.
const maxCommandLine = 128<<10 - 1

type marks struct{ nonce, login, prompt, start string }

func newMarks() marks {
	nonce := rand.Text()
	return marks{nonce: nonce, login: nonce + ":login\n", prompt: nonce + ":password", start: nonce + ":start\n"}
}

// commandLine is what the login shell is asked to run.
func commandLine(cmd Command, m marks, a sudoMode) (string, error) {
	how := "-n"
	if a.password != nil {
		how = "-S"
	}
	words := slices.Concat([]string{"sh", "-c", becomeRoot, "sh", m.nonce, how},
		[]string{"sh", "-c", startScript, "sh", m.nonce, cmd.Script, cmd.Name}, cmd.Args)
	if strings.ContainsRune(strings.Join(words, ""), 0) {
		return "", fmt.Errorf("command %q contains a NUL byte", cmd.Name)
	}
	if a.terminal {
		words = []string{"sh", "-c", onTerminal, "sh", m.nonce, "exec " + shellescape.QuoteCommand(words)}
	}
	line := forAnyShell(words...)
	if len(line) > maxCommandLine {
		return "", fmt.Errorf(
			"command %q is too long: %d bytes, and the limit is %d", cmd.Name, len(line), maxCommandLine)
	}
	return line, nil
}

// forAnyShell writes a command so that sh, csh and fish all read it alike. Within single
// quotes they differ on newlines, ! and doubled backslashes, so those travel in octal.
func forAnyShell(words ...string) string {
	const longestWord = 900 // for the oldest csh
	line := []byte(`exec /bin/sh -c 'eval "$(printf %b "$@")"' sh '`)
	wordAt := len(line)
	for _, c := range []byte("exec " + shellescape.QuoteCommand(words)) {
		if len(line)-wordAt > longestWord {
			line = append(line, "' '"...)
			wordAt = len(line)
		}
		if c < ' ' || c > '~' || strings.IndexByte(`'\!`, c) >= 0 {
			line = fmt.Appendf(line, `\0%03o`, c)
		} else {
			line = append(line, c)
		}
	}
	return string(line) + "'"
}

// notStarted explains a command that ended before its script began.
func notStarted(m marks, stdout, stderr string) error {
	if _, words, ok := strings.Cut(stderr, m.login); ok {
		return &sudoError{words: strings.ReplaceAll(words, m.prompt, ""), prompts: strings.Count(words, m.prompt)}
	}
	return fmt.Errorf("%w: the login shell did not run the command: %s", ErrLogin, quoteMessage(stdout+"\n"+stderr))
}

// quoteMessage makes one short, harmless line of a host's message.
func quoteMessage(s string) string {
	const most = 400
	s = strings.Join(strings.Fields(withoutSecrets(nil, s)), " ") // a secret that is cut has lost its shape
	if len(s) > most {
		s = s[:most/2] + " … " + s[len(s)-most/2:]
	}
	return fmt.Sprintf("%q", s)
}

// withoutSecrets goes by shapes alone if r is nil.
func withoutSecrets(r *redact.Redactor, words string) string {
	return cmp.Or(r, new(redact.Redactor)).Text(words)
}
