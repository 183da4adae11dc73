package upgrade

import (
	"context"
	"crypto/sha256"
	"encoding/pem"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/finding"
)

// verifyKeys fails unless every control plane has the CAs and the service account key that
// the preflight found on it. That they were the same on all is a check before the run.
func verifyKeys(s *cluster.Survey, before map[string]Keys) engine.Step {
	return engine.Step{
		ID: "keys", Title: "Verify the CAs and sa.key", Timeout: s.Timeouts.Step, Harmless: true, Interruptible: true,
		Do: func(ctx context.Context) error {
			var changed []string
			for _, name := range slices.Sorted(maps.Keys(before)) {
				before := before[name]
				now, err := readKeys(ctx, s, s.Facts.Machines[name])
				if err != nil {
					return err
				}
				either := maps.Clone(before)
				maps.Copy(either, now)
				for _, file := range slices.Sorted(maps.Keys(either)) {
					if now[file] != before[file] {
						changed = append(changed, file+" on "+name)
					}
				}
				engine.Logf(ctx, "%s: compared %d files", name, len(either))
			}
			if changed == nil {
				return nil
			}
			return engine.WithFix(fmt.Errorf("changed during the upgrade: %s", strings.Join(changed, ", ")),
				"Copy the old file back from another control plane or a backup, and restart the host's static pods.")
		},
	}
}

// Keys holds, by path, a digest of each CA and service account key that a control plane has.
type Keys map[string][sha256.Size]byte

// readKeys reads a control plane's as they are now.
func readKeys(ctx context.Context, s *cluster.Survey, m *cluster.Machine) (Keys, error) {
	// Each host may have its own certificate for an external etcd.
	paths := slices.DeleteFunc(s.Facts.Kubeadm.SharedKeys(), func(file string) bool {
		return path.Clean(file) == path.Clean(s.Facts.Kubeadm.Etcd.CertFile) || path.Clean(file) == path.Clean(s.Facts.Kubeadm.Etcd.KeyFile)
	})
	files, err := s.Host(m).Read(ctx, paths...)
	keys := Keys{}
	for file, content := range files {
		keys[file] = sha256.Sum256(unwrapped(content))
	}
	return keys, err
}

// unwrapped is what PEM holds, whatever its line endings and comments.
func unwrapped(text []byte) (content []byte) {
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		content = append(content, block.Bytes...)
	}
	if content == nil {
		return text
	}
	return content
}

// checkKeys lets a control plane lack a file, as it does the key of an external CA.
func checkKeys(fs *finding.List, keys map[string]Keys) {
	first := map[string]string{} // by file, the first host to have it
	for _, name := range slices.Sorted(maps.Keys(keys)) {
		for _, file := range slices.Sorted(maps.Keys(keys[name])) {
			if first[file] == "" {
				first[file] = name
			} else if keys[name][file] != keys[first[file]][file] {
				fs.Merge(finding.KeysDiffer, name, "%s is not the same as on %s", file, first[file])
			}
		}
	}
}
