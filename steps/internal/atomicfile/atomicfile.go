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
	"strings"
	"syscall"
	"time"

	"github.com/google/renameio/v2"
	"golang.org/x/sys/unix"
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
		defer func() { _ = file.Close() }()
	}
	edit, err := plan()
	if err != nil || edit.ByHand == "" {
		return err
	}
	if err = cmp.Or(edit.Err, lockErr); err == nil {
		err = replace(file, []byte(edit.Text))
	}
	if err != nil {
		return fmt.Errorf("%s was not changed: %w\nby hand, %s", path, err, edit.ByHand)
	}
	return nil
}

// lock opens the file that path leads to, through any symbolic links. No other kwiz changes it until it is closed.
func lock(path string) (*os.File, error) {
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
			return file, nil
		}
		_ = file.Close()
		if err != nil && !errors.Is(err, syscall.EWOULDBLOCK) {
			return nil, fmt.Errorf("cannot lock the file: %w", err)
		}
	}
	return nil, fmt.Errorf("another process has kept the file locked for %s", lockTimeout)
}

// stillNamed reports whether the lock's previous holder did not replace the file.
func stillNamed(file *os.File) bool {
	held, errHeld := file.Stat()
	named, errNamed := os.Stat(file.Name())
	return errHeld == nil && errNamed == nil && os.SameFile(held, named)
}

// replace gives a locked file new content at once, with the same mode, owner and ACL.
func replace(file *os.File, data []byte) error {
	old, err := file.Stat()
	if err != nil {
		return err
	}
	path := file.Name()
	next, err := renameio.NewPendingFile(path,
		renameio.WithTempDir(filepath.Dir(path)), renameio.WithStaticPermissions(old.Mode().Perm()))
	if err != nil {
		return err
	}
	defer func() { _ = next.Cleanup() }()
	if owner, ok := old.Sys().(*syscall.Stat_t); ok {
		if err := next.Chown(int(owner.Uid), int(owner.Gid)); err != nil {
			return fmt.Errorf("cannot keep the file's owner: %w", errors.Unwrap(err))
		}
	}
	if err := copyAttributes(file, next.File); err != nil {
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
	defer func() { _ = file.Close() }()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return cmp.Or(err, fmt.Errorf("%s is not a regular file", path))
	}
	if mode&0o044 == 0 {
		if err := file.Chmod(mode); err != nil {
			return err
		}
	}
	return replace(file, data)
}

const (
	accessList   = "system.posix_acl_access"
	maxAttribute = 64 << 10 // bytes, for a value and for the list of names
)

// copyAttributes gives a file the extended attributes of the one that it replaces. Without
// its ACL, a file's group would get all that the ACL's mask allows, and its named users nothing.
func copyAttributes(from, to *os.File) error {
	// The directory may have given the new file an ACL that the old one lacks.
	_ = unix.Fremovexattr(int(to.Fd()), accessList)
	buffer := make([]byte, maxAttribute)
	size, err := unix.Flistxattr(int(from.Fd()), buffer)
	if errors.Is(err, unix.ENOTSUP) {
		return nil
	} else if err != nil {
		return fmt.Errorf("cannot read the file's extended attributes: %w", err)
	}
	for name := range strings.FieldsFuncSeq(string(buffer[:size]), func(c rune) bool { return c == 0 }) {
		size, err := unix.Fgetxattr(int(from.Fd()), name, buffer)
		if err == nil {
			err = unix.Fsetxattr(int(to.Fd()), name, buffer[:size], 0)
		}
		if err != nil && name == accessList { // others, such as a security label, may be the system's to set
			return fmt.Errorf("cannot keep the file's ACL: %w", err)
		}
	}
	return nil
}
