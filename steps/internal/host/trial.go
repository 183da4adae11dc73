package host

import "context"

// keptManifest lies in the folder of the job Trial, and so goes when that is fulfilled.
func keptManifest(component string) string {
	return "/var/lib/kwiz/jobs/" + string(Trial) + "/" + component + ".yaml"
}

// KeepManifests copies the components' manifests aside, and promises the job Trial.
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

// KeptManifests returns, by component, those that were kept.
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
