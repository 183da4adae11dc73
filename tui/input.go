package tui

import (
	"io"
	"os"
)

// untilEnd calls gone when in has no more to give, which Bubble Tea would not notice.
func untilEnd(in io.Reader, gone func()) io.Reader {
	watched := watchedReader{in, gone}
	if file, isFile := in.(*os.File); isFile {
		return watchedFile{file, watched}
	}
	return watched
}

type watchedReader struct {
	in   io.Reader
	gone func()
}

func (r watchedReader) Read(p []byte) (int, error) {
	n, err := r.in.Read(p)
	if err != nil {
		r.gone()
	}
	return n, err
}

// watchedFile keeps the descriptor in sight, for raw mode.
type watchedFile struct {
	*os.File
	watched watchedReader
}

func (f watchedFile) Read(p []byte) (int, error) { return f.watched.Read(p) }
