package op

import (
	"path/filepath"
	"strings"
)

// SplitCopy cuts a value of the kind CopiedFiles. The path on the hosts is absolute, and has no colon.
func SplitCopy(value string) (local, remote string, ok bool) {
	i := strings.LastIndex(value, ":")
	if i < 1 || !strings.HasPrefix(value[i+1:], "/") {
		return "", "", false
	}
	return value[:i], value[i+1:], true
}

// LocateCopy makes the local path in such a value absolute.
func LocateCopy(value string) string {
	local, remote, ok := SplitCopy(value)
	if whole, err := filepath.Abs(local); ok && err == nil {
		return whole + ":" + remote
	}
	return value
}
