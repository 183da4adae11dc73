package host

import (
	"context"
	"encoding/base64"
	"fmt"
	"path"
	"slices"
	"strings"
)

// JoinPreflight runs kubeadm's preflight checks for a JoinConfiguration, which also pull a control plane's images.
// The files are there for kubeadm alone, in the place of their directories, and never reach the host's disk.
func (h Host) JoinPreflight(ctx context.Context, f *Facts, config []byte, files Files) error {
	input := fmt.Appendln(nil, base64.StdEncoding.EncodeToString(config))
	var dirs []string
	for name, content := range files {
		input = fmt.Appendln(input, base64.StdEncoding.EncodeToString(content), name)
		dirs = append(dirs, path.Dir(name))
	}
	args := []string{f.Path(Kubeadm)}
	for _, dir := range slices.Compact(slices.Sorted(slices.Values(dirs))) {
		if !slices.ContainsFunc(args[1:], func(outer string) bool { return strings.HasPrefix(dir, outer+"/") }) {
			args = append(args, dir)
		}
	}
	return h.do(ctx, "preflight", input, args...)
}

// AddHostsEntry gives a name an address in /etc/hosts.
func (h Host) AddHostsEntry(ctx context.Context, address, name string) error {
	return h.do(ctx, "hosts-entry", nil, address, name)
}

// DeleteOldBridges deletes those that a CNI plugin has left from an earlier time as a node.
func (h Host) DeleteOldBridges(ctx context.Context) error { return h.do(ctx, "old-bridges", nil) }
