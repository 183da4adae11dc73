package sshconfig

import (
	"cmp"
	"crypto/sha1"
	"fmt"
	"os"
	"os/user"
	"regexp"
	"strconv"
	"strings"

	"al.essio.dev/pkg/shellescape"
)

// tokens are the values of %h and the other percent tokens.
type tokens map[string]string

func (h Host) tokens() tokens {
	return tokens{
		"%%": "%", "%h": h.Name, "%n": h.Alias,
		"%p": strconv.Itoa(h.Port), "%r": h.User, "%k": cmp.Or(h.HostKeyAlias, h.Alias),
	}
}

func (r *reader) tokens() tokens { return r.tokensOf(r.basics()) }

func (r *reader) tokensOf(h Host) tokens {
	t := h.tokens()
	machine, _ := os.Hostname()
	t["%d"], t["%u"], t["%i"] = r.Home, r.LocalUser, strconv.Itoa(os.Getuid())
	t["%l"], t["%j"] = machine, r.first("proxyjump")
	t["%L"], _, _ = strings.Cut(machine, ".")
	t["%C"] = fmt.Sprintf("%x", sha1.Sum([]byte(machine+t["%h"]+t["%p"]+t["%r"])))
	return t
}

var (
	token    = regexp.MustCompile(`%.?`)
	variable = regexp.MustCompile(`\$\{\w+\}`)
)

func expand(text string, t tokens) (expanded string, err error) {
	expanded = token.ReplaceAllStringFunc(text, func(name string) string {
		value, known := t[name]
		if !known {
			err = fmt.Errorf("%q in %q is not a token; write a percent sign as %%%%", name, text)
		}
		return value
	})
	return expanded, err
}

// expandForShell refuses names that a shell would act on. No quoting would do: a token may stand within quotes.
func expandForShell(command string, t tokens) (string, error) {
	for _, name := range token.FindAllString(command, -1) {
		if strings.ContainsAny(name, "hnrk") && shellescape.Quote(t[name]) != t[name] {
			return "", fmt.Errorf("%q cannot be substituted for %s in a command", t[name], name)
		}
	}
	return expand(command, t)
}

// Command fills in the tokens of a ProxyCommand.
func (h Host) Command(proxyCommand string) (string, error) {
	return expandForShell(proxyCommand, h.tokens())
}

// path fills in ~, ${VARIABLES} and tokens.
func (r *reader) path(text string) (string, error) {
	t := r.tokens()
	if rest, found := strings.CutPrefix(text, "~"); found {
		name, rest, _ := strings.Cut(rest, "/")
		text = "%d/" + rest
		if name != "" {
			other, err := user.Lookup(name)
			if err != nil {
				return "", err
			}
			text = escape(other.HomeDir) + "/" + rest
		}
	}
	text, _ = withVariables(text) // without its variable, a path names a file that is not there
	return expand(text, t)
}

// withVariables fills in ${VARIABLES}, in a text whose tokens are yet to be expanded.
func withVariables(text string) (filled string, err error) {
	filled = variable.ReplaceAllStringFunc(text, func(v string) string {
		value, set := os.LookupEnv(v[2 : len(v)-1])
		if !set {
			err = fmt.Errorf("OpenSSH's configuration uses %s, which is not set", v)
		}
		return escape(value)
	})
	return filled, err
}

func escape(value string) string { return strings.ReplaceAll(value, "%", "%%") }
