package practice

import (
	"errors"
	"sync"

	"kwiz/steps/internal/host"
)

// job is a run of kubeadm, which goes on whether or not anyone follows it.
type job struct {
	mu      sync.Mutex
	output  []byte
	ended   bool
	err     error
	changed chan struct{}
}

func (j *job) Write(p []byte) (int, error) {
	j.update(func() { j.output = append(j.output, p...) })
	return len(p), nil
}

func (j *job) update(change func()) {
	j.mu.Lock()
	defer j.mu.Unlock()
	change()
	close(j.changed)
	j.changed = make(chan struct{})
}

func (j *job) state() host.JobState {
	j.mu.Lock()
	defer j.mu.Unlock()
	switch {
	case !j.ended:
		return host.Running
	case j.err != nil:
		return host.Unfinished
	}
	return ""
}

// markPending leaves a job that is running alone. Its status will be that of the run.
func (c call) markPending() {
	if j := c.jobs[c.args[0]]; j == nil || j.state() != host.Running {
		c.jobs[c.args[0]] = &job{ended: true, err: errors.New(c.args[0] + " was interrupted on the host")}
	}
}

func (c call) clearPending() {
	for _, name := range c.args {
		delete(c.jobs, name)
		c.remove(jobsDir + name)
	}
}

func (c call) job() error {
	name, command := c.args[0], c.args[2:]
	var j *job
	c.world.locked(func() {
		if c.jobs[name] == nil {
			c.markPending()
		}
		if j = c.jobs[name]; len(command) == 0 || j.state() == host.Running {
			return
		}
		j = &job{changed: make(chan struct{})}
		c.jobs[name] = j
		c.world.background.Go(func() {
			simulate := call.kubeadm
			if command[0] == "sh" {
				simulate = call.hook
			}
			err := simulate(call{c.machine, c.world.ctx, command[1:], c.stdin, j})
			j.update(func() { j.ended, j.err = true, err })
		})
	})
	for shown := 0; ; {
		j.mu.Lock()
		output, ended, err, changed := j.output[shown:], j.ended, j.err, j.changed
		j.mu.Unlock()
		_, _ = c.out.Write(output)
		if shown += len(output); ended {
			return err
		}
		select {
		case <-changed:
		case <-c.ctx.Done():
			return c.ctx.Err()
		}
	}
}
