package practice

import (
	"slices"
	"strconv"
	"time"
)

// hostLock is the file that keeps runs apart while the API cannot.
type hostLock struct {
	run, holder string
	renewed     time.Time
}

func (l hostLock) age() int { return int(time.Since(l.renewed).Seconds()) }

func (c call) takeLock() {
	if c.args[0] == "release" {
		if c.lock.run == c.args[1] {
			c.lock = hostLock{}
		}
		return
	}
	seconds, _ := strconv.Atoi(c.args[1])
	holder, ours := c.args[2], c.args[3:]
	if c.lock.run == "" || slices.Contains(ours, c.lock.run) || c.lock.age() > seconds {
		c.lock = hostLock{ours[0], holder, time.Now()}
	} else {
		c.print("%s", c.lock.holder)
	}
}
