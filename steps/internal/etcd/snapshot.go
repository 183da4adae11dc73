package etcd

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"runtime/debug"
	"slices"
	"syscall"
	"time"

	"go.etcd.io/bbolt"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"google.golang.org/protobuf/proto"

	"kwiz/engine"
	"kwiz/steps/internal/release"
)

// Backup describes the contents of a snapshot file.
type Backup struct {
	Size         int64
	Hash         string // the SHA-256 that ends the file, in hex
	Revision     int64
	Keys         int             // those not deleted
	Version      release.Version // the cluster's, whose patch is always 0; zero if absent
	Members      Members         // by name; only ID, Name and PeerURLs
	KubernetesCA []byte          // PEM; nil unless Kubernetes keeps it there unencrypted
	Nodes        []string        // the Node names, sorted; empty if the cluster has a custom --etcd-prefix
}

// Inspect verifies and reads a snapshot, leaving the file as it is.
func Inspect(path string) (Backup, error) {
	// Opening a pipe would otherwise wait for a writer.
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return Backup{}, err
	}
	defer func() { _ = file.Close() }()
	var b Backup
	if err = b.readChecksum(file); err == nil {
		err = b.readDatabase(file)
	}
	if err != nil {
		return Backup{}, fmt.Errorf("%s: %w", path, err)
	}
	return b, nil
}

func (b *Backup) readChecksum(file *os.File) error {
	const boltMagic, magicAt, sector = 0xED0CDAED, 16, 512
	info, err := file.Stat()
	if err != nil {
		return err
	}
	b.Size = info.Size()
	switch {
	case info.IsDir():
		return errors.New("the path is a directory, not a snapshot")
	case !info.Mode().IsRegular():
		return errors.New("the path is a pipe or a device: save the snapshot as a file first")
	case b.Size == 0:
		return errors.New("the file is empty")
	}
	head := make([]byte, magicAt+4)
	if _, err := file.ReadAt(head, 0); err != nil || binary.NativeEndian.Uint32(head[magicAt:]) != boltMagic {
		return errors.New("the file is not an etcd snapshot; if it is compressed, unpack it first")
	}
	if b.Size%sector == 0 {
		return errors.New(
			"the file does not end with a checksum: it is a copy of member/snap/db, or a truncated snapshot")
	}
	if err := Verify(file, b.Size); err != nil {
		return fmt.Errorf("the snapshot is damaged or truncated: %w", err)
	}
	hash := make([]byte, sha256.Size)
	_, err = file.ReadAt(hash, b.Size-sha256.Size)
	b.Hash = hex.EncodeToString(hash)
	return err
}

// readDatabase expects damage: a member puts a good checksum on whatever its disk holds.
func (b *Backup) readDatabase(file *os.File) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if recover() != nil {
			err = errDamaged
		}
	}()
	db, err := bbolt.Open(file.Name(), 0, &bbolt.Options{
		ReadOnly: true,
		Timeout:  time.Second, // for another program's lock
		OpenFile: func(string, int, os.FileMode) (*os.File, error) { return file, nil },
	})
	if err != nil {
		return fmt.Errorf("the snapshot's database cannot be opened: %w", err)
	}
	defer func() { _ = db.Close() }()
	return db.View(func(tx *bbolt.Tx) error {
		if !isTree(file, tx.Cursor().Bucket()) {
			return errDamaged
		}
		if tx.Bucket([]byte("key")) == nil || tx.Bucket([]byte("meta")) == nil {
			return errors.New("the file is a database, but not an etcd database")
		}
		for name, read := range map[string]func(*bbolt.Bucket) error{
			"key": b.readKeys, "meta": b.readCompaction, "cluster": b.readVersion, "members": b.readMembers,
		} {
			if bucket := tx.Bucket([]byte(name)); bucket != nil && (!isTree(file, bucket) || read(bucket) != nil) {
				return errDamaged
			}
		}
		return nil
	})
}

var (
	errDamaged = errors.New("the checksum is right, but the database inside is damaged")

	pemCertificate = regexp.MustCompile(`-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----\n?`)
)

