package host

import "context"

// keptManifest is in the directory of the job Trial, so ClearPending deletes it.
func keptManifest(component string) string {
	return "/var/lib/kwiz/jobs/" + string(Trial) + "/" + component + ".yaml"
}

// KeepManifests copies the components' manifests aside, and marks the job Trial as pending.
func (h Host) KeepManifests(ctx context.Context, f *Facts, components []string) error {
	if err := h.MarkPending(ctx, Trial); err != nil {
		return err
	}
	for _, component := range components {
		_, manifest := f.Manifest(component)
		if err := h.Write(ctx, keptManifest(component), manifest, 0o600); err != nil {
			return err
		}
	}
	return nil
}

// KeptManifests returns, by component, the manifests that were kept.
func (h Host) KeptManifests(ctx context.Context, components []string) (map[string][]byte, error) {
	kept := map[string][]byte{}
	for _, component := range components {
		files, err := h.Read(ctx, keptManifest(component))
		if err != nil {
			return nil, err
		}
		if manifest := files[keptManifest(component)]; len(manifest) > 0 {
			kept[component] = manifest
		}
	}
	return kept, nil
}
