package config

import (
	"strings"
	"testing"
)

func TestChecks(t *testing.T) {
	for name, c := range map[string]struct {
		check     func(string) error
		good, bad []string
	}{
		"name": {
			CheckName,
			[]string{"w1", "010", "a-b.example", strings.Repeat("a", 253)},
			[]string{"", "W1", "a_b", "-a", "a-", "a..b", "a.", "a b", "a\n", strings.Repeat("a", 254)},
		},
		"address": {
			CheckAddress,
			[]string{"192.0.2.1", "2001:db8::1", "fe80::1%eth0", "w1", "W1.Example.", "a_b.example", "1a"},
			[]string{"", "-oProxyCommand", "10.0.0.300", "10.0.1", "010.0.0.1", "0x7f000001", "a:22", "[::1]", "a..b", "me@a", "a\n", "fe80::1%$(x)"},
		},
		"bastion": {
			CheckBastion,
			[]string{"a", "me@a", "me@corp@a:23", "2001:db8::1", "[2001:db8::1]", "me@[2001:db8::1]:23"},
			[]string{"@a", "me@", "a:", "a:ssh", "a,b", "-J", "ssh://a"},
		},
	} {
		for _, s := range c.good {
			if err := c.check(s); err != nil {
				t.Errorf("%s: %v", name, err)
			}
		}
		for _, s := range c.bad {
			if c.check(s) == nil {
				t.Errorf("%s: %q was accepted", name, s)
			}
		}
	}
}

func TestParseRole(t *testing.T) {
	role, err := ParseRole(" Control-Plane")
	must(t, err)
	equal(t, role, ControlPlane)
	_, err = ParseRole("master")
	wantError(t, err, `"master" is not a role: use control-plane, worker or etcd`)
}
