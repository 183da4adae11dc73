// Package textfile turns the bytes of a text file into UTF-8, however an editor or a shell saved them.
//
// A byte order mark selects UTF-8 or UTF-16, and is dropped. Bytes without one pass unchanged, so a
// Latin-1 comment survives an edit. Line endings are never changed.
package textfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// NewReader decodes r as it is read.
func NewReader(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

// Decode decodes data. It cannot fail: broken UTF-16 becomes U+FFFD.
func Decode(data []byte) []byte {
	text, _ := io.ReadAll(NewReader(bytes.NewReader(data)))
	return text
}

// Read decodes a file of at most limit bytes. Its errors have the form "PATH: CAUSE".
func Read(path string, limit int) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", WithPath(path, err)
	}
	defer func() { _ = file.Close() }()
	data, err := io.ReadAll(io.LimitReader(file, int64(limit)+1))
	if len(data) > limit {
		return "", fmt.Errorf("%s: larger than %d MiB", path, limit>>20)
	}
	return string(Decode(data)), WithPath(path, err)
}

// WithPath rewrites a file system error as "PATH: CAUSE", without the name of the call that failed.
func WithPath(path string, err error) error {
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Errorf("%s: %w", path, failure.Err)
	}
	return err
}
