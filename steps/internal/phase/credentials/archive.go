package credentials

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
)

// maxUnpacked bounds what is read of an archive.
const maxUnpacked = 16 << 20

// unpack lists the contents of the files in a tar archive, which may be compressed. It is nil for anything else.
func unpack(archive []byte) (members [][]byte) {
	var in io.Reader = bytes.NewReader(archive)
	if unzipped, err := gzip.NewReader(bytes.NewReader(archive)); err == nil {
		in = unzipped
	}
	files, left := tar.NewReader(in), int64(maxUnpacked)
	for {
		header, err := files.Next()
		if errors.Is(err, io.EOF) || err != nil && members == nil {
			return members
		}
		var content []byte
		if err == nil && header.Size <= left {
			content, err = io.ReadAll(files)
			left -= header.Size
		}
		if err != nil || content == nil { // the rest counts as somebody else's file
			return append(members, []byte("unread"))
		}
		if header.Typeflag == tar.TypeReg {
			members = append(members, content)
		}
	}
}
