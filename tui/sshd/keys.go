package sshd

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"

	"golang.org/x/crypto/ssh"

	"kwiz/engine/event"
	"kwiz/engine/live"
	"kwiz/engine/textfile"
)

const maxKeysFile = 1 << 20

var lineEnd = regexp.MustCompile(`\r\n?|\n`)

// grant is what a line of the authorized-keys file gives to its key.
type grant struct {
	live.User
	noTerminal bool
}

// readKeys returns the grants by fingerprint. A line that it cannot honour in
// full lets nobody in, and is told of in the error; the others still count.
func readKeys(path string) (map[string]grant, error) {
	text, err := readText(path)
	if err != nil {
		return nil, err
	}
	var problems []error
	grants, seen := map[string]grant{}, map[string]int{}
	for i, line := range lineEnd.Split(text, -1) {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		fingerprint, g, err := parseLine(line)
		earlier, again := grants[fingerprint]
		if err == nil && again && earlier.ViewOnly == g.ViewOnly && earlier.noTerminal == g.noTerminal {
			continue
		} else if err == nil && seen[fingerprint] > 0 {
			err = fmt.Errorf("line %d has the same key, with other options", seen[fingerprint])
		}
		grants[fingerprint], seen[fingerprint] = g, i+1
		if err != nil {
			delete(grants, fingerprint)
			problems = append(problems, fmt.Errorf("%s:%d: %w", path, i+1, err))
		}
	}
	return grants, errors.Join(problems...)
}

func readText(path string) (string, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return "", fmt.Errorf("%s is not a regular file", path)
	}
	return textfile.Read(path, maxKeysFile)
}

func parseLine(line string) (fingerprint string, g grant, err error) {
	key, comment, options, _, err := ssh.ParseAuthorizedKey([]byte(line))
	if err != nil {
		return "", g, errors.New("not a public key")
	}
	fingerprint = ssh.FingerprintSHA256(key)
	if _, certified := key.(*ssh.Certificate); certified {
		return fingerprint, g, errors.New("kwiz accepts plain keys, not certificates")
	}
	g.Name = fingerprint
	if comment != "" {
		g.Name = event.Plain(comment) + " (" + fingerprint + ")"
	}
	for _, option := range options {
		switch strings.ToLower(option) {
		case "viewer":
			g.ViewOnly = true
		case "restrict", "no-pty":
			g.noTerminal = true
		case "pty":
			g.noTerminal = false
		case "no-port-forwarding", "no-agent-forwarding", "no-x11-forwarding", "no-user-rc": // no key gets these
		default:
			name, _, _ := strings.Cut(option, "=")
			err = fmt.Errorf("kwiz does not support the option %q; it supports viewer, restrict, pty and no-…", name)
			return fingerprint, g, err
		}
	}
	return fingerprint, g, nil
}
