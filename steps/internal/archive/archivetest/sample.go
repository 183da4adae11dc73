// Package archivetest gives tests the sample of a backup that a real cluster has made.
package archivetest

import (
	"bytes"
	"compress/bzip2"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"testing"

	"kwiz/steps/internal/archive"
)

var sample = sync.OnceValues(func() ([]byte, error) {
	_, self, _, _ := runtime.Caller(0)
	packed, err := os.ReadFile(filepath.Join(filepath.Dir(self), "../../../../testdata/backup/v1/lab.tar.bz2"))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(bzip2.NewReader(bytes.NewReader(packed)))
})

// Tar is the sample as kwiz wrote it.
func Tar(t testing.TB) []byte {
	text, err := sample()
	if err != nil {
		t.Fatal(err)
	}
	return text
}

// Read is a copy of the sample that the test may change, and its snapshot.
func Read(t testing.TB) (*archive.Backup, []byte) {
	var snapshot bytes.Buffer
	b, err := archive.Read(bytes.NewReader(Tar(t)), nil, &snapshot)
	if err != nil {
		t.Fatal(err)
	}
	return b, snapshot.Bytes()
}

// Snapshot sends these bytes as a snapshot.
func Snapshot(content []byte) archive.Snapshot {
	return func(begin func(int64) (io.Writer, error)) error {
		out, err := begin(int64(len(content)))
		if err == nil {
			_, err = out.Write(content)
		}
		return err
	}
}
