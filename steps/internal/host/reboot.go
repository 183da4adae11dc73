package host

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"kwiz/engine/redact"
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

// RebootReason says why the host's installed updates need a reboot. It is empty if they do not.
func (h Host) RebootReason(ctx context.Context) (string, error) {
	r, err := h.report(ctx, "needs-reboot")
	if err == nil && !r.has("asked") {
		return "", errCutShort
	}
	return r.text("reason"), err
}

// MarkForReboot makes a reboot due.
func (h Host) MarkForReboot(ctx context.Context) error { return h.do(ctx, "reboot", nil, "mark") }

// Reboot starts a reboot, if one is due.
func (h Host) Reboot(ctx context.Context) error { return h.do(ctx, "reboot", nil, "now") }

// Inhibitors describes the programs that hold a systemd inhibitor lock against a shutdown.
// It leaves out those that only delay one, as the kubelet does.
func (h Host) Inhibitors(ctx context.Context) (holders []string, err error) {
	out, err := h.ask(ctx, "reboot", "inhibitors")
	if err != nil || out == "" {
		return nil, err
	}
	var reply struct{ Data [1][][6]json.RawMessage } // each lock is what, who, why, mode, UID and PID
	if err := json.Unmarshal([]byte(out), &reply); err != nil {
		return nil, fmt.Errorf("the inhibitor locks of %s: %w", h.Name, err)
	}
	for _, lock := range reply.Data[0] {
		var what, who, why, mode string
		for i, field := range []*string{&what, &who, &why, &mode} {
			_ = json.Unmarshal(lock[i], field) // logind's interface fixes the types
		}
		if mode == "block" && slices.Contains(strings.Split(what, ":"), "shutdown") {
			holders = append(holders, fmt.Sprintf("%s (PID %s): %s", redact.Quote(who), lock[5], redact.Quote(why)))
		}
	}
	return holders, nil
}
