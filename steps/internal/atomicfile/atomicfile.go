// Package atomicfile writes the operator's own files: under a lock, all at once, through symbolic links,
// and with the mode, owner and extended attributes that they had.
package atomicfile

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/google/renameio/v2"
)

const (
	lockTimeout = 10 * time.Second
	lockPoll    = 5 * time.Millisecond
)

// Edit is a change to a file.
type Edit struct {
	ByHand string // the change as an instruction for the operator; empty if there is nothing to do
	Text   string // the new content
	Err    error  // why there is no new content
}

// Update calls plan while no other kwiz can change the file, and writes the edit that plan returns.
// If the edit cannot be made, the file stays as it is and the error says what to do by hand.
func Update(path string, plan func() (Edit, error)) error {
	// A file that cannot be written is no obstacle until it needs a change.
	file, lockErr := lock(path)
	if lockErr == nil {
		defer file.unlock()
	}
	edit, err := plan()
	if err != nil || edit.ByHand == "" {
		return err
	}
	if err = cmp.Or(edit.Err, lockErr); err == nil {
		err = file.replace([]byte(edit.Text))
	}
	if err != nil {
		return fmt.Errorf("%s was left as it is: %w\nby hand, %s", path, err, edit.ByHand)
	}
	return nil
}

// lockedFile is a file that no other kwiz will change until it is unlocked.
type lockedFile struct{ file *os.File }

// lock takes the file that path leads to, through any symbolic links.
func lock(path string) (*lockedFile, error) {
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return nil, err
	}
	for deadline := time.Now().Add(lockTimeout); time.Now().Before(deadline); time.Sleep(lockPoll) {
		file, err := os.OpenFile(path, os.O_RDWR, 0)
		if err != nil {
			return nil, err
		}
		err = syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if err == nil && stillNamed(file) {
			return &lockedFile{file}, nil
		}
		_ = file.Close()
		if err != nil && !errors.Is(err, syscall.EWOULDBLOCK) {
			return nil, fmt.Errorf("cannot lock it: %w", err)
		}
	}
	return nil, fmt.Errorf("another process has kept it locked for %s", lockTimeout)
}

// stillNamed reports whether the lock's previous holder did not replace the file.
func stillNamed(file *os.File) bool {
	held, errHeld := file.Stat()
	named, errNamed := os.Stat(file.Name())
	return errHeld == nil && errNamed == nil && os.SameFile(held, named)
}

func (l *lockedFile) unlock() { _ = l.file.Close() }

// replace swaps in new content at once, with the same mode, owner and ACL.
func (l *lockedFile) replace(data []byte) error {
	old, err := l.file.Stat()
	if err != nil {
		return err
	}
	path := l.file.Name()
	next, err := renameio.NewPendingFile(path,
		renameio.WithTempDir(filepath.Dir(path)), renameio.WithStaticPermissions(old.Mode().Perm()))
	if err != nil {
		return err
	}
	defer func() { _ = next.Cleanup() }()
	if owner, ok := old.Sys().(*syscall.Stat_t); ok {
		if err := next.Chown(int(owner.Uid), int(owner.Gid)); err != nil {
			return fmt.Errorf("cannot keep its owner: %w", errors.Unwrap(err))
		}
	}
	if err := copyAttributes(l.file, next.File); err != nil {
		return err
	}
	if _, err := next.Write(data); err != nil {
		return err
	}
	return next.CloseAtomicallyReplace()
}

// Create writes a new file. If one exists, the error is fs.ErrExist.
func Create(path string, data []byte, mode fs.FileMode) error {
	file, err := os.OpenFile(filepath.Clean(path), os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err = cmp.Or(err, file.Close()); err != nil {
		_ = os.Remove(path)
	}
	return err
}

// Overwrite replaces a file that exists. The file keeps its mode, unless the given mode is private.
func Overwrite(path string, data []byte, mode fs.FileMode) error {
	file, err := lock(path)
	if err != nil {
		return err
	}
	defer file.unlock()
	if info, err := file.file.Stat(); err != nil || !info.Mode().IsRegular() {
		return cmp.Or(err, fmt.Errorf("%s is not a regular file", path))
	}
	if mode&0o044 == 0 {
		if err := file.file.Chmod(mode); err != nil {
			return err
		}
	}
	return file.replace(data)
}
