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
)

// Keys holds, by path, a digest of each CA and service account key that a control plane has.
type Keys map[string][sha256.Size]byte

// keyReader leaves out the client certificate for an external etcd, since each host may have its own.
func keyReader(s *cluster.Survey) cluster.Reader[Keys] {
	client := s.Facts.Kubeadm.Etcd
	paths := slices.DeleteFunc(s.Facts.Kubeadm.SharedKeys(), func(file string) bool {
		return path.Clean(file) == path.Clean(client.CertFile) || path.Clean(file) == path.Clean(client.KeyFile)
	})
	return func(ctx context.Context, m *cluster.Machine) (Keys, error) {
		files, err := s.Host(m).Read(ctx, paths...)
		keys := Keys{}
		for file, content := range files {
			keys[file] = sha256.Sum256(decodePEM(content))
		}
		return keys, err
	}
}

// decodePEM is what PEM holds, whatever its line endings and comments.
func decodePEM(text []byte) (content []byte) {
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		content = append(content, block.Bytes...)
	}
	if content == nil {
		return text
	}
	return content
}

// verifyCAsUnchanged fails unless every control plane has the CAs and the service account key that
// the preflight found on it. That they were the same on all is a check before the run.
func verifyCAsUnchanged(s *cluster.Survey, before map[string]Keys) engine.Step {
	return engine.Step{
		ID: "keys", Title: "Verify the CAs and sa.key", Timeout: s.Timeouts.Step, Harmless: true, Interruptible: true,
		Do: func(ctx context.Context) error {
			var changed []string
			for _, name := range slices.Sorted(maps.Keys(before)) {
				before := before[name]
				now, err := keyReader(s)(ctx, s.Facts.Machines[name])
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
			return engine.WithFix(fmt.Errorf("these files changed during the upgrade: %s", strings.Join(changed, ", ")),
				"Copy the old file back from another control plane or a backup, and restart the host's static pods.")
		},
	}
}
