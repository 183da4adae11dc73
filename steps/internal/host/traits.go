package host

import (
	"context"
	"slices"
)

// Traits are what kwiz leaves alone on a host, and only compares with its peers'.
type Traits struct {
	Loaded    []string // of the kernel modules that were asked about
	Available []string // those that are loaded, built in, or could be loaded
	SELinux   bool     // it is enforcing
	Firewall  string   // the program that refuses incoming connections by default, if any

	LoopbackResolver bool // pods would be given a name server on loopback
}

// Traits reads the host's Traits. It changes nothing.
func (h Host) Traits(ctx context.Context, modules []string) (*Traits, error) {
	r, err := h.report(ctx, "traits", modules...)
	if err != nil {
		return nil, err
	} else if !r.has("read") { // an empty answer must not look like a host without a firewall
		return nil, errCutShort
	}
	return &Traits{
		Loaded: r["loaded"], Available: slices.Concat(r["loaded"], r["loadable"]),
		SELinux: r.has("selinux"), Firewall: r.text("firewall"), LoopbackResolver: r.has("loopback-resolver"),
	}, nil
}
