package practice

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"kwiz/engine/event"
	"kwiz/engine/remote"
)

// lateKey is a connection that is denied until a time.
type lateKey struct {
	remote.Conn
	until time.Time
}

func (c lateKey) Connect(ctx context.Context) error {
	if time.Now().Before(c.until) {
		return remote.ErrDenied
	}
	return c.Conn.Connect(ctx)
}

// denyFor has the hosts deny the login for a while.
func (r *rig) denyFor(while time.Duration, hosts ...string) {
	until := time.Now().Add(while)
	r.kwiz = r.open("ops", r.journals, func(target remote.Target) remote.Conn {
		if slices.Contains(hosts, target.Name) {
			return lateKey{r.Open(target), until}
		}
		return r.Open(target)
	})
}

func TestANewHostsKeyIsAwaited(t *testing.T) {
	virtually(t, Options{Workers: 2}, func(r *rig) {
		r.denyFor(40*time.Second, "w4")
		told := make(chan string, 1)
		r.kwiz.TellWaits(func(what string) { told <- what })
		r.run(add("w4"), event.Done)
		if what := <-told; !strings.HasPrefix(what, "w4 to accept the login (up to 1m0s") {
			r.Errorf("waited for %s", what)
		}
	})
	virtually(t, Options{Workers: 2}, func(r *rig) {
		r.configure("hooks: {provision: echo 10.77.0.24}")
		r.denyFor(3*time.Minute, "w4")
		r.run(on("node add", "w4"), event.Done)
	})
}

func TestOnlyANewHostsKeyIsAwaited(t *testing.T) {
	for name, c := range map[string]struct {
		adds, denies string
		dryRun       bool
		waits        time.Duration
	}{
		"a key that never comes": {adds: "w4", denies: "w4", waits: time.Minute},
		"a dry run":              {adds: "w4", denies: "w4", dryRun: true},
		"a node":                 {adds: "w1", denies: "w1"},
		"a wrong key for all":    {adds: "w4", denies: "cp1 cp2 cp3 w4"},
	} {
		t.Run(name, func(t *testing.T) {
			virtually(t, Options{Workers: 2}, func(r *rig) {
				r.denyFor(time.Hour, strings.Fields(c.denies)...)
				request, began := on("node add", c.adds), time.Now()
				if c.adds == "w4" {
					request = add("w4")
				}
				request.DryRun = c.dryRun
				findings := r.plan(request).Findings
				denied := func(f event.Finding) bool { return f.ID == "login-failed" && f.Object == c.adds }
				if took := time.Since(began).Truncate(10 * time.Second); took != c.waits || !slices.ContainsFunc(findings, denied) {
					r.Errorf("after %s: %v", took, findings)
				}
			})
		})
	}
}
