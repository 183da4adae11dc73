package remote

import (
	"crypto/hmac"
	"crypto/sha1"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"sync"

	"golang.org/x/crypto/ssh"

	"kwiz/engine/remote/internal/sshconfig"
	"kwiz/engine/textfile"
)

// The markers that may begin a line.
const (
	authorityMarker = "@cert-authority"
	revokedMarker   = "@revoked"
)

// knownLine is a line of a known-hosts file. The library's reader rejects a whole file for one line that it
// cannot parse, where ssh skips the line.
type knownLine struct {
	place  string // FILE:LINE
	marker string
	hosts  string        // patterns, or one hashed name
	key    ssh.PublicKey // nil if it is damaged, or of a type that Go lacks
}

func parseKnownHosts(file, text string) (lines []knownLine) {
	// A crash can leave NUL bytes before the next line. Neither they nor a lone CR may hide a host's record.
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\x00", "").Replace(text)
	for i, line := range strings.Split(text, "\n") {
		words, l := strings.Fields(line), knownLine{place: fmt.Sprintf("%s:%d", file, i+1)}
		if len(words) > 0 && words[0][0] == '@' {
			l.marker, words = words[0], words[1:]
		}
		if len(words) == 0 || words[0][0] == '#' {
			continue
		}
		l.hosts = words[0]
		if len(words) >= 3 {
			if key := parsePublicKey([]byte(words[1] + " " + words[2])); key != nil && key.Type() == words[1] {
				l.key = key
			}
		}
		lines = append(lines, l)
	}
	return lines
}

// covers reports whether the line is about a name, which is HOST or [HOST]:PORT in lower case.
func (l knownLine) covers(name string) bool {
	hashed, isHashed := strings.CutPrefix(l.hosts, "|1|")
	if !isHashed {
		patterns := strings.Split(strings.ToLower(l.hosts), ",")
		for i, pattern := range patterns {
			if host, usualPort := strings.CutSuffix(pattern, "]:22"); usualPort {
				patterns[i] = strings.Replace(host, "[", "", 1)
			}
		}
		return sshconfig.Matches(name, patterns...)
	}
	encodedSalt, hash, _ := strings.Cut(hashed, "|")
	salt, _ := base64.StdEncoding.DecodeString(encodedSalt) // a damaged one matches nothing
	mac := hmac.New(sha1.New, salt)
	mac.Write([]byte(name))
	return base64.StdEncoding.EncodeToString(mac.Sum(nil)) == hash
}

// hostFiles keeps known-hosts files as they were last parsed. A copy for each of
// a thousand connections would take seconds, and hundreds of megabytes.
type hostFiles struct {
	mu     sync.Mutex
	parsed map[string]parsedHosts // by the file's name
}

type parsedHosts struct {
	data  string // to detect a change
	lines []knownLine
}

// read parses a file, unless it is unchanged. One that does not exist is empty.
func (c *hostFiles) read(file string) ([]knownLine, error) {
	data, err := os.ReadFile(file)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("cannot read the known hosts: %w", textfile.WithPath(file, err))
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.parsed == nil {
		c.parsed = map[string]parsedHosts{}
	}
	if c.parsed[file].data != string(data) {
		c.parsed[file] = parsedHosts{string(data), parseKnownHosts(file, string(textfile.Decode(data)))}
	}
	return c.parsed[file].lines, nil
}
