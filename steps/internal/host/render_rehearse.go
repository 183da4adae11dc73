package host

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"maps"
	"path"
	"slices"
)

// Rehearsal is a kubeadm upgrade that changes nothing on the host.
type Rehearsal struct {
	Args       []string // after "upgrade"
	Kubeconfig []byte   // may be nil
	Patches    Files    // by their names; may be nil
}

// Rehearse runs the kubeadm at a path. If that fails, the error is a CommandError.
func (h Host) Rehearse(ctx context.Context, kubeadm string, r Rehearsal) error {
	var input bytes.Buffer
	give := func(name string, content []byte) {
		fmt.Fprintf(&input, ":%s %s\n", base64.StdEncoding.EncodeToString(content), name)
	}
	if r.Kubeconfig != nil {
		give("kubeconfig", r.Kubeconfig)
	}
	for name, patch := range r.Patches {
		give(path.Join("patches", path.Base(name)), patch)
	}
	_, err := h.askAbout(ctx, "rehearse", input.Bytes(), append([]string{kubeadm}, r.Args...)...)
	return err
}

// patchesJob never runs. It only lends its directory, which ClearPending and a reset delete.
const patchesJob Job = "patches"

// WritePatches returns their directory. Other patches get another one, since a kubeadm may still be reading these.
func (h Host) WritePatches(ctx context.Context, patches Files) (dir string, _ error) {
	dir = fmt.Sprintf("%s/%.8x", patchesJob.dir(), sha256.Sum256(fmt.Append(nil, patches)))
	for _, name := range slices.Sorted(maps.Keys(patches)) {
		if err := h.Write(ctx, path.Join(dir, name), patches[name], 0o600); err != nil {
			return "", err
		}
	}
	return dir, nil
}

// DiscardPatches deletes all that WritePatches has written.
func (h Host) DiscardPatches(ctx context.Context) error { return h.ClearPending(ctx, patchesJob) }
