package atomicfile

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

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
		return fmt.Errorf("cannot read its extended attributes: %w", err)
	}
	for name := range strings.FieldsFuncSeq(string(buffer[:size]), func(c rune) bool { return c == 0 }) {
		size, err := unix.Fgetxattr(int(from.Fd()), name, buffer)
		if err == nil {
			err = unix.Fsetxattr(int(to.Fd()), name, buffer[:size], 0)
		}
		if err != nil && name == accessList { // others, such as a security label, may be the system's to set
			return fmt.Errorf("cannot keep its ACL: %w", err)
		}
	}
	return nil
}
