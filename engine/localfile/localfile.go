// Package localfile saves files on the operator's machine.
package localfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"

	"kwiz/engine"
)

// Exists reports whether anything has that name, even an empty file or a dangling symlink.
func Exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// Save writes a file that only its owner can read. The file appears complete and synced, or not at all.
// Unless replace is set, Save never replaces another file, not even one that is created while it writes.
func Save(path string, replace bool, write func(*os.File) error) error {
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	draft, err := renameio.NewPendingFile(path, renameio.WithTempDir(dir), renameio.WithStaticPermissions(0o600))
	if err != nil {
		return err
	}
	defer func() { _ = draft.Cleanup() }()
	if err := errors.Join(write(draft.File), draft.Sync()); err != nil {
		return err
	}
	if !replace {
		if err := reserve(path); err != nil {
			return err
		}
	}
	if err := draft.CloseAtomicallyReplace(); err != nil {
		return err
	}
	syncDir(dir)
	return nil
}

// reserve creates the file empty, or refuses if it exists. It uses no hard link, which some file systems lack.
func reserve(path string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return engine.WithFix(engine.Refuse("%s exists, and was not replaced", path),
			"Choose another name, or move it away.")
	}
	if err != nil {
		return err
	}
	return file.Close()
}

// syncDir makes a rename survive a power cut, on the file systems that can.
func syncDir(path string) {
	if dir, err := os.Open(path); err == nil {
		_, _ = dir.Sync(), dir.Close()
	}
}
