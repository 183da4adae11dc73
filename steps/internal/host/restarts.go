package host

import (
	"context"
	"fmt"
	"path"
	"strconv"
	"strings"
)

// ContainerLogs is the directory of the logs of one container in one version of a static pod.
type ContainerLogs string

// Component is the container's name.
func (c ContainerLogs) Component() string { return path.Base(string(c)) }

// Restarts counts how often the kubelet has restarted the components' containers. It needs no API server.
func (h Host) Restarts(ctx context.Context, components ...string) (map[ContainerLogs]int, error) {
	out, err := h.ask(ctx, "pod-logs", append([]string{h.Name}, components...)...)
	restarts := map[ContainerLogs]int{}
	for line := range strings.Lines(out) {
		dir, file := path.Split(strings.TrimSpace(line))
		if count, err := strconv.Atoi(strings.TrimSuffix(file, ".log")); err == nil {
			logs := ContainerLogs(path.Clean(dir))
			restarts[logs] = max(restarts[logs], count)
		}
	}
	return restarts, err
}

// ExitCause is the error with which a container that has had so many restarts has last ended.
func (h Host) ExitCause(ctx context.Context, logs ContainerLogs, restarts int) string {
	previous, last := fmt.Sprintf("%s/%d.log", logs, restarts-1), fmt.Sprintf("%s/%d.log", logs, restarts)
	files, _ := h.Read(ctx, previous, last)
	log := files[previous]
	if log == nil { // the kubelet deletes that log once the next container has ended too
		log = files[last]
	}
	if log == nil {
		return "the container's log is gone"
	}
	var output []string
	for line := range strings.Lines(string(log)) {
		// The runtime puts the time, the stream and a tag before each line.
		if fields := strings.SplitN(strings.TrimSpace(line), " ", 4); len(fields) == 4 {
			output = append(output, fields[3])
		}
	}
	return LastError(output)
}
