package remote

import (
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func TestRoute(t *testing.T) {
	config := writeFile(t, filepath.Join(t.TempDir(), "config"), "Host gate\nHostName gate.example\nUser keeper\nPort 25\nHost *\nPort 22\n")
	for bastion, want := range map[string]string{
		"jump.example":            "ops jump.example:22",
		"me@corp@jump.example:23": "me@corp jump.example:23",
		"2001:db8::1":             "ops [2001:db8::1]:22",
		"[2001:db8::1]":           "ops [2001:db8::1]:22",
		"me@[2001:db8::1]:23":     "me [2001:db8::1]:23",
		"gate":                    "keeper gate.example:25",
		"a,ssh://me@gate:26":      "ops a:22 me gate.example:26",
	} {
		hops, err := route(t.Context(), Target{Address: "2001:db8::2", Port: 24, User: "ops", Bastion: bastion, Config: config})
		var got []string
		for _, h := range hops {
			got = append(got, h.User, h.Address())
		}
		if err != nil || strings.Join(got, " ") != want+" ops [2001:db8::2]:24" {
			t.Errorf("%s: got %v, %v", bastion, got, err)
		}
	}
}

func TestBadRoutes(t *testing.T) {
	for want, target := range map[string]Target{
		"cannot be substituted for %r": {User: "$(reboot)", ProxyCommand: `sh -c "echo %r"`},
		"is not a token":               {ProxyCommand: "date +%s"},
		"is not a bastion":             {Bastion: "a,,b"},
		"no such file":                 {Config: "/nonexistent/config"},
	} {
		target.Address = "host"
		_, err := route(t.Context(), target)
		wantError(t, err, ErrLogin, want)
	}
}

func TestGate(t *testing.T) {
	// entries gives the times at which n logins begin that never end.
	entries := func(n int, firstServer func(int) string) (times []time.Duration) {
		synctest.Test(t, func(t *testing.T) {
			var g gate
			var group sync.WaitGroup
			begin := time.Now()
			times = make([]time.Duration, n)
			for i := range n {
				group.Go(func() {
					if _, err := g.enter(t.Context(), firstServer(i), time.Second); err != nil {
						t.Error(err)
					}
					times[i] = time.Since(begin)
				})
			}
			group.Wait()
		})
		slices.Sort(times)
		return times
	}
	if times := entries(270, func(i int) string { return strings.Repeat("h", i) }); times[19] != 0 || times[20] == 0 || times[269] != time.Second {
		t.Errorf("at many servers: %v", times)
	}
	if times := entries(9, func(int) string { return "bastion" }); times[7] != 0 || times[8] != time.Second {
		t.Errorf("at one server: %v", times)
	}
}
