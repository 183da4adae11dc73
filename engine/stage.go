package engine

import (
	"slices"
	"sync"
	"time"
)

func (r *Run) runStages() {
	var background sync.WaitGroup
	for _, stage := range r.plan.Stages {
		if stage.Always || len(stage.nonEmptyLanes()) == 0 {
			continue
		}
		if !stage.Beside {
			background.Wait()
		}
		if stage.Background {
			background.Go(func() { r.runStage(stage) })
		} else {
			r.runStage(stage)
		}
	}
	background.Wait()
}

// runStage starts the lanes as the stage's window and Admit allow, and returns when those that started have ended.
func (r *Run) runStage(stage Stage) {
	waiting := stage.nonEmptyLanes()
	var running []string
	ended := make(chan string, len(waiting))
	collect := func(host string) {
		i := slices.Index(running, host)
		running = slices.Delete(running, i, i+1)
	}
	// No further host is touched while a failure awaits its answer.
	mayStart := func() bool { return r.proceed(func() bool { return len(r.prompts) == 0 }) }
	for len(waiting) > 0 && mayStart() {
		for len(ended) > 0 {
			collect(<-ended)
		}
		asked := time.Now()
		for _, host := range r.admit(stage, running, waiting) {
			i := slices.IndexFunc(waiting, func(l Lane) bool { return l.Host == host })
			if i < 0 || !mayStart() {
				break
			}
			lane := waiting[i]
			waiting, running = slices.Delete(waiting, i, i+1), append(running, host)
			go func() { r.runLane(stage, lane); ended <- host }()
		}
		var again <-chan time.Time
		if stage.Admit != nil { // on a large cluster, it takes seconds and loads the API
			again = time.After(max(time.Second, 5*time.Since(asked)))
		}
		if len(running) > 0 {
			select {
			case host := <-ended:
				collect(host)
			case <-again:
			}
		}
	}
	for range running {
		<-ended
	}
}

// admit lists the hosts whose lanes start now.
func (r *Run) admit(stage Stage, running []string, waiting []Lane) []string {
	hosts := make([]string, len(waiting))
	for i, lane := range waiting {
		hosts[i] = lane.Host
	}
	room := len(hosts)
	if stage.Window > 0 {
		room = stage.Window - len(running)
	}
	if stage.Admit != nil && room > 0 {
		if chosen := stage.Admit(r.active, slices.Clone(running), hosts); len(chosen) > 0 || len(running) > 0 {
			hosts = chosen
		} else {
			hosts = hosts[:1]
		}
	}
	return hosts[:min(room, len(hosts))]
}

func (r *Run) runLane(stage Stage, lane Lane) {
	for _, step := range lane.Steps {
		if !r.proceed(func() bool { return true }) {
			return
		}
		r.runStep(lane.Host, stepPath(stage, lane, step), step)
	}
}
