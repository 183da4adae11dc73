package lab

import (
	"context"
	"os"
	"strings"
)

func (l *Lab) key(name string) string { return l.live("keys", name) }

func (l *Lab) knownHosts() string { return l.live("known_hosts") }

// makeKeys makes the client's key, a key for each host, and a known_hosts that has them all.
// It keeps those of a saved cluster.
func (l *Lab) makeKeys(ctx context.Context, hosts []Host) error {
	if err := os.MkdirAll(l.live("keys"), 0o700); err != nil {
		return err
	}
	if _, err := l.makeKey(ctx, "client"); err != nil {
		return err
	}
	var known strings.Builder
	for _, h := range hosts {
		public, err := l.makeKey(ctx, string(h))
		if err != nil {
			return err
		}
		known.WriteString(h.Address() + " " + public)
	}
	return writeFile(l.knownHosts(), known.String())
}

func (l *Lab) makeKey(ctx context.Context, name string) (public string, err error) {
	if line, err := os.ReadFile(l.key(name) + ".pub"); err == nil {
		return string(line), nil
	}
	if err := run(ctx, "ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", name, "-f", l.key(name)); err != nil {
		return "", err
	}
	line, err := os.ReadFile(l.key(name) + ".pub")
	return string(line), err
}
