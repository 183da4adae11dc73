package host

import (
	"context"
	"strings"
)

// Boot is the time from a host's last start to its next.
type Boot struct {
	ID  string
	Due bool // a reboot is due: MarkForReboot was called during this boot
}

// Boot reads the host's current boot.
func (h Host) Boot(ctx context.Context) (Boot, error) {
	out, err := h.ask(ctx, "reboot", "ask")
	id, due, _ := strings.Cut(strings.TrimSpace(out), " ")
	return Boot{id, due != ""}, err
}

// MarkForReboot makes a reboot due.
func (h Host) MarkForReboot(ctx context.Context) error { return h.do(ctx, "reboot", nil, "mark") }

// Reboot starts a reboot, if one is due.
func (h Host) Reboot(ctx context.Context) error { return h.do(ctx, "reboot", nil, "now") }
