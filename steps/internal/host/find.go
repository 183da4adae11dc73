package host

import "context"

// Found is a regular file. Content is nil for one that is large or executable.
type Found struct {
	Content []byte
	Binary  bool // it runs on one architecture only
}

// FindFiles returns, by path, the regular files that match any of the shell's patterns.
func (h Host) FindFiles(ctx context.Context, patterns ...string) (map[string]Found, error) {
	found := map[string]Found{}
	if len(patterns) == 0 {
		return found, nil
	}
	r, err := h.report(ctx, "find-files", patterns...)
	if err != nil {
		return nil, err
	} else if !r.has("searched") {
		return nil, errCutShort
	}
	files, err := parseFiles(r)
	for name, content := range files {
		found[name] = Found{Content: content}
	}
	for _, name := range r["other"] {
		found[name] = Found{}
	}
	for _, name := range r["binary"] {
		found[name] = Found{Binary: true}
	}
	return found, err
}

// CopyFrom gives the host a peer's file, with its owner and mode.
func (h Host) CopyFrom(ctx context.Context, peer Host, file string) error {
	content, err := peer.Fetch(ctx, file)
	if err != nil {
		return err
	}
	return h.PlaceLike(ctx, file, content, peer, file)
}
