package host

import (
	"bytes"
	"context"
	"fmt"
	"path"
	"strconv"
	"strings"
)

// maxBinary bounds a file that passes through memory from host to host.
const maxBinary = 512 << 20

// Access is the owner and mode, as USER:GROUP:MODE, of each directory down to a file, and of the file.
type Access []string

// Access reads the owners and modes along a path, as far as the path exists.
func (h Host) Access(ctx context.Context, file string) (Access, error) {
	out, err := h.ask(ctx, "access", file)
	return strings.Fields(out), err
}

// Exists reports whether there is such a file or directory.
func (h Host) Exists(ctx context.Context, file string) (bool, error) {
	access, err := h.Access(ctx, file)
	return len(access) == depth(file), err
}

func depth(file string) int { return strings.Count(path.Clean(file), "/") }

// Place makes a file, and the directories and users that it needs. Root owns the parts that access lacks.
func (h Host) Place(ctx context.Context, file string, content []byte, access Access) error {
	return h.place(ctx, file, content, strconv.Itoa(len(content)), access, "root:root:644")
}

// PlaceDir is Place for a directory.
func (h Host) PlaceDir(ctx context.Context, dir string, access Access) error {
	return h.place(ctx, dir, nil, "directory", access, "root:root:700")
}

func (h Host) place(ctx context.Context, file string, content []byte, size string, access Access, last string) error {
	args := []string{path.Clean(file), size}
	for i := range depth(file) {
		switch {
		case i < len(access):
			args = append(args, access[i])
		case i < depth(file)-1:
			args = append(args, "root:root:755")
		default:
			args = append(args, last)
		}
	}
	return h.do(ctx, "place", content, args...)
}

// Replace gives a file new content, and keeps its owner and mode.
func (h Host) Replace(ctx context.Context, file string, content []byte) error {
	return h.PlaceLike(ctx, file, content, h, file)
}

// PlaceLike makes a file with the owner and mode that another has on a peer.
func (h Host) PlaceLike(ctx context.Context, file string, content []byte, peer Host, like string) error {
	access, err := peer.Access(ctx, like)
	if err != nil {
		return err
	}
	if len(access) == depth(like) && depth(like) != depth(file) {
		return fmt.Errorf("%s does not have the same directory depth as %s on %s", file, like, peer.Name)
	}
	return h.Place(ctx, file, content, access)
}

// Fetch reads one file, which may be as large as a binary.
func (h Host) Fetch(ctx context.Context, file string) ([]byte, error) {
	out := answer{limit: maxBinary}
	if err := h.run(ctx, "send", bytes.NewReader(nil), &out, []string{file}); err != nil {
		return nil, err
	}
	if out.overflowed {
		return nil, fmt.Errorf("%s on %s is larger than %d MiB", file, h.Name, maxBinary>>20)
	}
	return out.text.Bytes(), nil
}

// List names the first hundred entries of a directory.
func (h Host) List(ctx context.Context, dir string) ([]string, error) {
	out, err := h.ask(ctx, "list", dir)
	return strings.FieldsFunc(out, func(r rune) bool { return r == '\n' }), err
}

// Read returns those of the files that exist. For a directory it returns the certificates in it.
func (h Host) Read(ctx context.Context, paths ...string) (Files, error) {
	r, err := h.report(ctx, "read", paths...)
	if err != nil {
		return nil, err
	}
	return parseFiles(r)
}

// Write replaces a file atomically.
func (h Host) Write(ctx context.Context, path string, content []byte, mode int) error {
	return h.do(ctx, "write", content, path, fmt.Sprintf("%o", mode), strconv.Itoa(len(content)))
}

// Remove deletes files, if they exist.
func (h Host) Remove(ctx context.Context, files ...string) error {
	return h.do(ctx, "discard", nil, files...)
}

// Link makes a symbolic link at path, unless a file, or a directory that is not empty, is there.
func (h Host) Link(ctx context.Context, target, path string) error {
	return h.do(ctx, "link", nil, target, path)
}
