package etcd

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"io"

	"go.etcd.io/etcd/api/v3/etcdserverpb"

	"kwiz/engine"
)

// Snapshot sends m's database to the writer that begin returns for its size, and verifies it on the way.
// It calls the member without etcd's client, which would hide the size.
func (c *Client) Snapshot(ctx context.Context, m Member, begin func(size int64) (io.Writer, error)) error {
	member, disconnect, err := c.connect(ctx, m.ClientURLs[0])
	if err != nil {
		return engine.Retryable(err)
	}
	defer disconnect()
	stream, err := maintenance(member).Snapshot(ctx, &etcdserverpb.SnapshotRequest{})
	if err != nil {
		return engine.Retryable(err)
	}
	return relay(stream.Recv, begin)
}

// relay copies the parts of the database, and then the one that is its SHA-256.
func relay(receive func() (*etcdserverpb.SnapshotResponse, error), begin func(size int64) (io.Writer, error)) error {
	var out io.Writer
	for hash, complete := sha256.New(), false; ; {
		part, err := receive()
		if errors.Is(err, io.EOF) {
			return engine.NotYet("the snapshot ends before its checksum")
		} else if err != nil {
			return engine.Retryable(err)
		}
		if out == nil {
			if out, err = begin(int64(len(part.Blob)) + int64(part.RemainingBytes) + sha256.Size); err != nil {
				return err
			}
		}
		if complete && !bytes.Equal(part.Blob, hash.Sum(nil)) {
			return errChecksum
		}
		if _, err := out.Write(part.Blob); err != nil || complete {
			return err
		}
		hash.Write(part.Blob)
		complete = part.RemainingBytes == 0
	}
}
