package host

import (
	"context"
	"strings"
)

// Consumer is a container that uses a file with a credential, as kube-vip does admin.conf.
type Consumer struct {
	Process, Program string // the ID and the name of its first process
	Namespace, Pod   string // empty if the kubelet keeps no log of it
	IsStatic         bool
	Stale            bool // the file has changed since it started
}

// Consumers lists the containers that mount one of the files, or name it in their arguments or variables.
func (h Host) Consumers(ctx context.Context, files ...string) (found []Consumer, _ error) {
	out, err := h.ask(ctx, "consumers", files...)
	for line := range strings.Lines(out) {
		fields := strings.Fields(line)
		if len(fields) < 3 {
			continue
		}
		c := Consumer{Process: fields[0], Program: fields[1], Stale: len(fields) > 3}
		if pod := strings.Split(fields[2], "_"); len(pod) == 3 {
			// A static pod's UID is a hash, and no UUID.
			c.Namespace, c.Pod, c.IsStatic = pod[0], pod[1], !strings.Contains(pod[2], "-")
		}
		found = append(found, c)
	}
	return found, err
}

// EndConsumer returns once the container's process has ended, or has been killed.
func (h Host) EndConsumer(ctx context.Context, c Consumer) error {
	return h.do(ctx, "end-consumer", nil, c.Process)
}
