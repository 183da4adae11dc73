package etcd

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"

	"kwiz/engine"
)

// Snapshot writes m's database to an empty file, verifies it, and returns its size.
func (c *Client) Snapshot(ctx context.Context, m Member, file *os.File) (int64, error) {
	member, hangUp, err := c.connect(ctx, m.ClientURLs[0])
	if err != nil {
		return 0, engine.Retryable(err)
	}
	defer hangUp()
	stream, err := member.Snapshot(ctx)
	if err != nil {
		return 0, engine.Retryable(err)
	}
	defer func() { _ = stream.Close() }()
	return save(stream, file)
}

func save(stream io.Reader, file *os.File) (int64, error) {
	size, err := io.Copy(file, stream)
	if errors.As(err, new(*os.PathError)) {
		return 0, err
	} else if err != nil {
		return 0, engine.Retryable(err)
	}
	return size, verify(file, size)
}

// verify checks the SHA-256 that ends a snapshot, which etcd's client does not.
func verify(snapshot io.ReaderAt, size int64) error {
	if size <= sha256.Size {
		return fmt.Errorf("the snapshot has only %d bytes", size)
	}
	hash, want := sha256.New(), make([]byte, sha256.Size)
	if _, err := io.Copy(hash, io.NewSectionReader(snapshot, 0, size-sha256.Size)); err != nil {
		return err
	}
	if _, err := snapshot.ReadAt(want, size-sha256.Size); err != nil {
		return err
	}
	if !bytes.Equal(hash.Sum(nil), want) {
		return errors.New("the snapshot does not match its own checksum")
	}
	return nil
}