// readKeys goes back through the revisions, so it meets each key's latest first.
func (b *Backup) readKeys(revisions *bbolt.Bucket) error {
	const revisionSize = 17 // a deletion's has one more byte
	seen := map[string]bool{}
	cursor := revisions.Cursor()
	b.Revision = max(b.Revision, 1) // where a new cluster starts
	for revision, value := cursor.Last(); revision != nil; revision, value = cursor.Prev() {
		b.raiseRevision(revision)
		var kv mvccpb.KeyValue
		if err := proto.Unmarshal(value, &kv); err != nil {
			return err
		}
		if seen[string(kv.Key)] {
			continue
		}
		seen[string(kv.Key)] = true
		// A restore that bumps the revision leaves an entry without a key.
		if len(revision) > revisionSize || len(kv.Key) == 0 {
			continue
		}
		b.Keys++
		if name, isNode := bytes.CutPrefix(kv.Key, []byte("/registry/minions/")); isNode {
			b.Nodes = append(b.Nodes, string(name))
		}
		if b.KubernetesCA == nil && bytes.HasSuffix(kv.Key, []byte("/configmaps/kube-system/kube-root-ca.crt")) {
			text := bytes.ReplaceAll(kv.Value, []byte(`\n`), []byte("\n")) // as JSON has it; protobuf keeps it whole
			b.KubernetesCA = slices.Concat(pemCertificate.FindAll(text, -1)...)
		}
	}
	slices.Sort(b.Nodes)
	return nil
}

// readCompaction matters when compaction took the latest revisions, which were deletions.
func (b *Backup) readCompaction(meta *bbolt.Bucket) error {
	if revision := meta.Get([]byte("finishedCompactRev")); revision != nil {
		b.raiseRevision(revision)
	}
	return nil
}

func (b *Backup) raiseRevision(revision []byte) {
	b.Revision = max(b.Revision, int64(binary.BigEndian.Uint64(revision)))
}

func (b *Backup) readVersion(cluster *bbolt.Bucket) error {
	b.Version = release.Reported(string(cluster.Get([]byte("clusterVersion"))))
	return nil
}

func (b *Backup) readMembers(members *bbolt.Bucket) error {
	err := members.ForEach(func(_, value []byte) error {
		var m struct {
			ID       uint64
			Name     string
			PeerURLs []string
		}
		err := json.Unmarshal(value, &m)
		b.Members = append(b.Members, Member{ID: m.ID, Name: m.Name, PeerURLs: m.PeerURLs})
		return err
	})
	slices.SortStableFunc(b.Members, func(m, o Member) int { return cmp.Compare(m.Name, o.Name) })
	return err
}

// isTree reports whether a bucket's pages are free of loops, which bbolt would follow until memory ran out.
func isTree(file *os.File, bucket *bbolt.Bucket) bool {
	const branch, leaf, headerSize, elementSize = 1, 2, 16, 16
	if bucket.Root() == 0 { // its one page is inside its parent's
		return bucket.Stats().InlineBucketInuse > 0
	}
	pageSize := int64(bucket.Tx().DB().Info().PageSize)
	header, seen := make([]byte, headerSize), map[int64]bool{}
	for pages := []int64{int64(bucket.Root())}; len(pages) > 0; pages = pages[1:] {
		at := pages[0] * pageSize
		if _, err := file.ReadAt(header, at); err != nil || seen[at] {
			return false
		}
		seen[at] = true
		kind, count := binary.NativeEndian.Uint16(header[8:]), int(binary.NativeEndian.Uint16(header[10:]))
		if kind == leaf {
			continue
		}
		elements := make([]byte, count*elementSize)
		if _, err := file.ReadAt(elements, at+headerSize); err != nil || kind != branch || count == 0 {
			return false
		}
		for element := range slices.Chunk(elements, elementSize) {
			pages = append(pages, int64(binary.NativeEndian.Uint64(element[8:])))
		}
	}
	return true
}

// Snapshot writes m's database to an empty file, verifies it, and returns its size.
func (c *Client) Snapshot(ctx context.Context, m Member, file *os.File, progress io.Writer) error {
	member, disconnect, err := c.connect(ctx, m.ClientURLs[0])
	if err != nil {
		return engine.Retryable(err)
	}
	defer disconnect()
	stream, err := member.Snapshot(ctx)
	if err != nil {
		return engine.Retryable(err)
	}
	defer func() { _ = stream.Close() }()
	return save(io.TeeReader(stream, progress), file)
}

func save(stream io.Reader, file *os.File) error {
	size, err := io.Copy(file, stream)
	if errors.As(err, new(*os.PathError)) {
		return err
	} else if err != nil {
		return engine.Retryable(err)
	}
	return Verify(file, size)
}

// Verify checks the SHA-256 that ends a snapshot, which etcd's client does not.
func Verify(snapshot io.ReaderAt, size int64) error {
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
