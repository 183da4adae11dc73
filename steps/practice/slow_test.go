package practice

import (
	"context"
	"testing"
	"time"

	"kwiz/engine/event"
	"kwiz/engine/remote"
)

// slowConn is a host that answers each probe only after a delay.
type slowConn struct {
	remote.Conn
	delay time.Duration
}

func (c slowConn) Run(ctx context.Context, cmd remote.Command) error {
	if cmd.Name == "probe" {
		select {
		case <-time.After(c.delay):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return c.Conn.Run(ctx, cmd)
}

func (r *rig) slowDown(name string, delay time.Duration) {
	r.kwiz = r.open("ops", r.journals, func(target remote.Target) remote.Conn {
		if target.Name == name {
			return slowConn{r.Open(target), delay}
		}
		return r.Open(target)
	})
}

func TestASlowHostIsNeitherUnreachableNorDead(t *testing.T) {
	virtually(t, Options{Workers: 2}, func(r *rig) {
		r.slowDown("w1", 45*time.Second)
		r.run(on("node reboot", "w1"), event.Done)

		r.slowDown("w1", time.Hour)
		r.refuses(dead(on("node remove", "w1")), "not-dead:w1")
	})
}
