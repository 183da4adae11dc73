package rollout

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"kwiz/engine"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/lists"
	"kwiz/steps/op"
)

// backup describes the files that a host keeps for a rollback. A file without a copy did not exist.
type backup struct {
	Change
	Written map[string][]string // by file, the digests of the old content and of each that the rollout has given it
}

var indexFile = host.Rollout.File("index.json")

func copyOf(file string) string { return host.Rollout.File("files" + file) }

func readBackup(ctx context.Context, h host.Host) (backup, error) {
	b := backup{Change{Readers: map[string][]string{}}, map[string][]string{}}
	files, err := h.Read(ctx, indexFile)
	if err != nil || files[indexFile] == nil {
		return b, err
	}
	if err := json.Unmarshal(files[indexFile], &b); err != nil {
		return b, fmt.Errorf("%s on %s: %w", indexFile, h.Name, err)
	}
	return b, nil
}

// backUp copies the files that the change is about to replace, unless an earlier attempt has.
// The index is written last, so a file that it lists has its copy.
func backUp(ctx context.Context, h host.Host, c Change) (backup, error) {
	b, err := readBackup(ctx, h)
	if err != nil {
		return b, err
	}
	current, err := readFiles(ctx, h, slices.Collect(maps.Keys(c.Files)))
	if err != nil {
		return b, err
	}
	for file, content := range c.Files {
		if b.Written[file] == nil && current[file] != nil {
			if err := h.Write(ctx, copyOf(file), current[file], 0o600); err != nil {
				return b, err
			}
		}
		b.Written[file] = lists.Distinct(append(b.Written[file], op.Digest(current[file]), op.Digest(content)))
	}
	for program, files := range c.Readers {
		b.Readers[program] = lists.Distinct(append(b.Readers[program], files...))
	}
	b.Checkpoints = lists.Distinct(append(b.Checkpoints, c.Checkpoints...))
	text, _ := json.Marshal(b) // it holds only text
	return b, h.Write(ctx, indexFile, text, 0o600)
}

// undoing is the change that rolls the host back. It refuses if something else, such as an upgrade, has
// replaced one of the files since.
func (b backup) undoing(ctx context.Context, h host.Host) (Change, error) {
	names := slices.Sorted(maps.Keys(b.Written))
	copies, err := h.Read(ctx, lists.Map(names, copyOf)...)
	if err != nil {
		return Change{}, err
	}
	current, err := readFiles(ctx, h, names)
	if err != nil {
		return Change{}, err
	}
	undo := b.Change
	undo.Files = host.Files{}
	for _, file := range names {
		if !slices.Contains(b.Written[file], op.Digest(current[file])) {
			kept := engine.KeptError(h.Name + " is not rolled back, because " + file +
				" has changed since kwiz wrote it")
			return Change{}, engine.WithFix(kept, "Restore what you need from "+copyOf("")+" on the host, "+
				"then delete "+host.Rollout.File("")+" there.")
		}
		undo.Files[file] = copies[copyOf(file)]
	}
	return undo, nil
}

// parked is where a static pod's manifest is while kwiz has stopped that pod. For another file it is empty.
func parked(file string) string {
	if path.Dir(file) != host.Manifests {
		return ""
	}
	return strings.Replace(file, host.Manifests, host.Parked, 1)
}

// readFiles also finds a manifest that is parked.
func readFiles(ctx context.Context, h host.Host, names []string) (host.Files, error) {
	files, err := h.Read(ctx, slices.Concat(names, lists.Without(lists.Map(names, parked), ""))...)
	for _, name := range names {
		if err == nil && files[name] == nil {
			files[name] = files[parked(name)]
		}
	}
	return files, err
}
